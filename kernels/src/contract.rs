//! What a kernel set must do.

use half::f16;

use crate::functions::{Function, Parameters};
use crate::pairwise::Pairwise;
use crate::quantized::{QConv, QDepthwise, QGemm, QPair, Requantization};
use crate::{Depthwise, FloatGemm, Int8Gemm, Matrix, MatrixMut, Quantization, Range, portable};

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
        fn qgemm(self, layer: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) {
            portable::qgemm(self, layer, workspace, output);
        }

        /// A whole int8 convolution, for a core that cannot afford a call for every few windows.
        /// Returns `false` and leaves `output` alone if the set has no such kernel or too small a
        /// workspace; the caller then lays out the windows by im2col, for [`qgemm`](Self::qgemm).
        #[inline]
        fn qconv(self, _convolution: &QConv, _workspace: &mut [u32], _output: &mut [i8]) -> bool {
            false
        }

        /// The int8 depthwise convolution, for as many whole lines as `output` holds.
        #[inline]
        fn qdepthwise(self, convolution: &QDepthwise, output: &mut [i8]) {
            portable::qdepthwise(convolution, output)
        }

        /// Replaces each left value by its quantized sum with the right one.
        #[inline]
        fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
            portable::qadd(pair, left, right)
        }

        /// Adds each input to its accumulator, wrapping: one tap of an average.
        #[inline]
        fn accumulate_i8(self, acc: &mut [i32], inputs: &[i8]) {
            portable::accumulate_i8(acc, inputs)
        }

        /// Raises each of `largest` to its input: one tap of a maximum.
        #[inline]
        fn max_i8(self, largest: &mut [i8], inputs: &[i8]) {
            portable::max_i8(largest, inputs)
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
