//! The aarch64 sets. They differ only in the inner loops of the int8 GEMM, so one token serves
//! all three and everything else is compiled once.

mod convert;
mod detect;
mod dotprod;
mod elementwise;
pub mod epilogue;
mod i8mm;
mod isa;
mod quantized;
mod registers;
mod widening;

use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{QDepthwise, QGemm, QPair, Requantization, Symmetry};
use qmote_kernels::{
    Depthwise, Detect, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Quantization,
    Range, f16, vector,
};

use crate::gemm::{self, Loops};
use isa::Quad;
use quantized::Pairs;

/// The int8 microkernels, best first.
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
        convert::quantize(values, quantization, inputs)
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
        vector::float_gemm::<_, 6, 4>(Quad, gemm, output)
    }

    fn depthwise(self, convolution: &Depthwise, output: MatrixMut<f32>) {
        vector::depthwise(Quad, convolution, output)
    }

    fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
        vector::requantize(Pairs, acc, by, output)
    }

    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        if S::HAS_ZEROS {
            return qmote_kernels::portable::qdepthwise::<S>(convolution, output);
        }
        vector::qdepthwise(Pairs, convolution, output)
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        vector::qadd(Pairs, pair, left, right)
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
