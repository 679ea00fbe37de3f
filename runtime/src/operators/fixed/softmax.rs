//! Softmax, from a table of exponentials.

use qmote_kernels::fixed::{fraction_product, reciprocal, rounding_shift};

use crate::format::fixed::FixedSoftmax;
use crate::operators::{Context, Outcome, Output, slices};
use crate::sizes::volume;

/// The sum of a row has this many bits above its point.
const INTEGER_BITS: u32 = 12;

pub fn softmax(context: &Context, output: Output, _: Output) -> Outcome {
    let shape = context.parameters::<FixedSoftmax>()?.shape;
    let (columns, table) = (context.sizes.get(shape.columns)?, context.whole::<i32>(1)?);
    let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
    for row in slices::filled(context.source(length)?, output.shaped::<i8>(&[length])?, columns) {
        let top = row.iter().copied().fold(i8::MIN, i8::max);
        let exponential = |code: i8| table.get(usize::from(top.abs_diff(code))).map_or(0, |&it| it);
        let term = |&code| rounding_shift(exponential(code), INTEGER_BITS) as u32;
        let (fraction, power) = reciprocal(row.iter().map(term).fold(0, u32::saturating_add));
        // The sum is 2^19 times too large, and a share 2^31 times where 2^8 is wanted.
        let shift = power + INTEGER_BITS - 8;
        for code in row {
            let share = fraction_product(fraction, exponential(*code));
            let steps = if shift < 32 { rounding_shift(share, shift) } else { 0 };
            *code = (steps.clamp(0, 255) - 128) as i8;
        }
    }
    Ok(())
}
