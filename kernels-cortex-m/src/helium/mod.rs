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

mod depthwise;
mod elementwise;
mod epilogue;
mod float_gemm;
mod quantized;
mod row;

use qmote_kernels::quantized::QPair;
use qmote_kernels::{
    Depthwise, Detect, FloatGemm, Int8Gemm, Kernels, MatrixMut, Quantization, Range, portable,
};

use crate::fpu;
use crate::gemm::{self, Operands, Pieces, Quad};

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
        elementwise::quantize(values, quantization, inputs)
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm::<Self>(gemm, output)
    }

    crate::quantized::layer_kernels!();

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        quantized::add(pair, left, right)
    }

    fn sum_pool_i8(self, windows: &qmote_kernels::Pooled<i8>, bias: i32, output: &mut [i32]) {
        qmote_kernels::portable::sum_pool_i8(windows, bias, output, quantized::accumulate_i8)
    }

    fn max_pool_i8(self, windows: &qmote_kernels::Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        qmote_kernels::portable::max_pool_i8(windows, bounds, output, quantized::max_i8)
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
