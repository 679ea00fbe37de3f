//! The scaling of an int8 GEMM in integers, for cores on which each float operation is a call.
//!
//! It rounds where the float form does, but keeps sign, exponent and significand apart in between,
//! and leaves zeros, subnormals and overflow to that form.

use core::num::NonZero;

/// `sum as f32 * (row_scale * column_scale) + bias`, unless a step leaves the normal numbers.
#[inline(always)]
pub fn scale(sum: i32, row_scale: f32, column_scale: f32, bias: f32) -> Option<f32> {
    let scale = Normal::of(row_scale)?.multiply(Normal::of(column_scale)?)?;
    let product = Normal::of_integer(sum)?.multiply(scale)?;
    let is_zero = bias.to_bits() << 1 == 0;
    Some(if is_zero { product } else { product.add(Normal::of(bias)?)? }.value())
}

/// A normal `f32`, in its parts.
#[derive(Clone, Copy)]
struct Normal {
    /// Only the top bit counts.
    sign: u32,
    /// Biased, from 1 to 254.
    exponent: i32,
    /// 24 bits, the leading one included.
    significand: u32,
}

impl Normal {
    #[inline(always)]
    fn new(sign: u32, exponent: i32, significand: u32) -> Option<Self> {
        (1..255).contains(&exponent).then_some(Self { sign, exponent, significand })
    }

    #[inline(always)]
    fn of(value: f32) -> Option<Self> {
        let bits = value.to_bits();
        Self::new(bits, (bits << 1 >> 24) as i32, (bits << 8 | 1 << 31) >> 8)
    }

    #[inline(always)]
    fn of_integer(value: i32) -> Option<Self> {
        let zeros = NonZero::new(value.unsigned_abs())?.leading_zeros();
        Self::round(value as u32, 127 + 31 - zeros as i32, value.unsigned_abs() << zeros)
    }

    /// Rounds to even. `wide` has its top bit set, and a low bit set if anything was lost below.
    #[inline(always)]
    fn round(sign: u32, exponent: i32, wide: u32) -> Option<Self> {
        let significand = (wide >> 8) + (((wide & 0xff) + 0x7f + (wide >> 8 & 1)) >> 8);
        let carry = significand >> 24;
        Self::new(sign, exponent + carry as i32, significand >> carry)
    }

    #[inline(always)]
    fn value(self) -> f32 {
        // The leading bit of the significand adds one to the exponent.
        let magnitude = ((self.exponent as u32 - 1) << 23) + self.significand;
        f32::from_bits(self.sign & 1 << 31 | magnitude)
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> Option<Self> {
        // An M0 has only 32-bit products, which hold a significand times a byte.
        let (a, b) = (self.significand, other.significand);
        let top = a * (b >> 16) + ((a * (b >> 8 & 0xff) + ((a * (b & 0xff)) >> 8)) >> 8);
        let wide = top | u32::from(a.wrapping_mul(b) << 16 != 0);
        let short = !wide >> 31;
        let exponent = self.exponent + other.exponent - 126 - short as i32;
        Self::round(self.sign ^ other.sign, exponent, wide << short)
    }

    #[inline(always)]
    fn add(self, other: Self) -> Option<Self> {
        let size = |normal: Self| (normal.exponent, normal.significand);
        let (large, small) = if size(self) < size(other) { (other, self) } else { (self, other) };
        let (by, addend) = ((large.exponent - small.exponent).min(31), small.significand << 7);
        let addend = addend >> by | u32::from(addend << 1 << (31 - by) != 0);
        let mut wide = match (large.sign ^ small.sign) >> 31 {
            0 => (large.significand << 7) + addend,
            _ => NonZero::new((large.significand << 7) - addend)?.get(),
        };
        // This seldom takes more than two turns, and an M0 cannot count leading zeros.
        let mut exponent = large.exponent + 1;
        while wide >> 31 == 0 {
            (wide, exponent) = (wide << 1, exponent - 1);
        }
        Self::round(large.sign, exponent, wide)
    }
}

#[cfg(test)]
mod tests {
    use super::scale;

    #[test]
    fn it_gives_the_bits_of_the_float_form() {
        let mut generator = fastrand::Rng::with_seed(1);
        let mut random = || generator.u32(..);
        let mut answered = 0;
        for _ in 0..4_000_000 {
            // Runs of zeros give ties, runs of ones carries, and a near bias cancellation.
            let [sum, row, column, offset] = [(); 4].map(|()| match random() % 2 {
                0 => random() & !0 << (random() % 32),
                _ => random() | !0 >> 9 >> (random() % 24),
            });
            let (row, column) = (f32::from_bits(row), f32::from_bits(column));
            let sum = sum as i32 >> (random() % 32);
            let product = sum as f32 * (row * column);
            let near = product.to_bits().wrapping_add_signed(offset as i32 >> (random() % 32));
            let bias = f32::from_bits((near ^ random() << 31) & !0 << (random() % 32));
            if let Some(got) = scale(sum, row, column, bias) {
                let want = product + bias;
                assert!(
                    got.to_bits() == want.to_bits(),
                    "{sum} * ({row:e} * {column:e}) + {bias:e}"
                );
                answered += 1;
            }
        }
        assert!(answered > 2_000_000, "{answered}");
    }
}
