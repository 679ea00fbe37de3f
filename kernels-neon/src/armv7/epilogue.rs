//! Turns a tile of accumulators into results.
//!
//! ```text
//! r1  row terms    r2  rows    r3  accs    r12  output    lr  its stride
//! r4..r8  the first five column terms
//! q0  the row's terms    q1, q2  the bounds    q8..q11  the row    q12..q15  a column term
//! ```

use super::routine::{clear, each, routine, splat, times};
use crate::gemm::{Acc, ColumnTerms, RowTerms};

/// The sum of a row's values, modulo 2^32.
///
/// # Safety
///
/// The CPU must have NEON.
pub unsafe fn sum(inputs: &[i8]) -> i32 {
    let (blocks, rest) = inputs.as_chunks();
    // SAFETY: it reads just these blocks.
    let sum = unsafe { sum_blocks(blocks.as_ptr(), blocks.len()) };
    rest.iter().fold(sum, |sum, &input| sum.wrapping_add(input.into()))
}

/// Writes a row of results, `stride` values after the last, for each of `rows`.
///
/// # Safety
///
/// The CPU must have NEON. `acc` and `output` must have that many rows of 16 values. They may be
/// the same memory.
#[inline]
pub unsafe fn finish(
    columns: &ColumnTerms,
    rows: &[RowTerms],
    acc: *const Acc,
    output: *mut u32,
    stride: usize,
) {
    // SAFETY: it reads the terms, and touches 16 accumulators and 16 outputs for each of `rows`.
    unsafe { finish_rows(columns, rows.as_ptr(), rows.len(), acc, output, stride.wrapping_mul(4)) }
}

#[unsafe(naked)]
unsafe extern "C" fn sum_blocks(blocks: *const [i8; 16], count: usize) -> i32 {
    routine!("neon";
        clear!(8),
        times!("r1", "vld1.8 {{d0, d1}}, [r0]!", "vpaddl.s8 q0, q0", "vpadal.s16 q8, q0"),
        "vadd.i32 d0, d16, d17",
        "vpadd.i32 d0, d0, d0",
        "vmov r0, s0",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn finish_rows(
    columns: &ColumnTerms,
    rows: *const RowTerms,
    count: usize,
    acc: *const Acc,
    output: *mut u32,
    stride_bytes: usize,
) {
    routine!("neon";
        "push {{r4-r8, lr}}",
        "ldr r12, [sp, #24]",
        "ldr lr, [sp, #28]",
        "ldm r0!, {{r4-r7}}",
        "ldrb r8, [r0], #4",
        splat!("r0" => 2 3, 4 5),
        times!("r2",
            "vld1.32 {{d0, d1}}, [r1]!",
            "vldm r4, {{d24-d31}}",
            "vldm r3!, {{d16-d23}}",
            each!("vmls.i32", [8 9 10 11], [12 13 14 15], "d0[0]"),
            // The zero points of the weights.
            "cmp r5, #0",
            "beq 6f",
            "vldm r5, {{d24-d31}}",
            each!("vmls.i32", [8 9 10 11], [12 13 14 15], "d0[1]"),
            "6:",
            // The scales and the bias.
            "cmp r6, #0",
            "beq 7f",
            "vldm r6, {{d24-d31}}",
            each!("vmul.f32", [12 13 14 15], "d1[0]"),
            each!("vcvt.f32.s32" in [8 9 10 11]),
            each!("vmul.f32", [8 9 10 11], [12 13 14 15]),
            "vldm r7, {{d24-d31}}",
            each!("vadd.f32", [8 9 10 11], [12 13 14 15]),
            // The clamp.
            "cmp r8, #0",
            "beq 7f",
            each!("vmax.f32", [8 9 10 11], "q1"),
            each!("vmin.f32", [8 9 10 11], "q2"),
            "7:",
            "vstm r12, {{d16-d23}}",
            "add r12, r12, lr",
        ),
        "pop {{r4-r8, lr}}",
    )
}
