//! The quantizer. NEON has no division and converts only toward zero, so it multiplies by the
//! reciprocal and rounds by adding a constant. Where that lands a value near a tie, the stretch
//! is done again with VFP's true division.
//!
//! ```text
//! r0  values    r1  blocks    r2  int8     r3  constants
//! q0..q3  quotients    q8..q11  rounded    q14  the largest distance between the two
//! q12  the reciprocal, or s16 the scale    q13  the rounder    q15  the zero point
//! ```

use core::cell::Cell;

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
    half: f32,
}

/// See [`Kernels::quantize`](qmote_kernels::Kernels::quantize).
pub fn quantize(_: Neon, values: &[f32], quantization: Quantization, quantized: &mut [i8]) {
    in_stretches(values, quantization, quantized, quantize_blocks::<true, false>);
}

/// See [`Kernels::quantize_ties_away`](qmote_kernels::Kernels::quantize_ties_away).
pub fn ties_away(
    _: Neon,
    values: &[f32],
    quantization: Quantization,
    quantized: &mut [i8],
) -> bool {
    in_stretches(values, quantization, quantized, quantize_blocks::<true, true>)
        <= f32::INFINITY.to_bits()
}

type Routine =
    unsafe extern "C" fn(*const [f32; BLOCK], usize, *mut [i8; BLOCK], &Constants) -> u32;

/// Returns the most that `divided` did.
fn in_stretches(
    values: &[f32],
    quantization: Quantization,
    quantized: &mut [i8],
    divided: Routine,
) -> u32 {
    let Quantization { scale, zero } = quantization;
    let constants = |factor| Constants {
        factor,
        rounder: ROUNDER,
        zero: [zero.into(); 2],
        half: Quantization::NEARLY_HALF,
    };
    // NEON takes a subnormal for 0, which is right only if it is less than half a step.
    let reciprocal = quantization.reciprocal().filter(|_| scale.abs() >= 2.0 * f32::MIN_POSITIVE);
    let (by_product, by_division, most) =
        (reciprocal.map(constants), constants(scale), Cell::new(0));
    blocks::zip(values, quantized, |values, quantized| {
        for (values, quantized) in values.chunks(STRETCH).zip(quantized.chunks_mut(STRETCH)) {
            let (from, count, to) = (values.as_ptr(), values.len(), quantized.as_mut_ptr());
            // SAFETY: both callers hold the proof of NEON, and both sides have `count` blocks.
            unsafe {
                let distance = by_product
                    .as_ref()
                    .map(|by| quantize_blocks::<false, false>(from, count, to, by));
                if distance.is_none_or(|bits| bits >= Quantization::CLEAR_OF_TIES.to_bits()) {
                    most.set(most.get().max(divided(from, count, to, &by_division)));
                }
            }
        }
    });
    most.get()
}

/// See [`Kernels::dequantize`](qmote_kernels::Kernels::dequantize).
pub fn dequantize(_: Neon, values: &[i8], by: Quantization, floats: &mut [f32]) {
    if !by.scale.is_normal() {
        return qmote_kernels::portable::dequantize(values, by, floats);
    }
    let constants = [by.scale.to_bits(), bytemuck::cast([by.zero; 4])];
    // SAFETY: the token proves NEON, and both sides have as many blocks.
    blocks::zip(values, floats, |from, to| unsafe {
        dequantize_blocks(from.as_ptr(), from.len(), to.as_mut_ptr(), &constants)
    })
}

#[unsafe(naked)]
unsafe extern "C" fn dequantize_blocks(
    values: *const [i8; 8],
    count: usize,
    floats: *mut [f32; 8],
    constants: &[u32; 2],
) {
    routine!("neon";
        splat!("r3" => 16 17, 18 19),
        times!("r1",
            "vld1.8 {{d2}}, [r0]!",
            "vsubl.s8 q1, d2, d18",
            "vmovl.s16 q0, d2",
            "vmovl.s16 q1, d3",
            each!("vcvt.f32.s32" in [0 1]),
            each!("vmul.f32", [0 1], "q8"),
            "vst1.32 {{d0-d3}}, [r2]!",
        ),
    )
}

macro_rules! divide {
    ($($lane:literal)*) => { concat!($(op!("vdiv.f32 s", $lane, ", s", $lane, ", s16")),*) };
}

/// Without `DIVIDE`, returns the bits of the largest distance from a quotient to its integer.
/// With `AWAY`, halves are rounded away from zero, and it returns those of the largest magnitude.
/// The bits of a NaN are larger than any.
#[unsafe(naked)]
unsafe extern "C" fn quantize_blocks<const DIVIDE: bool, const AWAY: bool>(
    values: *const [f32; BLOCK],
    count: usize,
    quantized: *mut [i8; BLOCK],
    constants: &Constants,
) -> u32 {
    routine!("neon", divide = DIVIDE as u8, away = AWAY as u8;
        ".if {divide}",
        "vpush {{d8}}",
        "vldr s16, [r3]",
        ".endif",
        splat!("r3" => 24 25, 26 27, 30 31),
        ".if {away}",
        // q12 becomes the sign bit, and q13 nearly a half.
        splat!("r3" => 26 27),
        "vmov.i32 q12, #0x80000000",
        ".endif",
        clear!(14),
        times!("r1",
            "vld1.32 {{d0-d3}}, [r0]!",
            "vld1.32 {{d4-d7}}, [r0]!",
            ".if {divide}",
            divide!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15),
            ".else",
            each!("vmul.f32", [0 1 2 3], "q12"),
            ".endif",
            ".if {away}",
            each!("vand", [8 9 10 11], [0 1 2 3], "q12"),
            each!("vorr", [8 9 10 11], "q13"),
            each!("vadd.f32", [8 9 10 11], [0 1 2 3]),
            each!("vbic", [0 1 2 3], "q12"),
            each!("vmax.u32", [0 2 0 14], [1 3 2 0]),
            ".else",
            // A quotient too large for this to round is large enough to saturate.
            each!("vadd.f32", [8 9 10 11], [0 1 2 3], "q13"),
            each!("vsub.f32", [8 9 10 11], "q13"),
            ".endif",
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
        ".endif",
        "vpmax.u32 d0, d28, d29",
        "vpmax.u32 d0, d0, d0",
        "vmov r0, s0",
    )
}
