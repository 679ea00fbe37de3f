//! Kernels that make one pass over a slice.

use half::f16;

use super::{Portable, soft_float};
use crate::functions::{Function, Parameters};
use crate::lanes::Lanes;
use crate::pairwise::Pairwise;
use crate::{Operand, Quantization, Range, SUM_LANES};

#[inline(always)]
fn lane(value: f32) -> Lanes<Portable> {
    Lanes::new(Portable, value)
}

/// Maps the bits of floats to integers in the same order, with NaNs beyond the infinities.
/// It is its own inverse.
#[inline(always)]
pub fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// See [`Kernels::range`](crate::Kernels::range).
///
/// Comparing as integers needs no FPU, and leaves the compiler free to reorder.
pub fn range(values: &[f32]) -> Range {
    let key = |value: f32| ordered(value.to_bits() as i32);
    let (mut low, mut high) = (key(Range::EMPTY.low), key(Range::EMPTY.high));
    for &value in values {
        low = low.min(key(value));
        high = high.max(key(value));
    }
    let value = |key: i32| f32::from_bits(ordered(key) as u32);
    Range::new(value(low), value(high))
}

/// See [`Kernels::quantize`](crate::Kernels::quantize).
pub fn quantize(values: &[f32], quantization: Quantization, quantized: &mut [i8]) {
    if soft_float::IN_USE {
        return soft_float::quantize(values, quantization, quantized);
    }
    for (output, &value) in quantized.iter_mut().zip(values) {
        *output = quantization.apply(value);
    }
}

/// See [`Kernels::quantize_ties_away`](crate::Kernels::quantize_ties_away).
pub fn quantize_ties_away(values: &[f32], by: Quantization, quantized: &mut [i8]) -> bool {
    // Magnitudes are compared as integers: for Helium, Rust 1.95 vectorizes `is_nan` into a test
    // that is never true.
    let mut largest = 0;
    for (output, &value) in quantized.iter_mut().zip(values) {
        largest = largest.max(value.to_bits() as i32 & i32::MAX);
        *output = by.apply_ties_away(value);
    }
    largest <= f32::INFINITY.to_bits() as i32
}

/// See [`Kernels::dequantize`](crate::Kernels::dequantize).
#[inline(always)]
pub fn dequantize(values: &[i8], Quantization { scale, zero }: Quantization, floats: &mut [f32]) {
    for (float, &value) in floats.iter_mut().zip(values) {
        *float = f32::from(i16::from(value) - i16::from(zero)) * scale;
    }
}

/// See [`Kernels::look_up`](crate::Kernels::look_up).
pub fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
}

/// See [`Kernels::flip_signs`](crate::Kernels::flip_signs). Cores without vectors take a word at a
/// time.
pub fn flip_signs(bytes: &mut [u8]) {
    let (before, words, after) = bytemuck::pod_align_to_mut::<u8, u32>(bytes);
    words.iter_mut().for_each(|word| *word ^= 0x8080_8080);
    before.iter_mut().chain(after).for_each(|byte| *byte ^= 0x80);
}

/// See [`Kernels::map`](crate::Kernels::map).
pub fn map<F: Function>(parameters: Parameters, values: &mut [f32]) {
    for value in values {
        *value = F::evaluate(lane(*value), parameters.map(lane)).raw;
    }
}

/// See [`Kernels::combine`](crate::Kernels::combine).
pub fn combine<P: Pairwise>(left: &mut [f32], right: Operand) {
    let update = |left: &mut f32, right: f32| *left = P::evaluate(lane(*left), lane(right)).raw;
    match right {
        Operand::Each(right) => left.iter_mut().zip(right).for_each(|(l, &r)| update(l, r)),
        Operand::Same(right) => left.iter_mut().for_each(|left| update(left, right)),
    }
}

/// [`Kernels::sum`](crate::Kernels::sum) of `term` of each value.
pub fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut partial = [0.0; SUM_LANES];
    for chunk in values.chunks(SUM_LANES) {
        for (sum, &value) in partial.iter_mut().zip(chunk) {
            *sum += term(value);
        }
    }
    let mut width = SUM_LANES / 2;
    while width > 0 {
        for lane in 0..width {
            partial[lane] += partial[lane + width];
        }
        width /= 2;
    }
    partial[0]
}

/// See [`Kernels::truncate`](crate::Kernels::truncate).
#[inline(always)]
pub fn truncate(values: &[f32], integers: &mut [i32]) -> bool {
    let mut largest = 0;
    for (integer, &value) in integers.iter_mut().zip(values) {
        (*integer, largest) = (value as i32, largest.max(value.to_bits() as i32 & i32::MAX));
    }
    largest < (-(i32::MIN as f32)).to_bits() as i32
}

/// See [`Kernels::widen`](crate::Kernels::widen).
pub fn widen(halves: &[f16], floats: &mut [f32]) {
    // The `const` conversions are the ones that never use a CPU-specific instruction.
    for (float, half) in floats.iter_mut().zip(halves) {
        *float = half.to_f32_const();
    }
}

/// See [`Kernels::narrow`](crate::Kernels::narrow).
pub fn narrow(floats: &[f32], halves: &mut [f16]) {
    for (half, &float) in halves.iter_mut().zip(floats) {
        *half = f16::from_f32_const(float);
    }
}
