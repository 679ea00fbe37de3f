//! Fixed-point arithmetic, and the operands of statically quantized layers, which go from 8-bit
//! values to 8-bit values without a float.
//!
//! The roundings are those of TensorFlow Lite Micro's reference kernels.

mod layers;
mod pair;

use bytemuck::{Pod, Zeroable};
pub use layers::{Asymmetric, QConv, QDepthwise, QGemm, Symmetric, Symmetry};
pub use pair::{QOperation, QPair};

use crate::COLUMN_BLOCK;

/// `a * b / 2^31`, with halves rounded up: the product of two fractions.
#[inline(always)]
pub const fn fraction_product(a: i32, b: i32) -> i32 {
    ((a as i64 * b as i64 + (1 << 30)) >> 31) as i32
}

/// `x / 2^shift`, with halves rounded away from zero. `shift` is taken modulo 32.
#[inline(always)]
pub const fn rounding_shift(x: i32, shift: u32) -> i32 {
    let half = 1_u32.wrapping_shl(shift) >> 1;
    let magnitude = (x.unsigned_abs() + half).wrapping_shr(shift) as i32;
    if x < 0 { magnitude.wrapping_neg() } else { magnitude }
}

/// `2 / (1 + x)` for a fraction `0 <= x < 1`, with 29 fractional bits, by Newton's method.
pub fn two_over_one_plus(x: i32) -> i32 {
    /// 48/17 and -32/17: the best straight line to start from.
    const START: [i32; 2] = [1_515_870_810, -1_010_580_540];
    let half_divisor = (x >> 1) + (1 << 30);
    (0..3).fold(START[0] + fraction_product(half_divisor, START[1]), |estimate, _| {
        let error = (1 << 29) - fraction_product(half_divisor, estimate);
        estimate + fraction_product(estimate, error) * 4
    })
}

/// `1 / x` for `x >= 1`, as a fraction and the power of two to divide that by.
pub fn reciprocal(x: u32) -> (i32, u32) {
    let power = (x | 1).ilog2();
    let above_one = (x << (31 - power)) as i32 & i32::MAX;
    (two_over_one_plus(above_one).saturating_mul(2), power)
}

/// `1 / sqrt(x)` as a fraction and the power of two to divide that by. It takes 0 for 1.
pub fn inverse_sqrt(x: u64) -> (i32, u32) {
    /// `sqrt(1/2)`.
    const ROOT_HALF: i32 = 1_518_500_250;
    if x <= 1 {
        return (i32::MAX, 0);
    }
    // A power of four brings `x` to 28 or 29 bits. Newton's method has 3 bits before the point.
    let pairs = (x.ilog2() as i32 - 27).div_euclid(2);
    let normal = if pairs < 0 { x << (-2 * pairs) } else { x >> (2 * pairs) } as i32;
    let half = rounding_shift(normal >> 1, 1);
    let root = (0..5).fold(1 << 28, |root, _| {
        let cube = fraction_product(fraction_product(root, root), root).saturating_mul(64);
        (fraction_product(3 << 27, root) - fraction_product(half, cube)).saturating_mul(8)
    });
    let (root, power) = (fraction_product(root, ROOT_HALF), 11 + pairs);
    (root << (-power).max(0), power.max(0) as u32)
}

/// Multiplies by `2^left * fraction / 2^31 / 2^right`, and rounds after each of the two divisions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Multiplier {
    /// Not negative.
    pub fraction: i32,
    /// Below 32. The shift wraps.
    pub left: u16,
    /// Below 32.
    pub right: u16,
}

impl Multiplier {
    /// With a shift to the left if `shift` is positive, and else to the right.
    #[inline(always)]
    pub const fn new(fraction: i32, shift: i8) -> Self {
        let (left, right) = if shift > 0 { (shift, 0) } else { (0, shift.wrapping_neg()) };
        Self { fraction, left: left as u16, right: right as u16 }
    }

    /// The product with `x`.
    #[inline(always)]
    pub const fn apply(self, x: i32) -> i32 {
        let product = fraction_product(x.wrapping_shl(self.left as u32), self.fraction);
        rounding_shift(product, self.right as u32)
    }

    /// [`apply`](Self::apply), but where the shift would wrap, the result is far past every 16-bit
    /// value on the side of `x`.
    #[inline(always)]
    pub fn saturating(self, x: i32) -> i32 {
        let limit = i32::MAX.wrapping_shr(self.left.into());
        self.apply(x.min(limit).max(!limit))
    }
}

/// Turns a number of steps into a quantized value: it adds the zero point, then clamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct OutputStage {
    /// The zero point.
    pub zero: i16,
    /// The lowest value.
    pub low: i8,
    /// The highest value, which is not below the lowest.
    pub high: i8,
}

impl OutputStage {
    /// Whether it clamps to less than all int8 values.
    #[inline(always)]
    pub fn clamps(self) -> bool {
        (self.low, self.high) != (i8::MIN, i8::MAX)
    }

    /// Whether negative steps can give more than one value, as they cannot after a ReLU.
    #[inline(always)]
    pub fn is_signed(self) -> bool {
        i16::from(self.low) < self.zero
    }

    /// The lowest and the highest value, each less the zero point, and then the zero point.
    #[inline(always)]
    pub fn steps(self) -> [i32; 3] {
        let zero = i32::from(self.zero);
        [i32::from(self.low) - zero, i32::from(self.high) - zero, zero]
    }

    /// The value that lies `steps` above the zero point.
    #[inline(always)]
    pub fn apply(self, steps: i32) -> i8 {
        let [low, high, zero] = self.steps();
        (steps.max(low).min(high) + zero) as i8
    }
}

/// Requantizes each column's accumulator. Per-column slices are padded to a multiple of
/// [`COLUMN_BLOCK`], and all are as long.
#[derive(Clone, Copy, Debug)]
pub struct Requantization<'a> {
    bias: &'a [i32],
    fractions: &'a [i32],
    shifts: &'a [i8],
    output_stage: OutputStage,
}

impl<'a> Requantization<'a> {
    /// `None` if a slice is too short for `columns`. `fractions` and `shifts` are the arguments of
    /// [`Multiplier::new`].
    #[inline]
    pub fn new(
        columns: usize,
        [bias, fractions]: [&'a [i32]; 2],
        shifts: &'a [i8],
        output_stage: OutputStage,
    ) -> Option<Self> {
        let padded = ..columns.checked_next_multiple_of(COLUMN_BLOCK)?;
        let (bias, fractions) = (bias.get(padded)?, fractions.get(padded)?);
        Some(Self { bias, fractions, shifts: shifts.get(padded)?, output_stage })
    }

    /// What is added to each sum first, modulo 2^32.
    #[inline(always)]
    pub fn bias(&self) -> &'a [i32] {
        self.bias
    }

    /// The fraction of each column's [`Multiplier`].
    #[inline(always)]
    pub fn fractions(&self) -> &'a [i32] {
        self.fractions
    }

    /// The shift of each column's [`Multiplier`], from -31 to 30.
    #[inline(always)]
    pub fn shifts(&self) -> &'a [i8] {
        self.shifts
    }

    /// The last step.
    #[inline(always)]
    pub fn output_stage(&self) -> OutputStage {
        self.output_stage
    }

    /// The same without its first `count` columns, a multiple of [`COLUMN_BLOCK`].
    #[inline]
    pub fn skip_columns(&self, count: usize) -> Option<Self> {
        let (bias, fractions) = (self.bias.get(count..)?, self.fractions.get(count..)?);
        Some(Self {
            bias,
            fractions,
            shifts: self.shifts.get(count..)?,
            output_stage: self.output_stage,
        })
    }
}
