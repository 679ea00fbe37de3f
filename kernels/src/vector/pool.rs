//! Pooling. Some channels of one pixel stay in registers for all its taps.
//!
//! The integer kernels are arrays of a constant width, which compilers turn into vectors.

use core::slice;

use super::{Vector, each_start};
use crate::lanes::Lanes;
use crate::{Pooled, WindowRun};

/// Calls `merge` with the first tap of each `width` channels of each pixel, and their outputs. The
/// last channels overlap those before them.
#[inline(always)]
fn each_strip<T, R>(
    pooled: &Pooled<T>,
    width: usize,
    output: &mut [R],
    merge: impl Fn(*const T, *mut R),
) {
    let &WindowRun { pixel_stride, channels, .. } = pooled.windows();
    for pixel in 0..pooled.pixels_in(output.len()) {
        let input = pooled.input().as_ptr().wrapping_add(pixel * pixel_stride);
        let output = output.as_mut_ptr().wrapping_add(pixel * channels);
        each_start(
            channels,
            width,
            #[inline(always)]
            |at| merge(input.wrapping_add(at), output.wrapping_add(at)),
        );
    }
}

/// Visits each tap of the window at `corner`, row by row.
#[inline(always)]
fn each_tap<T>(windows: &WindowRun, corner: *const T, mut visit: impl FnMut(*const T)) {
    let [down, across] = windows.taps;
    for y in 0..down.count {
        for x in 0..across.count {
            visit(corner.wrapping_add(y * down.input_stride + x * across.input_stride));
        }
    }
}

/// Merges each tap into `start`, for `NV` vectors of `lanes` channels at a time.
#[inline(always)]
fn floats<V: Vector, const NV: usize>(
    isa: V,
    (pooled, output): (&Pooled<f32>, &mut [f32]),
    (start, lanes): (f32, usize),
    merge: impl Fn(Lanes<V>, Lanes<V>) -> Lanes<V>,
) {
    let windows = *pooled.windows();
    each_strip(
        pooled,
        NV * lanes,
        output,
        #[inline(always)]
        |corner, output| {
            let mut results = [isa.all(start); NV];
            // SAFETY: `Pooled::new` saw each tap of these channels, and the output has them.
            unsafe {
                each_tap(
                    &windows,
                    corner,
                    #[inline(always)]
                    |tap| {
                        for (index, result) in results.iter_mut().enumerate() {
                            *result = merge(
                                *result,
                                isa.lanes(
                                    slice::from_raw_parts(tap.add(index * lanes), lanes),
                                    0.0,
                                ),
                            );
                        }
                    },
                );
                for (index, result) in results.into_iter().enumerate() {
                    isa.store(
                        (result + 0.0).raw,
                        slice::from_raw_parts_mut(output.add(index * lanes), lanes),
                    );
                }
            }
        },
    );
}

/// [`floats`] at the widest that the channels fill.
#[inline(always)]
fn widest<V: Vector>(
    isa: V,
    operands: (&Pooled<f32>, &mut [f32]),
    start: f32,
    merge: impl Fn(Lanes<V>, Lanes<V>) -> Lanes<V>,
) {
    let channels = operands.0.windows().channels;
    match channels / V::LANES {
        0 => floats::<V, 1>(isa, operands, (start, channels), merge),
        1 => floats::<V, 1>(isa, operands, (start, V::LANES), merge),
        2 | 3 | 5 | 6 => floats::<V, 2>(isa, operands, (start, V::LANES), merge),
        _ => floats::<V, 4>(isa, operands, (start, V::LANES), merge),
    }
}

/// See [`Kernels::max_pool`](crate::Kernels::max_pool).
#[inline(always)]
pub fn max_pool<V: Vector>(isa: V, pooled: &Pooled<f32>, output: &mut [f32]) {
    widest(
        isa,
        (pooled, output),
        f32::NEG_INFINITY,
        #[inline(always)]
        |a, b| a.maximum(b),
    )
}

/// See [`Kernels::sum_pool`](crate::Kernels::sum_pool).
#[inline(always)]
pub fn sum_pool<V: Vector>(isa: V, pooled: &Pooled<f32>, output: &mut [f32]) {
    widest(
        isa,
        (pooled, output),
        0.0,
        #[inline(always)]
        |a, b| a + b,
    )
}

/// Merges each tap into `start`, `WIDTH` channels at a time, and stores `finish` of that.
#[inline(always)]
fn bytes<R: Copy, const WIDTH: usize>(
    (pooled, output): (&Pooled<i8>, &mut [R]),
    start: R,
    merge: impl Fn(R, i8) -> R,
    finish: impl Fn(R) -> R,
) {
    let windows = *pooled.windows();
    let [down, across] = windows.taps;
    each_strip(
        pooled,
        WIDTH,
        output,
        #[inline(always)]
        |corner, output| {
            let mut results = [start; WIDTH];
            // SAFETY: `Pooled::new` saw each tap of these channels, and the output has them.
            unsafe {
                if WIDTH == 1 && across.input_stride == 1 && across.count >= 8 {
                    // A long window of one channel, as in a mean of the last axis, vectorizes by itself.
                    for line in (0..down.count).map(|y| corner.add(y * down.input_stride)) {
                        let taps = slice::from_raw_parts(line, across.count).iter();
                        results[0] = taps.fold(results[0], |result, &value| merge(result, value));
                    }
                } else {
                    each_tap(
                        &windows,
                        corner,
                        #[inline(always)]
                        |tap| {
                            let values = tap.cast::<[i8; WIDTH]>().read();
                            for (result, value) in results.iter_mut().zip(values) {
                                *result = merge(*result, value);
                            }
                        },
                    );
                }
                results.iter_mut().for_each(|result| *result = finish(*result));
                output.cast::<[R; WIDTH]>().write(results);
            }
        },
    );
}

/// See [`Kernels::max_pool_i8`](crate::Kernels::max_pool_i8).
#[inline(always)]
pub fn max_pool_i8(pooled: &Pooled<i8>, [low, high]: [i8; 2], output: &mut [i8]) {
    let (operands, finish) = ((pooled, output), move |result: i8| result.min(high));
    match pooled.windows().channels {
        64 | 96.. => bytes::<_, 64>(operands, low, i8::max, finish),
        32.. => bytes::<_, 32>(operands, low, i8::max, finish),
        16.. => bytes::<_, 16>(operands, low, i8::max, finish),
        8.. => bytes::<_, 8>(operands, low, i8::max, finish),
        _ => bytes::<_, 1>(operands, low, i8::max, finish),
    }
}

/// See [`Kernels::sum_pool_i8`](crate::Kernels::sum_pool_i8).
#[inline(always)]
pub fn sum_pool_i8(pooled: &Pooled<i8>, bias: i32, output: &mut [i32]) {
    let (operands, add) = ((pooled, output), |sum: i32, value: i8| sum.wrapping_add(value.into()));
    match pooled.windows().channels {
        32 | 49.. => bytes::<_, 32>(operands, bias, add, |sum| sum),
        16.. => bytes::<_, 16>(operands, bias, add, |sum| sum),
        8.. => bytes::<_, 8>(operands, bias, add, |sum| sum),
        _ => bytes::<_, 1>(operands, bias, add, |sum| sum),
    }
}
