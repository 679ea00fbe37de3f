//! From f32 to quantized values, and to and from f16.

use core::arch::aarch64::*;
use core::arch::asm;
use core::cell::Cell;

use bytemuck::cast;
use qmote_kernels::{Quantization, f16};

use crate::blocks;

/// The values that share one test for ties.
const BLOCK: usize = 32;

type Quotients = [float32x4_t; BLOCK / 4];

/// [`Kernels::quantize`](qmote_kernels::Kernels::quantize), or with `ties_away` its twin. Returns
/// `false` if any value is NaN.
pub fn quantize(values: &[f32], by: Quantization, ties_away: bool, quantized: &mut [i8]) -> bool {
    let has_nan = Cell::new(false);
    blocks::zip(values, quantized, |from, to| {
        // SAFETY: this module is compiled only for targets that have NEON.
        has_nan.set(has_nan.get() | unsafe { quantize_blocks(from, by, ties_away, to) })
    });
    !has_nan.get()
}

/// `fdiv` would take fewer instructions and, on Cortex cores, more cycles. So a block is
/// multiplied by the reciprocal, and divided only if that lands a value near a tie. Returns whether
/// any value is NaN.
#[inline(never)]
#[target_feature(enable = "neon")]
fn quantize_blocks(
    values: &[[f32; BLOCK]],
    quantization: Quantization,
    ties_away: bool,
    quantized: &mut [[i8; BLOCK]],
) -> bool {
    // A NaN is clear of nothing, so without a reciprocal every block is divided.
    let reciprocal = quantization.reciprocal().unwrap_or(f32::NAN);
    let (scale, zero) = (vdupq_n_f32(quantization.scale), vdupq_n_s16(quantization.zero.into()));
    let mut largest = vdupq_n_f32(0.0);
    for (&values, quantized) in values.iter().zip(quantized) {
        let values: Quotients = cast(values);
        let mut quotients = values;
        quotients.iter_mut().for_each(|value| *value = vmulq_n_f32(*value, reciprocal));
        if !clear_of_ties(&quotients) {
            quotients = values;
            quotients.iter_mut().for_each(|value| *value = vdivq_f32(*value, scale));
            if ties_away {
                largest = values.into_iter().fold(largest, |a, b| vmaxq_f32(a, b));
                quotients.iter_mut().for_each(|value| *value = vrndaq_f32(*value));
            }
        }
        let eight = |a, b| {
            let steps = vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(a)), vcvtnq_s32_f32(b));
            vqaddq_s16(steps, zero)
        };
        let sixteen = |a, b, c, d| vqmovn_high_s16(vqmovn_s16(eight(a, b)), eight(c, d));
        let [a, b, c, d, e, f, g, h] = quotients;
        *quantized = cast([sixteen(a, b, c, d), sixteen(e, f, g, h)]);
    }
    vmaxvq_f32(largest).is_nan()
}

#[inline]
#[target_feature(enable = "neon")]
fn clear_of_ties(&[a, b, c, d, e, f, g, h]: &Quotients) -> bool {
    let distance = |x| vabdq_f32(x, vrndnq_f32(x));
    let of_two = |a, b| vmaxq_f32(distance(a), distance(b));
    let of_four = |a, b, c, d| vmaxq_f32(of_two(a, b), of_two(c, d));
    vmaxvq_f32(vmaxq_f32(of_four(a, b, c, d), of_four(e, f, g, h))) < Quantization::CLEAR_OF_TIES
}

/// See [`Kernels::widen`](qmote_kernels::Kernels::widen).
pub fn widen(halves: &[f16], floats: &mut [f32]) {
    blocks::zip::<_, _, 8>(halves, floats, |halves, floats| {
        for (&halves, floats) in halves.iter().zip(floats) {
            let (low, high): (float32x4_t, float32x4_t);
            // SAFETY: it touches only its registers, and every aarch64 NEON converts f16.
            unsafe {
                asm!(
                    "fcvtl {low:v}.4s, {halves:v}.4h",
                    "fcvtl2 {high:v}.4s, {halves:v}.8h",
                    halves = in(vreg) cast::<_, uint16x8_t>(halves),
                    low = out(vreg) low,
                    high = lateout(vreg) high,
                    options(pure, nomem, nostack),
                );
            }
            *floats = cast([low, high]);
        }
    })
}

/// See [`Kernels::narrow`](qmote_kernels::Kernels::narrow).
pub fn narrow(floats: &[f32], halves: &mut [f16]) {
    blocks::zip::<_, _, 8>(floats, halves, |floats, halves| {
        for (&floats, halves) in floats.iter().zip(halves) {
            let [low, high]: [float32x4_t; 2] = cast(floats);
            let both: uint16x8_t;
            // SAFETY: it touches only its registers, and every aarch64 NEON converts f16.
            unsafe {
                asm!(
                    "fcvtn {both:v}.4h, {low:v}.4s",
                    "fcvtn2 {both:v}.8h, {high:v}.4s",
                    low = in(vreg) low,
                    high = in(vreg) high,
                    both = out(vreg) both,
                    options(pure, nomem, nostack),
                );
            }
            *halves = cast(both);
        }
    })
}
