//! The map between floats and 8-bit quantized values.
//!
//! Quantized values are signed throughout qmote. ONNX's unsigned ones and zero points are these
//! plus 128.

/// The extremes of some values.
///
/// Both ends are NaN if any value is. A zero is always +0. No values give `+inf..-inf`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// The smallest value.
    pub low: f32,
    /// The largest value.
    pub high: f32,
}

impl Range {
    /// The range of no values.
    pub const EMPTY: Self = Self { low: f32::INFINITY, high: f32::NEG_INFINITY };

    /// The range that a scan found, in its one form. A NaN at either end stands for both.
    #[inline]
    pub fn new(low: f32, high: f32) -> Self {
        if low.is_nan() || high.is_nan() {
            return Self { low: f32::NAN, high: f32::NAN };
        }
        Self { low: low + 0.0, high: high + 0.0 }
    }

    /// Whether any value was NaN.
    #[inline]
    pub fn has_nan(self) -> bool {
        self.low.is_nan()
    }
}

/// The quantized value `q` stands for `(q - zero) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The step between neighbouring quantized values.
    pub scale: f32,
    /// The zero point.
    pub zero: i8,
}

impl Quantization {
    /// How far `value * reciprocal` may lie from its nearest integer and still round to the same
    /// integer as `value / scale`.
    ///
    /// Only quotients below 256 matter, since the others saturate. The reciprocal, the product
    /// and the true quotient are each off by at most 2^-24 of that, less than 2^-14 together.
    pub const CLEAR_OF_TIES: f32 = 0.5 - 1.0 / 16384.0;

    /// ONNX's dynamic quantization of values in `range`, or `None` if its width is not finite.
    #[inline]
    pub fn covering(range: Range) -> Option<Self> {
        let low = if range.low > 0.0 { 0.0 } else { range.low };
        let high = if range.high < 0.0 { 0.0 } else { range.high };
        let scale = (high - low) / 255.0;
        if scale.is_normal() {
            Some(Self { scale, zero: Self { scale, zero: i8::MIN }.apply(-low) })
        } else {
            scale.is_finite().then_some(Self { scale: 1.0, zero: i8::MIN })
        }
    }

    /// Quantizes `value`: a true division, rounded with ties to even, then saturated.
    #[inline]
    pub fn apply(self, value: f32) -> i8 {
        let steps = (value / self.scale).clamp(-256.0, 256.0);
        // The addition rounds, and leaves the integer in the low bits.
        let steps = (steps + crate::lanes::ROUNDER).to_bits() as i16;
        steps.saturating_add(self.zero.into()).clamp(i8::MIN.into(), i8::MAX.into()) as i8
    }

    /// [`apply`](Self::apply), with halves rounded away from 0. A NaN gives the zero point.
    #[inline(always)]
    pub fn apply_ties_away(self, value: f32) -> i8 {
        (Self::steps_ties_away(value / self.scale) + i32::from(self.zero)).clamp(-128, 127) as i8
    }

    /// What a quotient is moved away from zero by, before it is truncated. A whole half would also
    /// carry the float just below a half up to 1.
    pub const NEARLY_HALF: f32 = 0.5_f32.next_down();

    /// Rounds a quotient with halves away from 0, as far as any value is from a zero point.
    #[inline(always)]
    pub fn steps_ties_away(quotient: f32) -> i32 {
        Self::ties_away::<256>(quotient)
    }

    /// Rounds a quotient with halves away from 0, but to no more than `MOST`. NaN gives 0.
    #[inline(always)]
    pub fn ties_away<const MOST: i32>(quotient: f32) -> i32 {
        let steps = quotient.clamp(-MOST as f32, MOST as f32);
        (steps + Self::NEARLY_HALF.copysign(steps)) as i32
    }

    /// `1 / scale`, if it is precise enough for [`CLEAR_OF_TIES`](Self::CLEAR_OF_TIES) to hold.
    #[inline]
    pub fn reciprocal(self) -> Option<f32> {
        Some(1.0 / self.scale).filter(|reciprocal| reciprocal.is_normal())
    }
}
