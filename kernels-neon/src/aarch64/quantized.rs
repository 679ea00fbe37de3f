//! The integer arithmetic of statically quantized layers.

use core::arch::aarch64::*;
use core::mem::transmute;

use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::Integers;

/// Eight lanes in two registers.
#[derive(Clone, Copy)]
pub struct Pairs;

type Ints = [int32x4_t; 2];

macro_rules! intrinsics {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: this module is built only where NEON is part of the target. None of these
            // touches memory, and any bits are a vector.
            unsafe { $body }
        }
    )*};
}

/// `$body` for the lower four lanes and for the upper four.
macro_rules! both {
    ($half:ident => $body:expr) => {
        [
            {
                let $half = 0;
                $body
            },
            {
                let $half = 1;
                $body
            },
        ]
    };
}

impl Integers for Pairs {
    type Bytes = [i8; 8];
    type Words = [i32; 8];
    type Ints = Ints;
    type Small = int16x8_t;
    /// The fractions, the left shifts, and the right shifts negated.
    type Scales = [Ints; 3];

    intrinsics! {
        ints(values: [i32; 8]) -> Ints = transmute::<[i32; 8], Ints>(values);
        same(value: i32) -> Ints = [vdupq_n_s32(value); 2];
        centred(inputs: [i8; 8], zero: i16) -> int16x8_t =
            vsubl_s8(transmute::<[i8; 8], int8x8_t>(inputs), vdup_n_s8(zero as i8));
        factors(weights: [i8; 8]) -> int16x8_t = vmovl_s8(transmute::<[i8; 8], int8x8_t>(weights));
        widened(centred: int16x8_t) -> Ints =
            [vmovl_s16(vget_low_s16(centred)), vmovl_high_s16(centred)];
        mul_add(acc: Ints, centred: int16x8_t, factors: int16x8_t) -> Ints = [
            vmlal_s16(acc[0], vget_low_s16(centred), vget_low_s16(factors)),
            vmlal_high_s16(acc[1], centred, factors),
        ];
        add(a: Ints, b: Ints) -> Ints = both!(half => vaddq_s32(a[half], b[half]));
        sides(x: Ints) -> [Ints; 2] = {
            let above = both!(half => vmaxq_s32(x[half], vdupq_n_s32(0)));
            [above, both!(half => vsubq_s32(above[half], x[half]))]
        };
        scales(parts: [Ints; 3]) -> [Ints; 3] =
            [parts[0], parts[1], both!(half => vnegq_s32(parts[2][half]))];
        // `srshl` rounds halves up. Taking 1 from a negative value first rounds them away.
        scale(x: Ints, scales: &[Ints; 3]) -> Ints = both!(half => {
            let product = vqrdmulhq_s32(vshlq_s32(x[half], scales[1][half]), scales[0][half]);
            let lowered = vsraq_n_s32::<31>(product, vandq_s32(product, scales[2][half]));
            vrshlq_s32(lowered, scales[2][half])
        });
        outputs(steps: Ints, output_stage: OutputStage) -> [i8; 8] = {
            let words = vqmovn_high_s32(vqmovn_s32(steps[0]), steps[1]);
            let bytes = vqmovn_s16(vqaddq_s16(words, vdupq_n_s16(output_stage.zero)));
            let bytes = vmin_s8(vmax_s8(bytes, vdup_n_s8(output_stage.low)), vdup_n_s8(output_stage.high));
            transmute::<int8x8_t, [i8; 8]>(bytes)
        };
    }
}
