//! The kernel sets: which vector width, integer GEMM and f16 conversion each one uses.

mod cpu;
mod gemm;
mod half;
#[cfg(test)]
mod model;
mod quantize;
mod quantized;
mod simd;

#[cfg(target_arch = "x86")]
use core::arch::x86 as arch;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64 as arch;

use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{QConv, QDepthwise, QGemm, QPair, Requantization, Symmetry};
use qmote_kernels::{
    Depthwise, Detect, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Quantization,
    Range, f16, portable, vector,
};

use self::cpu::Cpu;
use self::gemm::{Microkernels, Vnni256};
use self::quantized::Shortcut;
use self::simd::{Avx2, Avx512, Enter, Simd, Sse2};

qmote_kernels::kernel_sets! {
    without_detect
    /// The kernel sets of this crate.
    pub enum Sets {
        Avx512Vnni(Set<Avx512>),
        AvxVnni(Set<Vnni256<false>>),
        Avx2(Set<Avx2>),
        Sse2(Set<Sse2>),
    }
}

impl Detect for Sets {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        // Under a hypervisor each `cpuid` takes microseconds, so ask once for all.
        let cpu = Cpu::detect();
        visit(Avx512::NAME, Avx512::new(cpu).map(Set).map(Self::Avx512Vnni));
        visit(Vnni256::<false>::NAME, Vnni256::new(cpu).map(Set).map(Self::AvxVnni));
        visit(Avx2::NAME, Avx2::new(cpu).map(Set).map(Self::Avx2));
        visit(Sse2::NAME, Some(Self::Sse2(Set(Sse2))));
    }
}

/// The source of `avx-vnni` in AVX-512's encoding, so that it is tested on CPUs that have only
/// that.
pub type StandIns = Set<Vnni256<true>>;

impl Detect for StandIns {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Vnni256::<true>::NAME, Vnni256::new(Cpu::detect()).map(Set));
    }
}

/// A token as a kernel set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set<T>(T);

/// What differs between the kernel sets, besides their vectors and their microkernels.
pub trait Recipe: Microkernels {
    const NAME: &str;
    /// What runs statically quantized layers.
    type Static: Microkernels<Simd: Shortcut>;

    /// That, and the proof of AVX2. `None` if such layers take the portable kernels around the
    /// GEMM.
    fn for_static(self) -> Option<(Self::Static, Avx2)>;
}

impl Recipe for Sse2 {
    const NAME: &str = "sse2";
    type Static = Avx2;

    fn for_static(self) -> Option<(Avx2, Avx2)> {
        None
    }
}

impl Recipe for Avx2 {
    const NAME: &str = "avx2";
    type Static = Self;

    fn for_static(self) -> Option<(Self, Avx2)> {
        Some((self, self))
    }
}

impl<const EVEX: bool> Recipe for Vnni256<EVEX>
where
    Self: Enter,
{
    const NAME: &str = if EVEX { "avx512-vnni-256" } else { "avx-vnni" };
    type Static = Self;

    fn for_static(self) -> Option<(Self, Avx2)> {
        Some((self, self.narrower()))
    }
}

impl Recipe for Avx512 {
    const NAME: &str = "avx512-vnni";
    type Static = Self;

    fn for_static(self) -> Option<(Self, Avx2)> {
        Some((self, self.narrower()))
    }
}

/// Kernels that are generic only in the vector type, so that sets of one width share their code.
macro_rules! by_width {
    ($($method:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $type:ty),*) $(-> $result:ty)? = $kernel:expr;)*) => {$(
        #[inline]
        fn $method $(<$generic: $bound>)? (self, $($argument: $type),*) $(-> $result)? {
            fn entry<S: Simd $(, $generic: $bound)?>(simd: S, $($argument: $type),*) $(-> $result)? {
                simd.enter(#[inline(always)] move || $kernel(simd, $($argument),*))
            }
            entry::<_ $(, $generic)?>(self.0.simd(), $($argument),*)
        }
    )*};
}

impl<T: Recipe> Kernels for Set<T> {
    fn name(self) -> &'static str {
        T::NAME
    }

    fn gemm(self, gemm: &Int8Gemm, mut output: MatrixMut<u32>) {
        if !gemm::gemm(self.0, gemm, &mut output) {
            portable::gemm(gemm, output);
        }
    }

    fn qgemm<S: Symmetry>(self, layer: &QGemm, workspace: &mut [u32], mut output: MatrixMut<i8>) {
        if S::HAS_ZEROS {
            qmote_kernels::portable::qgemm(self, layer, workspace, output);
            return;
        }
        if !self.0.for_static().is_some_and(|(list, _)| gemm::qgemm(list, layer, &mut output)) {
            portable::qgemm(self, layer, workspace, output);
        }
    }

    fn qconv<S: Symmetry>(self, convolution: &QConv, _: &mut [u32], output: &mut [i8]) -> bool {
        !S::HAS_ZEROS
            && self.0.for_static().is_some_and(|(list, _)| gemm::qconv(list, convolution, output))
    }

    fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
        match self.0.for_static() {
            Some((_, avx2)) => quantized::requantize(avx2, acc, by, output),
            None => portable::requantize(acc, by, output),
        }
    }

    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        if S::HAS_ZEROS {
            return qmote_kernels::portable::qdepthwise::<S>(convolution, output);
        }
        match self.0.for_static() {
            Some((list, avx2)) => quantized::depthwise(list.simd(), avx2, convolution, output),
            None => portable::qdepthwise::<S>(convolution, output),
        }
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        match self.0.for_static() {
            Some((list, _)) => quantized::add(list.simd(), pair, left, right),
            None => portable::qadd(pair, left, right),
        }
    }

    by_width! {
        range(values: &[f32]) -> Range = vector::range;
        quantize(values: &[f32], by: Quantization, inputs: &mut [i8]) = quantize::quantize;
        float_gemm(gemm: &FloatGemm, output: MatrixMut<f32>) = float_gemm;
        depthwise(convolution: &Depthwise, output: MatrixMut<f32>) = vector::depthwise;
        map<F: Function>(parameters: Parameters, values: &mut [f32]) = vector::map::<_, F>;
        combine<P: Pairwise>(left: &mut [f32], right: Operand) = vector::combine::<_, P>;
        sum(values: &[f32]) -> f32 = vector::sum::<_, false>;
        sum_of_squares(values: &[f32]) -> f32 = vector::sum::<_, true>;
        widen(halves: &[f16], floats: &mut [f32]) = half::widen;
        narrow(floats: &[f32], halves: &mut [f16]) = half::narrow;
    }
}

/// The tile fills the registers; SSE2 needs most of its own for each multiply-add.
#[inline(always)]
fn float_gemm<S: Simd>(simd: S, gemm: &FloatGemm, output: MatrixMut<f32>) {
    match S::LANES {
        16 => vector::float_gemm::<_, 6, 4>(simd, gemm, output),
        8 => vector::float_gemm::<_, 6, 2>(simd, gemm, output),
        _ => vector::float_gemm::<_, 2, 2>(simd, gemm, output),
    }
}
