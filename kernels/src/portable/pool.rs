//! Pooling, a tap at a time. A set with a fast loop for one tap can run these around that.

use crate::{Kernels, Operand, Pooled, pairwise};

/// Fills each pixel with `start`, and merges its taps into that, row by row.
#[inline(always)]
fn by_taps<T, R: Copy>(
    pooled: &Pooled<T>,
    start: R,
    output: &mut [R],
    merge: impl Fn(&mut [R], &[T]),
) {
    let (windows, count) = (pooled.windows(), pooled.pixels_in(output.len()));
    let ([down, across], mut output) = (windows.taps, output);
    for pixel in 0..count {
        let results = output.split_off_mut(..windows.channels).unwrap_or_default();
        results.fill(start);
        for y in 0..down.count {
            let line = pixel * windows.pixel_stride + y * down.input_stride;
            for x in 0..across.count {
                let at = line + x * across.input_stride;
                merge(results, pooled.input().get(at..).unwrap_or_default());
            }
        }
    }
}

/// See [`Kernels::max_pool`].
pub fn max_pool(kernels: impl Kernels, windows: &Pooled<f32>, output: &mut [f32]) {
    by_taps(windows, f32::NEG_INFINITY, output, |results, values| {
        kernels.combine::<pairwise::Max>(results, Operand::Each(values))
    })
}

/// See [`Kernels::sum_pool`].
pub fn sum_pool(kernels: impl Kernels, windows: &Pooled<f32>, output: &mut [f32]) {
    by_taps(windows, 0.0, output, |results, values| {
        kernels.combine::<pairwise::Add>(results, Operand::Each(values))
    })
}

/// [`Kernels::max_pool_i8`] around a `tap` that does what [`max_i8`] does.
#[inline(always)]
pub fn max_pool_i8(
    windows: &Pooled<i8>,
    [low, high]: [i8; 2],
    output: &mut [i8],
    tap: impl Fn(&mut [i8], &[i8]),
) {
    by_taps(windows, low, output, tap);
    if high < i8::MAX {
        let length = windows.pixels_in(output.len()) * windows.windows().channels;
        output.iter_mut().take(length).for_each(|result| *result = high.min(*result));
    }
}

/// [`Kernels::sum_pool_i8`] around a `tap` that does what [`accumulate_i8`] does.
#[inline(always)]
pub fn sum_pool_i8(
    windows: &Pooled<i8>,
    bias: i32,
    output: &mut [i32],
    tap: impl Fn(&mut [i32], &[i8]),
) {
    by_taps(windows, bias, output, tap)
}

/// Adds each input to its accumulator, wrapping.
#[inline(always)]
pub fn accumulate_i8(acc: &mut [i32], inputs: &[i8]) {
    acc.iter_mut().zip(inputs).for_each(|(sum, &input)| *sum = sum.wrapping_add(input.into()));
}

/// Raises each of `largest` to its input.
#[inline(always)]
pub fn max_i8(largest: &mut [i8], inputs: &[i8]) {
    largest.iter_mut().zip(inputs).for_each(|(largest, &input)| *largest = input.max(*largest));
}
