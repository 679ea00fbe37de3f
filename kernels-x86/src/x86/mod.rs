//! The kernel sets: which vector width, integer GEMM and f16 conversion each one uses.

mod block_gemm;
mod cpu;
mod gemm;
mod half;
#[cfg(test)]
mod model;
mod quantize;
mod quantized;
mod recipe;
mod simd;

#[cfg(target_arch = "x86")]
use core::arch::x86 as arch;
#[cfg(target_arch = "x86_64")]
use core::arch::x86_64 as arch;

use bytemuck::Pod;
use qmote_kernels::blocks::BlockGemm;
use qmote_kernels::functions::{Function, Parameters};
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::quantized::{
    Asymmetric, Multiplier, OutputStage, QConv, QDepthwise, QGemm, QOperation, QPair,
    Requantization, Symmetry,
};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{
    Detect, FloatConv, FloatGemm, Int8Gemm, Kernels, Matrix, MatrixMut, Operand, Pooled,
    Quantization, Range, f16, portable, vector,
};

use self::cpu::Cpu;
use self::gemm::{Microkernels, Vnni256, Vnni512};
use self::quantized::{Depthwise, Table};
use self::recipe::Recipe;
use self::simd::{Avx2, Avx512, Enter, Simd, Sse2};

qmote_kernels::kernel_sets! {
    without_detect
    /// The kernel sets of this crate.
    pub enum Sets {
        Avx512Vnni(Set<Vnni512>),
        AvxVnni(Set<Vnni256<false>>),
        Avx512(Set<Avx512>),
        Avx2(Set<Avx2>),
        Sse2(Set<Sse2>),
    }
}

impl Detect for Sets {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        // Under a hypervisor each `cpuid` takes microseconds, so ask once for all.
        let cpu = Cpu::detect();
        visit(Vnni512::NAME, Vnni512::new(cpu).map(Set).map(Self::Avx512Vnni));
        visit(Vnni256::<false>::NAME, Vnni256::new(cpu).map(Set).map(Self::AvxVnni));
        visit(Avx512::NAME, Avx512::new(cpu).map(Set).map(Self::Avx512));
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

/// Kernels that are generic only in the vector type, so that sets of one width share their code.
macro_rules! by_width {
    ($($method:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $type:ty),*) $(-> $result:ty)? = |$simd:pat_param| $kernel:expr;)*) => {$(
        #[inline]
        fn $method $(<$generic: $bound>)? (self, $($argument: $type),*) $(-> $result)? {
            fn entry<S: Simd $(, $generic: $bound)?>(simd: S, $($argument: $type),*) $(-> $result)? {
                simd.enter(#[inline(always)] move || {
                    let $simd = simd;
                    $kernel
                })
            }
            entry::<_ $(, $generic)?>(self.0.floats(), $($argument),*)
        }
    )*};
}

/// Calls a float GEMM or convolution with the tiles that fill the registers of `$simd`. SSE2 needs
/// most of its own for each multiply-add.
macro_rules! with_tiles {
    ($kernel:ident::<$width:ty>($($argument:expr),*)) => {
        if const { <$width>::LANES == 16 } {
            vector::$kernel::<_, 6, 4, 3>($($argument),*)
        } else if const { <$width>::LANES == 8 } {
            vector::$kernel::<_, 6, 2, 1>($($argument),*)
        } else {
            vector::$kernel::<_, 2, 2, 0>($($argument),*)
        }
    };
}

impl<T: Recipe> Set<T> {
    /// These two are not generic in the symmetry of the weights, which they see at run time.
    fn static_gemm(self, layer: &QGemm, workspace: &mut [u32], mut output: MatrixMut<i8>) {
        if !self.0.for_static().is_some_and(|(list, _)| gemm::qgemm(list, layer, &mut output)) {
            portable::qgemm(self, layer, workspace, output);
        }
    }

    fn static_depthwise(self, layer: &QDepthwise, output: &mut [i8]) {
        if !self.0.for_static().is_some_and(|(list, _)| list.depthwise(layer, output)) {
            portable::qdepthwise::<Asymmetric>(layer, output);
        }
    }
}

impl<T: Recipe> Kernels for Set<T> {
    fn name(self) -> &'static str {
        T::NAME
    }

    #[inline]
    fn vectorized<L: qmote_kernels::Loop>(self, body: L) {
        self.0.floats().enter(body)
    }

    fn gemm(self, gemm: &Int8Gemm, mut output: MatrixMut<u32>) {
        if !gemm::gemm(self.0.for_dynamic(), gemm, &mut output) {
            portable::gemm(gemm, output);
        }
    }

    fn block_gemm(self, gemm: &BlockGemm, output: MatrixMut<f32>) {
        self.0.block_gemm(gemm, output)
    }

    #[inline]
    fn qgemm<S: Symmetry>(self, layer: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) {
        self.static_gemm(layer, workspace, output)
    }

    fn qconv<S: Symmetry>(self, convolution: &QConv, _: &mut [u32], output: &mut [i8]) -> bool {
        self.0.for_static().is_some_and(|(list, _)| gemm::qconv(list, convolution, output))
    }

    #[inline]
    fn qdepthwise<S: Symmetry>(self, convolution: &QDepthwise, output: &mut [i8]) {
        self.static_depthwise(convolution, output)
    }

    fn requantize(self, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
        #[inline(never)]
        fn entry(avx2: Avx2, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
            avx2.enter(
                #[inline(always)]
                move || vector::requantize(avx2, acc, by, output),
            )
        }
        match self.0.for_static() {
            Some((_, avx2)) => entry(avx2, acc, by, output),
            None => portable::requantize(acc, by, output),
        }
    }

    fn rescale(self, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
        fn entry<S: Simd + vector::Integers>(
            simd: S,
            acc: &[i32],
            by: (Multiplier, OutputStage),
            outputs: &mut [i8],
        ) {
            simd.enter(
                #[inline(always)]
                move || vector::rescale::<S, 4>(simd, acc, by.0, by.1, outputs),
            )
        }
        match self.0.for_static() {
            Some((list, _)) => entry(list.simd(), acc, (by, stage), outputs),
            None => portable::rescale(acc, by, stage, outputs),
        }
    }

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        match self.0.for_static() {
            Some((list, _)) => quantized::add(list.simd(), pair, left, right),
            None => portable::qadd(pair, left, right),
        }
    }

    fn qbinary(self, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
        match self.0.for_static() {
            Some((list, _)) => quantized::binary(list.simd(), operation, pair, left, right),
            None => portable::qbinary(operation, pair, left, right),
        }
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, to: &mut [i32]) {
        fn entry<S: Simd + vector::Integers>(
            simd: S,
            windows: &Pooled<i8>,
            bias: i32,
            to: &mut [i32],
        ) {
            simd.enter(
                #[inline(always)]
                move || vector::sum_pool_i8(simd, windows, bias, to),
            )
        }
        match self.0.for_static() {
            Some((list, _)) => entry(list.simd(), windows, bias, to),
            None => qmote_kernels::Portable.sum_pool_i8(windows, bias, to),
        }
    }

    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        match self.0.for_static() {
            Some((list, _)) => list.simd().look_up(table, bytes),
            None => portable::look_up(table, bytes),
        }
    }

    fn float_gemm(self, gemm: &FloatGemm, output: MatrixMut<f32>) {
        #[inline(never)]
        fn entry<S: Simd>(simd: S, gemm: &FloatGemm, output: MatrixMut<f32>) {
            with_tiles!(float_gemm::<S>(simd, gemm, output))
        }
        entry(self.0.floats(), gemm, output)
    }

    fn float_conv(self, conv: &FloatConv, workspace: &mut [f32], output: MatrixMut<f32>) -> bool {
        #[inline(never)]
        fn entry<S: Simd>(
            simd: S,
            conv: &FloatConv,
            workspace: &mut [f32],
            output: MatrixMut<f32>,
        ) -> bool {
            with_tiles!(float_conv::<S>(simd, conv, workspace, output))
        }
        entry(self.0.floats(), conv, workspace, output)
    }

    fn depthwise(self, convolution: &qmote_kernels::Depthwise, output: MatrixMut<f32>) {
        fn entry<S: Simd>(simd: S, convolution: &qmote_kernels::Depthwise, output: MatrixMut<f32>) {
            simd.enter(
                #[inline(always)]
                move || vector::depthwise::<S, 1>(simd, convolution, output),
            )
        }
        match self.0.for_static() {
            Some((_, avx2)) if (8..16).contains(&convolution.windows().channels) => {
                entry(avx2, convolution, output)
            }
            _ => entry(self.0.floats(), convolution, output),
        }
    }

    by_width! {
        range(values: &[f32]) -> Range = |simd| vector::range(simd, values);
        quantize(values: &[f32], by: Quantization, to: &mut [i8]) = |simd| quantize::quantize(simd, values, by, to);
        quantize_ties_away(values: &[f32], by: Quantization, to: &mut [i8]) -> bool =
            |simd| quantize::ties_away(simd, values, by, to);
        dequantize(values: &[i8], by: Quantization, to: &mut [f32]) = |_| portable::dequantize(values, by, to);
        max_pool(windows: &Pooled<f32>, to: &mut [f32]) = |simd| vector::max_pool(simd, windows, to);
        sum_pool(windows: &Pooled<f32>, to: &mut [f32]) = |simd| vector::sum_pool(simd, windows, to);
        max_pool_i8(windows: &Pooled<i8>, bounds: [i8; 2], to: &mut [i8]) = |_| vector::max_pool_i8(Sse2, windows, bounds, to);
        interpolate<E: Blend>(samples: &Samples<E>, line: &mut [E::Wide]) = |_| vector::interpolate(samples, line);
        blend<E: Blend>(lines: [&[E::Wide]; 2], weights: [E::Wide; 2], to: &mut [E]) = |_| portable::blend(lines, weights, to);
        transpose<E: Pod>(from: Matrix<E>, to: MatrixMut<E>) = |_| vector::transpose(Sse2, from, to);
        map<F: Function>(parameters: Parameters, values: &mut [f32]) = |simd| vector::map::<_, F>(simd, parameters, values);
        combine<P: Pairwise>(left: &mut [f32], right: Operand) = |simd| vector::combine::<_, P>(simd, left, right);
        sum(values: &[f32]) -> f32 = |simd| vector::sum::<_, false>(simd, values);
        sum_of_squares(values: &[f32]) -> f32 = |simd| vector::sum::<_, true>(simd, values);
        truncate(values: &[f32], to: &mut [i32]) -> bool = |simd| quantize::truncate(simd, values, to);
        widen(halves: &[f16], floats: &mut [f32]) = |simd| half::widen(simd, halves, floats);
        narrow(floats: &[f32], halves: &mut [f16]) = |simd| half::narrow(simd, floats, halves);
    }
}
