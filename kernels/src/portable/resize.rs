//! Linear interpolation.

use crate::resize::{Blend, Samples};

/// See [`Kernels::interpolate`](crate::Kernels::interpolate).
pub fn interpolate<T: Blend>(samples: &Samples<T>, line: &mut [T::Wide]) {
    let ((pixels, weights), channels) = (samples.taps(), samples.channels().max(1));
    for ((results, pixels), &weights) in line.chunks_exact_mut(channels).zip(pixels).zip(weights) {
        let [near, far] =
            pixels.map(|pixel| samples.line().get(pixel as usize * channels..).unwrap_or_default());
        for (result, (&near, &far)) in results.iter_mut().zip(near.iter().zip(far)) {
            *result = T::across([near, far], weights);
        }
    }
}

/// See [`Kernels::blend`](crate::Kernels::blend).
#[inline(always)]
pub fn blend<T: Blend>([near, far]: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
    for (result, (&near, &far)) in output.iter_mut().zip(near.iter().zip(far)) {
        *result = T::down([near, far], weights);
    }
}
