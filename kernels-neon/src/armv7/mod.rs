//! The armv7 set. Stable Rust has no NEON intrinsics here and Android's target has NEON off, so
//! every loop is assembly, and runs the same on every target.
//!
//! Each routine is a naked function that takes only pointers and integers. That makes it the same
//! under both float ABIs, and gives it a section of its own for the linker to drop.

mod block_gemm;
mod depthwise;
mod detect;
mod elementwise;
pub mod epilogue;
mod float_gemm;
mod int16;
mod pairs;
mod pool;
mod qdepthwise;
pub mod qgemm;
mod requantize;
mod resize;
mod transpose;
#[rustfmt::skip]
mod generated;
mod half;
mod quantize;
mod quantize_blocks;
mod routine;
mod scan;
mod widening;

use bytemuck::Pod;
use qmote_kernels::blocks::BlockGemm;
use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::int16::{Merged16, Q16Gemm, Q16Operation, Q16Pair, Requantization16};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{
    Multiplier, OutputStage, QConv, QDepthwise, QGemm, QOperation, QPair, Requantization, Symmetry,
};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{
    Depthwise, Detect, FloatConv, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Pooled,
    Quantization, Range, f16, portable,
};

use crate::gemm::{self, Loops};

/// The microkernels of the dynamic GEMM, best first.
pub static MICROKERNELS: &[&Loops] = &[&widening::PAIRED, &widening::EXACT];

/// The proof that this CPU can run `neon`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon {
    /// Whether it also has fused multiply-add and f16 conversion. The Cortex-A8 and A9 do not.
    vfpv4: bool,
}

impl Detect for Neon {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        let detect::Features { neon, vfpv4 } = detect::features();
        let token = Self { vfpv4 };
        visit(token.name(), neon.then_some(token));
    }
}

impl Kernels for Neon {
    fn name(self) -> &'static str {
        "neon"
    }

    fn range(self, values: &[f32]) -> Range {
        scan::range(self, values)
    }

    fn quantize(self, values: &[f32], quantization: Quantization, inputs: &mut [i8]) {
        quantize::quantize(self, values, quantization, inputs)
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm(self, gemm, output)
    }

    fn quantize_ties_away(self, values: &[f32], by: Quantization, outputs: &mut [i8]) -> bool {
        quantize::ties_away(self, values, by, outputs)
    }

    fn dequantize(self, values: &[i8], by: Quantization, outputs: &mut [f32]) {
        quantize::dequantize(self, values, by, outputs)
    }

    fn qgemm<S: Symmetry>(self, layer: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) {
        crate::qgemm::gemm(self, layer, workspace, output)
    }

    fn qconv<S: Symmetry>(
        self,
        convolution: &QConv,
        workspace: &mut [u32],
        output: &mut [i8],
    ) -> bool {
        crate::qgemm::convolve(self, convolution, workspace, output)
    }

    fn quantize_blocks(self, values: &[f32], block: usize, row: &mut [u32]) {
        quantize_blocks::quantize_blocks(self, values, block, row)
    }

    fn block_gemm(self, gemm: &BlockGemm, output: MatrixMut<f32>) {
        block_gemm::block_gemm(self, gemm, output)
    }

    fn float_conv(self, conv: &FloatConv, workspace: &mut [f32], output: MatrixMut<f32>) -> bool {
        // SAFETY: the token proves NEON and VFPv4.
        self.vfpv4 && unsafe { float_gemm::float_conv(conv, workspace, output) }
    }

    fn float_gemm(self, gemm: &FloatGemm, output: MatrixMut<f32>) {
        match self.vfpv4 {
            // SAFETY: the token proves NEON and VFPv4.
            true => unsafe { float_gemm::float_gemm(gemm, output) },
            false => portable::float_gemm(gemm, output),
        }
    }

    fn depthwise(self, convolution: &Depthwise, output: MatrixMut<f32>) {
        match self.vfpv4 {
            // SAFETY: the token proves NEON and VFPv4.
            true => unsafe { depthwise::depthwise(convolution, output) },
            false => portable::depthwise(convolution, output),
        }
    }

    fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
        requantize::requantize(self, acc, by, output)
    }

    fn rescale(self, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
        requantize::rescale(self, acc, by, stage, outputs)
    }

    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        qdepthwise::depthwise(self, convolution, output)
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        pairs::add(self, pair, left, right)
    }

    fn qbinary(self, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
        pairs::binary(self, operation, pair, left, right)
    }

    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        // `vtbl` holds 32 entries, and takes more cycles for eight lookups than single loads do.
        let (blocks, rest) = bytes.as_chunks_mut::<8>();
        blocks.iter_mut().for_each(|block| *block = block.map(|byte| table[usize::from(byte)]));
        portable::look_up(table, rest)
    }

    fn max_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
        pool::max(self, windows, output)
    }

    fn sum_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
        pool::sum(self, windows, output)
    }

    fn max_pool_i8(self, windows: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        pool::max_i8(self, windows, bounds, output)
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
        pool::sum_i8(self, windows, bias, output)
    }

    fn q16_gemm(self, layer: &Q16Gemm, rows: &[i16], workspace: &mut [u32], output: &mut [i16]) {
        let join = |high: &_, low: &mut _| int16::join(self, high, low);
        portable::q16_gemm(self, layer, (rows, workspace, output), join)
    }

    fn split_i16(self, values: &[i16], bytes: [&mut [i8]; 2]) {
        int16::split(self, values, bytes)
    }

    fn requantize_i16(self, acc: &[i32], by: &Requantization16, output: &mut [i16]) {
        portable::requantize_i16((acc, by, output), |acc, by, output| {
            int16::requantize_row(self, acc, by, output)
        })
    }

    fn merge_i16(self, run: &Merged16, acc: &mut [i32]) {
        portable::merge_i16(run, acc, |merge, acc, values| int16::tap(self, merge, acc, values))
    }

    fn q16_binary(self, operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) {
        int16::binary(self, operation, pair, left, right)
    }

    fn dot_i16(self, a: &[i16], b: &[i16]) -> i64 {
        int16::dot(self, a, b)
    }

    qmote_kernels::halfword_kernels!();

    fn interpolate<T: Blend>(self, samples: &Samples<T>, line: &mut [T::Wide]) {
        resize::interpolate(self, samples, line)
    }

    fn blend<T: Blend>(self, lines: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
        resize::blend(self, lines, weights, output)
    }

    fn transpose<T: Pod>(self, from: Matrix<T>, to: MatrixMut<T>) {
        transpose::transpose(self, from, to)
    }

    fn map<F: Function>(self, parameters: Parameters, values: &mut [f32]) {
        elementwise::map::<F>(self, parameters, values)
    }

    fn combine<P: Pairwise>(self, left: &mut [f32], right: Operand) {
        elementwise::combine::<P>(self, left, right)
    }

    fn sum(self, values: &[f32]) -> f32 {
        scan::sum::<false>(self, values)
    }

    fn sum_of_squares(self, values: &[f32]) -> f32 {
        scan::sum::<true>(self, values)
    }

    fn widen(self, halves: &[f16], floats: &mut [f32]) {
        half::widen(self, halves, floats)
    }

    fn narrow(self, floats: &[f32], halves: &mut [f16]) {
        half::narrow(self, floats, halves)
    }
}
