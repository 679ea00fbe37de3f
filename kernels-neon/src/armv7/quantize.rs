//! The quantizer. NEON has no division and converts only toward zero, so it multiplies by the
//! reciprocal and rounds by adding a constant. Where that lands a value near a tie, the stretch
//! is done again with VFP's true division.
//!
//! ```text
//! r0  values    r1  blocks    r2  int8     r3  constants
//! q0..q3  quotients    q8..q11  rounded    q14  the largest distance between the two
//! q12  the reciprocal, or s16 the scale    q13  the rounder    q15  the zero point
//! ```

use qmote_kernels::Quantization;
use qmote_kernels::lanes::ROUNDER;

use super::Neon;
use super::routine::{clear, each, routine, splat, times};
use crate::assembly::op;
use crate::blocks;

const BLOCK: usize = 16;
/// The blocks that share one test for ties. Reading a NEON register stalls older cores.
const STRETCH: usize = 8;

#[repr(C)]
struct Constants {
    factor: f32,
    rounder: f32,
    zero: [i16; 2],
}

/// See [`Kernels::quantize`](qmote_kernels::Kernels::quantize).
pub fn quantize(_: Neon, values: &[f32], quantization: Quantization, quantized: &mut [i8]) {
    let Quantization { scale, zero } = quantization;
    let constants = |factor| Constants { factor, rounder: ROUNDER, zero: [zero.into(); 2] };
    // NEON takes a subnormal for 0, which is right only if it is less than half a step.
    let reciprocal = quantization.reciprocal().filter(|_| scale.abs() >= 2.0 * f32::MIN_POSITIVE);
    let (by_product, by_division) = (reciprocal.map(constants), constants(scale));
    blocks::zip(values, quantized, |values, quantized| {
        for (values, quantized) in values.chunks(STRETCH).zip(quantized.chunks_mut(STRETCH)) {
            let (from, count, to) = (values.as_ptr(), values.len(), quantized.as_mut_ptr());
            // SAFETY: the token proves NEON, and both sides have `count` blocks.
            unsafe {
                let distance =
                    by_product.as_ref().map(|by| quantize_blocks::<false>(from, count, to, by));
                if distance.is_none_or(|bits| bits >= Quantization::CLEAR_OF_TIES.to_bits()) {
                    quantize_blocks::<true>(from, count, to, &by_division);
                }
            }
        }
    })
}

macro_rules! divide {
    ($($lane:literal)*) => { concat!($(op!("vdiv.f32 s", $lane, ", s", $lane, ", s16")),*) };
}

/// Without `DIVIDE`, returns the bits of the largest distance from a quotient to its integer.
/// Those of a NaN are larger than any.
#[unsafe(naked)]
unsafe extern "C" fn quantize_blocks<const DIVIDE: bool>(
    values: *const [f32; BLOCK],
    count: usize,
    quantized: *mut [i8; BLOCK],
    constants: &Constants,
) -> u32 {
    routine!("neon", divide = DIVIDE as u8;
        ".if {divide}",
        "vpush {{d8}}",
        "vldr s16, [r3]",
        ".endif",
        splat!("r3" => 24 25, 26 27, 30 31),
        clear!(14),
        times!("r1",
            "vld1.32 {{d0-d3}}, [r0]!",
            "vld1.32 {{d4-d7}}, [r0]!",
            ".if {divide}",
            divide!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
            ".else",
            each!("vmul.f32", [0 1 2 3], "q12"),
            ".endif",
            // A quotient too large for this to round is large enough to saturate.
            each!("vadd.f32", [8 9 10 11], [0 1 2 3], "q13"),
            each!("vsub.f32", [8 9 10 11], "q13"),
            ".if {divide} == 0",
            each!("vabd.f32", [0 1 2 3], [8 9 10 11]),
            each!("vmax.u32", [0 2 0 14], [1 3 2 0]),
            ".endif",
            each!("vcvt.s32.f32" in [8 9 10 11]),
            "vqmovn.s32 d0, q8",
            "vqmovn.s32 d1, q9",
            "vqmovn.s32 d2, q10",
            "vqmovn.s32 d3, q11",
            each!("vqadd.s16", [0 1], "q15"),
            "vqmovn.s16 d0, q0",
            "vqmovn.s16 d1, q1",
            "vst1.8 {{d0, d1}}, [r2]!",
        ),
        ".if {divide}",
        "vpop {{d8}}",
        ".else",
        "vpmax.u32 d0, d28, d29",
        "vpmax.u32 d0, d0, d0",
        "vmov r0, s0",
        ".endif",
    )
}
