//! The quantizer, four vectors of floats to one of quantized values.

use bytemuck::cast;
use qmote_kernels::lanes::Lanes;
use qmote_kernels::vector::inlined;
use qmote_kernels::{Quantization, portable};

use super::simd::{Simd, store_clipped};

/// Anything larger saturates too, and this much survives the conversion to an integer.
const CEILING: f32 = 512.0;

#[inline(always)]
pub fn quantize<S: Simd>(
    simd: S,
    values: &[f32],
    quantization: Quantization,
    quantized: &mut [i8],
) {
    // Dividers are half as wide as 512-bit vectors or less. On narrower vectors they keep up.
    let reciprocal = if S::LANES == 16 { quantization.reciprocal() } else { None };
    let length = values.len().min(quantized.len());
    let mut values = values[..length].chunks_exact(4 * S::LANES);
    let mut quantized = quantized[..length].chunks_exact_mut(4 * S::LANES);
    for (values, quantized) in (&mut values).zip(&mut quantized) {
        let block = load(simd, values);
        let estimate = match reciprocal {
            Some(reciprocal) => multiplied(simd, block, reciprocal),
            None => None,
        };
        let steps = match estimate {
            Some(steps) => steps,
            None => divided(simd, block, quantization.scale),
        };
        store_clipped(simd.pack_int8(steps, quantization.zero), quantized);
    }
    if !values.remainder().is_empty() {
        let steps = divided(simd, load(simd, values.remainder()), quantization.scale);
        store_clipped(simd.pack_int8(steps, quantization.zero), quantized.into_remainder());
    }
}

/// See [`Kernels::quantize_ties_away`](qmote_kernels::Kernels::quantize_ties_away). Pixels that were
/// centred on 127.5 all lie on ties, so after a block with a tie it divides some more at once.
#[inline(always)]
pub fn ties_away<S: Simd>(simd: S, values: &[f32], by: Quantization, quantized: &mut [i8]) -> bool {
    let (reciprocal, mut to_divide) = (by.reciprocal().filter(|_| S::LANES == 16), 0);
    let mut least = simd.all(0.0);
    let mut block = inlined(
        #[inline(always)]
        |values: &[f32], quantized: &mut [i8]| {
            let (mut steps, block) = ([simd.splat_int(0); 4], load(simd, values));
            least = least.minimum(block[0].minimum(block[1]).minimum(block[2].minimum(block[3])));
            if let (Some(reciprocal), 0) = (reciprocal, to_divide) {
                if let Some(steps) = multiplied(simd, block, reciprocal) {
                    return store_clipped(simd.pack_int8(steps, by.zero), quantized);
                }
                to_divide = 8_usize;
            }
            to_divide = to_divide.saturating_sub(1);
            for (steps, x) in steps.iter_mut().zip(block) {
                let quotient = (x / by.scale).at_most(CEILING);
                *steps = simd.truncate_to_ints(
                    (quotient + (quotient.sign_bit() | Quantization::NEARLY_HALF)).raw,
                );
            }
            store_clipped(simd.pack_int8(steps, by.zero), quantized);
        },
    );
    let length = values.len().min(quantized.len());
    let mut values = values[..length].chunks_exact(4 * S::LANES);
    let mut quantized = quantized[..length].chunks_exact_mut(4 * S::LANES);
    for (values, quantized) in (&mut values).zip(&mut quantized) {
        block(values, quantized);
    }
    block(values.remainder(), quantized.into_remainder());
    !simd.any(simd.all(0.0).less(least.equal(least).select(0.0, 1.0)).raw)
}

/// See [`Kernels::truncate`](qmote_kernels::Kernels::truncate).
#[inline(always)]
pub fn truncate<S: Simd>(simd: S, values: &[f32], integers: &mut [i32]) -> bool {
    let (length, mut largest) = (values.len().min(integers.len()), simd.all(0.0));
    let whole = length - length % S::LANES;
    for (values, integers) in
        values[..whole].chunks_exact(S::LANES).zip(integers.chunks_exact_mut(S::LANES))
    {
        let x = simd.lanes(values, 0.0);
        largest = largest.maximum(x.abs());
        store_clipped(simd.truncate_to_ints(x.raw), integers);
    }
    let is_beyond = largest.less(-(i32::MIN as f32)).select(0.0, 1.0);
    !simd.any(simd.all(0.0).less(is_beyond).raw)
        && portable::truncate(&values[whole..], &mut integers[whole..])
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> [Lanes<S>; 4] {
    let mut block = [simd.all(0.0); 4];
    for (lanes, values) in block.iter_mut().zip(values.chunks(S::LANES)) {
        *lanes = simd.lanes(values, 0.0);
    }
    block
}

#[inline(always)]
fn divided<S: Simd>(simd: S, block: [Lanes<S>; 4], scale: f32) -> [S::Ints; 4] {
    let mut steps = [simd.splat_int(0); 4];
    for (steps, x) in steps.iter_mut().zip(block) {
        *steps = simd.round_to_ints((x / scale).at_most(CEILING).raw);
    }
    steps
}

/// The result of [`divided`], unless a value is too close to a tie to tell.
#[inline(always)]
fn multiplied<S: Simd>(simd: S, block: [Lanes<S>; 4], reciprocal: f32) -> Option<[S::Ints; 4]> {
    let (mut steps, mut farthest) = ([simd.splat_int(0); 4], simd.all(0.0));
    for (steps, x) in steps.iter_mut().zip(block) {
        let estimate = (x * reciprocal).at_most(CEILING);
        *steps = simd.round_to_ints(estimate.raw);
        let rounded = Lanes::new(simd, cast(*steps)).integer_to_float();
        farthest = farthest.at_least((estimate - rounded).abs());
    }
    (!simd.any(simd.all(Quantization::CLEAR_OF_TIES).less(farthest).raw)).then_some(steps)
}
