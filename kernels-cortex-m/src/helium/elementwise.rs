//! The two passes of dynamic quantization. Helium flushes subnormal floats, and neither lets
//! that show.

use qmote_kernels::{Quantization, Range};

use crate::fpu::{self, FixedPoint};

/// See [`Kernels::range`](qmote_kernels::Kernels::range).
///
/// As integers, floats grow with their magnitude, and NaNs lie beyond the infinities. So three
/// integer extremes hold both ends, whatever the signs.
///
/// ```text
/// q0  values      q1  signed minima      q2  signed maxima      q3  unsigned maxima
/// ```
pub fn range(values: &[f32]) -> Range {
    if values.is_empty() {
        return Range::EMPTY;
    }
    let (mut least, mut most, mut most_unsigned) = (i32::MAX, i32::MIN, 0);
    // SAFETY: predication stops the loads at the slice's end.
    unsafe {
        vector_asm!(
            "vdup.32 q1, {least}",
            "vdup.32 q2, {most}",
            "vdup.32 q3, {most_unsigned}",
            "dlstp.32 lr, {length}",
            "2:",
            "vldrw.32 q0, [{values}], #16",
            "vmin.s32 q1, q1, q0",
            "vmax.s32 q2, q2, q0",
            "vmax.u32 q3, q3, q0",
            "letp lr, 2b",
            "vminv.s32 {least}, q1",
            "vmaxv.s32 {most}, q2",
            "vmaxv.u32 {most_unsigned}, q3",
            values = inout(reg) values.as_ptr() => _,
            length = in(reg) values.len(),
            least = inout(reg) least,
            most = inout(reg) most,
            most_unsigned = inout(reg) most_unsigned,
        );
    }
    let low = if least < 0 { most_unsigned } else { least };
    let high = if most < 0 { least } else { most };
    Range::new(f32::from_bits(low as u32), f32::from_bits(high as u32))
}

/// See [`Kernels::quantize`](qmote_kernels::Kernels::quantize). Ties go to even, or else away
/// from 0.
pub fn quantize<const TIES_AWAY: bool>(
    values: &[f32],
    quantization: Quantization,
    quantized: &mut [i8],
) {
    /// One value in 4,096 is near a tie, and sends its whole block to the scalar quantizer.
    const BLOCK: usize = 128;
    /// From this scale up, a subnormal value becomes the zero point, flushed or not.
    const SMALLEST_SCALE: f32 = 4.0 * f32::MIN_POSITIVE;

    let fixed =
        FixedPoint::new(quantization).filter(|_| quantization.scale.abs() >= SMALLEST_SCALE);
    let length = values.len().min(quantized.len());
    let mut start = 0;
    while start < length {
        let block = start..length.min(start + BLOCK);
        start = block.end;
        if let (Some(values), Some(quantized)) =
            (values.get(block.clone()), quantized.get_mut(block))
            && !fixed.is_some_and(|fixed| clear_of_ties(fixed, values, quantized))
        {
            fpu::quantize::<TIES_AWAY>(values, quantization, quantized);
        }
    }
}

/// Quantizes by the reciprocal, and tells whether every quantized value is certain.
///
/// ```text
/// q0  values, then 16.16 steps, then int8       q1  in each lower half, the least fraction
/// ```
#[inline(always)]
fn clear_of_ties(fixed: FixedPoint, values: &[f32], quantized: &mut [i8]) -> bool {
    let mut least = u32::MAX;
    // SAFETY: predication stops loads and stores at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "vmov.i8 q1, #0xff",
            "wlstp.32 lr, {length}, 3f",
            "2:",
            "vldrw.32 q0, [{values}], #16",
            "vmul.f32 q0, q0, {reciprocal}",
            "vcvt.s32.f32 q0, q0, #16",
            "vqadd.s32 q0, q0, {offset}",
            "vmin.u16 q1, q1, q0",
            // Saturate by pushing the quantized value to the top of its lane.
            "vqshl.s32 q0, q0, #8",
            "vshr.s32 q0, q0, #24",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            "vmovlb.u16 q1, q1",
            "vminv.u32 {least}, q1",
            values = inout(reg) values.as_ptr() => _,
            length = in(reg) values.len().min(quantized.len()),
            reciprocal = in(reg) fixed.reciprocal,
            offset = in(reg) fixed.offset,
            least = inout(reg) least,
            // A narrowing store takes its address only from a low register.
            inout("r0") quantized.as_mut_ptr() => _,
        );
    }
    least >= FixedPoint::DOUBT
}
