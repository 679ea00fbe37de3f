//! Softmax and its logarithm, from a table of exponentials.

use qmote_kernels::quantized::{fraction_product, reciprocal, rounding_shift, two_over_one_plus};

use crate::format::quantized::{QLogSoftmax, QSoftmax};
use crate::operators::{Context, Outcome, Output, slices};
use crate::sizes::volume;

/// The sum of a row has this many bits above its point.
const INTEGER_BITS: u32 = 12;

pub fn softmax(context: &Context, output: Output, _: Output) -> Outcome {
    let shape = context.parameters::<QSoftmax>()?.shape;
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

pub fn log_softmax(context: &Context, output: Output, _: Output) -> Outcome {
    let &QLogSoftmax { shape, to_fixed } = context.parameters()?;
    let (columns, table) = (context.sizes.get(shape.columns)?, context.whole::<i32>(1)?);
    let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
    for row in slices::filled(context.source(length)?, output.shaped::<i8>(&[length])?, columns) {
        let top = row.iter().copied().fold(i8::MIN, i8::max);
        let exponentials =
            row.iter().filter_map(|&code| table.get(usize::from(top.abs_diff(code))));
        let terms = exponentials.map(|&it| u64::from(rounding_shift(it, INTEGER_BITS) as u32));
        let logarithm = logarithm(terms.sum());
        for code in row {
            let below = top.abs_diff(*code);
            let exponent = to_fixed.apply(-i32::from(below)).saturating_sub(logarithm);
            // From 26 bits after the point to 4.
            let steps = rounding_shift(exponent, 22).clamp(-255, 0);
            *code = if usize::from(below) < table.len() { (127 + steps) as i8 } else { i8::MIN };
        }
    }
    Ok(())
}

/// The natural logarithm of a sum that is at least 1, with 26 bits after the point.
///
/// The sum is `r * 2^power`, with `r` near 2^(-1/4) and `power` an odd number of quarters, and a
/// rational function gives the logarithm of what is left. It rounds where TFLite Micro does.
fn logarithm(sum: u64) -> i32 {
    const LN_2: i32 = 1_488_522_236;
    const ROOT_HALF: i32 = 1_518_500_250;
    /// 2^(-1/4).
    const CENTRE: i32 = 1_805_811_301;
    const CUBIC: i32 = 117_049_297;
    const DIVISOR: [i32; 3] = [1_057_819_769, 127_690_142, 638_450_708];
    let times = fraction_product;

    let sum = sum.max(1 << (31 - INTEGER_BITS));
    let excess = sum.ilog2().saturating_sub(30);
    let sum = (sum >> excess) as i32;
    let headroom = [sum, times(sum, ROOT_HALF)].map(|it| it.leading_zeros() - 1);
    let halfway = times(sum << headroom[0], ROOT_HALF).saturating_mul(2);
    let r = halfway.min(sum.saturating_mul(1 << headroom[1]));
    let quarters = |headroom: u32| 4 * ((INTEGER_BITS + excess) as i32 - headroom as i32);
    let power = (quarters(headroom[0]) - 3).max(quarters(headroom[1]) - 1) << 23;

    let (middle, q) = ((r as u32 + CENTRE as u32).div_ceil(2) as i32, 2 * (r - CENTRE));
    let square = times(q, q);
    let dividend = times(q, r) + times(times(q, square), CUBIC);
    let divisor = times(middle, DIVISOR[0] + q + times(DIVISOR[1], square)) + times(DIVISOR[2], q);
    let inverse = two_over_one_plus(divisor).saturating_mul(2);
    (times(power, LN_2) + times(rounding_shift(dividend, 6), inverse)).saturating_mul(2)
}
