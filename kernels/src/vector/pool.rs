//! Pooling. Some channels of one pixel stay in registers for all its taps.

use core::slice;

use bytemuck::{Pod, cast};

use super::{Integers, Vector, each_start};
use crate::lanes::Lanes;
use crate::{Kernels, Pooled, Portable, WindowRun};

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

/// Sixteen bytes in one register.
pub trait Maxima: Copy {
    /// The register.
    type Bytes: Pod;

    /// The larger in each lane, signed.
    fn larger_bytes(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
    /// The smaller.
    fn smaller_bytes(self, a: Self::Bytes, b: Self::Bytes) -> Self::Bytes;
}

/// Takes vectors of bytes `B` into vectors of results `A`.
#[derive(Clone, Copy)]
struct Fold<A, Merge, Finish> {
    start: A,
    merge: Merge,
    finish: Finish,
}

impl<A: Pod, Merge: Copy, Finish: Copy + Fn(A) -> A> Fold<A, Merge, Finish> {
    /// The results of `N` vectors of the window at `corner`.
    ///
    /// # Safety
    ///
    /// Each of its taps has so many to read.
    #[inline(always)]
    unsafe fn window<B: Pod, const N: usize>(self, windows: &WindowRun, corner: *const i8) -> [A; N]
    where
        Merge: Fn(A, B) -> A,
    {
        let mut results = [self.start; N];
        each_tap(
            windows,
            corner,
            #[inline(always)]
            |tap| {
                for (index, result) in results.iter_mut().enumerate() {
                    // SAFETY: this vector is one of those.
                    *result = (self.merge)(*result, unsafe {
                        tap.cast::<B>().add(index).read_unaligned()
                    });
                }
            },
        );
        for result in &mut results {
            *result = (self.finish)(*result);
        }
        results
    }

    /// Computes the first pixels, and returns how many: all, unless they are narrower than a vector.
    /// Then it reaches into the next ones, on both sides, as long as there are some.
    #[inline(always)]
    fn run<B: Pod, R>(self, pooled: &Pooled<i8>, output: &mut [R]) -> usize
    where
        Merge: Fn(A, B) -> A,
    {
        let (windows, lanes, pixels) =
            (*pooled.windows(), size_of::<B>(), pooled.pixels_in(output.len()));
        macro_rules! strips {
            ($count:literal) => {
                each_strip(
                    pooled,
                    $count * lanes,
                    output,
                    #[inline(always)]
                    // SAFETY: `Pooled::new` saw each tap of these channels, and the output has them.
                    |corner, output| unsafe { output.cast::<[A; $count]>().write_unaligned(self.window::<B, $count>(&windows, corner)) },
                )
            };
        }
        match windows.channels / lanes {
            0 => {
                let [down, across] = windows.taps;
                let last_tap = down.count.saturating_sub(1) * down.input_stride
                    + across.count.saturating_sub(1) * across.input_stride;
                for pixel in 0..pixels {
                    let (from, to) = (pixel * windows.pixel_stride, pixel * windows.channels);
                    if from + last_tap + lanes > pooled.input().len()
                        || to + lanes > pixels * windows.channels
                    {
                        return pixel;
                    }
                    // SAFETY: both sides have just been seen to have a vector there.
                    unsafe {
                        let [results] =
                            self.window::<B, 1>(&windows, pooled.input().as_ptr().add(from));
                        output.as_mut_ptr().add(to).cast::<A>().write_unaligned(results);
                    }
                }
            }
            1 => strips!(1),
            2 | 3 | 5 | 6 => strips!(2),
            _ => strips!(4),
        }
        pixels
    }
}

/// The windows from `first` on, and their outputs.
#[inline(always)]
fn rest<'a, 'b, R>(
    pooled: &Pooled<'a, i8>,
    first: usize,
    output: &'b mut [R],
) -> Option<(Pooled<'a, i8>, &'b mut [R])> {
    let windows = *pooled.windows();
    let pixels = pooled.pixels_in(output.len()).checked_sub(first).filter(|&left| left > 0)?;
    let input = pooled.input().get(first * windows.pixel_stride..).unwrap_or_default();
    Some((
        Pooled::new(WindowRun { pixels, ..windows }, input)?,
        output.get_mut(first * windows.channels..)?,
    ))
}

/// Merges the taps of each window into `start`, if it is a long one of one channel, as in a mean of
/// the last axis. Such a loop vectorizes by itself.
#[inline(always)]
fn along_lines<R: Copy>(
    pooled: &Pooled<i8>,
    output: &mut [R],
    start: R,
    merge: impl Fn(R, i8) -> R,
) -> bool {
    let &WindowRun { pixel_stride, channels, taps: [down, across], .. } = pooled.windows();
    let suits = channels == 1 && across.input_stride == 1 && across.count >= 16;
    let pixels = if suits { pooled.pixels_in(output.len()) } else { 0 };
    for (pixel, result) in output.iter_mut().enumerate().take(pixels) {
        *result = start;
        for first in (0..down.count).map(|y| pixel * pixel_stride + y * down.input_stride) {
            for &value in pooled.input().get(first..first + across.count).unwrap_or_default() {
                *result = merge(*result, value);
            }
        }
    }
    suits
}

/// See [`Kernels::max_pool_i8`](crate::Kernels::max_pool_i8).
#[inline(always)]
pub fn max_pool_i8<M: Maxima>(
    isa: M,
    pooled: &Pooled<i8>,
    [low, high]: [i8; 2],
    output: &mut [i8],
) {
    if along_lines(pooled, output, low, i8::max) {
        let pixels = pooled.pixels_in(output.len());
        return output.iter_mut().take(pixels).for_each(|result| *result = high.min(*result));
    }
    let fold = Fold {
        start: cast([low; 16]),
        merge: super::inlined(
            #[inline(always)]
            |a, b| isa.larger_bytes(a, b),
        ),
        finish: super::inlined(
            #[inline(always)]
            |a| isa.smaller_bytes(a, cast([high; 16])),
        ),
    };
    if let Some((pooled, output)) = rest(pooled, fold.run(pooled, output), output) {
        Portable.max_pool_i8(&pooled, [low, high], output);
    }
}

/// See [`Kernels::sum_pool_i8`](crate::Kernels::sum_pool_i8).
#[inline(always)]
pub fn sum_pool_i8<I: Integers>(isa: I, pooled: &Pooled<i8>, bias: i32, output: &mut [i32]) {
    if along_lines(pooled, output, bias, |sum, value| sum.wrapping_add(value.into())) {
        return;
    }
    let fold = Fold {
        start: isa.same(bias),
        merge: super::inlined(
            #[inline(always)]
            |sums, values| isa.plus(sums, isa.widened(isa.centred(values, 0))),
        ),
        finish: core::convert::identity,
    };
    if let Some((pooled, output)) = rest(pooled, fold.run(pooled, output), output) {
        Portable.sum_pool_i8(&pooled, bias, output);
    }
}
