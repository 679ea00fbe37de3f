//! Instructions that rescale each row by its own statistics.

mod quantized;
pub mod short_rows;

use qmote_format::Slot;
use qmote_format::instructions::{LayerNorm, RmsNorm, Rows, Softmax};
use qmote_kernels::functions::ExpBelow;
use qmote_kernels::pairwise::{Add, DivInto, Mul, Sub};
use qmote_kernels::{Kernels, Operand};

use super::{Context, IS_BOARD, Op, Outcome, Output, Run, slices, sum};
use crate::sizes::volume;

/// Turns a row whose largest value is `top` into the numerators of its softmax, and returns the
/// factor that completes it. If `top` is NaN or infinite, the row becomes NaN.
pub fn exponentials(kernels: impl Kernels, row: &mut [f32], top: f32) -> f32 {
    match top.is_finite() {
        true => kernels.map::<ExpBelow>([top, 0.0], row),
        false => row.fill(f32::NAN),
    }
    1.0 / sum::of_row(row, |it| kernels.sum(it))
}

/// Whether a row takes less time than the wait for its maximum and its sum.
#[inline(always)]
pub fn is_medium_row(columns: usize) -> bool {
    !IS_BOARD && columns <= 256
}

/// So many of those are taken through each step together.
const TOGETHER: usize = if IS_BOARD { 1 } else { 16 };

/// [`exponentials`] of rows that lie `stride` apart, and whose maxima are in `factors`, which they
/// replace. Each step is done for all rows before the next, so that no row waits for its last one.
/// What lies between rows becomes anything.
pub fn exponentials_of_rows(
    kernels: impl Kernels,
    block: &mut [f32],
    [columns, stride]: [usize; 2],
    factors: &mut [f32],
) {
    for (row, &top) in slices::rows_mut(block, stride).zip(&*factors) {
        kernels.combine::<Sub>(row, Operand::Same(if top.is_finite() { top } else { f32::NAN }));
    }
    kernels.map::<ExpBelow>([0.0; 2], block);
    for (row, factor) in slices::rows(block, stride).zip(&mut *factors) {
        *factor = kernels.sum(row.get(..columns).unwrap_or_default());
    }
    kernels.combine::<DivInto>(factors, Operand::Same(1.0));
}

impl Run for Softmax {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let columns = context.sizes.get(op.shape.columns)?;
        let length = volume(&[context.sizes.get(op.shape.rows)?, columns])?;
        let (source, output) = (context.source(op.x(), length)?, output.shaped(&[length])?);
        if !IS_BOARD && short_rows::suit(columns, length) {
            return short_rows::softmax(context.kernels, source, output, columns);
        }
        if columns > 0 && is_medium_row(columns) {
            let (kernels, mut factors) = (context.kernels, [0.0; TOGETHER]);
            for block in slices::filled(source, output, factors.len() * columns) {
                for (row, top) in slices::rows(block, columns).zip(&mut factors) {
                    *top = kernels.range(row).high;
                }
                exponentials_of_rows(kernels, block, [columns; 2], &mut factors);
                for (row, factor) in slices::rows_mut(block, columns).zip(factors) {
                    kernels.combine::<Mul>(row, Operand::Same(factor));
                }
            }
            return Ok(());
        }
        for row in slices::filled(source, output, columns) {
            let top = context.kernels.range(row).high;
            let factor = exponentials(context.kernels, row, top);
            context.kernels.combine::<Mul>(row, Operand::Same(factor));
        }
        Ok(())
    }
}

impl Run for LayerNorm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        normalize::<true>(
            context,
            (op.shape, op.epsilon),
            (op.x(), [op.scale(), op.bias()]),
            output,
        )
    }
}

impl Run for RmsNorm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        normalize::<false>(
            context,
            (op.shape, op.epsilon),
            (op.x(), [op.scale(), op.bias()]),
            output,
        )
    }
}

#[inline(always)]
fn normalize<const CENTRES: bool>(
    context: &Context,
    (shape, epsilon): (Rows, f32),
    (x, [scale, bias]): (Slot<f32>, [Slot<Option<f32>>; 2]),
    output: Output<f32>,
) -> Outcome {
    /// One element takes about as long as this many int8 multiply-adds.
    const COST: usize = 32;
    let kernels = context.kernels;
    let (rows, columns) = (context.sizes.get(shape.rows)?, context.sizes.get(shape.columns)?);
    let length = volume(&[rows, columns])?;
    let source = context.source(x, length)?;
    let (scale, bias) = (context.or_empty(scale)?, context.or_empty(bias)?);

    let threads = context.pool.threads_for(length.saturating_mul(COST));
    let each = (rows.div_ceil(threads) * columns).max(1);
    let parts = output.shaped(&[length])?.chunks_mut(each).enumerate();
    context.pool.share::<u8, _>(threads, &mut [], parts, |_, (index, part)| {
        let source = source.and_then(|source| source.get(index * each..));
        // Each step is done for a few rows before the next, so that none waits for its sums.
        let (mut terms, count) =
            ([0.0; TOGETHER], if is_medium_row(columns) { TOGETHER } else { 1 });
        for block in slices::filled(source, part, count * columns) {
            if CENTRES {
                for (row, mean) in slices::rows(block, columns).zip(&mut terms) {
                    *mean = sum::of_row(row, |it| kernels.sum(it)) / columns as f32;
                }
                for (row, mean) in slices::rows_mut(block, columns).zip(terms) {
                    kernels.combine::<Sub>(row, Operand::Same(mean));
                }
            }
            for (row, factor) in slices::rows(block, columns).zip(&mut terms) {
                let variance = sum::of_row(row, |it| kernels.sum_of_squares(it)) / columns as f32;
                *factor = 1.0 / libm::sqrtf(variance + epsilon);
            }
            for (row, factor) in slices::rows_mut(block, columns).zip(terms) {
                kernels.combine::<Mul>(row, Operand::Same(factor));
                kernels.combine::<Mul>(row, Operand::Each(scale));
                kernels.combine::<Add>(row, Operand::Each(bias));
            }
        }
        Ok(())
    })
}
