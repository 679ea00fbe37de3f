//! Integer forms of the hottest float steps, for cores on which each float operation is a call.

use super::elementwise::ordered;
use crate::{Clamp, Quantization};

/// Whether this is such a core: Cortex-M0 and M3, a larger one built without its FPU, or RISC-V.
pub const IN_USE: bool = cfg!(any(
    all(target_arch = "arm", target_os = "none", target_abi = "eabi"),
    target_arch = "riscv32",
));

/// [`Clamp::apply`], except that a lower bound of +0 turns -0 into +0.
#[inline(always)]
pub fn clamp(clamp: Clamp, value: f32) -> f32 {
    let key = |value: f32| ordered(value.to_bits() as i32);
    if value.to_bits() << 1 > f32::INFINITY.to_bits() << 1 {
        return value;
    }
    let value = if key(value) < key(clamp.low) { clamp.low } else { value };
    if key(value) > key(clamp.high) { clamp.high } else { value }
}

/// The biased exponent, and the leading 16 bits of the significand of a normal value.
#[inline(always)]
fn split(value: f32) -> (i32, u32) {
    let bits = value.to_bits();
    ((bits << 1 >> 24) as i32, (bits << 8 | 1 << 31) >> 16)
}

/// `value * reciprocal` rounded to an integer, if 16 bits of each factor leave no doubt that the
/// true quotient rounds to the same.
#[inline(always)]
fn steps(value: f32, reciprocal: f32) -> Option<i32> {
    const FRACTION: u32 = 16;
    let ((exponent, significand), (other_exponent, other)) = (split(value), split(reciprocal));
    // Each significand has 15 bits after the point, and each exponent a bias of 127.
    let shift = 2 * (127 + 15) - FRACTION as i32 - exponent - other_exponent;
    if shift >= 32 && exponent != 255 {
        return Some(0);
    }
    if shift < 6 || exponent == 255 || exponent == 0 {
        return (value.to_bits() << 1 == 0).then_some(0);
    }
    let size = (significand * other) >> shift;
    // Cutting the two factors loses less than 2^-14 of the product, and the shift one unit. The
    // roundings of the reciprocal and of the true quotient are far smaller, but go either way.
    let doubt = (size >> 14) + 2;
    let round = |size: u32| (size + (1 << (FRACTION - 1))) >> FRACTION;
    let steps = round(size + 2 * doubt);
    let negative = (value.to_bits() ^ reciprocal.to_bits()) >> 31 != 0;
    (steps == round(size.saturating_sub(doubt))).then_some(if negative {
        -(steps as i32)
    } else {
        steps as i32
    })
}

/// [`quantize`](super::quantize) with one integer multiplication a value, dividing only near ties.
pub fn quantize(values: &[f32], quantization: Quantization, inputs: &mut [i8]) {
    let reciprocal = quantization.reciprocal();
    for (input, &value) in inputs.iter_mut().zip(values) {
        *input = match reciprocal.and_then(|reciprocal| steps(value, reciprocal)) {
            Some(steps) => (steps + i32::from(quantization.zero)).clamp(-128, 127) as i8,
            None => quantization.apply(value),
        };
    }
}

/// `a * b + c`, rounded once, on any core. `libm` goes through `f64`, which those with no FPU pay
/// for twice over.
#[inline(always)]
pub fn multiply_add(a: f32, b: f32, c: f32) -> f32 {
    if !IN_USE {
        return libm::fmaf(a, b, c);
    }
    ordinary_multiply_add(a.to_bits(), b.to_bits(), c.to_bits())
        .map_or_else(|| libm::fmaf(a, b, c), f32::from_bits)
}

/// The bits of `a * b + c`, unless an operand or the result is subnormal or not finite.
#[inline(always)]
fn ordinary_multiply_add(a: u32, b: u32, c: u32) -> Option<u32> {
    let exponent = |bits: u32| (bits << 1 >> 24) as i32;
    let significand = |bits: u32| u64::from(bits << 8 | 1 << 31);
    let is_normal = |exponent: i32| (1..255).contains(&exponent);
    if !is_normal(exponent(a)) || !is_normal(exponent(b)) {
        // After a ReLU, many factors are zero. Only a sum of -0 could change.
        return (a << 1 == 0 && exponent(b) != 255 && c != 1 << 31).then_some(c);
    }
    // Both terms have 60 bits after the point, and at least their last 14 are zero.
    let mut product = (significand(a) * significand(b)) >> 2;
    let mut addend = match c << 1 {
        0 => 0,
        _ if is_normal(exponent(c)) => significand(c) << 29,
        _ => return None,
    };
    let mut power = exponent(a) + exponent(b) - 127;
    if power < exponent(c) {
        product = shift_sticky(product, exponent(c) - power);
        power = exponent(c);
    } else {
        addend = shift_sticky(addend, power - exponent(c));
    }
    let (mut sum, sign) = match ((a ^ b ^ c) >> 31 == 0, addend > product) {
        (true, _) => (addend + product, c),
        (false, true) => (addend - product, c),
        (false, false) if product == addend => return Some(0),
        (false, false) => (product - addend, !c),
    };
    // This seldom takes more than two turns, and an M0 cannot count leading zeros.
    power += 2;
    while sum >> 62 == 0 {
        (sum, power) = (sum << 1, power - 1);
    }
    let rounded = ((sum + ((1 << 38) - 1) + (sum >> 39 & 1)) >> 39) as u32;
    // The leading bit of the significand, and any carry out of it, add to the exponent.
    is_normal(power).then(|| (sign & 1 << 31) + ((power as u32 - 1) << 23) + rounded)
}

/// `value >> by`, made odd if that loses anything, which is all that rounding needs to know.
#[inline(always)]
fn shift_sticky(value: u64, by: i32) -> u64 {
    // The usual shifts lose nothing, and are cheap on halves.
    if by <= 14 {
        let (high, low) = ((value >> 32) as u32, value as u32);
        return u64::from(high >> by) << 32 | u64::from(low >> by | high << 1 << (31 - by));
    }
    let by = by.min(63);
    value >> by | u64::from(value << (64 - by) != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_multiply_add_rounds_once() {
        extern crate std;
        let mut generator = fastrand::Rng::with_seed(1);
        let mut random = || generator.u32(..);
        let mut answered = 0;
        for _ in 0..2_000_000 {
            // Short significands give ties, and an addend near the product gives cancellation.
            let [a, b] = [(); 2].map(|()| f32::from_bits(random() & !0 << (random() % 33).min(31)));
            let near = (a * b).to_bits().wrapping_add_signed(random() as i32 >> (random() % 32));
            let c = f32::from_bits((near ^ random() << 31) & !0 << (random() % 32));
            if let Some(bits) = ordinary_multiply_add(a.to_bits(), b.to_bits(), c.to_bits()) {
                let (got, want) = (f32::from_bits(bits), std::primitive::f32::mul_add(a, b, c));
                let same = bits == want.to_bits() || got.is_nan() && want.is_nan();
                assert!(same, "{a:e} * {b:e} + {c:e} is {want:e}, not {got:e}");
                answered += 1;
            }
        }
        assert!(answered > 1_000_000, "{answered}");
    }

    #[test]
    fn integer_quantizer_divides_on_both_sides_of_every_tie() {
        for scale in [1.0, 0.999_999_9, 1.000_03, 0.013_7, -7.0, 1.2e-38, 3e-30, 5e35, 2e38] {
            for (tie, zero) in (-300..300).zip([-128, 0, 127].into_iter().cycle()) {
                let quantization = Quantization { scale, zero };
                let bits = ((tie as f32 + 0.5) * scale).to_bits();
                for offset in (0..24).flat_map(|power| [0, 1 << power, -1 << power]) {
                    let (value, mut input) =
                        (f32::from_bits(bits.wrapping_add_signed(offset)), [0]);
                    quantize(&[value], quantization, &mut input);
                    assert_eq!(input[0], quantization.apply(value), "{value:e} / {scale:e}");
                }
            }
        }
    }

    #[test]
    fn integer_clamp_compares_as_floats_do() {
        let bounds = [f32::NEG_INFINITY, -3.0, -1e-40, 0.0, 2.5, f32::INFINITY];
        for bounds in bounds.iter().flat_map(|&low| bounds.map(|high| Clamp { low, high })) {
            for value in [f32::NAN, -f32::NAN, f32::INFINITY, f32::MIN, -4.0, -1.0, 0.0, 1e-41, 7.0]
            {
                assert_eq!(clamp(bounds, value).to_bits(), bounds.apply(value).to_bits());
            }
        }
    }
}
