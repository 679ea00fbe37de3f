//! The softmax and the sums of many short rows. A block of them is transposed, so that each step runs down a
//! whole column. The steps and their order are those of a single row.

use qmote_kernels::functions::ExpBelow;
use qmote_kernels::pairwise::{Add, DivInto, Max, Mul, Sub};
use qmote_kernels::{Kernels, Matrix, MatrixMut, Operand, SUM_LANES};

use crate::kernel_set::Sets;
use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::{Damaged, Outcome};

const BLOCK: usize = 4096;
const LONGEST: usize = 2 * SUM_LANES;

/// Whether `length` values in rows of `columns` are worth it.
pub fn suit(columns: usize, length: usize) -> bool {
    (1..=LONGEST).contains(&columns) && length >= 32 * columns
}

#[inline(never)]
pub fn softmax(
    kernels: Sets,
    source: Option<&[f32]>,
    output: &mut [f32],
    columns: usize,
) -> Outcome {
    let (mut values, mut totals) = ([0.0; BLOCK], [0.0; BLOCK]);
    for block in slices::filled(source, output, BLOCK / columns / 16 * 16 * columns) {
        let (count, values) = (block.len() / columns, &mut values[..block.len()]);
        transpose(kernels, block, values, [count, columns])?;

        let (top, mut others) = (&mut totals[..count], rows(values, count));
        slices::copy(others.next().ok_or(Damaged)?, top);
        others.for_each(|column| kernels.combine::<Max>(top, Operand::Each(column)));
        rows_mut(values, count)
            .for_each(|column| kernels.combine::<Sub>(column, Operand::Each(top)));
        kernels.map::<ExpBelow>([0.0; 2], values);

        totals[..values.len()].copy_from_slice(values);
        let sums = add_up(kernels, &mut totals[..values.len()], count);
        kernels.combine::<DivInto>(sums, Operand::Same(1.0));
        rows_mut(values, count)
            .for_each(|column| kernels.combine::<Mul>(column, Operand::Each(sums)));
        transpose(kernels, values, block, [columns, count])?;
    }
    Ok(())
}

/// Fills `sums` with those of the rows of `values`.
#[inline(never)]
pub fn sums(kernels: Sets, values: &[f32], sums: &mut [f32], columns: usize) -> Outcome {
    let (mut transposed, count) = ([0.0; BLOCK], BLOCK / columns / 16 * 16);
    for (block, sums) in values.chunks(count * columns).zip(sums.chunks_mut(count)) {
        let transposed = &mut transposed[..block.len()];
        transpose(kernels, block, transposed, [sums.len(), columns])?;
        slices::copy(add_up(kernels, transposed, sums.len()), sums);
        // A sum starts at +0.
        kernels.combine::<Add>(sums, Operand::Same(0.0));
    }
    Ok(())
}

/// Adds columns of `count` values to the first, in the order of [`Kernels::sum`].
fn add_up(kernels: Sets, mut columns: &mut [f32], count: usize) -> &mut [f32] {
    while columns.len() > count {
        let half = columns.len().div_ceil(count.max(1)).next_power_of_two() / 2;
        let (lower, upper) = columns.split_at_mut(half * count);
        kernels.combine::<Add>(lower, Operand::Each(upper));
        columns = lower;
    }
    columns
}

fn transpose(kernels: Sets, from: &[f32], to: &mut [f32], [rows, columns]: [usize; 2]) -> Outcome {
    kernels.transpose::<u32>(
        Matrix::new(bytemuck::cast_slice(from), rows, columns, columns).ok_or(Damaged)?,
        MatrixMut::new(bytemuck::cast_slice_mut(to), columns, rows, rows).ok_or(Damaged)?,
    );
    Ok(())
}
