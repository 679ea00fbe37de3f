//! The steps of the GEMM with 4-bit weights. Weights are the unsigned operand, so that a row's
//! values can be broadcast straight from memory.

use bytemuck::cast;
use qmote_kernels::blocks::{BlockGemm, GROUP_BYTES};
use qmote_kernels::driver::Strip;
use qmote_kernels::vector::{self, NibbleDot, Vector};
use qmote_kernels::{MatrixMut, portable};

use super::arch::*;
use super::gemm::{ByteDot, Vnni256, Vnni512};
use super::simd::{Avx2, Avx512, Enter, Simd, Sse2, intrinsics, padded};

/// One row reads each weight once, from memory. It asks for them this far ahead.
const PREFETCH_BYTES: usize = 4096;

type Ints<P> = <<P as Products>::Width as Simd>::Ints;
type Floats<P> = <<P as Products>::Width as qmote_kernels::lanes::Isa>::Floats;

/// What runs the GEMM in a kernel set.
pub trait Blocks: Copy {
    fn block_gemm(self, gemm: &BlockGemm, output: MatrixMut<f32>) {
        portable::block_gemm(gemm, output)
    }
}

impl Blocks for Sse2 {}

/// A tile takes two registers for each row and vector. One row takes one panel at a time, so that
/// it reads memory in order.
macro_rules! tiles {
    ($($token:ty: $rows:literal x $vectors:literal, $panel:literal;)*) => {$(
        impl Blocks for $token {
            fn block_gemm(self, gemm: &BlockGemm, mut output: MatrixMut<f32>) {
                let (dot, output) = (Step(self), &mut output);
                match (gemm.rows().rows(), gemm.weights().is_usual()) {
                    (1, true) => vector::block_gemm::<_, 1, $panel, true>(dot, gemm, output),
                    (1, false) => vector::block_gemm::<_, 1, $panel, false>(dot, gemm, output),
                    (_, true) => vector::block_gemm::<_, $rows, $vectors, true>(dot, gemm, output),
                    (_, false) => vector::block_gemm::<_, $rows, $vectors, false>(dot, gemm, output),
                }
            }
        }
    )*};
}

tiles! {
    Avx2: 4 x 1, 2;
    Avx512: 4 x 2, 1;
    Vnni256<false>: 4 x 1, 2;
    Vnni256<true>: 4 x 1, 2;
    Vnni512: 6 x 2, 1;
}

/// What differs between the vector widths.
trait Width: Simd {
    /// The low and the high half of each byte.
    fn halves(self, bytes: Self::Ints) -> [Self::Ints; 2];
    fn widen_bytes(self, bytes: __m128i) -> Self::Ints;
    fn upper_halves(self, halves: Self::Halves) -> Self::Ints;
}

impl Width for Avx2 {
    intrinsics! {
        halves(bytes: __m256i) -> [__m256i; 2] = {
            let mask = _mm256_set1_epi8(15);
            [_mm256_and_si256(bytes, mask), _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), mask)]
        };
        widen_bytes(bytes: __m128i) -> __m256i = _mm256_cvtepu8_epi32(bytes);
        upper_halves(halves: __m128i) -> __m256i = _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(halves));
    }
}

impl Width for Avx512 {
    intrinsics! {
        halves(bytes: __m512i) -> [__m512i; 2] = {
            let mask = _mm512_set1_epi8(15);
            [_mm512_and_si512(bytes, mask), _mm512_and_si512(_mm512_srli_epi16::<4>(bytes), mask)]
        };
        widen_bytes(bytes: __m128i) -> __m512i = _mm512_cvtepu8_epi32(bytes);
        upper_halves(halves: __m256i) -> __m512i = _mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(halves));
    }
}

/// A way to add products of unsigned and signed bytes to 32-bit lanes.
trait Products: Enter {
    type Width: Width;
    /// Whether it is best given two groups at a time.
    const IN_PAIRS: bool;

    fn width(self) -> Self::Width;
    fn add<const N: usize>(
        self,
        acc: Ints<Self>,
        weights: [Ints<Self>; N],
        values: [Ints<Self>; N],
    ) -> Ints<Self>;
}

/// Without VNNI, the products of a whole step add up in 16 bits first.
macro_rules! in_halfwords {
    ($($token:ty: $ints:ty, $products:ident $add_16:ident $widen:ident $splat_16:ident;)*) => {$(
        impl Products for $token {
            type Width = Self;
            const IN_PAIRS: bool = true;

            #[inline(always)]
            fn width(self) -> Self {
                self
            }

            #[inline(always)]
            fn add<const N: usize>(self, acc: $ints, weights: [$ints; N], values: [$ints; N]) -> $ints {
                // SAFETY: `self` is the proof of these instructions.
                unsafe {
                    let mut pairs = self.splat_int(0);
                    for (weights, values) in weights.into_iter().zip(values) {
                        pairs = $add_16(pairs, $products(weights, values));
                    }
                    self.add_ints(acc, $widen(pairs, $splat_16(1)))
                }
            }
        }
    )*};
}

in_halfwords! {
    Avx2: __m256i, _mm256_maddubs_epi16 _mm256_add_epi16 _mm256_madd_epi16 _mm256_set1_epi16;
    Avx512: __m512i, _mm512_maddubs_epi16 _mm512_add_epi16 _mm512_madd_epi16 _mm512_set1_epi16;
}

macro_rules! by_vnni {
    ($($token:ty: $width:ty;)*) => {$(
        impl Products for $token {
            type Width = $width;
            const IN_PAIRS: bool = false;

            #[inline(always)]
            fn width(self) -> $width {
                self.simd()
            }

            #[inline(always)]
            fn add<const N: usize>(
                self,
                mut acc: Ints<Self>,
                weights: [Ints<Self>; N],
                values: [Ints<Self>; N],
            ) -> Ints<Self> {
                for (weights, values) in weights.into_iter().zip(values) {
                    acc = self.dot(acc, weights, values);
                }
                acc
            }
        }
    )*};
}

by_vnni! {
    Vnni256<false>: Avx2;
    Vnni256<true>: Avx2;
    Vnni512: Avx512;
}

#[derive(Clone, Copy)]
struct Step<P>(P);

impl<P: Products> Step<P> {
    /// Adds `N` words of each row, from word `first` on.
    ///
    /// # Safety
    ///
    /// They lie within a step, whose operands these are.
    #[inline(always)]
    unsafe fn words<const N: usize, const MR: usize, const NV: usize>(
        self,
        acc: &mut [[Floats<P>; NV]; MR],
        (rows, strip): ([*const u8; MR], Strip),
        first: usize,
    ) {
        let width = self.0.width();
        let (mut values, mut weights) = ([width.splat_int(0); N], [[width.splat_int(0); N]; NV]);
        for (vector, weights) in weights.iter_mut().enumerate() {
            for (word, weights) in (first..).zip(weights) {
                let start = strip.column(vector * <P::Width>::LANES);
                // SAFETY: this vector has both groups.
                let group =
                    unsafe { start.add(word / 2 * GROUP_BYTES).cast::<Ints<P>>().read_unaligned() };
                *weights = width.halves(group)[word % 2];
            }
        }
        for (acc, row) in acc.iter_mut().zip(rows) {
            for (word, values) in (first..).zip(&mut values) {
                // SAFETY: the row has four words.
                *values = width.splat_int(unsafe { row.cast::<i32>().add(word).read_unaligned() });
            }
            for (acc, weights) in acc.iter_mut().zip(weights) {
                *acc = cast(self.0.add(cast(*acc), weights, values));
            }
        }
    }
}

impl<P: Products> NibbleDot for Step<P> {
    type Isa = P::Width;

    #[inline(always)]
    fn isa(self) -> P::Width {
        self.0.width()
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn bytes(self, from: *const u8) -> Floats<P> {
        // SAFETY: there is one for each lane.
        let bytes = unsafe { core::slice::from_raw_parts(from, <P::Width>::LANES) };
        cast(self.isa().widen_bytes(padded(bytes)))
    }

    #[inline(always)]
    unsafe fn upper_halves(self, from: *const u8) -> Floats<P> {
        // SAFETY: there is one for each lane.
        let halves = unsafe { from.cast::<<P::Width as Simd>::Halves>().read_unaligned() };
        cast(self.isa().upper_halves(halves))
    }

    #[inline(always)]
    fn times(self, integers: Floats<P>, factor: i32) -> Floats<P> {
        cast(self.isa().mul_ints(cast(integers), self.isa().splat_int(factor)))
    }

    #[inline(always)]
    unsafe fn step<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[Floats<P>; NV]; MR],
        rows: [*const u8; MR],
        weights: Strip,
    ) {
        // SAFETY: a step has four words, and a prefetch never faults.
        unsafe {
            if MR == 1 {
                let ahead = weights.start.wrapping_add(PREFETCH_BYTES).cast::<i8>();
                _mm_prefetch::<_MM_HINT_T0>(ahead);
                _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(GROUP_BYTES));
            }
            if P::IN_PAIRS {
                self.words::<4, MR, NV>(acc, (rows, weights), 0);
            } else {
                self.words::<1, MR, NV>(acc, (rows, weights), 0);
                self.words::<1, MR, NV>(acc, (rows, weights), 1);
                self.words::<1, MR, NV>(acc, (rows, weights), 2);
                self.words::<1, MR, NV>(acc, (rows, weights), 3);
            }
        }
    }
}
