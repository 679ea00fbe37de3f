//! Linear interpolation of int8 images. Floats stay scalar, since Helium flushes subnormal ones.

use qmote_kernels::portable;
use qmote_kernels::resize::{Blend, Samples, WEIGHT_BITS};

use crate::quantized::resize::{each_sample, is_int8};

/// See [`Kernels::interpolate`](qmote_kernels::Kernels::interpolate).
pub fn interpolate<T: Blend>(samples: &Samples<T>, line: &mut [T::Wide]) {
    if !is_int8::<T>() {
        return portable::interpolate(samples, line);
    }
    each_sample(samples, line, |[near, far], weights, results| {
        // SAFETY: both pixels have a value for each result, and predication stops at the last.
        unsafe {
            vector_asm!(
                "wlstp.32 lr, {length}, 3f",
                "2: vldrb.s32 q0, [r0], #4",
                "vmul.i32 q0, q0, {first}",
                "vldrb.s32 q1, [r1], #4",
                "vmla.s32 q0, q1, {second}",
                "vstrw.32 q0, [{results}], #16",
                "letp lr, 2b",
                "3:",
                length = in(reg) results.len(),
                results = inout(reg) results.as_mut_ptr() => _,
                first = in(reg) i32::from(weights[0]),
                second = in(reg) i32::from(weights[1]),
                inout("r0") near => _,
                inout("r1") far => _,
            );
        }
    })
}

/// See [`Kernels::blend`](qmote_kernels::Kernels::blend).
pub fn blend<T: Blend>([near, far]: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
    if !is_int8::<T>() {
        return portable::blend([near, far], weights, output);
    }
    let weights: [i32; 2] = bytemuck::cast(weights);
    // SAFETY: the lines are aligned words, and predication stops at the end of the shortest slice.
    unsafe {
        vector_asm!(
            "wlstp.32 lr, {length}, 3f",
            "2: vldrw.u32 q0, [{near}], #16",
            "vmul.i32 q0, q0, {first}",
            "vldrw.u32 q1, [{far}], #16",
            "vmla.s32 q0, q1, {second}",
            "vshr.s32 q1, q0, #31; vadd.i32 q0, q0, q1; vrshr.s32 q0, q0, #{bits}",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            bits = const 2 * WEIGHT_BITS,
            length = in(reg) output.len().min(near.len()).min(far.len()),
            near = inout(reg) near.as_ptr() => _,
            far = inout(reg) far.as_ptr() => _,
            first = in(reg) weights[0],
            second = in(reg) weights[1],
            inout("r0") output.as_mut_ptr() => _,
        );
    }
}
