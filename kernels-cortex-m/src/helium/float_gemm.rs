//! The inner loop of the float GEMM.
//!
//! ```text
//! q0-q3  the chains of a panel      q4  weights
//! ```

use crate::fpu::Strip;

/// The chains of 16 columns.
///
/// # Safety
///
/// The strip is as [`Strip`] describes, and 16 columns wide.
pub unsafe fn sixteen_chains(strip: Strip, chains: &mut [f32; 16]) {
    // SAFETY: the loop reads a row that is not empty, and the strip's weights once for each value.
    unsafe {
        vector_asm!(
            ".irp chain, 0, 1, 2, 3",
            r"vmov.i32 q\chain, #0",
            ".endr",
            "dls lr, {depth}",
            "2: ldr {x}, [{left}], #4",
            ".irp chain, 0, 1, 2, 3",
            r"vldrw.32 q4, [{weights}, #16 * \chain]",
            r"vfma.f32 q\chain, q4, {x}",
            ".endr",
            "add {weights}, {stride}",
            "le lr, 2b",
            "vstmia {chains}, {{d0-d7}}",
            left = inout(reg) strip.left.as_ptr() => _,
            depth = in(reg) strip.left.len(),
            weights = inout(reg) strip.weights => _,
            stride = in(reg) strip.stride,
            chains = in(reg) chains.as_mut_ptr(),
            x = out(reg) _,
            out("d8") _, out("d9") _,
        );
    }
}
