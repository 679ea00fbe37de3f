//! A table for each column. A tile is transposed, so that the kernels look a whole column up at once.

use qmote_format::instructions::ChannelTable;
use qmote_kernels::{Kernels, Matrix, MatrixMut};

use crate::kernel_set::Sets;
use crate::ops::slices::{self, BLOCK_BYTES};
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};
use crate::sizes::volume;

const TILE_ROWS: usize = 256;
const TILE_COLUMNS: usize = BLOCK_BYTES / TILE_ROWS;
/// The bytes of the widest vector. A shorter column would be looked up byte by byte.
const VECTOR: usize = 64;
/// Fewer rows than this do not pay for a call for each column.
const FEWEST_ROWS: usize = 32;

struct Tables<'a> {
    choices: &'a [u8],
    all: &'a [[u8; 256]],
}

impl Run for ChannelTable {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let columns = context.sizes.get(op.shape.columns)?;
        let length = volume(&[context.sizes.get(op.shape.rows)?, columns])?;
        let tables = Tables {
            choices: slices::part(context.whole(op.choices())?, 0, columns)?,
            all: context.whole(op.tables())?.as_chunks().0,
        };
        let (x, y) = (context.source(op.x(), length)?, output.shaped(&[length])?);
        for block in slices::filled(x, y, columns.saturating_mul(TILE_ROWS)) {
            match !IS_BOARD && block.len() / columns.max(1) >= FEWEST_ROWS {
                true => tables.in_tiles(context.kernels, block),
                false => tables.in_rows(block),
            }
            .ok_or(Damaged)?;
        }
        Ok(())
    }
}

impl Tables<'_> {
    fn of(&self, choice: u8) -> Option<&[u8; 256]> {
        self.all.get(usize::from(choice))
    }

    /// `block` has at most [`TILE_ROWS`].
    fn in_tiles(&self, kernels: Sets, block: &mut [u8]) -> Option<()> {
        let (columns, mut tile) = (self.choices.len(), [0; BLOCK_BYTES]);
        let rows = block.len().checked_div(columns)?;
        let stride = rows.next_multiple_of(VECTOR);
        for (at, choices) in self.choices.chunks(TILE_COLUMNS).enumerate() {
            let (part, count) = (block.get_mut(at * TILE_COLUMNS..)?, choices.len());
            kernels.transpose::<u8>(
                Matrix::new(part, rows, count, columns)?,
                MatrixMut::new(&mut tile, count, rows, stride)?,
            );
            for (column, &choice) in slices::rows_mut(&mut tile, stride).zip(choices) {
                kernels.look_up(self.of(choice)?, column);
            }
            kernels.transpose::<u8>(
                Matrix::new(&tile, count, rows, stride)?,
                MatrixMut::new(part, rows, count, columns)?,
            );
        }
        Some(())
    }

    /// Four rows share the work of finding each column's table. They are spelled out, because firmware
    /// is built for size, which unrolls nothing.
    fn in_rows(&self, mut block: &mut [u8]) -> Option<()> {
        let columns = self.choices.len();
        while columns > 0 && block.len() / 4 >= columns {
            let mut next = || block.split_off_mut(..columns);
            let [a, b, c, d] = [next()?, next()?, next()?, next()?];
            for column in 0..columns {
                let table = self.of(self.choices[column])?;
                let entry = |row: &[u8]| table[usize::from(row[column])];
                (a[column], b[column], c[column], d[column]) =
                    (entry(a), entry(b), entry(c), entry(d));
            }
        }
        for row in slices::rows_mut(block, columns) {
            for (byte, &choice) in row.iter_mut().zip(self.choices) {
                *byte = self.of(choice)?[usize::from(*byte)];
            }
        }
        Some(())
    }
}
