//! Turns a tile of accumulators into results. The terms of its 16 columns stay in registers.

use core::arch::aarch64::*;

use bytemuck::cast;

use crate::gemm::{Acc, ColumnTerms, RowTerms};

/// The sum of a row's values, modulo 2^32.
#[target_feature(enable = "neon")]
pub fn sum(inputs: &[i8]) -> i32 {
    let (blocks, rest) = inputs.as_chunks::<16>();
    let add = |acc, &block| vpadalq_s16(acc, vpaddlq_s8(cast(block)));
    let sum = vaddvq_s32(blocks.iter().fold(vdupq_n_s32(0), add));
    rest.iter().fold(sum, |sum, &input| sum.wrapping_add(input.into()))
}

/// Writes a row of results, `stride` values after the last, for each of `rows`.
///
/// # Safety
///
/// `acc` and `output` must have that many rows of 16 values. They may be the same memory.
#[inline]
#[target_feature(enable = "neon")]
pub unsafe fn finish(
    columns: &ColumnTerms,
    rows: &[RowTerms],
    acc: *const Acc,
    output: *mut u32,
    stride: usize,
) {
    let column_sums: [int32x4_t; 4] = cast(*columns.column_sums);
    let scaling =
        columns.scales.zip(columns.bias).map(|(&scales, &bias)| (cast(scales), cast(bias)));
    let (clamped, low, high) =
        (columns.clamped, vdupq_n_f32(columns.low), vdupq_n_f32(columns.high));
    for (index, row) in rows.iter().enumerate() {
        // SAFETY: `acc` has a row for each of `rows`.
        let mut exact = cast(unsafe { acc.add(index).read() });
        exact = pairs(exact, column_sums, |sum, term| vmlsq_n_s32(sum, term, row.zero));
        if let Some(&zeros) = columns.zeros {
            exact = pairs(exact, cast(zeros), |sum, zero| vmlsq_n_s32(sum, zero, row.sum));
        }
        let mut results: [float32x4_t; 4] = cast(exact);
        if let Some((scales, bias)) = scaling {
            let scaled = |sum, scale| vmulq_f32(vcvtq_f32_s32(sum), vmulq_n_f32(scale, row.scale));
            results = pairs(pairs(exact, scales, scaled), bias, |a, b| vaddq_f32(a, b));
            if clamped {
                results = pairs(results, [low; 4], |a, low| vminq_f32(vmaxq_f32(a, low), high));
            }
        }
        // SAFETY: `output` has 16 values at each stride, for each of `rows`.
        unsafe { output.add(index * stride).cast::<Acc>().write(cast(results)) };
    }
}

/// Combines two rows, a vector at a time.
#[inline(always)]
fn pairs<A: Copy, B: Copy, C>(a: [A; 4], b: [B; 4], combine: impl Fn(A, B) -> C) -> [C; 4] {
    [combine(a[0], b[0]), combine(a[1], b[1]), combine(a[2], b[2]), combine(a[3], b[3])]
}
