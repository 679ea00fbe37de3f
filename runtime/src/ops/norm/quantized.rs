//! Softmax, its logarithm and unit length, in int8.

use qmote_format::instructions::{QL2Norm, QLogSoftmax, QSoftmax, QSoftmaxTo16};
use qmote_kernels::quantized::{
    Multiplier, fraction_product, inverse_sqrt, reciprocal, rounding_shift, two_over_one_plus,
};

use crate::ops::{Context, IS_BOARD, Op, Outcome, Output, Run, slices};
use crate::sizes::volume;

/// The sum of a row has this many bits above its point.
const INTEGER_BITS: u32 = 12;

impl Run for QSoftmax {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let shape = op.shape;
        let (columns, table) =
            (context.sizes.get(shape.columns)?, context.whole(op.exponentials())?);
        let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
        let (source, output) = (context.source(op.x(), length)?, output.shaped(&[length])?);
        if !IS_BOARD && length >= 256 {
            softmax_in_blocks(source, output, columns, table);
            return Ok(());
        }
        for row in slices::filled(source, output, columns) {
            let top = row.iter().copied().fold(i8::MIN, i8::max);
            let exponential =
                |value: i8| table.get(usize::from(top.abs_diff(value))).map_or(0, |&it| it);
            let term = |&value| rounding_shift(exponential(value), INTEGER_BITS) as u32;
            let (fraction, power) = reciprocal(row.iter().map(term).fold(0, u32::saturating_add));
            // The sum is 2^19 times too large, and a share 2^31 times where 2^8 is wanted.
            let shift = power + INTEGER_BITS - 8;
            for value in row {
                let share = fraction_product(fraction, exponential(*value));
                let steps = if shift < 32 { rounding_shift(share, shift) } else { 0 };
                *value = (steps.clamp(0, 255) - 128) as i8;
            }
        }
        Ok(())
    }
}

/// The same for many values. No step has a branch, and each is done for a block of rows before the
/// next, so that no row waits for its reciprocal.
#[inline(never)]
fn softmax_in_blocks(source: Option<&[i8]>, output: &mut [i8], columns: usize, table: &[i32]) {
    const ROWS: usize = 32;
    let (mut exponentials, mut terms) = ([0; 256], [0; 256]);
    for ((exponential, term), &entry) in exponentials.iter_mut().zip(&mut terms).zip(table) {
        (*exponential, *term) = (entry as u32, rounding_shift(entry, INTEGER_BITS) as u32);
    }
    let below = |top: i8, value: i8| usize::from(top.wrapping_sub(value) as u8);
    for block in slices::filled(source, output, columns.saturating_mul(ROWS)) {
        let (mut tops, mut sums, count) = ([0; ROWS], [1; ROWS], block.len() / columns.max(1));
        for ((row, top), sum) in slices::rows(block, columns).zip(&mut tops).zip(&mut sums) {
            *top = (row.iter().fold(0, |top, &it| u8::max(top, it as u8 ^ 0x80)) ^ 0x80) as i8;
            let total: u64 = row.iter().map(|&value| u64::from(terms[below(*top, value)])).sum();
            *sum = total.try_into().unwrap_or(u32::MAX);
        }
        let mut reciprocals = [(0, 0); ROWS];
        reciprocals.iter_mut().zip(sums).take(count).for_each(|(to, sum)| *to = reciprocal(sum));
        for ((row, top), (fraction, power)) in
            slices::rows_mut(block, columns).zip(tops).zip(reciprocals)
        {
            // No share is negative, so both roundings are one. Past 31 bits it is 0.
            let shift = power + INTEGER_BITS - 8;
            let (fraction, shift) =
                if shift < 32 { (fraction as u32, 31 + shift) } else { (0, 62) };
            let half = (1 << 30) + (1 << (shift - 1));
            for value in row {
                let product = u64::from(fraction) * u64::from(exponentials[below(top, *value)]);
                *value = (product.wrapping_add(half) >> shift).min(255) as i8 ^ i8::MIN;
            }
        }
    }
}

impl Run for QSoftmaxTo16 {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let (columns, table) =
            (context.sizes.get(op.shape.columns)?, context.whole(op.exponentials())?);
        let x = context.input(op.x(), &[context.sizes.get(op.shape.rows)?, columns])?;
        for (row, results) in
            slices::rows(x, columns).zip(slices::rows_mut(output.shaped(&[x.len()])?, columns))
        {
            let top = row.iter().copied().fold(i8::MIN, i8::max);
            let exponential =
                |value: i8| table.get(usize::from(top.abs_diff(value))).map_or(0, |&it| it);
            let term = |&value| rounding_shift(exponential(value), INTEGER_BITS) as u32;
            let (fraction, power) = reciprocal(row.iter().map(term).fold(0, u32::saturating_add));
            let shift = (power + INTEGER_BITS).saturating_sub(16);
            for (result, &value) in results.iter_mut().zip(row) {
                let steps = rounding_shift(fraction_product(fraction, exponential(value)), shift);
                *result = (steps.clamp(0, 65535) - 32768) as i16;
            }
        }
        Ok(())
    }
}

impl Run for QLogSoftmax {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (shape, to_fixed) = (op.shape, op.to_fixed);
        let (columns, table) =
            (context.sizes.get(shape.columns)?, context.whole(op.exponentials())?);
        let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
        for row in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, columns)
        {
            let top = row.iter().copied().fold(i8::MIN, i8::max);
            let exponentials =
                row.iter().filter_map(|&value| table.get(usize::from(top.abs_diff(value))));
            let terms = exponentials.map(|&it| u64::from(rounding_shift(it, INTEGER_BITS) as u32));
            let logarithm = logarithm(terms.sum());
            for value in row {
                let below = top.abs_diff(*value);
                let exponent = to_fixed.apply(-i32::from(below)).saturating_sub(logarithm);
                // From 26 bits after the point to 4.
                let steps = rounding_shift(exponent, 22).clamp(-255, 0);
                *value =
                    if usize::from(below) < table.len() { (127 + steps) as i8 } else { i8::MIN };
            }
        }
        Ok(())
    }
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

impl Run for QL2Norm {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (shape, zero) = (op.shape, op.zero);
        let columns = context.sizes.get(shape.columns)?;
        let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
        let centred = |value: i8| i32::from(value) - i32::from(zero as i8);
        for row in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, columns)
        {
            let squares = row.iter().map(|&value| u64::from(centred(value).pow(2) as u32));
            let (fraction, power) = inverse_sqrt(squares.sum());
            let by = Multiplier::new(fraction, 7 - power as i8);
            row.iter_mut()
                .for_each(|value| *value = by.apply(centred(*value)).clamp(-128, 127) as i8);
        }
        Ok(())
    }
}
