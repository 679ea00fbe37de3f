//! The sum or the difference of two quantized values.
//!
//! Its three multipliers are a straight line but for their roundings. So floats give the same
//! result, in a third of the instructions, wherever the line is clear of a tie. The rest is done
//! exactly.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use qmote_kernels::lanes::Lanes;
use qmote_kernels::quantized::{Multiplier, QOperation, QPair};
use qmote_kernels::vector::{self, Integers};

use super::super::simd::{Simd, store_clipped};

/// `slopes[0] * left + slopes[1] * right + offset`: about the steps of the sum.
struct Line {
    slopes: [f32; 2],
    offset: f32,
    /// A value that is at most this far from an integer rounds as the exact one does.
    clear: f32,
}

impl Line {
    /// The right side counts with this `sign`. `None` if a shift to the left could wrap.
    fn new(pair: &QPair, sign: f64) -> Option<Self> {
        let QPair { zeros, inputs, output, .. } = *pair;
        (inputs[0].left.max(inputs[1].left) <= 20 && output.left == 0).then_some(())?;
        let slopes = [real(inputs[0]) * real(output), sign * real(inputs[1]) * real(output)];
        let offset = -slopes[0] * f64::from(zeros[0]) - slopes[1] * f64::from(zeros[1]);
        // Each input is off by at most 1 before the output's shift, and its product by a half.
        let integers = 2.5 * power(-i32::from(output.right % 32));
        // Of the slopes' sum, the constants are off by 2^8 / 2^24, and so is each multiply-add.
        let floats = (slopes[0].abs() + slopes[1].abs()) * power(-14);
        // The last term outweighs the rounding of `clear` itself.
        let clear = (0.5 - integers - floats - power(-24)) as f32;
        Some(Self { slopes: slopes.map(|slope| slope as f32), offset: offset as f32, clear })
    }
}

fn power(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

fn real(Multiplier { fraction, left, right }: Multiplier) -> f64 {
    f64::from(fraction) * power(i32::from(left % 32) - 31 - i32::from(right % 32))
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
pub fn add<S: Simd + Integers>(simd: S, pair: &QPair, left: &mut [i8], right: &[i8]) {
    linear(simd, pair, 1.0, left, right, exactly)
}

/// See [`Kernels::qbinary`](qmote_kernels::Kernels::qbinary).
pub fn binary<S: Simd + Integers>(
    simd: S,
    operation: QOperation,
    pair: &QPair,
    left: &mut [i8],
    right: &[i8],
) {
    #[inline(never)]
    fn exactly<S: Simd + Integers>(
        simd: S,
        operation: QOperation,
        pair: &QPair,
        left: &mut [i8],
        right: &[i8],
    ) {
        simd.enter(
            #[inline(always)]
            move || vector::qbinary::<S, 4>(simd, operation, pair, left, right),
        );
    }
    match operation {
        QOperation::Sub => linear(simd, pair, -1.0, left, right, |simd, pair, left, right| {
            exactly(simd, QOperation::Sub, pair, left, right)
        }),
        _ => exactly(simd, operation, pair, left, right),
    }
}

fn linear<S: Simd + Integers>(
    simd: S,
    pair: &QPair,
    sign: f64,
    left: &mut [i8],
    right: &[i8],
    exactly: fn(S, &QPair, &mut [i8], &[i8]),
) {
    let (block, length) = (4 * <S as Integers>::LANES, left.len().min(right.len()));
    let Some(line) = (length >= block).then(|| Line::new(pair, sign)).flatten() else {
        return exactly(simd, pair, left, right);
    };
    let (left, left_rest) = left.split_at_mut(length - length % block);
    let (right, right_rest) = right.split_at(left.len());
    simd.enter(
        #[inline(always)]
        || {
            let blocks = cast_slice_mut(left).as_chunks_mut().0.iter_mut();
            for (left, right) in blocks.zip(cast_slice(right).as_chunks().0) {
                match estimate(simd, &line, pair, [left, right]) {
                    Some(steps) => {
                        store_clipped(simd.pack_int8(steps, pair.output_stage.zero as i8), left)
                    }
                    None => exactly(simd, pair, cast_slice_mut(left), cast_slice(right)),
                }
            }
        },
    );
    if !left_rest.is_empty() {
        exactly(simd, pair, left_rest, right_rest);
    }
}

/// The clamped steps of four vectors, unless one is too close to a tie to tell.
#[inline(always)]
fn estimate<S: Simd + Integers>(
    simd: S,
    line: &Line,
    pair: &QPair,
    sides: [&[S::Bytes; 4]; 2],
) -> Option<[<S as Simd>::Ints; 4]> {
    let [low, high, _] = pair.output_stage.steps();
    let (mut steps, mut farthest) = ([simd.splat_int(0); 4], simd.all(0.0));
    for (index, steps) in steps.iter_mut().enumerate() {
        let mut value = simd.splat(line.offset);
        for (side, slope) in sides.into_iter().zip(line.slopes) {
            let inputs = Lanes::new(simd, cast(simd.widened(simd.centred(side[index], 0))));
            value = vector::Vector::mul_add(
                simd,
                inputs.integer_to_float().raw,
                simd.splat(slope),
                value,
            );
        }
        let value = Lanes::new(simd, value).at_least(low as f32).at_most(high as f32);
        *steps = simd.round_to_ints(value.raw);
        let rounded = Lanes::new(simd, cast(*steps)).integer_to_float();
        farthest = farthest.at_least((value - rounded).abs());
    }
    (!simd.any(simd.all(line.clear).less(farthest).raw)).then_some(steps)
}

fn exactly<S: Simd + Integers>(simd: S, pair: &QPair, left: &mut [i8], right: &[i8]) {
    simd.enter(
        #[inline(always)]
        move || vector::qadd::<S, 4>(simd, pair, left, right),
    );
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use qmote_kernels::quantized::OutputStage;
    use qmote_kernels::{Detect, Kernels, portable};

    use super::*;
    use crate::x86::Sets;

    #[test]
    fn every_pair_of_values_gets_the_exact_sum() {
        let mut random = fastrand::Rng::with_seed(1);
        let [left, right] =
            [0, 8].map(|shift| Vec::from_iter((0..1 << 16).map(|at| (at >> shift) as i8)));
        for _ in 0..500 {
            // Converters put 20 bits between the inputs and the output, where floats stray further
            // than the integers do. With fewer, it is the other way round.
            let bits = random.u16(8..40).min(20);
            let [left_zero, right_zero, zero] = [0; 3].map(|_| random.i8(..).into());
            let mut any = |left, right| Multiplier {
                fraction: random.i32(1 << 30..),
                left,
                right: random.u16(right),
            };
            let (inputs, output) = ([any(bits, 0..2), any(bits, 0..6)], any(0, bits - 4..bits + 2));
            let output_stage = OutputStage { zero, low: -128, high: 127 };
            let pair = QPair { zeros: [left_zero, right_zero], inputs, output, output_stage };
            let mut want = left.clone();
            portable::qadd(&pair, &mut want, &right);
            let mut difference = left.clone();
            portable::qbinary(QOperation::Sub, &pair, &mut difference, &right);
            Sets::detect(&mut |name, set| {
                let Some(set) = set else { return };
                let mut got = left.clone();
                set.qadd(&pair, &mut got, &right);
                assert!(got == want, "{name}: {pair:?}");
                got.copy_from_slice(&left);
                set.qbinary(QOperation::Sub, &pair, &mut got, &right);
                assert!(got == difference, "{name}, the difference: {pair:?}");
            });
        }
    }
}
