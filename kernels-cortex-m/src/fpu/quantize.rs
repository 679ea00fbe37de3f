//! The quantizer. A division takes 14 cycles, so it multiplies by the reciprocal instead, and
//! divides only where the two could round differently.
//!
//! ```text
//! s0  a value, then its steps      s1  the reciprocal
//! ```

use core::arch::asm;

use qmote_kernels::Quantization;

/// A quantizer that works in 16.16 fixed point, where one integer shows both the quantized value
/// and whether it is in doubt: `trunc(value * reciprocal * 2^16) + offset`, both steps saturating.
#[derive(Clone, Copy)]
pub struct FixedPoint {
    pub reciprocal: f32,
    /// The zero point, a half to round by, and half of [`Self::DOUBT`].
    pub offset: i32,
}

impl FixedPoint {
    /// A fraction below this is too near a tie. The margin on each side covers that of
    /// [`Quantization::CLEAR_OF_TIES`] and the truncation.
    pub const DOUBT: u32 = 16;

    /// The form of `quantization`, if its reciprocal is precise enough.
    #[inline(always)]
    pub fn new(quantization: Quantization) -> Option<Self> {
        const MARGIN: i32 = FixedPoint::DOUBT as i32 / 2;
        const { assert!((MARGIN - 2) as f32 >= (0.5 - Quantization::CLEAR_OF_TIES) * 65536.0) };
        let offset = (i32::from(quantization.zero) << 16) + (1 << 15) + MARGIN;
        Some(Self { reciprocal: quantization.reciprocal()?, offset })
    }

    /// Quantizes up to the first value that is near a tie, and returns how many came before it.
    #[inline(always)]
    fn until_tie(self, values: &[f32], quantized: &mut [i8]) -> usize {
        let length = values.len().min(quantized.len());
        if length == 0 {
            return 0;
        }
        let mut left = length;
        // SAFETY: the loop reads and writes at most `length` elements, which both slices have.
        unsafe {
            asm!(
                "vmov s1, {reciprocal}",
                "2:",
                "vldmia {values}!, {{s0}}",
                "vmul.f32 s0, s0, s1",
                "vcvt.s32.f32 s0, s0, #16",
                "vmov {fixed}, s0",
                "qadd {fixed}, {fixed}, {offset}",
                "tst {fixed}, {clear}",
                "beq 3f",
                "ssat {fixed}, #8, {fixed}, asr #16",
                "strb {fixed}, [{quantized}], #1",
                "subs {left}, #1",
                "bne 2b",
                "3:",
                values = inout(reg) values.as_ptr() => _,
                quantized = inout(reg) quantized.as_mut_ptr() => _,
                left = inout(reg) left,
                reciprocal = in(reg) self.reciprocal,
                offset = in(reg) self.offset,
                clear = in(reg) 0x1_0000 - Self::DOUBT,
                fixed = out(reg) _,
                out("s0") _, out("s1") _,
                options(nostack),
            );
        }
        length - left
    }
}

/// See [`Kernels::quantize`](qmote_kernels::Kernels::quantize). Ties go to even, or else away
/// from 0.
#[inline(never)]
pub fn quantize<const TIES_AWAY: bool>(
    mut values: &[f32],
    quantization: Quantization,
    mut quantized: &mut [i8],
) {
    let fixed = FixedPoint::new(quantization);
    loop {
        let done = fixed.map_or(0, |fixed| fixed.until_tie(values, quantized));
        let (Some([value, later_values @ ..]), Some([output, later_outputs @ ..])) =
            (values.get(done..), quantized.get_mut(done..))
        else {
            return;
        };
        *output = if TIES_AWAY {
            quantization.apply_ties_away(*value)
        } else {
            quantization.apply(*value)
        };
        (values, quantized) = (later_values, later_outputs);
    }
}
