//! The epilogue of the int8 GEMM, four columns a turn.
//!
//! ```text
//! q0  accs, then results    q1  column sums, then biases    q2  scales    q3  the lower bound
//! ```

use crate::fpu::Row;

/// Replaces the lanes of q0 that compare as `$beyond` by `$bound`. Unlike `vmaxnm`, it keeps NaN.
macro_rules! clamp {
    ($bound:literal, $beyond:literal) => {
        concat!("vpt.f32 ", $beyond, "\n vdupt.32 q0, ", $bound)
    };
}

/// Scales a row.
///
/// It is never inlined because it overwrites the predicate register, which a call may do but
/// `asm!` cannot declare.
///
/// # Safety
///
/// The slices are as [`Row`] describes.
#[inline(never)]
pub unsafe fn scale(row: Row) {
    // SAFETY: a `Row` has an output, and each of its slices a value for each output.
    unsafe {
        if row.scaling.clamp.high == f32::INFINITY {
            scale_within::<0>(row)
        } else {
            scale_within::<1>(row)
        }
    }
}

/// # Safety
///
/// The slices are as [`Row`] describes.
#[inline(always)]
unsafe fn scale_within<const HAS_HIGH: u8>(row: Row) {
    // SAFETY: the loop takes one element of each slice for each output, and there is at least one.
    unsafe {
        vector_asm!(
            // The scalar form of `vpt` has no ordered "less than", so the lower bound is a vector.
            "vdup.32 q3, {low}",
            "dlstp.32 lr, {columns}",
            "2:",
            "vldrw.32 q2, [{scales}], #16",
            "vmul.f32 q2, q2, {row_scale}",
            "vldrw.32 q0, [{outputs}]",
            "vldrw.32 q1, [{column_sums}], #16",
            "vmla.s32 q0, q1, {minus_zero}",
            "vcvt.f32.s32 q0, q0",
            "vldrw.32 q1, [{biases}], #16",
            "vmul.f32 q0, q0, q2",
            "vadd.f32 q0, q0, q1",
            clamp!("{low}", "gt, q3, q0"),
            ".if {has_high}",
            clamp!("{high}", "gt, q0, {high}"),
            ".endif",
            "vstrw.32 q0, [{outputs}], #16",
            "letp lr, 2b",
            has_high = const HAS_HIGH,
            columns = in(reg) row.outputs.len(),
            outputs = inout(reg) row.outputs.as_mut_ptr() => _,
            column_sums = inout(reg) row.column_sums.as_ptr() => _,
            scales = inout(reg) row.scaling.column_scales.as_ptr() => _,
            biases = inout(reg) row.scaling.bias.as_ptr() => _,
            minus_zero = in(reg) -row.zero,
            row_scale = in(reg) row.scale,
            low = in(reg) row.scaling.clamp.low,
            high = in(reg) row.scaling.clamp.high,
        );
    }
}
