//! The product on AVX2: `vpmaddubsw` on the codes that [`screening`](super::screening) finds safe.
//!
//! Per 32 multiply-adds, widening to 16 bits takes 4½ instructions, a [`Pairing::Single`] 3, a
//! [`Pairing::Double`] 2½ and a [`Pairing::Octuple`] 2⅛. A product takes whichever is cheapest on a
//! sample of its codes. The result is the same.

use core::mem::MaybeUninit;

use bytemuck::cast;
use qmote_kernels::{Int8Gemm, MatrixMut};

use super::super::arch::*;
use super::super::simd::{Avx2, Enter};
use super::epilogue::Epilogue;
use super::paired_tile::{Outlier, ROWS, Tile};
use super::screening::{Pairing, Screen};
use super::*;

/// Enough for every group of one tile, so that a block always has a tile.
const MOST_OUTLIERS: usize = ROWS * SLAB_DEPTH / GROUP_DEPTH;

pub fn paired(avx2: Avx2, product: &Int8Gemm, output: MatrixMut<u32>) {
    // With one row, screening and its outliers cost more than they save.
    if product.codes().rows() == 1 {
        return single_row(Flipped(avx2), product, output);
    }
    let screen = Screen::new(avx2, product.weights());
    match avx2.enter(
        #[inline(always)]
        || screen.choose(product),
    ) {
        Some(pairing) => blocks(avx2, screen, pairing, product, output),
        None => direct(Widened(avx2), product, output),
    }
}

/// Not inlined, so that its stage and that of [`direct`] are never on the stack together.
#[inline(never)]
fn blocks(
    avx2: Avx2,
    screen: Screen,
    pairing: Pairing,
    product: &Int8Gemm,
    mut output: MatrixMut<u32>,
) {
    let mut stage = Buffer::<STAGE_BYTES>::NEW;
    for slab in Slab::all(product, &output) {
        let stride = slab.depth.len().max(1).next_multiple_of(32);
        let mut first = 0;
        while first < slab.rows {
            let rows = block_rows(slab.rows - first, STAGE_BYTES / stride, ROWS);
            let block = Block {
                avx2,
                screen,
                pairing,
                slab: &slab,
                first,
                rows,
                stage: stage.start(),
                stride,
            };
            // SAFETY: that many rows of this stride fit the stage, and lie within the slab.
            first += avx2.enter(
                #[inline(always)]
                || unsafe { block.multiply(&mut output) },
            );
        }
    }
}

/// Rows of a slab that are screened and staged together.
struct Block<'a> {
    avx2: Avx2,
    screen: Screen,
    pairing: Pairing,
    slab: &'a Slab<'a>,
    first: usize,
    rows: usize,
    stage: *mut u8,
    stride: usize,
}

/// The outliers of a block, tile by tile.
struct Outliers {
    list: [MaybeUninit<Outlier>; MOST_OUTLIERS],
    /// Where each tile's start, and the last tile's end.
    starts: [u16; BLOCK_ROWS / ROWS + 1],
}

impl Block<'_> {
    /// Stages as many whole tiles as `outliers` has room for, and returns their number of rows.
    ///
    /// # Safety
    ///
    /// The stage has room for the rows.
    #[inline(always)]
    unsafe fn stage(&self, outliers: &mut Outliers, epilogue: &mut Epilogue<Avx2>) -> usize {
        let mut count = 0;
        for row in 0..self.rows {
            let codes = self.slab.codes(self.first + row);
            let centre =
                self.screen.centre(self.slab.product.zeros().get(self.first + row), self.pairing);
            let mut totals: __m256i = cast([0_u64; 4]);
            for (index, chunk) in codes.chunks(32).enumerate() {
                let mut screened = self.screen.apply(chunk, centre, self.pairing);
                // SAFETY: the caller's promise, and `self` holds the proof of AVX2.
                unsafe {
                    self.stage
                        .add(row * self.stride)
                        .cast::<__m256i>()
                        .add(index)
                        .write(screened.kept);
                    totals = _mm256_add_epi64(totals, screened.totals);
                }
                while screened.taken != 0 {
                    let group = screened.taken.trailing_zeros() as usize;
                    screened.taken &= screened.taken - 1;
                    let code = |k| {
                        i16::from(*chunk.get(group * GROUP_DEPTH + k).unwrap_or(&centre))
                            - i16::from(centre)
                    };
                    let Some(slot) = outliers.list.get_mut(count) else { return row - row % ROWS };
                    let offset = ((index * 8 + group) * GROUP_BYTES) as u16;
                    slot.write(Outlier {
                        codes: [[code(0), code(2)], [code(1), code(3)]],
                        offset,
                        row: (row % ROWS) as u16,
                    });
                    count += 1;
                }
            }
            let (total, centre) =
                (cast::<_, [u64; 4]>(totals).iter().sum::<u64>() as i32, i32::from(centre));
            epilogue.set_row(
                row,
                centre,
                total - (centre + 128) * codes.len().next_multiple_of(32) as i32,
            );
            outliers.starts[row / ROWS + 1] = count as u16;
        }
        self.rows
    }

    /// Computes the first rows of the block and returns how many.
    ///
    /// # Safety
    ///
    /// The stage has room for the rows, which lie within a slab that was made for `output`.
    #[inline(always)]
    unsafe fn multiply(&self, output: &mut MatrixMut<u32>) -> usize {
        let slab = self.slab;
        let mut outliers = Outliers { list: [MaybeUninit::uninit(); _], starts: [0; _] };
        let mut epilogue = Epilogue::new(self.avx2, slab, self.first, self.screen.lift.into());
        // SAFETY: the caller's promise.
        let rows = unsafe { self.stage(&mut outliers, &mut epilogue) };

        let (mut lifted, mut sums) =
            (Buffer::<{ SLAB_DEPTH * PANEL_COLUMNS }>::NEW, cast([[0_u64; 8]; ROWS]));
        for column in (0..slab.columns).step_by(PANEL_COLUMNS) {
            // SAFETY: the panel exists, and a block has a tile.
            unsafe { epilogue.set_strip(column..column + PANEL_COLUMNS) };
            for (index, first) in (0..rows).step_by(ROWS).enumerate() {
                let span = first..rows.min(first + ROWS);
                let tile = Tile {
                    avx2: self.avx2,
                    codes: self.stage.wrapping_add(first * self.stride),
                    stride: self.stride,
                    weights: slab.panel(column),
                    lift: self.screen.lift,
                    lifted: lifted.start(),
                    groups: slab.groups(),
                };
                let own = &outliers.list
                    [outliers.starts[index].into()..outliers.starts[index + 1].into()];
                epilogue.prepare(span.clone(), output);
                // SAFETY: these rows are staged, with the outliers between their two starts. The
                // panel exists, and the first tile has lifted it before any other runs.
                unsafe {
                    match self.pairing {
                        Pairing::Single => tile.dispatch::<1>(first, rows, &mut sums),
                        Pairing::Double => tile.dispatch::<2>(first, rows, &mut sums),
                        Pairing::Octuple => tile.dispatch::<8>(first, rows, &mut sums),
                    }
                    own.iter().for_each(
                        #[inline(always)]
                        |outlier| tile.add(outlier.assume_init_ref(), &mut sums),
                    );
                    epilogue.finish((&raw const sums).cast(), span, output);
                }
            }
        }
        rows
    }
}
