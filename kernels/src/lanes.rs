//! Float arithmetic that is written once and runs at any vector width.
//!
//! An [`Isa`] supplies a few exactly specified operations, and [`Lanes`] gives them the syntax of
//! `f32`. Code over `Lanes` has no branches on values, so it gives the same bits on every `Isa`.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

/// 1.5 × 2^23. Adding it rounds a value below 2^22 to an integer, which lands in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;

const SIGN: u32 = 1 << 31;

/// The lane-wise operations of one instruction set. Arithmetic is IEEE 754, rounded to nearest.
///
/// Methods with a default are those that some CPUs do in fewer instructions.
#[expect(missing_docs, reason = "the undocumented methods are the operators that they name")]
pub trait Isa: Copy {
    /// A vector of `f32`.
    type Floats: Copy;
    /// The result of a comparison.
    type Mask: Copy;

    fn splat(self, value: f32) -> Self::Floats;
    fn add(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sub(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn mul(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn div(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn sqrt(self, a: Self::Floats) -> Self::Floats;
    fn less(self, a: Self::Floats, b: Self::Floats) -> Self::Mask;
    fn equal(self, a: Self::Floats, b: Self::Floats) -> Self::Mask;
    fn select(self, mask: Self::Mask, set: Self::Floats, clear: Self::Floats) -> Self::Floats;
    fn and(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn or(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    fn xor(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// Adds the bits as wrapping integers.
    fn add_bits(self, a: Self::Floats, b: Self::Floats) -> Self::Floats;
    /// Shifts the bits left by a constant below 32.
    fn shift_left(self, a: Self::Floats, by: u32) -> Self::Floats;
    /// Shifts the bits right by a constant below 32, copying the sign.
    fn shift_right(self, a: Self::Floats, by: u32) -> Self::Floats;
    /// The value of the bits as a signed integer.
    fn integer_to_float(self, a: Self::Floats) -> Self::Floats;

    /// The larger value, or NaN if `a` is. Unspecified for a NaN `bound`, and so is the sign of
    /// the result when both are zeros.
    #[inline(always)]
    fn at_least(self, a: Self::Floats, bound: Self::Floats) -> Self::Floats {
        self.select(self.less(a, bound), bound, a)
    }

    /// The smaller value, in the manner of [`at_least`](Self::at_least).
    #[inline(always)]
    fn at_most(self, a: Self::Floats, bound: Self::Floats) -> Self::Floats {
        self.select(self.less(bound, a), bound, a)
    }

    /// The smaller value, or NaN if either is. The sign is unspecified when both are zeros.
    #[inline(always)]
    fn minimum(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        self.select(self.equal(b, b), self.at_most(a, b), b)
    }

    /// The larger value, in the manner of [`minimum`](Self::minimum).
    #[inline(always)]
    fn maximum(self, a: Self::Floats, b: Self::Floats) -> Self::Floats {
        self.select(self.equal(b, b), self.at_least(a, b), b)
    }

    /// Rounds to an integer with ties to even, keeping the sign.
    #[inline(always)]
    fn round(self, a: Self::Floats) -> Self::Floats {
        const ALL_INTEGERS: f32 = 8_388_608.0;
        let x = Lanes::new(self, a);
        let rounded = ((x.abs() + ALL_INTEGERS) - ALL_INTEGERS) | x.sign_bit();
        x.abs().less(ALL_INTEGERS).select(rounded, x).raw
    }

    /// Rounds down, keeping the sign.
    #[inline(always)]
    fn floor(self, a: Self::Floats) -> Self::Floats {
        let x = Lanes::new(self, a);
        let rounded = x.round();
        x.less(rounded).select(rounded - 1.0, rounded).raw
    }
}

/// A vector of `f32`. Bit operators act on the bits, and take `u32` constants.
#[derive(Clone, Copy)]
pub struct Lanes<I: Isa> {
    isa: I,
    /// The instruction set's own value.
    pub raw: I::Floats,
}

/// The lanes in which a comparison holds.
#[derive(Clone, Copy)]
pub struct Mask<I: Isa> {
    isa: I,
    /// The instruction set's own value.
    pub raw: I::Mask,
}

/// The other side of an operation: more lanes, a constant, or a constant given by its bits.
pub trait Argument<I: Isa> {
    /// The argument in every lane.
    fn floats(self, isa: I) -> I::Floats;
}

impl<I: Isa> Argument<I> for Lanes<I> {
    #[inline(always)]
    fn floats(self, _: I) -> I::Floats {
        self.raw
    }
}

impl<I: Isa> Argument<I> for f32 {
    #[inline(always)]
    fn floats(self, isa: I) -> I::Floats {
        isa.splat(self)
    }
}

impl<I: Isa> Argument<I> for u32 {
    #[inline(always)]
    fn floats(self, isa: I) -> I::Floats {
        isa.splat(f32::from_bits(self))
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident)?) -> $result:ident;)*) => {$(
        #[doc = concat!("See [`Isa::", stringify!($name), "`].")]
        #[inline(always)]
        pub fn $name(self $(, $argument: impl Argument<I>)?) -> $result<I> {
            let raw = self.isa.$name(self.raw $(, $argument.floats(self.isa))?);
            $result { isa: self.isa, raw }
        }
    )*};
}

impl<I: Isa> Lanes<I> {
    /// Wraps a vector.
    #[inline(always)]
    pub fn new(isa: I, raw: I::Floats) -> Self {
        Self { isa, raw }
    }

    /// `value` in every lane, on the same instruction set as `self`.
    #[inline(always)]
    pub fn constant(self, value: f32) -> Self {
        Self::new(self.isa, self.isa.splat(value))
    }

    forward! {
        sqrt() -> Lanes;
        round() -> Lanes;
        floor() -> Lanes;
        integer_to_float() -> Lanes;
        add_bits(other) -> Lanes;
        at_least(bound) -> Lanes;
        at_most(bound) -> Lanes;
        minimum(other) -> Lanes;
        maximum(other) -> Lanes;
        less(other) -> Mask;
        equal(other) -> Mask;
    }

    /// Clears the sign.
    #[inline(always)]
    pub fn abs(self) -> Self {
        self & !SIGN
    }

    /// A zero with the sign of `self`.
    #[inline(always)]
    pub fn sign_bit(self) -> Self {
        self & SIGN
    }

    /// The polynomial with these coefficients, lowest power first, by Horner's rule.
    #[inline(always)]
    pub fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        for power in (0..N - 1).rev() {
            sum = sum * self + coefficients[power];
        }
        sum
    }

    /// +0 in place of anything below the smallest normal value, for lanes that are not negative.
    #[inline(always)]
    pub fn flush(self) -> Self {
        self.less(f32::MIN_POSITIVE).select(0.0, self)
    }
}

impl<I: Isa> Mask<I> {
    /// `set` where the comparison holds, `clear` elsewhere.
    #[inline(always)]
    pub fn select(self, set: impl Argument<I>, clear: impl Argument<I>) -> Lanes<I> {
        let isa = self.isa;
        Lanes::new(isa, isa.select(self.raw, set.floats(isa), clear.floats(isa)))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident => $operation:ident,)*) => {$(
        impl<I: Isa, A: Argument<I>> $operator<A> for Lanes<I> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: A) -> Self {
                Self::new(self.isa, self.isa.$operation(self.raw, other.floats(self.isa)))
            }
        }
    )*};
}

operators! {
    Add::add => add,
    Sub::sub => sub,
    Mul::mul => mul,
    Div::div => div,
    BitAnd::bitand => and,
    BitOr::bitor => or,
    BitXor::bitxor => xor,
}

impl<I: Isa> Neg for Lanes<I> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self ^ SIGN
    }
}

impl<I: Isa> Shl<u32> for Lanes<I> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, by: u32) -> Self {
        Self::new(self.isa, self.isa.shift_left(self.raw, by))
    }
}

impl<I: Isa> Shr<u32> for Lanes<I> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, by: u32) -> Self {
        Self::new(self.isa, self.isa.shift_right(self.raw, by))
    }
}
