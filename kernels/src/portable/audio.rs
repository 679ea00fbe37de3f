//! The loops over the samples and the bins of a frame.

/// See [`Kernels::window_i16`](crate::Kernels::window_i16).
#[inline(always)]
pub fn window_i16(values: &[i16], window: &[i16], shift: u32, outputs: &mut [i16]) {
    for ((output, &value), &factor) in outputs.iter_mut().zip(values).zip(window) {
        let product = (i32::from(value) * i32::from(factor)).wrapping_shr(shift);
        *output = product.max(i16::MIN.into()).min(i16::MAX.into()) as i16;
    }
}

/// See [`Kernels::extremes_i16`](crate::Kernels::extremes_i16).
#[inline(always)]
pub fn extremes_i16(values: &[i16]) -> [i16; 2] {
    let (low, high) = values.iter().fold((0, 0), |(low, high), &it| (it.min(low), it.max(high)));
    [low, high]
}

/// See [`Kernels::shift_i16`](crate::Kernels::shift_i16).
#[inline(always)]
pub fn shift_i16(values: &[i16], shift: u32, outputs: &mut [i16]) {
    outputs.iter_mut().zip(values).for_each(|(output, value)| *output = value.wrapping_shl(shift));
}

/// See [`Kernels::energy_i16`](crate::Kernels::energy_i16).
#[inline(always)]
pub fn energy_i16(bins: &[[i16; 2]], outputs: &mut [u32]) {
    let square = |part: i16| (i32::from(part) * i32::from(part)) as u32;
    outputs.iter_mut().zip(bins).for_each(|(output, &[re, im])| *output = square(re) + square(im));
}
