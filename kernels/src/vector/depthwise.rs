//! The depthwise convolution: one vector of channels for several pixels, which share each weight.
//!
//! Registers: a chain for each of up to eight pixels, a tap's weights, and one pixel's values.

use core::slice;

use super::Vector;
use crate::lanes::Lanes;
use crate::{Depthwise, MatrixMut};

/// See [`Kernels::depthwise`](crate::Kernels::depthwise).
#[inline(always)]
pub fn depthwise<V: Vector>(isa: V, convolution: &Depthwise, mut output: MatrixMut<f32>) {
    let pixels = convolution.windows().pixels.min(output.rows());
    let mut first = 0;
    while first < pixels {
        first += match pixels - first {
            8.. => band::<V, 8>(isa, convolution, &mut output, first),
            4.. => band::<V, 4>(isa, convolution, &mut output, first),
            _ => band::<V, 1>(isa, convolution, &mut output, first),
        };
    }
}

/// All channels of `PIXELS` pixels from `first` on. Returns the number of pixels.
#[inline(always)]
fn band<V: Vector, const PIXELS: usize>(
    isa: V,
    convolution: &Depthwise,
    output: &mut MatrixMut<f32>,
    first: usize,
) -> usize {
    let channels = convolution.windows().channels.min(output.columns());
    let rest = channels % V::LANES;
    for channel in (0..channels - rest).step_by(V::LANES) {
        tile::<V, PIXELS>(isa, convolution, output, [first, channel], V::LANES);
    }
    if rest > 0 {
        tile::<V, PIXELS>(isa, convolution, output, [first, channels - rest], rest);
    }
    PIXELS
}

#[inline(always)]
fn tile<V: Vector, const PIXELS: usize>(
    isa: V,
    convolution: &Depthwise,
    output: &mut MatrixMut<f32>,
    [first, channel]: [usize; 2],
    lanes: usize,
) {
    let (windows, [input, weights, bias]) = (convolution.windows(), convolution.operands());
    let [down, across] = windows.taps;
    // SAFETY: it is called only for pixels, taps and channels that exist, and `Depthwise::new` saw
    // that those lie within their slices.
    let at = |values: &[f32], offset: usize| unsafe {
        slice::from_raw_parts(values.as_ptr().add(offset + channel), lanes)
    };
    let mut chains = [isa.splat(0.0); PIXELS];
    for y in 0..down.count {
        for x in 0..across.count {
            let tap = y * down.input_stride + x * across.input_stride;
            let factor = at(weights, y * down.weight_stride + x * across.weight_stride);
            let factor = isa.load(factor, 0.0);
            for (pixel, chain) in chains.iter_mut().enumerate() {
                let value = isa.load(at(input, (first + pixel) * windows.pixel_stride + tap), 0.0);
                *chain = isa.mul_add(value, factor, *chain);
            }
        }
    }
    let (bias, clamp) = (isa.lanes(at(bias, 0), 0.0), convolution.clamp());
    for (pixel, chain) in chains.into_iter().enumerate() {
        let result = (Lanes::new(isa, chain) + bias).at_least(clamp.low).at_most(clamp.high);
        if let Some(outputs) = output.row(first + pixel).get_mut(channel..channel + lanes) {
            isa.store(result.raw, outputs);
        }
    }
}
