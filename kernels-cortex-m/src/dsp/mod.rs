//! The `dsp` set: Cortex-M4, M7 and M33, with or without an FPU.

mod quantized;
mod range;
mod requantize;
mod row;
mod tile;

use qmote_kernels::quantized::QPair;
use qmote_kernels::{Detect, Int8Gemm, Kernels, MatrixMut, Range};

#[cfg(fpu)]
use crate::fpu;
use crate::gemm::{self, Operands, Pieces, Quad};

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

    crate::quantized::layer_kernels!();

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        crate::quantized::scalar::add(pair, left, right, quantized::small_multiplier)
    }

    fn sum_pool_i8(self, windows: &qmote_kernels::Pooled<i8>, bias: i32, output: &mut [i32]) {
        qmote_kernels::portable::sum_pool_i8(windows, bias, output, quantized::accumulate_i8)
    }

    fn max_pool_i8(self, windows: &qmote_kernels::Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        qmote_kernels::portable::max_pool_i8(windows, bounds, output, quantized::max_i8)
    }

    #[cfg(fpu)]
    fn quantize(
        self,
        values: &[f32],
        quantization: qmote_kernels::Quantization,
        inputs: &mut [i8],
    ) {
        fpu::quantize(values, quantization, inputs)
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
