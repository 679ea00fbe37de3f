//! The `helium` set: Cortex-M52, M55 and M85.
//!
//! Loops are tail-predicated: `dlstp` takes a count of elements, and in the last turn the core
//! masks the lanes past it, for loads and stores too. So no loop has a scalar tail, and none
//! touches memory past its slices.
//!
//! Stable Rust has no vector operands on 32-bit Arm. Each loop therefore names its own `q`
//! registers, and the unary functions run on the scalar FPU.

/// `asm!` that may overwrite q0-q3 and the loop counter in lr.
macro_rules! vector_asm {
    ($($body:tt)*) => {
        core::arch::asm!(
            $($body)*
            out("d0") _, out("d1") _, out("d2") _, out("d3") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            out("lr") _,
            options(nostack),
        )
    };
}

mod bytes;
mod depthwise;
mod elementwise;
mod epilogue;
mod float_gemm;
mod int16;
mod pairs;
mod pool;
mod quantized;
mod resize;
mod row;

use qmote_kernels::board::gemm::{self, Operands, Pieces, Quad};
use qmote_kernels::quantized::{Multiplier, OutputStage, QOperation, QPair};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{
    Depthwise, Detect, FloatGemm, Int8Gemm, Kernels, MatrixMut, Pooled, Quantization, Range,
    portable,
};

use crate::fpu;

/// The proof that the build is for a core with Helium, floating point included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Helium(());

impl Detect for Helium {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Self(()).name(), Some(Self(())));
    }
}

impl Kernels for Helium {
    fn name(self) -> &'static str {
        "helium"
    }

    fn range(self, values: &[f32]) -> Range {
        elementwise::range(values)
    }

    fn quantize(self, values: &[f32], quantization: Quantization, inputs: &mut [i8]) {
        elementwise::quantize::<false>(values, quantization, inputs)
    }

    fn quantize_ties_away(self, values: &[f32], by: Quantization, outputs: &mut [i8]) -> bool {
        elementwise::quantize::<true>(values, by, outputs);
        !self.range(values.get(..outputs.len()).unwrap_or(values)).has_nan()
    }

    fn dequantize(self, values: &[i8], by: Quantization, outputs: &mut [f32]) {
        bytes::dequantize(values, by, outputs)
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

    fn float_gemm(self, gemm: &FloatGemm, output: MatrixMut<f32>) {
        fpu::float_gemm(gemm, output, float_gemm::sixteen_chains)
    }

    fn depthwise(self, convolution: &Depthwise, output: MatrixMut<f32>) {
        portable::depthwise_by_taps(convolution, output, depthwise::tap)
    }

    fpu::scalar_kernels!();
}

impl Pieces for Helium {
    #[inline(always)]
    unsafe fn accumulate_row(operands: Operands, acc: &mut [Quad]) {
        // SAFETY: the weights hold a quad for each of `acc`, at the depth of the row.
        unsafe { row::accumulate(operands, acc) }
    }

    #[inline(always)]
    fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
        fpu::finish(gemm, row, outputs, epilogue::scale)
    }
}
