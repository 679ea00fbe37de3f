//! Layer normalization.

use qmote_kernels::pairwise::{Add, Mul, Sub};
use qmote_kernels::{Kernels, Operand};

use super::{Context, Outcome, Output, slices, sum};
use crate::format::parameters::LayerNorm;
use crate::sizes::volume;

/// One element takes about as long as this many int8 multiply-adds.
const COST: usize = 32;

pub fn normalize(context: &Context, output: Output, _: Output) -> Outcome {
    let (record, kernels) = (context.parameters::<LayerNorm>()?, context.kernels);
    let (rows, columns) =
        (context.sizes.get(record.shape.rows)?, context.sizes.get(record.shape.columns)?);
    let length = volume(&[rows, columns])?;
    let (source, scale, bias) = (context.source(length)?, context.whole(1)?, context.whole(2)?);

    let threads = context.pool.threads_for(length.saturating_mul(COST));
    let each = (rows.div_ceil(threads) * columns).max(1);
    let parts = output.shaped::<f32>(&[length])?.chunks_mut(each).enumerate();
    context.pool.share::<u8, _>(threads, &mut [], parts, |_, (index, part)| {
        let source = source.and_then(|source| source.get(index * each..));
        for row in slices::filled(source, part, columns) {
            let mean = sum::of_row(row, |it| kernels.sum(it)) / columns as f32;
            kernels.combine::<Sub>(row, Operand::Same(mean));
            let variance = sum::of_row(row, |it| kernels.sum_of_squares(it)) / columns as f32;
            let factor = 1.0 / libm::sqrtf(variance + record.epsilon);
            kernels.combine::<Mul>(row, Operand::Same(factor));
            kernels.combine::<Mul>(row, Operand::Each(scale));
            kernels.combine::<Add>(row, Operand::Each(bias));
        }
        Ok(())
    })
}
