//! What a kernel set must do.

use bytemuck::Pod;
use half::f16;

use crate::blocks::BlockGemm;
use crate::fft::Fft;
use crate::functions::{Function, Parameters};
use crate::int16::{Merged16, Q16Gemm, Q16Operation, Q16Pair, Requantization16};
use crate::pairwise::Pairwise;
use crate::quantized::{
    Multiplier, OutputStage, QConv, QDepthwise, QGemm, QOperation, QPair, Requantization, Symmetry,
};
use crate::resize::{Blend, Samples};
use crate::{
    Depthwise, FloatConv, FloatGemm, Int8Gemm, Matrix, MatrixMut, Pooled, Quantization, Range,
    portable,
};

/// The number of partial sums in [`Kernels::sum`], whatever the vector width.
pub const SUM_LANES: usize = 16;

/// The right-hand side of [`Kernels::combine`].
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// One value for each element.
    Each(&'a [f32]),
    /// The same value for all elements.
    Same(f32),
}

/// A loop in plain Rust, as a closure that is `#[inline(always)]`.
pub trait Loop: FnOnce() {}

impl<F: FnOnce()> Loop for F {}

crate::sets::contract! {
    /// A kernel set. A value of the type is the proof that this CPU can run it.
    ///
    /// The default of each method is the portable kernel, so a set overrides what it can speed up.
    ///
    /// Every method is safe for any arguments. Where two slices should be equally long and are not,
    /// or an output is smaller than the result, only the common part is processed. No kernel panics
    /// or touches memory outside its slices.
    pub trait Kernels: Copy {
        /// The name that users see and choose the set by.
        fn name(self) -> &'static str;

        /// The smallest and the largest value.
        #[inline]
        fn range(self, values: &[f32]) -> Range {
            portable::range(values)
        }

        /// Applies [`Quantization::apply`] to each value. What a NaN becomes is unspecified.
        #[inline]
        fn quantize(self, values: &[f32], quantization: Quantization, outputs: &mut [i8]) {
            portable::quantize(values, quantization, outputs)
        }

        /// Applies [`Quantization::apply_ties_away`] to each value. Returns `false` if any is NaN.
        #[inline]
        fn quantize_ties_away(self, values: &[f32], by: Quantization, outputs: &mut [i8]) -> bool {
            portable::quantize_ties_away(values, by, outputs)
        }

        /// `f32(value - zero) * scale` of each value.
        #[inline]
        fn dequantize(self, values: &[i8], by: Quantization, outputs: &mut [f32]) {
            portable::dequantize(values, by, outputs)
        }

        /// The int8 GEMM. Each output is the bits of an `f32` if the GEMM has a
        /// [`Scaling`](crate::Scaling), and of an `i32` if not.
        #[inline]
        fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
            portable::gemm(gemm, output)
        }

        /// The float GEMM.
        #[inline]
        fn float_gemm(self, gemm: &FloatGemm, output: MatrixMut<f32>) {
            portable::float_gemm(gemm, output)
        }

        /// Quantizes a row for [`block_gemm`](Self::block_gemm), into
        /// [`block_words`](crate::blocks::block_words) for each block. A block's largest magnitude
        /// becomes 127. If it is not finite, the scale is NaN and the rest is unspecified.
        #[inline]
        fn quantize_blocks(self, values: &[f32], block: usize, row: &mut [u32]) {
            self.vectorized(#[inline(always)] || portable::quantize_blocks(values, block, row))
        }

        /// The GEMM with 4-bit weights.
        #[inline]
        fn block_gemm(self, gemm: &BlockGemm, output: MatrixMut<f32>) {
            portable::block_gemm(gemm, output)
        }

        /// A float convolution, with a row of the output for each pixel. Like
        /// [`qconv`](Self::qconv), it may decline.
        #[inline]
        fn float_conv(self, _conv: &FloatConv, _workspace: &mut [f32], _output: MatrixMut<f32>) -> bool {
            false
        }

        /// The depthwise convolution, with a row of the output for each pixel.
        #[inline]
        fn depthwise(self, convolution: &Depthwise, output: MatrixMut<f32>) {
            portable::depthwise(convolution, output)
        }

        /// Requantizes each accumulator, the bits of an `i32`.
        #[inline]
        fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
            portable::requantize(acc, by, output)
        }

        /// The int8 GEMM, requantized. `workspace` holds at least
        /// [`COLUMN_BLOCK`](crate::COLUMN_BLOCK) values, and more make it faster.
        #[inline]
        fn qgemm<S: Symmetry>(self, layer: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) {
            portable::qgemm(self, layer, workspace, output);
        }

        /// A whole int8 convolution. Returns `false` and leaves `output` alone if the set has no
        /// such kernel or too small a workspace; the caller then lays out the windows by im2col,
        /// for [`qgemm`](Self::qgemm).
        #[inline]
        fn qconv<S: Symmetry>(self, _convolution: &QConv, _workspace: &mut [u32], _output: &mut [i8]) -> bool {
            false
        }

        /// Whether [`qconv`](Self::qconv) needs no more workspace than one window. Firmware then
        /// links no other way to convolve.
        #[inline]
        fn always_convolves(self) -> bool {
            false
        }

        /// The int8 depthwise convolution, for as many whole lines as `output` holds.
        #[inline]
        fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
            portable::qdepthwise::<S>(convolution, output)
        }

        /// Replaces each left value by its quantized sum with the right one.
        #[inline]
        fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
            portable::qadd(pair, left, right)
        }

        /// Replaces each left value by [`QPair::apply`] of it and the right one.
        #[inline]
        fn qbinary(self, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
            portable::qbinary(operation, pair, left, right)
        }

        /// Replaces each byte by its entry of the table.
        #[inline]
        fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
            portable::look_up(table, bytes)
        }

        /// Inverts the top bit of each byte.
        #[inline]
        fn flip_signs(self, bytes: &mut [u8]) {
            portable::flip_signs(bytes)
        }

        /// The largest of each window's taps, or -inf for none; NaN if any is. A zero is +0.
        #[inline]
        fn max_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
            portable::max_pool(self, windows, output)
        }

        /// The sum of each window's taps, which are added to +0 row by row.
        #[inline]
        fn sum_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
            portable::sum_pool(self, windows, output)
        }

        /// The largest of each window's taps and the lower bound, but at most the upper one.
        #[inline]
        fn max_pool_i8(self, windows: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
            portable::max_pool_i8(windows, bounds, output, portable::max_i8)
        }

        /// `bias` plus each window's taps, wrapping.
        #[inline]
        fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
            portable::sum_pool_i8(windows, bias, output, portable::accumulate_i8)
        }

        /// Requantizes accumulators that share one multiplier, by [`Multiplier::saturating`].
        #[inline]
        fn rescale(self, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
            portable::rescale(acc, by, stage, outputs)
        }

        /// The GEMM of dense 16-bit rows, requantized.
        #[inline]
        fn q16_gemm(self, layer: &Q16Gemm, rows: &[i16], workspace: &mut [u32], output: &mut [i16]) {
            portable::q16_gemm(self, layer, (rows, workspace, output), |high, low| {
                self.vectorized(#[inline(always)] || portable::join_bytes(high, low))
            })
        }

        /// The high byte of each value, and its low byte less 128.
        #[inline]
        fn split_i16(self, values: &[i16], bytes: [&mut [i8]; 2]) {
            self.vectorized(#[inline(always)] || portable::split_i16(values, bytes))
        }

        /// Requantizes dense rows of accumulators to 16 bits.
        #[inline]
        fn requantize_i16(self, acc: &[i32], by: &Requantization16, output: &mut [i16]) {
            self.vectorized(#[inline(always)] || {
                portable::requantize_i16((acc, by, output), portable::requantize_row_i16)
            })
        }

        /// An accumulator for each window and channel. A sum wraps.
        #[inline]
        fn merge_i16(self, run: &Merged16, acc: &mut [i32]) {
            self.vectorized(#[inline(always)] || portable::merge_i16(run, acc, portable::tap_i16))
        }

        /// Replaces each left value by the operation on it and the right one.
        #[inline]
        fn q16_binary(self, operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) {
            self.vectorized(#[inline(always)] || portable::q16_binary(operation, pair, left, right))
        }

        /// The exact sum of the products.
        #[inline]
        fn dot_i16(self, a: &[i16], b: &[i16]) -> i64 {
            let mut sum = 0;
            self.vectorized(#[inline(always)] || sum = portable::dot_i16(a, b));
            sum
        }

        /// `value * factor >> shift` of each value and its factor in the window, saturated.
        #[inline]
        fn window_i16(self, values: &[i16], window: &[i16], shift: u32, outputs: &mut [i16]) {
            self.vectorized(#[inline(always)] || portable::window_i16(values, window, shift, outputs))
        }

        /// The smallest and the largest of 0 and the values.
        #[inline]
        fn extremes_i16(self, values: &[i16]) -> [i16; 2] {
            let mut extremes = [0; 2];
            self.vectorized(#[inline(always)] || extremes = portable::extremes_i16(values));
            extremes
        }

        /// Each value shifted left, modulo 16.
        #[inline]
        fn shift_i16(self, values: &[i16], shift: u32, outputs: &mut [i16]) {
            self.vectorized(#[inline(always)] || portable::shift_i16(values, shift, outputs))
        }

        /// [`Fft::run`] in 16 bits.
        #[inline]
        fn fft_i16(self, fft: &Fft<i16>, buffers: [&mut [[i16; 2]]; 2]) {
            self.vectorized(#[inline(always)] || fft.run(buffers));
        }

        /// The squared magnitude of each complex value.
        #[inline]
        fn energy_i16(self, bins: &[[i16; 2]], outputs: &mut [u32]) {
            self.vectorized(#[inline(always)] || portable::energy_i16(bins, outputs))
        }

        /// [`Blend::across`] for each sample of a line, and each channel.
        #[inline]
        fn interpolate<T: Blend>(self, samples: &Samples<T>, line: &mut [T::Wide]) {
            portable::interpolate(samples, line)
        }

        /// [`Blend::down`] for each pair of values of two lines.
        #[inline]
        fn blend<T: Blend>(self, lines: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
            portable::blend(lines, weights, output)
        }

        /// Makes each column of `from` a row of `to`.
        #[inline]
        fn transpose<T: Pod>(self, from: Matrix<T>, to: MatrixMut<T>) {
            portable::transpose(from, to)
        }

        /// Replaces each value by `F::evaluate` of it. Callers use [`Function::apply`].
        #[inline]
        fn map<F: Function>(self, parameters: Parameters, values: &mut [f32]) {
            portable::map::<F>(parameters, values)
        }

        /// Replaces each left value by `P::evaluate` of it and its right value.
        #[inline]
        fn combine<P: Pairwise>(self, left: &mut [f32], right: Operand) {
            portable::combine::<P>(left, right)
        }

        /// The sum in one fixed order: value `i` is added to partial sum `i % SUM_LANES`, each of
        /// which starts at +0. Then the upper half of the partial sums is added to the lower half
        /// until one is left.
        #[inline]
        fn sum(self, values: &[f32]) -> f32 {
            portable::sum(values, |value| value)
        }

        /// [`sum`](Self::sum) of the squares, each rounded before it is added.
        #[inline]
        fn sum_of_squares(self, values: &[f32]) -> f32 {
            portable::sum(values, |value| value * value)
        }

        /// Rounds each value toward zero. Returns `false` if any is NaN or has a magnitude of 2^31 or
        /// more; the results are then unspecified.
        #[inline]
        fn truncate(self, values: &[f32], integers: &mut [i32]) -> bool {
            portable::truncate(values, integers)
        }

        /// Runs a loop of integer arithmetic, compiled for the widest vectors of this set.
        #[inline]
        fn vectorized<L: Loop>(self, body: L) {
            body()
        }

        /// Converts f16 to f32.
        #[inline]
        fn widen(self, halves: &[f16], floats: &mut [f32]) {
            portable::widen(halves, floats)
        }

        /// Converts f32 to f16, rounding to nearest with ties to even.
        #[inline]
        fn narrow(self, floats: &[f32], halves: &mut [f16]) {
            portable::narrow(floats, halves)
        }
    }
}
