//! The `dsp` set: Cortex-M4, M7 and M33, with or without an FPU.

mod bytes;
mod depthwise;
mod int16;
mod pairs;
mod pool;
mod quantized;
mod range;
mod requantize;
mod resize;
mod row;
mod tile;

use qmote_kernels::board::gemm::{self, Operands, Pieces, Quad};
use qmote_kernels::quantized::{Multiplier, OutputStage, QOperation, QPair};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{Detect, Int8Gemm, Kernels, MatrixMut, Pooled, Range};

#[cfg(fpu)]
use crate::fpu;

/// The proof that the build is for a core with the DSP extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dsp(());

impl Detect for Dsp {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Self(()).name(), Some(Self(())));
    }
}

impl Kernels for Dsp {
    fn name(self) -> &'static str {
        "dsp"
    }

    fn range(self, values: &[f32]) -> Range {
        range::range(values)
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm::<Self>(gemm, output)
    }

    qmote_kernels::board_kernels!();
    crate::quantized::int16::int16_kernels!();
    qmote_kernels::halfword_kernels!();

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        pairs::add(pair, left, right)
    }

    fn qbinary(self, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
        pairs::binary(operation, pair, left, right)
    }

    fn look_up(self, table: &[u8; 256], values: &mut [u8]) {
        bytes::look_up(table, values)
    }

    fn rescale(self, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
        bytes::rescale(acc, by, stage, outputs)
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
        pool::sums(windows, bias, output)
    }

    fn max_pool_i8(self, windows: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        pool::largest(windows, bounds, output)
    }

    fn interpolate<T: Blend>(self, samples: &Samples<T>, line: &mut [T::Wide]) {
        resize::interpolate(samples, line)
    }

    fn blend<T: Blend>(self, lines: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
        resize::blend(lines, weights, output)
    }

    #[cfg(fpu)]
    fn quantize_ties_away(
        self,
        values: &[f32],
        by: qmote_kernels::Quantization,
        outputs: &mut [i8],
    ) -> bool {
        fpu::quantize::<true>(values, by, outputs);
        !self.range(values.get(..outputs.len()).unwrap_or(values)).has_nan()
    }

    #[cfg(fpu)]
    fn quantize(
        self,
        values: &[f32],
        quantization: qmote_kernels::Quantization,
        inputs: &mut [i8],
    ) {
        fpu::quantize::<false>(values, quantization, inputs)
    }

    #[cfg(fpu)]
    fn float_gemm(self, gemm: &qmote_kernels::FloatGemm, output: MatrixMut<f32>) {
        fpu::float_gemm(gemm, output, fpu::eight_chains)
    }

    #[cfg(fpu)]
    fn depthwise(self, convolution: &qmote_kernels::Depthwise, output: MatrixMut<f32>) {
        qmote_kernels::portable::depthwise_by_taps(convolution, output, fpu::tap)
    }

    #[cfg(fpu)]
    fpu::scalar_kernels!();
}

impl Pieces for Dsp {
    #[inline(always)]
    unsafe fn accumulate_row(operands: Operands, acc: &mut [Quad]) {
        // SAFETY: the weights hold a quad for each of `acc`, at the depth of the row.
        unsafe { row::accumulate(operands, acc) }
    }

    #[inline(always)]
    fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
        cfg_select! {
            fpu => fpu::finish(gemm, row, outputs, fpu::scale),
            _ => qmote_kernels::portable::finish(gemm, row, outputs),
        }
    }
}
