//! The sum of two quantized values, in the form that converters give it.
//!
//! They shift both sides left by 20 bits. The side with the larger scale is then halved, which is
//! exact, so it joins the other in one widening multiply-add.

use core::arch::aarch64::*;

use qmote_kernels::quantized::{Multiplier, QPair};
use qmote_kernels::vector::{self, Integers, Terms};

use super::quantized::{Ints, Sixteen, four};

const HALF: Multiplier = Multiplier { fraction: 1 << 30, left: 20, right: 0 };

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
#[target_feature(enable = "neon")]
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    let is_usual =
        |halved: usize| pair.inputs[halved] == HALF && pair.inputs[1 - halved].left == 20;
    let Some(halved) = (0..2).find(|&side| is_usual(side)) else {
        return vector::qadd::<_, 1>(Sixteen, pair, left, right);
    };
    let (other, zeros) = (pair.inputs[1 - halved], [pair.zeros[halved], pair.zeros[1 - halved]]);
    let (zeros, shift) =
        ([vdupq_n_s16(zeros[0] << 7), vdupq_n_s16(zeros[1] << 4)], i32::from(other.right % 32));
    let terms = Terms::new(Sixteen, Sixteen.same_scales(pair.output), pair.output_stage);

    let scaled = |x: int8x16_t| -> Ints {
        let low = vsubq_s16(vshll_n_s8::<4>(vget_low_s8(x)), zeros[1]);
        let high = vsubq_s16(vshll_high_n_s8::<4>(x), zeros[1]);
        let x = [
            vshll_n_s16::<16>(vget_low_s16(low)),
            vshll_high_n_s16::<16>(low),
            vshll_n_s16::<16>(vget_low_s16(high)),
            vshll_high_n_s16::<16>(high),
        ];
        four!(at => vqrdmulhq_n_s32(x[at], other.fraction))
    };
    let plus_halved = |sums: Ints, x: int8x16_t| {
        let low = vsubq_s16(vshll_n_s8::<7>(vget_low_s8(x)), zeros[0]);
        let high = vsubq_s16(vshll_high_n_s8::<7>(x), zeros[0]);
        [
            vmlal_n_s16(sums[0], vget_low_s16(low), 1 << 12),
            vmlal_high_n_s16(sums[1], low, 1 << 12),
            vmlal_n_s16(sums[2], vget_low_s16(high), 1 << 12),
            vmlal_high_n_s16(sums[3], high, 1 << 12),
        ]
    };
    vector::in_pairs(left, right, |left: [int8x16_t; 2], right| {
        let [whole, rest] = if halved == 0 { [left, right] } else { [right, left] };
        let mut sums = [scaled(rest[0]), scaled(rest[1])];
        if shift > 0 {
            for x in sums.as_flattened_mut() {
                *x = vrshlq_s32(vsraq_n_s32::<31>(*x, *x), vdupq_n_s32(-shift));
            }
        }
        Sixteen
            .finish([plus_halved(sums[0], whole[0]), plus_halved(sums[1], whole[1])], [&terms; 2])
    });
}
