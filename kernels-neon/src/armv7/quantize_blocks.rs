//! The two loops of the quantizer for 4-bit weights, each over one block.
//!
//! ```text
//! r0  values    r1  sixteens    r2  bytes    r3  the factor
//! q0..q3  values    q8  the largest, or the sums    q9  the factor    q10  the rounder
//! ```

use qmote_kernels::lanes::ROUNDER;
use qmote_kernels::portable;

use super::Neon;
use super::routine::{clear, each, routine, times};

/// See [`Kernels::quantize_blocks`](qmote_kernels::Kernels::quantize_blocks).
pub fn quantize_blocks(_: Neon, values: &[f32], block: usize, row: &mut [u32]) {
    portable::quantize_blocks_with(
        values,
        block,
        row,
        // SAFETY: the token proves NEON, and the loop reads only this slice.
        |values| unsafe { largest_bits(values.as_ptr(), values.len()) },
        // SAFETY: likewise, and both slices have as many sixteens as it is told.
        |values, factor, bytes| unsafe {
            let count = values.len().min(bytes.len());
            scale_to_bytes(values.as_ptr(), count, bytes.as_mut_ptr(), factor.to_bits())
        },
    )
}

#[unsafe(naked)]
unsafe extern "C" fn largest_bits(values: *const [f32; 16], count: usize) -> u32 {
    routine!("neon";
        clear!(8),
        times!("r1",
            "vldm r0!, {{d0-d7}}",
            each!("vabs.f32" in [0 1 2 3]),
            each!("vmax.u32", [0 1 0 8], [2 3 1 0]),
        ),
        "vpmax.u32 d0, d16, d17",
        "vpmax.u32 d0, d0, d0",
        "vmov.32 r0, d0[0]",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn scale_to_bytes(
    values: *const [f32; 16],
    count: usize,
    bytes: *mut [i8; 16],
    factor: u32,
) -> i32 {
    routine!("neon", rounder = ROUNDER.to_bits() >> 16;
        "vdup.32 q9, r3",
        "mov r3, #0",
        "movt r3, #{rounder}",
        "vdup.32 q10, r3",
        clear!(8),
        times!("r1",
            "vldm r0!, {{d0-d7}}",
            each!("vmul.f32", [0 1 2 3], "q9"),
            each!("vadd.f32", [0 1 2 3], "q10"),
            // The rounded values are the lowest bytes.
            "vuzp.16 q0, q1",
            "vuzp.16 q2, q3",
            "vuzp.8 q0, q2",
            "vst1.8 {{d0, d1}}, [r2]!",
            "vpadal.s8 q8, q0",
        ),
        "vpaddl.s16 q8, q8",
        "vpadd.i32 d0, d16, d17",
        "vpadd.i32 d0, d0, d0",
        "vmov.32 r0, d0[0]",
    )
}
