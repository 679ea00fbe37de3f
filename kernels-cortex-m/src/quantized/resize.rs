//! What the kernels for resizing int8 images share.

use qmote_kernels::resize::{Blend, Samples};

/// Whether `T` is `i8`, as far as a kernel's accesses depend on it.
pub const fn is_int8<T: Blend>() -> bool {
    T::IS_QUANTIZED
        && size_of::<T>() == 1
        && size_of::<T::Wide>() == 4
        && align_of::<T::Wide>() == 4
}

/// Calls `across` with the two pixels of each sample, their weights, and its results. The pixels
/// have as many values as there are results. `T` must be [int8](is_int8).
#[inline(always)]
pub fn each_sample<T: Blend>(
    samples: &Samples<T>,
    mut line: &mut [T::Wide],
    across: impl Fn([*const i8; 2], [i16; 2], &mut [i32]),
) {
    let ((pixels, weights), channels) = (samples.taps(), samples.channels());
    let start = samples.line().as_ptr().cast::<i8>();
    for (&[near, far], weights) in pixels.iter().zip(weights) {
        let Some(results) = line.split_off_mut(..channels) else { return };
        let [first, second]: [i32; 2] = bytemuck::cast(*weights);
        let pixel = |index: u32| start.wrapping_add(index as usize * channels);
        let weights = [first as i16, second as i16];
        across([pixel(near), pixel(far)], weights, bytemuck::cast_slice_mut(results));
    }
}
