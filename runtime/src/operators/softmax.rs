//! Softmax along rows.

use qmote_kernels::functions::ExpBelow;
use qmote_kernels::{Kernels, Operand, pairwise};

use super::{Context, Outcome, Output, slices};
use crate::format::parameters::Rows;
use crate::sizes::volume;

/// Turns a row into the numerators of its softmax, and returns the factor that completes it. A row
/// that holds a NaN, or whose largest value is infinite, becomes NaN.
pub fn exponentials(kernels: impl Kernels, row: &mut [f32]) -> f32 {
    match kernels.range(row).high {
        top if top.is_finite() => kernels.map::<ExpBelow>([top, 0.0], row),
        _ => row.fill(f32::NAN),
    }
    1.0 / kernels.sum(row)
}

pub fn softmax(context: &Context, output: Output, _: Output) -> Outcome {
    let shape = context.parameters::<Rows>()?;
    let columns = context.sizes.get(shape.columns)?;
    let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
    for row in slices::filled(context.source(length)?, output.shaped(&[length])?, columns) {
        let factor = exponentials(context.kernels, row);
        context.kernels.combine::<pairwise::Mul>(row, Operand::Same(factor));
    }
    Ok(())
}
