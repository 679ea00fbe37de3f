//! Resizes a line, some channels of a pixel at a time. They are arrays of a constant width, which
//! compilers turn into vectors.

use bytemuck::Zeroable;

use super::each_start;
use crate::resize::{Blend, Samples};

/// See [`Kernels::interpolate`](crate::Kernels::interpolate).
#[inline(always)]
pub fn interpolate<T: Blend>(samples: &Samples<T>, line: &mut [T::Wide]) {
    match samples.channels() {
        16.. => in_strips::<T, 16>(samples, samples.channels(), line),
        8.. => in_strips::<T, 8>(samples, samples.channels(), line),
        4 => in_strips::<T, 4>(samples, 4, line),
        5.. => in_strips::<T, 4>(samples, samples.channels(), line),
        3 => in_strips::<T, 3>(samples, 3, line),
        2 => in_strips::<T, 2>(samples, 2, line),
        _ => in_strips::<T, 1>(samples, 1, line),
    }
}

/// `channels` are those of the samples, and at least `WIDTH`.
#[inline(always)]
fn in_strips<T: Blend, const WIDTH: usize>(
    samples: &Samples<T>,
    channels: usize,
    line: &mut [T::Wide],
) {
    let ((pixels, weights), source) = (samples.taps(), samples.line().as_ptr());
    for ((results, &[near, far]), &weights) in
        line.chunks_exact_mut(channels).zip(pixels).zip(weights)
    {
        each_start(
            channels,
            WIDTH,
            #[inline(always)]
            |at| {
                // SAFETY: `Samples::new` saw that the line has both pixels, and they and the result have
                // these channels.
                unsafe {
                    let strip = |pixel: u32| {
                        source.add(pixel as usize * channels + at).cast::<[T; WIDTH]>().read()
                    };
                    let (near, far, mut blended) =
                        (strip(near), strip(far), [T::Wide::zeroed(); WIDTH]);
                    for (lane, blended) in blended.iter_mut().enumerate() {
                        *blended = T::across([near[lane], far[lane]], weights);
                    }
                    results.as_mut_ptr().add(at).cast::<[T::Wide; WIDTH]>().write(blended);
                }
            },
        );
    }
}
