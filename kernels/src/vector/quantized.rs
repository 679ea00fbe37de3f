//! Statically quantized layers, a vector of columns or channels at a time.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::nine_taps;
use crate::quantized::{Multiplier, OutputStage, QDepthwise, QPair, Requantization};
use crate::strips::{self, Finish, Run};
use crate::{Matrix, MatrixMut, portable};

/// An instruction set's integer arithmetic on 8 or 16 lanes.
pub trait Integers: Copy {
    /// The number of lanes.
    const LANES: usize = size_of::<Self::Bytes>();
    /// `[i8; LANES]`.
    type Bytes: Pod;
    /// `[i32; LANES]`.
    type Words: Pod;
    /// 32-bit integers.
    type Ints: Pod;
    /// Values less a zero point, in the form that [`mul_add`](Self::mul_add) takes.
    type Small: Copy;
    /// A [`Multiplier`] for each lane.
    type Scales: Copy;

    /// The values as they are.
    fn ints(self, values: Self::Words) -> Self::Ints;
    /// `value` in every lane.
    fn same(self, value: i32) -> Self::Ints;
    /// `input - zero`.
    fn centred(self, inputs: Self::Bytes, zero: i16) -> Self::Small;
    /// The right side of [`mul_add`](Self::mul_add).
    fn factors(self, weights: Self::Bytes) -> Self::Small;
    /// The same values in 32 bits.
    fn widened(self, centred: Self::Small) -> Self::Ints;
    /// `acc + centred * factors`, wrapping.
    fn mul_add(self, acc: Self::Ints, centred: Self::Small, factors: Self::Small) -> Self::Ints;
    /// Wrapping.
    fn add(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// `max(x, 0)` and `max(-x, 0)`.
    fn sides(self, x: Self::Ints) -> [Self::Ints; 2];
    /// From each lane's fraction, left shift and right shift.
    fn scales(self, parts: [Self::Ints; 3]) -> Self::Scales;
    /// [`Multiplier::apply`].
    fn scale(self, x: Self::Ints, scales: &Self::Scales) -> Self::Ints;
    /// [`OutputStage::apply`].
    fn outputs(self, steps: Self::Ints, output_stage: OutputStage) -> Self::Bytes;
}

/// Those that take the [`strips`].
pub trait Eights: Integers<Bytes = [i8; 8], Words = [i32; 8]> {}

impl<E: Integers<Bytes = [i8; 8], Words = [i32; 8]>> Eights for E {}

/// A multiplier for each lane, from the arguments of [`Multiplier::new`].
#[inline(always)]
pub fn scales<I: Integers>(isa: I, fractions: &I::Words, shifts: &I::Bytes) -> I::Scales {
    let [left, right] = isa.sides(isa.widened(isa.centred(*shifts, 0)));
    isa.scales([isa.ints(*fractions), left, right])
}

/// A [`Finish`] in registers.
struct Finisher<'a, E: Eights> {
    isa: E,
    finish: Finish<'a>,
    bias: E::Ints,
    scales: E::Scales,
}

impl<'a, E: Eights> Finisher<'a, E> {
    #[inline(always)]
    fn new(isa: E, finish: Finish<'a>) -> Self {
        let scales = scales(isa, finish.fractions, finish.shifts);
        Self { isa, finish, bias: isa.ints(*finish.bias), scales }
    }

    /// Stores the values of accumulators that already hold the bias.
    ///
    /// # Safety
    ///
    /// `index` is below the strip's count.
    #[inline(always)]
    unsafe fn store(&self, index: usize, acc: E::Ints) {
        let inputs = self.isa.outputs(self.isa.scale(acc, &self.scales), self.finish.output_stage);
        // SAFETY: a strip has eight outputs at each stride, for each index below its count.
        unsafe { *self.finish.output.byte_add(index * self.finish.stride) = inputs };
    }

    /// Computes `PIXELS` pixels of a run from `first` on.
    ///
    /// # Safety
    ///
    /// The run has them.
    #[inline(always)]
    unsafe fn convolve<const PIXELS: usize>(&self, run: &Run, first: usize) {
        let (isa, [down, across, stride], mut acc) = (self.isa, run.strides, [self.bias; PIXELS]);
        for y in 0..run.taps[0] {
            for x in 0..run.taps[1] {
                let tap = y * run.weight_line + x * self.finish.stride;
                // SAFETY: the tap exists.
                let factors = isa.factors(unsafe { *run.weights.byte_add(tap) });
                for (pixel, sum) in (first..).zip(&mut acc) {
                    // SAFETY: the pixel exists, and the tap falls on the image.
                    let inputs =
                        unsafe { *run.input.byte_add(y * down + x * across + pixel * stride) };
                    *sum = isa.mul_add(*sum, isa.centred(inputs, run.zero as i16), factors);
                }
            }
        }
        for (pixel, sum) in (first..).zip(acc) {
            // SAFETY: the run has this pixel, so it is below the strip's count.
            unsafe { self.store(pixel, sum) };
        }
    }
}

/// See [`Kernels::requantize`](crate::Kernels::requantize).
#[inline(always)]
pub fn requantize<E: Eights>(isa: E, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
    strips::requantize(
        acc,
        by,
        output,
        #[inline(always)]
        // SAFETY: a strip is valid in the call that it is passed to.
        |strip| unsafe { requantize_strip(isa, strip) },
    );
}

/// Requantizes one strip.
///
/// # Safety
///
/// Its rows are readable, and its outputs writable.
#[inline(always)]
pub unsafe fn requantize_strip<E: Eights>(isa: E, strip: &strips::Acc) {
    let finisher = Finisher::new(isa, strip.finish);
    for row in 0..strip.finish.count {
        // SAFETY: the row is below the strip's count.
        unsafe {
            let acc = isa.ints(*strip.acc.byte_add(row * strip.stride));
            finisher.store(row, isa.add(acc, finisher.bias));
        }
    }
}

/// See [`Kernels::qadd`](crate::Kernels::qadd).
#[inline(always)]
pub fn qadd<I: Integers>(isa: I, pair: &QPair, left: &mut [i8], right: &[i8]) {
    #[inline(always)]
    fn same<I: Integers>(isa: I, Multiplier { fraction, left, right }: Multiplier) -> I::Scales {
        isa.scales([isa.same(fraction), isa.same(left.into()), isa.same(right.into())])
    }
    let scales = [same(isa, pair.inputs[0]), same(isa, pair.inputs[1]), same(isa, pair.output)];
    let whole = left.len().min(right.len()) / I::LANES * I::LANES;
    let ((left, left_rest), (right, right_rest)) =
        (left.split_at_mut(whole), right.split_at(whole));
    for (left, &right) in cast_slice_mut(left).iter_mut().zip(cast_slice(right)) {
        let a = isa.scale(isa.widened(isa.centred(*left, pair.zeros[0])), &scales[0]);
        let b = isa.scale(isa.widened(isa.centred(right, pair.zeros[1])), &scales[1]);
        *left = isa.outputs(isa.scale(isa.add(a, b), &scales[2]), pair.output_stage);
    }
    portable::qadd(pair, left_rest, right_rest);
}

/// See [`Kernels::qdepthwise`](crate::Kernels::qdepthwise).
#[inline(always)]
pub fn qdepthwise<E: Eights>(isa: E, convolution: &QDepthwise, output: &mut [i8]) {
    let window = convolution.window();
    if window.channels >= 8 && window.down.taps * window.across.taps <= nine_taps::TAPS {
        nine_taps::convolve(isa, convolution, output);
        return;
    }
    strips::depthwise(
        convolution,
        output,
        #[inline(always)]
        |run| {
            let (finisher, count) = (Finisher::new(isa, run.finish), run.finish.count);
            // SAFETY: the run has these pixels.
            unsafe {
                for tile in 0..count / 4 {
                    finisher.convolve::<4>(run, 4 * tile);
                }
                for pixel in count - count % 4..count {
                    finisher.convolve::<1>(run, pixel);
                }
            }
        },
    );
}
