//! Linear interpolation: along a line four channels at a time, and between lines eight values.

use qmote_kernels::portable;
use qmote_kernels::resize::{Blend, Samples, WEIGHT_BITS};

use super::Neon;
use super::routine::{each, routine, times};

/// Four channels of each sample, in the order that they are loaded. Strides are in bytes.
#[repr(C)]
struct Strip {
    line: *const u8,
    pixels: *const [u32; 2],
    weights: *const u8,
    count: usize,
    output: *mut u8,
    /// From pixel to pixel, in the line and in the output.
    strides: [usize; 2],
}

/// See [`Kernels::interpolate`](qmote_kernels::Kernels::interpolate).
pub fn interpolate<T: Blend>(_: Neon, samples: &Samples<T>, line: &mut [T::Wide]) {
    let ((pixels, weights), channels) = (samples.taps(), samples.channels());
    let Some(last) = channels.checked_sub(4) else { return portable::interpolate(samples, line) };
    for first in (0..channels).step_by(4).map(|first| first.min(last)) {
        let strip = Strip {
            line: samples.line().as_ptr().wrapping_add(first).cast(),
            pixels: pixels.as_ptr(),
            weights: weights.as_ptr().cast(),
            count: pixels.len().min(line.len() / channels),
            output: line.as_mut_ptr().wrapping_add(first).cast(),
            strides: [size_of::<T>(), size_of::<T::Wide>()].map(|size| size * channels),
        };
        // SAFETY: the token proves NEON, `Samples::new` saw each pixel, and the output has these.
        unsafe { if T::IS_QUANTIZED { across::<true>(&strip) } else { across::<false>(&strip) } }
    }
}

/// See [`Kernels::blend`](qmote_kernels::Kernels::blend).
pub fn blend<T: Blend>(
    _: Neon,
    [near, far]: [&[T::Wide]; 2],
    weights: [T::Wide; 2],
    output: &mut [T],
) {
    let blocks = near.len().min(far.len()).min(output.len()) / 8;
    let (lines, to) = ([near.as_ptr().cast(), far.as_ptr().cast()], output.as_mut_ptr().cast());
    let routine = if T::IS_QUANTIZED { down::<true> } else { down::<false> };
    // SAFETY: the token proves NEON, and all three have that many blocks.
    unsafe { routine(&lines, weights.as_ptr().cast(), blocks, to) };
    portable::blend([&near[8 * blocks..], &far[8 * blocks..]], weights, &mut output[8 * blocks..]);
}

#[unsafe(naked)]
unsafe extern "C" fn across<const QUANTIZED: bool>(strip: &Strip) {
    routine!("neon", quantized = QUANTIZED as u8;
        "push {{r4-r7, lr}}",
        "ldm r0, {{r0-r6}}",
        times!("r3",
            "ldm r1!, {{r7, lr}}",
            "vld1.32 {{d0}}, [r2]!",
            "mla r7, r7, r5, r0",
            "mla lr, lr, r5, r0",
            ".if {quantized}",
            "vld1.32 {{d2[]}}, [r7]",
            "vld1.32 {{d2[1]}}, [lr]",
            "vmovl.s8 q1, d2",
            "vmull.s16 q2, d2, d0[0]",
            "vmlal.s16 q2, d3, d0[2]",
            ".else",
            "vld1.32 {{d4, d5}}, [r7]",
            "vld1.32 {{d2, d3}}, [lr]",
            "vmul.f32 q2, q2, d0[0]",
            "vmla.f32 q2, q1, d0[1]",
            ".endif",
            "vst1.32 {{d4, d5}}, [r4], r6",
        ),
        "pop {{r4-r7, lr}}",
    )
}

/// `vmla.f32` rounds its product before it adds.
#[unsafe(naked)]
unsafe extern "C" fn down<const QUANTIZED: bool>(
    lines: &[*const u8; 2],
    weights: *const u8,
    blocks: usize,
    output: *mut u8,
) {
    routine!("neon", quantized = QUANTIZED as u8, bits = WEIGHT_BITS;
        "vld1.32 {{d0}}, [r1]",
        "ldm r0, {{r0, r1}}",
        times!("r2",
            "vld1.32 {{d16-d19}}, [r0]!",
            "vld1.32 {{d20-d23}}, [r1]!",
            ".if {quantized}",
            each!("vmul.i32", [8 9], "d0[0]"),
            each!("vmla.i32", [8 9], [10 11], "d0[1]"),
            each!("vsra.s32", [8 9], "#31"),
            "vshrn.i32 d16, q8, #16",
            "vshrn.i32 d17, q9, #16",
            "vrshrn.i16 d16, q8, #2 * {bits} - 16",
            "vst1.8 {{d16}}, [r3]!",
            ".else",
            each!("vmul.f32", [8 9], "d0[0]"),
            each!("vmla.f32", [8 9], [10 11], "d0[1]"),
            "vst1.32 {{d16-d19}}, [r3]!",
            ".endif",
        ),
    )
}
