//! The epilogue of the int8 GEMM, from raw accumulators to floats in one pass.
//!
//! ```text
//! s0  a sum, then its result      s1  its scale      s2  its bias
//! s3  the row's scale             s4, s5  the bounds
//! ```

use core::arch::asm;

use qmote_kernels::{Int8Gemm, Scaling, portable};

/// What turns one row of accumulators into floats. It has outputs, and every per-column slice is at
/// least as long as they are.
pub struct Row<'a> {
    pub outputs: &'a mut [u32],
    pub zero: i32,
    pub scale: f32,
    pub column_sums: &'a [i32],
    pub scaling: &'a Scaling<'a>,
}

/// See [`portable::finish`]. `scale` does the common part.
#[inline(always)]
pub fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32], scale: unsafe fn(Row)) {
    let weights = gemm.weights();
    if weights.zeros.is_some() {
        remove_column_zeros(gemm, row, outputs);
    }
    match gemm.scaling() {
        Some(scaling) if (1..=weights.columns).contains(&outputs.len()) => {
            let (zero, row_scale) = (gemm.zeros().get(row).into(), scaling.row_scales.get(row));
            // SAFETY: `Int8Gemm::new` saw that the per-column slices cover every column.
            unsafe {
                scale(Row {
                    outputs,
                    zero,
                    scale: row_scale,
                    column_sums: weights.column_sums,
                    scaling,
                })
            }
        }
        _ => portable::remove_row_zero(gemm, row, outputs),
    }
}

/// Out of line, since inlining it costs every layer the stack for its loops.
#[inline(never)]
fn remove_column_zeros(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    portable::remove_column_zeros(gemm, row, outputs)
}

/// Scales a row, a column at a time.
///
/// # Safety
///
/// The slices are as [`Row`] describes.
#[inline(never)]
pub unsafe fn scale(row: Row) {
    // A comparison takes four instructions, and a ReLU needs only one of the two.
    // SAFETY: a `Row` has an output, and each of its slices a value for each output.
    unsafe {
        if row.scaling.clamp.high == f32::INFINITY {
            scale_within::<0>(row)
        } else {
            scale_within::<1>(row)
        }
    }
}

/// Replaces s0 by `$bound` if it compares as `$beyond`, which a NaN never does.
macro_rules! clamp {
    ($bound:literal, $beyond:literal) => {
        concat!(
            concat!("vcmp.f32 s0, ", $bound, "\n"),
            "vmrs APSR_nzcv, fpscr\n",
            concat!("it ", $beyond, "\n"),
            concat!("vmov", $beyond, ".f32 s0, ", $bound, "\n"),
        )
    };
}

/// # Safety
///
/// The slices are as [`Row`] describes.
#[inline(always)]
unsafe fn scale_within<const HAS_HIGH: u8>(row: Row) {
    let outputs = row.outputs.as_mut_ptr_range();
    // SAFETY: the loop takes one element of each slice for each output, and there is at least one.
    unsafe {
        asm!(
            "vmov s3, {row_scale}",
            "vmov s4, s5, {low}, {high}",
            "2:",
            "ldr {sum}, [{outputs}]",
            "ldr {column_sum}, [{column_sums}], #4",
            "vldmia {scales}!, {{s1}}",
            "vldmia {biases}!, {{s2}}",
            "mls {sum}, {zero}, {column_sum}, {sum}",
            "vmov s0, {sum}",
            "vmul.f32 s1, s3, s1",
            "vcvt.f32.s32 s0, s0",
            "vmul.f32 s0, s0, s1",
            "vadd.f32 s0, s0, s2",
            clamp!("s4", "mi"),
            ".if {has_high}",
            clamp!("s5", "gt"),
            ".endif",
            "vstmia {outputs}!, {{s0}}",
            "cmp {outputs}, {end}",
            "bne 2b",
            has_high = const HAS_HIGH,
            outputs = inout(reg) outputs.start => _,
            end = in(reg) outputs.end,
            column_sums = inout(reg) row.column_sums.as_ptr() => _,
            scales = inout(reg) row.scaling.column_scales.as_ptr() => _,
            biases = inout(reg) row.scaling.bias.as_ptr() => _,
            zero = in(reg) row.zero,
            row_scale = in(reg) row.scale,
            low = in(reg) row.scaling.clamp.low,
            high = in(reg) row.scaling.clamp.high,
            sum = out(reg) _,
            column_sum = out(reg) _,
            out("d0") _, out("d1") _, out("d2") _,
            options(nostack),
        );
    }
}
