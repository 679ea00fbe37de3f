//! One step of a product: a group of four codes of one row, times a vector of columns.

use bytemuck::{Pod, cast};
use qmote_kernels::vector::Integers;

use super::super::arch::*;
use super::super::gemm::{Dot, Flipped, Vnni256};
use super::super::simd::{Avx2, Avx512, Enter, Simd};
use super::columns::Shortcut;

pub type Ints<S> = <<S as Step>::Integers as Integers>::Ints;

/// How one instruction set stages codes, and multiplies them by weights.
pub trait Step: Enter {
    /// What turns sums into codes.
    type Integers: Shortcut + Simd;
    /// The number of columns in a vector.
    const COLUMNS: usize = <Self::Integers as Integers>::LANES;
    /// The number of vectors in a strip of columns: 1 or 2.
    const VECTORS: usize;
    /// The height of the largest tile, which fills the registers.
    const ROWS: usize;
    /// A code is staged as `code - CENTRE`, in this many bytes.
    const CODE_BYTES: usize;
    const CENTRE: i32;
    /// The sums of a row, and the weights of a group.
    type Vector: Pod;
    /// What multiplies a layer of one row.
    type RowDot: Dot;

    fn avx2(self) -> Avx2;
    fn integers(self) -> Self::Integers;
    fn row_dot(self) -> Self::RowDot;
    /// # Safety
    ///
    /// `target` has room for these codes.
    unsafe fn stage(self, codes: [i8; 32], target: *mut u8);
    /// # Safety
    ///
    /// `weights` has a group of each of the vector's columns.
    unsafe fn group(self, weights: *const i8) -> Self::Vector;
    /// # Safety
    ///
    /// `codes` has a staged group.
    unsafe fn accumulate(
        self,
        sums: Self::Vector,
        codes: *const u8,
        factors: Self::Vector,
    ) -> Self::Vector;
    /// Sums that start from `bias`.
    fn start(self, bias: Ints<Self>) -> Self::Vector;
    /// The sum of each column.
    fn totals(self, sums: Self::Vector) -> Ints<Self>;
}

/// `vpmaddwd` on 16-bit values. A column has two lanes, which are added at the end.
impl Step for Avx2 {
    type Integers = Self;
    const VECTORS: usize = 1;
    const ROWS: usize = 6;
    const CODE_BYTES: usize = 2;
    const CENTRE: i32 = 0;
    type Vector = [__m256i; 2];
    type RowDot = Flipped;

    #[inline(always)]
    fn row_dot(self) -> Flipped {
        Flipped(self)
    }

    #[inline(always)]
    fn avx2(self) -> Avx2 {
        self
    }

    #[inline(always)]
    fn integers(self) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn stage(self, codes: [i8; 32], target: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<[__m256i; 2]>().write_unaligned(self.group(codes.as_ptr())) }
    }

    #[inline(always)]
    unsafe fn group(self, weights: *const i8) -> [__m256i; 2] {
        // SAFETY: the caller's promise, and `self` is the proof of AVX2.
        unsafe {
            let [low, high] = [weights, weights.add(16)];
            [
                _mm256_cvtepi8_epi16(_mm_loadu_si128(low.cast())),
                _mm256_cvtepi8_epi16(_mm_loadu_si128(high.cast())),
            ]
        }
    }

    #[inline(always)]
    unsafe fn accumulate(
        self,
        sums: [__m256i; 2],
        codes: *const u8,
        factors: [__m256i; 2],
    ) -> [__m256i; 2] {
        // SAFETY: the caller's promise, and `self` is the proof of AVX2.
        unsafe {
            let codes = _mm256_set1_epi64x(codes.cast::<i64>().read_unaligned());
            let low = _mm256_add_epi32(sums[0], _mm256_madd_epi16(codes, factors[0]));
            [low, _mm256_add_epi32(sums[1], _mm256_madd_epi16(codes, factors[1]))]
        }
    }

    #[inline(always)]
    fn start(self, bias: __m256i) -> [__m256i; 2] {
        let halves: [__m128i; 2] = cast(bias);
        // SAFETY: `self` is the proof of AVX2.
        unsafe { [_mm256_cvtepu32_epi64(halves[0]), _mm256_cvtepu32_epi64(halves[1])] }
    }

    #[inline(always)]
    fn totals(self, [low, high]: [__m256i; 2]) -> __m256i {
        // SAFETY: `self` is the proof of AVX2.
        unsafe { _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_hadd_epi32(low, high)) }
    }
}

/// `vpdpbusd` on unsigned codes.
macro_rules! vnni {
    ([$($generics:tt)*] $token:ty, $rows:literal rows, $simd:ty, $vector:ty) => {
        impl<$($generics)*> Step for $token
        where
            Self: Dot<Simd = $simd>,
        {
            type Integers = $simd;
            const VECTORS: usize = 2;
            const ROWS: usize = $rows;
            const CODE_BYTES: usize = 1;
            const CENTRE: i32 = -128;
            type Vector = $vector;
            type RowDot = Self;

            #[inline(always)]
            fn row_dot(self) -> Self {
                self
            }

            #[inline(always)]
            fn avx2(self) -> Avx2 {
                self.narrower()
            }

            #[inline(always)]
            fn integers(self) -> $simd {
                self.simd()
            }

            #[inline(always)]
            unsafe fn stage(self, codes: [i8; 32], target: *mut u8) {
                // SAFETY: the caller's promise, and `self` is the proof of AVX2.
                unsafe { _mm256_storeu_si256(target.cast(), _mm256_xor_si256(cast(codes), cast([i8::MIN; 32]))) }
            }

            #[inline(always)]
            unsafe fn group(self, weights: *const i8) -> Self::Vector {
                // SAFETY: the caller's promise.
                unsafe { weights.cast::<Self::Vector>().read_unaligned() }
            }

            #[inline(always)]
            unsafe fn accumulate(self, sums: $vector, codes: *const u8, factors: $vector) -> $vector {
                // SAFETY: the caller's promise.
                let group = unsafe { codes.cast::<i32>().read_unaligned() };
                self.dot(sums, self.simd().splat_int(group), factors)
            }

            #[inline(always)]
            fn start(self, bias: $vector) -> $vector {
                bias
            }

            #[inline(always)]
            fn totals(self, sums: $vector) -> $vector {
                sums
            }
        }
    };
}

vnni!([const EVEX: bool] Vnni256<EVEX>, 6 rows, Avx2, __m256i);
vnni!([] Avx512, 8 rows, Avx512, __m512i);
