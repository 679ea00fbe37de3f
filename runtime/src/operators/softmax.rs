//! Softmax along rows.

use qmote_kernels::functions::ExpBelow;
use qmote_kernels::{Kernels, Operand, pairwise};

use super::{Context, Outcome, Output, slices, sum};
use crate::format::parameters::Rows;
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

pub fn softmax(context: &Context, output: Output, _: Output) -> Outcome {
    let shape = context.parameters::<Rows>()?;
    let columns = context.sizes.get(shape.columns)?;
    let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
    for row in slices::filled(context.source(length)?, output.shaped(&[length])?, columns) {
        let top = context.kernels.range(row).high;
        let factor = exponentials(context.kernels, row, top);
        context.kernels.combine::<pairwise::Mul>(row, Operand::Same(factor));
    }
    Ok(())
}
