//! `e^x` and the activations made from it.

use core::f32::consts::LOG2_E;

use crate::lanes::{Isa, Lanes, ROUNDER};

/// `ln 2` in two parts. The first has 9 bits, so its product with any exponent is exact.
pub const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// The smallest `x` for which `e^x` is a normal number.
const LOWEST: f32 = -87.336_54;
/// The smallest `x` for which `e^x` overflows.
const OVERFLOW: f32 = 88.722_84;
/// The bias of an `f32`'s exponent.
const BIAS: f32 = 127.0;

/// `(e^r - 1 - r) / r^2` for `|r| <= ln(2) / 2`.
const EXPM1: [f32; 5] = [0.499_999_97, 0.166_665_46, 0.041_667_435, 0.008_366_261, 0.001_387_065_7];

/// `e^x` as `2^n * e^r`, with an integer `n` and `|r| <= ln(2) / 2`.
#[derive(Clone, Copy)]
pub struct Reduced<I: Isa> {
    /// `2^n`, for `n` from -126 to 127.
    power: Lanes<I>,
    r: Lanes<I>,
}

impl<I: Isa> Reduced<I> {
    #[inline(always)]
    pub fn new(x: Lanes<I>) -> Self {
        let biased = x * LOG2_E + (ROUNDER + BIAS);
        let n = biased - (ROUNDER + BIAS);
        Self { power: biased << 23, r: x - n * LN_2[0] - n * LN_2[1] }
    }

    /// Lowers `x` by an amount that is too fine to survive in `x` itself.
    #[inline(always)]
    pub fn lowered_by(self, amount: Lanes<I>) -> Self {
        Self { r: self.r - amount, ..self }
    }

    /// `e^r - 1`.
    #[inline(always)]
    fn fraction(self) -> Lanes<I> {
        self.r * self.r * self.r.polynomial(EXPM1) + self.r
    }

    #[inline(always)]
    pub fn exp(self) -> Lanes<I> {
        (self.fraction() + 1.0) * self.power
    }

    #[inline(always)]
    fn exp_minus_one(self) -> Lanes<I> {
        self.fraction() * self.power + (self.power - 1.0)
    }
}

#[inline(always)]
pub fn exp<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    // `n` reaches 128 here, which has no `2^n`; so add it to the exponent instead.
    let reduced = Reduced::new(x);
    let exponent = reduced.power.add_bits(1f32.to_bits().wrapping_neg());
    let result = (reduced.fraction() + 1.0).add_bits(exponent);
    x.less(LOWEST).select(0.0, x.less(OVERFLOW).select(result, x + f32::INFINITY))
}

/// `e^r * 2^n`, for `|r| <= ln(2) / 2` and an integer `n`, which may be beyond any exponent.
#[inline(always)]
pub fn times_power_of_two<I: Isa>(r: Lanes<I>, n: Lanes<I>) -> Lanes<I> {
    let first = n.at_least(-126.0).at_most(127.0);
    let second = (n - first).at_least(-2.0).at_most(2.0);
    Reduced { power: (first + (ROUNDER + BIAS)) << 23, r }.exp()
        * ((second + (ROUNDER + BIAS)) << 23)
}

/// `e^x` for `x <= 0`.
#[inline(always)]
pub fn exp_of_negative<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    x.less(LOWEST).select(0.0, Reduced::new(x).exp())
}

#[inline(always)]
pub fn elu<I: Isa>(x: Lanes<I>, alpha: Lanes<I>) -> Lanes<I> {
    let below = Reduced::new(x.at_least(-20.0)).exp_minus_one() * alpha;
    x.less(0.0).select(below.abs().flush() | below.sign_bit(), x)
}

#[inline(always)]
pub fn sigmoid<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    let small = exp_of_negative(-x.abs());
    x.less(0.0).select(small, 1.0) / (small + 1.0)
}

#[inline(always)]
pub fn tanh<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    let grown = Reduced::new(x.abs().at_most(10.0) * 2.0).exp_minus_one();
    (grown / (grown + 2.0)).flush() | x.sign_bit()
}

/// `x * sigmoid(2 * u)`, where `u` is the argument of the tanh.
#[inline(always)]
pub fn gelu_tanh<I: Isa>(x: Lanes<I>) -> Lanes<I> {
    const SQRT_2_OVER_PI: f64 = 0.797_884_560_802_865_4;
    const MINUS_U: [f32; 2] = [-SQRT_2_OVER_PI as f32, (-SQRT_2_OVER_PI * 0.044_715) as f32];
    let a = x.abs().at_most(10.5);
    // `e^-2u` underflows before its product with `a` does, so apply it in two halves.
    let root = Reduced::new(a * (a * a).polynomial(MINUS_U)).exp();
    without_tail(x, a * root * root / (root * root + 1.0))
}

/// Both forms of GELU are `max(x, 0) - tail(|x|)`, which keeps the negative side precise.
#[inline(always)]
pub fn without_tail<I: Isa>(x: Lanes<I>, tail: Lanes<I>) -> Lanes<I> {
    let result = x.at_least(0.0) - tail;
    result.abs().less(f32::MIN_POSITIVE).select(0.0, result)
}
