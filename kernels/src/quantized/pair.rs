//! Operations on two quantized values.

use bytemuck::{Pod, Zeroable};

use super::{Multiplier, OutputStage, fraction_product, reciprocal, rounding_shift};

/// What is done to two quantized values, apart from adding them. The discriminant is what a packed
/// file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum QOperation {
    /// Of the values at a common scale, like the next.
    Sub = 0,
    /// The square of `Sub`.
    SquaredDifference = 1,
    /// Of the values less their zero points; the multipliers of the inputs are not used.
    Mul = 2,
    /// As `Mul`. A divisor of 0 gives that end of the range, or the zero point for 0.
    Div = 3,
    /// The left value times the first multiplier where it is not negative, and else as `Mul`.
    PRelu = 4,
    /// Of the values as they are.
    Min = 5,
    /// Likewise.
    Max = 6,
}

/// How two values with scales of their own become one. Each, less its zero point, is brought to a
/// common scale by its multiplier; they are combined; and the result is requantized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct QPair {
    /// Of the left and of the right value. Both are within `i8`.
    pub zeros: [i16; 2],
    /// Of the left and of the right value.
    pub inputs: [Multiplier; 2],
    /// Of the result.
    pub output: Multiplier,
    /// The last step.
    pub output_stage: OutputStage,
}

impl QPair {
    /// Two values, each less its zero point.
    #[inline(always)]
    pub fn centred(&self, left: i8, right: i8) -> [i32; 2] {
        [i32::from(left) - i32::from(self.zeros[0]), i32::from(right) - i32::from(self.zeros[1])]
    }

    /// Two values at the common scale.
    #[inline(always)]
    pub fn scaled(&self, left: i8, right: i8) -> [i32; 2] {
        let [left, right] = self.centred(left, right);
        [self.inputs[0].apply(left), self.inputs[1].apply(right)]
    }

    /// Requantizes a result.
    #[inline(always)]
    pub fn requantize(&self, result: i32) -> i8 {
        self.output_stage.apply(self.output.apply(result))
    }

    /// The result of `operation`.
    #[inline(always)]
    pub fn apply(&self, operation: QOperation, left: i8, right: i8) -> i8 {
        use QOperation::*;
        let [a, b] = match operation {
            Sub | SquaredDifference => self.scaled(left, right),
            _ => self.centred(left, right),
        };
        match operation {
            Sub => self.requantize(a.wrapping_sub(b)),
            SquaredDifference => {
                self.output_stage.apply(self.output.saturating(a.wrapping_sub(b).wrapping_pow(2)))
            }
            PRelu if a >= 0 => self.output_stage.apply(self.inputs[0].apply(a)),
            Mul | PRelu => self.requantize(a.wrapping_mul(b)),
            Div => self.output_stage.apply(quotient(self, a * b.signum(), b.unsigned_abs(), a)),
            Min => left.min(right),
            Max => left.max(right),
        }
    }
}

/// `dividend / divisor` times the output's multiplier; for a divisor of 0, far to the side of
/// `sign`.
fn quotient(pair: &QPair, dividend: i32, divisor: u32, sign: i32) -> i32 {
    if divisor == 0 {
        return sign.signum() * 256;
    }
    let (inverse, power) = reciprocal(divisor);
    let headroom = (dividend ^ (dividend >> 31)).leading_zeros() - 1;
    let unscaled = fraction_product(dividend << headroom, inverse);
    let shift = power + headroom + u32::from(pair.output.right);
    match shift.checked_sub(pair.output.left.into()) {
        Some(shift @ ..32) => {
            rounding_shift(fraction_product(unscaled, pair.output.fraction), shift)
        }
        Some(_) => 0,
        None => dividend.signum() * 256,
    }
}
