//! The logarithm, by `log(1 + f) = 2 * atanh(f / (2 + f))`, and what is made from it.

use core::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::exponential::{LN_2, exp_of_negative, times_power_of_two};
use crate::lanes::{Isa, Lanes, ROUNDER};

/// `(2 * atanh(s) - 2 * s) / s^3` in `s^2`, for `|s| <= 0.172`.
const LOG: [f32; 3] = [0.666_667_76, 0.399_775_83, 0.298_708_32];

/// `(2 * atanh(s / 2) - s) / s^3` in `s^2`, for `s <= 2 / 3`.
const LOG1P: [f32; 5] =
    [0.083_333_34, 0.012_499_671, 0.002_235_564, 4.188_226_3e-4, 1.183_903_5e-4];

/// `x` as `2^n * (1 + f)`, with `1 + f` between `sqrt(1 / 2)` and `sqrt(2)`.
#[derive(Clone, Copy)]
struct Split<I: Isa> {
    n: Lanes<I>,
    f: Lanes<I>,
}

impl<I: Isa> Split<I> {
    #[inline(always)]
    fn new(x: Lanes<I>) -> Self {
        const FRACTION: u32 = (1 << 23) - 1;
        let subnormal = x.less(f32::MIN_POSITIVE);
        let normal = subnormal.select(x * 8_388_608.0, x);
        let offset = normal.add_bits(FRAC_1_SQRT_2.to_bits().wrapping_neg());
        let n = (offset >> 23).integer_to_float() - subnormal.select(23.0, 0.0);
        Self { n, f: (offset & FRACTION).add_bits(FRAC_1_SQRT_2) - 1.0 }
    }

    /// `log(1 + f)`, after `adjust` has changed its smallest terms.
    #[inline(always)]
    fn log(self, adjust: impl Fn(Lanes<I>) -> Lanes<I>) -> Lanes<I> {
        // 2 * s = f - s * f = f - f^2 / 2 + s * f^2 / 2, which leaves `s` only the small terms.
        let (f, s) = (self.f, self.f / (self.f + 2.0));
        let half_square = f * f * 0.5;
        f - (half_square - adjust(s * (half_square + s * s * (s * s).polynomial(LOG))))
    }
}

#[inline(always)]
pub fn log<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    let split @ Split { n, .. } = Split::new(x);
    let result = n * LN_2[0]
        + split.log(
            #[inline(always)]
            |small| small + n * LN_2[1],
        );

    let undefined = x.equal(0.0).select(f32::NEG_INFINITY, f32::NAN);
    x.constant(0.0).less(x).select(x.less(f32::INFINITY).select(result, x), undefined)
}

/// `x^y = 2^(y * n) * e^(y * log(1 + f))`, for a small `y` that is not an integer.
#[inline(always)]
pub fn power<I: Isa>(x: Lanes<I>, y: Lanes<I>) -> Lanes<I> {
    let split @ Split { n, .. } = Split::new(x);
    // The first 12 bits of `y` have an exact product with `n`.
    let (coarse, rest) = (y & 0xffff_f000, y * split.log(core::convert::identity));
    let whole = (coarse * n + rest * LOG2_E + ROUNDER) - ROUNDER;
    let r = ((coarse * n - whole) + (y - coarse) * n) * core::f32::consts::LN_2 + rest;
    let result = times_power_of_two(r, whole).flush();

    let is_rising = x.constant(0.0).less(y);
    let [at_zero, at_infinity] =
        [is_rising.select(0.0, f32::INFINITY), is_rising.select(f32::INFINITY, 0.0)];
    let result = x.constant(0.0).less(x).select(result, x.equal(0.0).select(at_zero, f32::NAN));
    x.abs().equal(f32::INFINITY).select(at_infinity, result)
}

/// `max(x, 0) + log(1 + e^-|x|)`.
#[inline(always)]
pub fn softplus<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    let f = exp_of_negative(-x.abs());
    let s = f / (f * 0.5 + 1.0);
    x.at_least(0.0) + (s * (s * s) * (s * s).polynomial(LOG1P) + s)
}
