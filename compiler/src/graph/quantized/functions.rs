//! The fixed-point functions that the tables of activations are made from.
//!
//! A plain *fraction* has 31 bits after the point. These need not be fast or even the most exact:
//! they round where TensorFlow Lite Micro does, so that the tables give its bits.

use qmote_kernels::quantized::{
    Multiplier, fraction_product, inverse_sqrt, rounding_shift, two_over_one_plus,
};

/// A constant between 0 and 1 as a fraction.
fn fraction(value: f64) -> i32 {
    (value * 2_f64.powi(31)).round() as i32
}

/// The largest number of steps that `to_fixed` takes to a number of `integer_bits`.
pub fn radius(integer_bits: u32, to_fixed: Multiplier) -> i32 {
    let largest = ((1_i64 << integer_bits) - 1) << (31 - integer_bits);
    (largest >> to_fixed.left).saturating_mul(1 << to_fixed.right).min(i32::MAX.into()) as i32
}

/// `e^x` as a fraction, for `x <= 0` with at most 5 bits before the point.
pub fn exp_of_negative(x: i32, integer_bits: u32) -> i32 {
    if x == 0 {
        return i32::MAX;
    }
    // `x` is a rest in [-1/4, 0) less some quarters. The rest is a Taylor series around -1/8.
    let quarter = 1 << (29 - integer_bits);
    let rest = (x & (quarter - 1)) - quarter;
    let t = (rest << integer_bits) + (1 << 28);
    let square = fraction_product(t, t);
    let (cube, fourth) = (fraction_product(square, t), fraction_product(square, square));
    let higher = fraction_product(rounding_shift(fourth, 2) + cube, fraction(1.0 / 3.0));
    let centre = fraction(libm::exp(-0.125));
    let series = centre + fraction_product(centre, t + rounding_shift(higher + square, 1));

    let quarters = (i64::from(rest) - i64::from(x)) / i64::from(quarter);
    (0..7).filter(|bit| quarters >> bit & 1 == 1).fold(series, |product, bit| {
        fraction_product(product, fraction(libm::exp(-f64::from(1 << bit) / 4.0)))
    })
}

/// The sigmoid as a fraction, for `x` with 4 bits before the point.
pub fn sigmoid(x: i32) -> i32 {
    let upper = two_over_one_plus(exp_of_negative(-x.abs(), 4)).saturating_mul(2);
    [i32::MAX - upper, 1 << 30, upper][(x.signum() + 1) as usize]
}

/// The hyperbolic tangent as a fraction, for `x` with 4 bits before the point.
pub fn tanh(x: i32) -> i32 {
    // One more bit before the point doubles the argument.
    (two_over_one_plus(exp_of_negative(-x.abs(), 5)) - (1 << 29)).saturating_mul(4) * x.signum()
}

/// `2^20 / sqrt(x)` for `x >= 1`.
pub fn inverse_root(x: i32) -> i32 {
    let (fraction, power) = inverse_sqrt(x as u64);
    Multiplier::new(fraction, 20 - power as i8).apply(1)
}

/// Hard swish in 16 bits, of `steps` steps of the input. The multipliers take 1/128 of such a step
/// to a step of the output, and to a scale on which 3 is 2^15.
pub fn hard_swish(steps: i32, [to_output, to_gate]: [Multiplier; 2]) -> i32 {
    let saturate = |x: i64| x.clamp(i16::MIN.into(), i16::MAX.into());
    let times = |x: i64, by: Multiplier| {
        saturate((x * saturate((i64::from(by.fraction) + (1 << 15)) >> 16) + (1 << 14)) >> 15)
    };
    let fine = i64::from(steps) << 7;
    // The last doubling waits, so that saturating before the product loses nothing.
    let late = to_gate.left.min(1);
    let gate = saturate(times(saturate(fine << (to_gate.left - late)), to_gate) << late);
    let gate = i64::from(rounding_shift(gate as i32, to_gate.right.into()) + (1 << 15)) >> 1;
    let product = gate * times(fine, to_output) / (1 << 15);
    rounding_shift(saturate(product << to_output.left) as i32, to_output.right.into())
}
