//! One step of a product: a group of four codes of one row, times a strip of columns.

use bytemuck::cast;

use super::super::arch::*;
use super::super::product::{Dot, Flipped, Vnni256};
use super::super::simd::{Avx2, Avx512, Enter};

/// How one instruction set stages codes, and multiplies them by weights.
pub trait Step: Enter {
    /// The width of a strip: a panel, or half of one.
    const COLUMNS: usize;
    /// The height of the largest tile, which fills the registers.
    const ROWS: usize;
    /// A code is staged as `code - CENTRE`, in this many bytes.
    const CODE_BYTES: usize;
    const CENTRE: i32;
    /// The sums of a row, and the weights of a group.
    type Vectors: bytemuck::Pod;
    /// What multiplies a layer of one row.
    type RowDot: Dot;

    fn avx2(self) -> Avx2;
    fn row_dot(self) -> Self::RowDot;
    /// # Safety
    ///
    /// `target` has room for these codes.
    unsafe fn stage(self, codes: [i8; 32], target: *mut u8);
    /// # Safety
    ///
    /// `weights` has a group of each of the strip's columns.
    unsafe fn factors(self, weights: *const i8) -> Self::Vectors;
    /// # Safety
    ///
    /// `codes` has a staged group.
    unsafe fn accumulate(
        self,
        sums: Self::Vectors,
        codes: *const u8,
        factors: Self::Vectors,
    ) -> Self::Vectors;
    /// The sums of the first eight columns, and of the next eight if the strip has them.
    fn totals(self, sums: Self::Vectors) -> [__m256i; 2];
}

/// `vpmaddwd` on 16-bit values. A column has two lanes, which are added at the end.
impl Step for Avx2 {
    const COLUMNS: usize = 8;
    const ROWS: usize = 6;
    const CODE_BYTES: usize = 2;
    const CENTRE: i32 = 0;
    type Vectors = [__m256i; 2];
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
    unsafe fn stage(self, codes: [i8; 32], target: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<[__m256i; 2]>().write_unaligned(self.factors(codes.as_ptr())) }
    }

    #[inline(always)]
    unsafe fn factors(self, weights: *const i8) -> [__m256i; 2] {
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
    fn totals(self, [low, high]: [__m256i; 2]) -> [__m256i; 2] {
        // SAFETY: `self` is the proof of AVX2.
        [unsafe { _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_hadd_epi32(low, high)) }; 2]
    }
}

/// `vpdpbusd` on unsigned codes, for a whole panel in `$count` vectors.
macro_rules! vnni {
    ([$($generics:tt)*] $token:ty, $rows:literal rows, $count:literal x $vector:ty, $avx2:expr) => {
        impl<$($generics)*> Step for $token
        where
            Self: Dot<Simd: super::super::simd::Simd<Ints = $vector>>,
        {
            const COLUMNS: usize = 16;
            const ROWS: usize = $rows;
            const CODE_BYTES: usize = 1;
            const CENTRE: i32 = -128;
            type Vectors = [$vector; $count];
            type RowDot = Self;

            #[inline(always)]
            fn row_dot(self) -> Self {
                self
            }

            #[inline(always)]
            fn avx2(self) -> Avx2 {
                $avx2(self)
            }

            #[inline(always)]
            unsafe fn stage(self, codes: [i8; 32], target: *mut u8) {
                // SAFETY: the caller's promise, and `self` is the proof of AVX2.
                unsafe { _mm256_storeu_si256(target.cast(), _mm256_xor_si256(cast(codes), cast([i8::MIN; 32]))) }
            }

            #[inline(always)]
            unsafe fn factors(self, weights: *const i8) -> Self::Vectors {
                // SAFETY: the caller's promise.
                unsafe { weights.cast::<Self::Vectors>().read_unaligned() }
            }

            #[inline(always)]
            unsafe fn accumulate(self, mut sums: Self::Vectors, codes: *const u8, factors: Self::Vectors) -> Self::Vectors {
                // SAFETY: the caller's promise.
                let codes = cast([unsafe { codes.cast::<i32>().read_unaligned() }; 16 / $count]);
                for (sums, factors) in sums.iter_mut().zip(factors) {
                    *sums = self.dot(*sums, codes, factors);
                }
                sums
            }

            #[inline(always)]
            fn totals(self, sums: Self::Vectors) -> [__m256i; 2] {
                cast(sums)
            }
        }
    };
}

vnni!([const EVEX: bool] Vnni256<EVEX>, 6 rows, 2 x __m256i, Vnni256::narrower);
vnni!([] Avx512, 8 rows, 1 x __m512i, Avx512::narrower);
