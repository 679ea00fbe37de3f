//! Kernels that make one pass over quantized values.

use qmote_kernels::quantized::{Multiplier, OutputStage};
use qmote_kernels::{Quantization, portable};

use super::quantized::away_from_zero;

/// See [`Kernels::look_up`](qmote_kernels::Kernels::look_up).
pub fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    // SAFETY: predication stops the loop at the last byte, and the table has an entry for any.
    unsafe {
        vector_asm!(
            "wlstp.8 lr, {length}, 3f",
            "2: vldrb.8 q0, [{bytes}]",
            "vldrb.u8 q1, [{table}, q0]",
            "vstrb.8 q1, [{bytes}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) bytes.len(),
            bytes = inout(reg) bytes.as_mut_ptr() => _,
            table = in(reg) table,
        );
    }
}

/// See [`Kernels::rescale`](qmote_kernels::Kernels::rescale).
///
/// ```text
/// q0  accs     q1  scratch     q2  the right shift, negated     q3, q4  the lowest and highest step
/// ```
pub fn rescale(acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
    let [low, high, zero] = stage.steps();
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "vdup.32 q2, {right}; vdup.32 q3, {low}; vdup.32 q4, {high}",
            "vmov.i8 q5, #0xff; vshl.s32 q5, {left}",
            "wlstp.32 lr, {length}, 3f",
            "2: vldrw.u32 q0, [{acc}], #16",
            // It saturates to a multiple of the shift's power of two, as the portable kernel does.
            "vqshl.s32 q0, {left}; vand q0, q0, q5",
            "vqrdmulh.s32 q0, q0, {fraction}",
            away_from_zero!("q0", "q2"),
            "vrshl.s32 q0, q0, q2",
            "vmax.s32 q0, q0, q3; vmin.s32 q0, q0, q4",
            "vadd.i32 q0, q0, {zero}",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            length = in(reg) acc.len().min(outputs.len()),
            acc = inout(reg) acc.as_ptr() => _,
            left = in(reg) u32::from(by.left % 32),
            fraction = in(reg) by.fraction,
            right = in(reg) -i32::from(by.right % 32),
            low = in(reg) low,
            high = in(reg) high,
            zero = in(reg) zero,
            inout("r0") outputs.as_mut_ptr() => _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
        );
    }
}

/// See [`Kernels::dequantize`](qmote_kernels::Kernels::dequantize).
pub fn dequantize(values: &[i8], by: Quantization, outputs: &mut [f32]) {
    // Helium flushes subnormal floats. No whole multiple of a normal scale is one.
    if !by.scale.is_normal() {
        return portable::dequantize(values, by, outputs);
    }
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "wlstp.32 lr, {length}, 3f",
            "2: vldrb.s32 q0, [r0], #4",
            "vsub.i32 q0, q0, {zero}",
            "vcvt.f32.s32 q0, q0",
            "vmul.f32 q0, q0, {scale}",
            "vstrw.32 q0, [{outputs}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) values.len().min(outputs.len()),
            outputs = inout(reg) outputs.as_mut_ptr() => _,
            zero = in(reg) i32::from(by.zero),
            scale = in(reg) by.scale,
            inout("r0") values.as_ptr() => _,
        );
    }
}

/// The sum of the values, modulo 2^32.
#[inline(always)]
pub fn sum(values: &[i8]) -> i32 {
    let mut sum = 0;
    // SAFETY: predication stops the loop at the last value.
    unsafe {
        vector_asm!(
            "wlstp.8 lr, {length}, 3f",
            "2: vldrb.8 q0, [{values}], #16",
            "vaddva.s8 r0, q0",
            "letp lr, 2b",
            "3:",
            length = in(reg) values.len(),
            values = inout(reg) values.as_ptr() => _,
            inout("r0") sum,
        );
    }
    sum
}
