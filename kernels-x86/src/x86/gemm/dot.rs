//! One step of a tile: a packed group of four values of one row, times a vector of columns.

use core::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable, cast};
use qmote_kernels::driver::Strip;
use qmote_kernels::driver::indirect::CHUNK;
use qmote_kernels::vector::Vector;

use super::super::arch::*;
use super::super::simd::{Avx2, Avx512, Enter, Simd, Sse2};
use super::byte_dot::{ByteDot, Vnni};

pub type Ints<D> = <<D as Dot>::Simd as Simd>::Ints;

/// How one instruction set packs values, and multiplies them by weights.
pub trait Dot: Enter {
    type Simd: Simd;
    /// The accumulators of a vector of columns, in the form that suits the inner loop.
    type Acc: Pod;
    /// A group of their weights, likewise.
    type Factors: Pod;

    /// A value is packed as `value - CENTRE`.
    const CENTRE: i32;
    /// The size of that.
    const VALUE_BYTES: usize;
    /// Whether packed values keep their order within a group.
    const KEEPS_ORDER: bool = true;

    /// # Safety
    ///
    /// `target` is writable for as many packed values, at any alignment.
    unsafe fn pack(self, values: [i8; CHUNK], target: *mut u8);
    /// # Safety
    ///
    /// `weights` has a group of each of the vector's columns.
    unsafe fn factors(self, weights: *const u8) -> Self::Factors;
    /// # Safety
    ///
    /// `values` has a packed group.
    unsafe fn accumulate(
        self,
        acc: Self::Acc,
        values: *const u8,
        factors: Self::Factors,
    ) -> Self::Acc;
    /// Accumulators that start from `bias`.
    fn start(self, bias: Ints<Self>) -> Self::Acc;
    /// The sum of each column.
    fn totals(self, acc: Self::Acc) -> Ints<Self>;

    /// Adds one group to a whole tile. It lies `value` values into each row, and `byte` bytes into
    /// the weights of each vector. `rows` gives the start of each row.
    ///
    /// # Safety
    ///
    /// Each row has a packed group there, and each vector a group of weights.
    #[inline(always)]
    unsafe fn add_group<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[Self::Acc; NV]; MR],
        rows: impl Fn(usize) -> *const u8,
        weights: Strip,
        [value, byte]: [usize; 2],
    ) {
        let mut factors = [Self::Factors::zeroed(); NV];
        for (vector, factors) in factors.iter_mut().enumerate() {
            let weights = weights.column(vector * <Self::Simd>::LANES);
            // SAFETY: this vector has a group of weights at that offset.
            *factors = unsafe { self.factors(weights.add(byte)) };
        }
        for (row, acc) in acc.iter_mut().enumerate() {
            let row = rows(row);
            for (acc, factors) in acc.iter_mut().zip(factors) {
                // SAFETY: this row has a packed group at that offset.
                *acc =
                    unsafe { self.accumulate(*acc, row.add(value * Self::VALUE_BYTES), factors) };
            }
        }
    }

    /// The [`totals`](Self::totals) of a whole tile.
    #[inline(always)]
    fn write_totals<const MR: usize, const NV: usize>(
        self,
        acc: [[Self::Acc; NV]; MR],
        accumulators: &mut [MaybeUninit<[Ints<Self>; NV]>; MR],
    ) {
        for (accumulators, acc) in accumulators.iter_mut().zip(acc) {
            let mut totals = [Ints::<Self>::zeroed(); NV];
            for (totals, acc) in totals.iter_mut().zip(acc) {
                *totals = self.totals(acc);
            }
            accumulators.write(totals);
        }
    }
}

/// The even bytes and the odd ones, as 16-bit values.
#[inline(always)]
fn even_and_odd(bytes: __m128i) -> [__m128i; 2] {
    // SAFETY: this crate is built only where SSE2 is part of the target.
    unsafe { [_mm_srai_epi16::<8>(_mm_slli_epi16::<8>(bytes)), _mm_srai_epi16::<8>(bytes)] }
}

/// `pmaddwd` on the even bytes of a group, and then on the odd ones.
impl Dot for Sse2 {
    type Simd = Self;
    type Acc = __m128i;
    type Factors = [__m128i; 2];

    const CENTRE: i32 = 0;
    const VALUE_BYTES: usize = 2;
    const KEEPS_ORDER: bool = false;

    #[inline(always)]
    unsafe fn pack(self, values: [i8; CHUNK], target: *mut u8) {
        for (half, bytes) in cast::<_, [__m128i; 2]>(values).into_iter().enumerate() {
            let [even, odd] = even_and_odd(bytes);
            // SAFETY: SSE2 is part of the target, and `target` has two bytes for each value.
            unsafe {
                let groups = [_mm_unpacklo_epi32(even, odd), _mm_unpackhi_epi32(even, odd)];
                target.cast::<[__m128i; 2]>().add(half).write_unaligned(groups);
            }
        }
    }

    #[inline(always)]
    unsafe fn factors(self, weights: *const u8) -> [__m128i; 2] {
        // SAFETY: a group of four columns is 16 bytes.
        even_and_odd(unsafe { weights.cast::<__m128i>().read_unaligned() })
    }

    #[inline(always)]
    unsafe fn accumulate(
        self,
        mut acc: __m128i,
        values: *const u8,
        factors: [__m128i; 2],
    ) -> __m128i {
        for (half, factors) in factors.into_iter().enumerate() {
            // SAFETY: SSE2 is part of the target, and a packed group is two words.
            acc = unsafe {
                let pair = _mm_set1_epi32(values.cast::<i32>().add(half).read_unaligned());
                _mm_add_epi32(acc, _mm_madd_epi16(pair, factors))
            };
        }
        acc
    }

    #[inline(always)]
    fn start(self, bias: __m128i) -> __m128i {
        bias
    }

    #[inline(always)]
    fn totals(self, acc: __m128i) -> __m128i {
        acc
    }
}

/// `vpmaddwd` on 16-bit values. A column has two lanes, which are added at the end.
impl Dot for Avx2 {
    type Simd = Self;
    type Acc = [__m256i; 2];
    type Factors = [__m256i; 2];

    const CENTRE: i32 = 0;
    const VALUE_BYTES: usize = 2;

    #[inline(always)]
    unsafe fn pack(self, values: [i8; CHUNK], target: *mut u8) {
        // SAFETY: a chunk is as long as a group of eight columns, and `target` twice that.
        unsafe {
            target.cast::<[__m256i; 2]>().write_unaligned(self.factors(values.as_ptr().cast()))
        }
    }

    #[inline(always)]
    unsafe fn factors(self, weights: *const u8) -> [__m256i; 2] {
        // SAFETY: a group of eight columns is 32 bytes, and `self` is the proof of AVX2.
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
        acc: [__m256i; 2],
        values: *const u8,
        factors: [__m256i; 2],
    ) -> [__m256i; 2] {
        // SAFETY: a packed group is eight bytes, and `self` is the proof of AVX2.
        unsafe {
            let values = _mm256_set1_epi64x(values.cast::<i64>().read_unaligned());
            let low = _mm256_add_epi32(acc[0], _mm256_madd_epi16(values, factors[0]));
            [low, _mm256_add_epi32(acc[1], _mm256_madd_epi16(values, factors[1]))]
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

/// The same on AVX-512 without VNNI.
impl Dot for Avx512 {
    type Simd = Self;
    type Acc = [__m512i; 2];
    type Factors = [__m512i; 2];

    const CENTRE: i32 = 0;
    const VALUE_BYTES: usize = 2;

    #[inline(always)]
    unsafe fn pack(self, values: [i8; CHUNK], target: *mut u8) {
        // SAFETY: `target` has two bytes for each value, and `self` is the proof of AVX-512.
        unsafe { target.cast::<__m512i>().write_unaligned(_mm512_cvtepi8_epi16(cast(values))) }
    }

    #[inline(always)]
    unsafe fn factors(self, weights: *const u8) -> [__m512i; 2] {
        // SAFETY: a group of sixteen columns is 64 bytes, and `self` is the proof of AVX-512.
        unsafe {
            let [low, high] = weights.cast::<[__m256i; 2]>().read_unaligned();
            [_mm512_cvtepi8_epi16(low), _mm512_cvtepi8_epi16(high)]
        }
    }

    #[inline(always)]
    unsafe fn accumulate(
        self,
        acc: [__m512i; 2],
        values: *const u8,
        factors: [__m512i; 2],
    ) -> [__m512i; 2] {
        // SAFETY: a packed group is eight bytes, and `self` is the proof of AVX-512.
        unsafe {
            let values = _mm512_set1_epi64(values.cast::<i64>().read_unaligned());
            let low = _mm512_add_epi32(acc[0], _mm512_madd_epi16(values, factors[0]));
            [low, _mm512_add_epi32(acc[1], _mm512_madd_epi16(values, factors[1]))]
        }
    }

    #[inline(always)]
    fn start(self, bias: __m512i) -> [__m512i; 2] {
        let halves: [__m256i; 2] = cast(bias);
        // SAFETY: `self` is the proof of AVX-512.
        unsafe { [_mm512_cvtepu32_epi64(halves[0]), _mm512_cvtepu32_epi64(halves[1])] }
    }

    #[inline(always)]
    fn totals(self, [low, high]: [__m512i; 2]) -> __m512i {
        // SAFETY: `self` is the proof of AVX-512.
        unsafe {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            _mm512_add_epi32(
                _mm512_permutex2var_epi32(low, even, high),
                _mm512_permutex2var_epi32(low, odd, high),
            )
        }
    }
}

/// `vpdpbusd` on unsigned values.
impl<V: Vnni> Dot for V {
    type Simd = <V as ByteDot>::Simd;
    type Acc = Ints<V>;
    type Factors = Ints<V>;

    const CENTRE: i32 = -128;
    const VALUE_BYTES: usize = 1;

    #[inline(always)]
    unsafe fn pack(self, values: [i8; CHUNK], target: *mut u8) {
        // SAFETY: `target` has a byte for each value, and every CPU with VNNI has AVX2.
        unsafe {
            _mm256_storeu_si256(target.cast(), _mm256_xor_si256(cast(values), cast([i8::MIN; 32])))
        }
    }

    #[inline(always)]
    unsafe fn factors(self, weights: *const u8) -> Ints<V> {
        // SAFETY: a group has four bytes for each lane.
        unsafe { weights.cast::<Ints<V>>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn accumulate(self, acc: Ints<V>, values: *const u8, factors: Ints<V>) -> Ints<V> {
        // SAFETY: a packed group is four bytes.
        let group = unsafe { values.cast::<i32>().read_unaligned() };
        self.dot(acc, self.simd().splat_int(group), factors)
    }

    #[inline(always)]
    fn start(self, bias: Ints<V>) -> Ints<V> {
        bias
    }

    #[inline(always)]
    fn totals(self, acc: Ints<V>) -> Ints<V> {
        acc
    }
}
