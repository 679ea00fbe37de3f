//! The aarch64 sets. They differ only in the inner loops of int8 layers, so one token serves
//! all three and everything else is compiled once.

mod add;
mod block_gemm;
mod convert;
mod depthwise;
mod detect;
mod dotprod;
mod elementwise;
pub mod epilogue;
mod i8mm;
mod isa;
mod plain;
pub mod qgemm;
mod quantized;
mod registers;
mod sdot;
mod smmla;
mod widening;

use bytemuck::Pod;
use qmote_kernels::blocks::BlockGemm;
use qmote_kernels::fft::Fft;
use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::int16::{Merged16, Q16Gemm, Q16Operation, Q16Pair, Requantization16};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{
    Multiplier, OutputStage, QConv, QDepthwise, QGemm, QOperation, QPair, Requantization, Symmetry,
};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{
    Depthwise, Detect, FloatConv, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Pooled,
    Quantization, Range, f16, portable, vector,
};

use crate::gemm::{self, Loops};
use isa::Quad;
use quantized::Sixteen;

/// The microkernels of the dynamic GEMM, best first.
pub static MICROKERNELS: &[&Loops] =
    &[&i8mm::LOOPS, &dotprod::LOOPS, &widening::PAIRED, &widening::EXACT];

/// The proof that this CPU can run `neon`, `neon-dotprod` or `neon-i8mm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Baseline,
    Dotprod,
    I8mm,
}

impl Neon {
    fn has_dotprod(self) -> bool {
        self.0 != Level::Baseline
    }

    fn has_i8mm(self) -> bool {
        self.0 == Level::I8mm
    }
}

impl Detect for Neon {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        let detect::Features { dotprod, i8mm } = detect::features();
        // `neon-i8mm` takes single rows with `sdot`.
        let levels =
            [(Level::I8mm, i8mm && dotprod), (Level::Dotprod, dotprod), (Level::Baseline, true)];
        for (level, present) in levels {
            visit(Self(level).name(), present.then_some(Self(level)));
        }
    }
}

impl Kernels for Neon {
    fn name(self) -> &'static str {
        match self.0 {
            Level::Baseline => "neon",
            Level::Dotprod => "neon-dotprod",
            Level::I8mm => "neon-i8mm",
        }
    }

    fn range(self, values: &[f32]) -> Range {
        vector::range(Quad, values)
    }

    fn quantize(self, values: &[f32], quantization: Quantization, inputs: &mut [i8]) {
        convert::quantize(values, quantization, false, inputs);
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm(self, gemm, output)
    }

    fn quantize_ties_away(self, values: &[f32], by: Quantization, outputs: &mut [i8]) -> bool {
        convert::quantize(values, by, true, outputs)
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

    fn float_gemm(self, gemm: &FloatGemm, output: MatrixMut<f32>) {
        vector::float_gemm::<_, 4, 4, 2>(Quad, gemm, output)
    }

    fn quantize_blocks(self, values: &[f32], block: usize, row: &mut [u32]) {
        plain::quantize_blocks(values, block, row)
    }

    fn block_gemm(self, gemm: &BlockGemm, output: MatrixMut<f32>) {
        block_gemm::block_gemm(self, gemm, output)
    }

    fn float_conv(self, conv: &FloatConv, workspace: &mut [f32], output: MatrixMut<f32>) -> bool {
        vector::float_conv::<_, 4, 4, 2>(Quad, conv, workspace, output)
    }

    fn depthwise(self, convolution: &Depthwise, output: MatrixMut<f32>) {
        vector::depthwise::<_, 2>(Quad, convolution, output)
    }

    fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
        vector::requantize(Sixteen, acc, by, output)
    }

    fn rescale(self, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
        vector::rescale::<_, 1>(Sixteen, acc, by, stage, outputs)
    }

    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        depthwise::depthwise(self, convolution, output)
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe { add::add(pair, left, right) }
    }

    fn qbinary(self, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
        vector::qbinary::<_, 2>(Sixteen, operation, pair, left, right)
    }

    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe { quantized::look_up(table, bytes) }
    }

    fn max_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
        vector::max_pool(Quad, windows, output)
    }

    fn sum_pool(self, windows: &Pooled<f32>, output: &mut [f32]) {
        vector::sum_pool(Quad, windows, output)
    }

    fn max_pool_i8(self, windows: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        vector::max_pool_i8(Sixteen, windows, bounds, output)
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
        vector::sum_pool_i8(Sixteen, windows, bias, output)
    }

    fn q16_gemm(self, layer: &Q16Gemm, rows: &[i16], workspace: &mut [u32], output: &mut [i16]) {
        portable::q16_gemm(self, layer, (rows, workspace, output), plain::join_bytes)
    }

    fn split_i16(self, values: &[i16], [high, low]: [&mut [i8]; 2]) {
        plain::split_i16(values, high, low)
    }

    fn requantize_i16(self, acc: &[i32], by: &Requantization16, output: &mut [i16]) {
        plain::requantize_i16(acc, by, output)
    }

    fn merge_i16(self, run: &Merged16, acc: &mut [i32]) {
        plain::merge_i16(run, acc)
    }

    fn q16_binary(self, operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) {
        plain::q16_binary(operation, pair, left, right)
    }

    fn dot_i16(self, a: &[i16], b: &[i16]) -> i64 {
        plain::dot_i16(a, b)
    }

    fn window_i16(self, values: &[i16], window: &[i16], shift: u32, outputs: &mut [i16]) {
        plain::window_i16(values, window, shift, outputs)
    }

    fn extremes_i16(self, values: &[i16]) -> [i16; 2] {
        plain::extremes_i16(values)
    }

    fn shift_i16(self, values: &[i16], shift: u32, outputs: &mut [i16]) {
        plain::shift_i16(values, shift, outputs)
    }

    fn fft_i16(self, fft: &Fft<i16>, [values, spare]: [&mut [[i16; 2]]; 2]) {
        plain::fft_i16(fft, values, spare)
    }

    fn energy_i16(self, bins: &[[i16; 2]], outputs: &mut [u32]) {
        plain::energy_i16(bins, outputs)
    }

    fn dequantize(self, values: &[i8], by: Quantization, outputs: &mut [f32]) {
        plain::dequantize(values, by, outputs)
    }

    fn truncate(self, values: &[f32], integers: &mut [i32]) -> bool {
        plain::truncate(values, integers)
    }

    fn flip_signs(self, bytes: &mut [u8]) {
        plain::flip_signs(bytes)
    }

    fn interpolate<T: Blend>(self, samples: &Samples<T>, line: &mut [T::Wide]) {
        plain::interpolate(samples, line)
    }

    fn blend<T: Blend>(self, lines: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
        plain::blend(lines, weights, output)
    }

    fn transpose<T: Pod>(self, from: Matrix<T>, to: MatrixMut<T>) {
        plain::transpose(from, to)
    }

    fn map<F: Function>(self, parameters: Parameters, values: &mut [f32]) {
        elementwise::map::<F>(parameters, values)
    }

    fn combine<P: Pairwise>(self, left: &mut [f32], right: Operand) {
        elementwise::combine::<P>(left, right)
    }

    fn sum(self, values: &[f32]) -> f32 {
        vector::sum::<_, false>(Quad, values)
    }

    fn sum_of_squares(self, values: &[f32]) -> f32 {
        vector::sum::<_, true>(Quad, values)
    }

    fn widen(self, halves: &[f16], floats: &mut [f32]) {
        convert::widen(halves, floats)
    }

    fn narrow(self, floats: &[f32], halves: &mut [f16]) {
        convert::narrow(floats, halves)
    }
}
