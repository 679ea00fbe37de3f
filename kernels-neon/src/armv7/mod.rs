//! The armv7 set. Stable Rust has no NEON intrinsics here and Android's target has NEON off, so
//! every loop is assembly, and runs the same on every target.
//!
//! Each routine is a naked function that takes only pointers and integers. That makes it the same
//! under both float ABIs, and gives it a section of its own for the linker to drop.

mod depthwise;
mod detect;
mod elementwise;
pub mod epilogue;
mod float_gemm;
mod quantized;
#[rustfmt::skip]
mod generated;
mod half;
mod quantize;
mod routine;
mod scan;
mod widening;

use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{QDepthwise, QGemm, QPair, Requantization, Symmetry};
use qmote_kernels::{
    Depthwise, Detect, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Quantization,
    Range, f16, portable,
};

use crate::gemm::{self, Loops};

/// The int8 microkernels, best first.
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

    fn qgemm<S: Symmetry>(self, layer: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) {
        if S::HAS_ZEROS {
            qmote_kernels::portable::qgemm(self, layer, workspace, output);
            return;
        }
        gemm::qgemm(self, layer, workspace, output)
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
        quantized::requantize(self, acc, by, output)
    }

    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        if S::HAS_ZEROS {
            return qmote_kernels::portable::qdepthwise::<S>(convolution, output);
        }
        quantized::depthwise(self, convolution, output)
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        quantized::add(self, pair, left, right)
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
