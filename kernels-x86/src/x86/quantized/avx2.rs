//! The integer arithmetic of statically quantized layers, on AVX2.

use bytemuck::cast;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::{Integers, Terms};

use super::super::arch::*;
use super::super::simd::{Avx2, Simd, intrinsics};
use super::depthwise::Interleave;
use super::shortcut::{self, Shortcut};

#[derive(Clone, Copy)]
pub struct Scales {
    /// Those of the even lanes and of the odd ones, each in the low half of 64 bits.
    fractions: [__m256i; 2],
    left: __m256i,
    right: __m256i,
    /// Half of `2^right`.
    half: __m256i,
}

/// `vpmuldq`. Given the intrinsic with a side that no loop changes, the compiler extends that side
/// ahead, forgets that it did, and multiplies in 64 bits with three instructions and their
/// accumulators.
#[inline]
#[target_feature(enable = "avx2")]
fn wide_products(a: __m256i, b: __m256i) -> __m256i {
    let products;
    // SAFETY: it touches only these registers.
    unsafe {
        core::arch::asm!(
            "vpmuldq {}, {}, {}",
            lateout(ymm_reg) products, in(ymm_reg) a, in(ymm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    products
}

/// See [`Shortcut::products`].
#[inline]
#[target_feature(enable = "avx2")]
fn products(x: __m256i, scales: &Scales) -> [__m256i; 2] {
    let odd = _mm256_shuffle_epi32::<0xf5>(x);
    [wide_products(x, scales.fractions[0]), wide_products(odd, scales.fractions[1])]
}

impl Integers for Avx2 {
    type Bytes = [i8; 8];
    type Ints = __m256i;
    type Small = __m256i;
    type Scales = Scales;

    #[inline(always)]
    fn widened(self, centred: __m256i) -> __m256i {
        centred
    }

    #[inline(always)]
    fn finish<const N: usize>(self, acc: [__m256i; N], terms: [&Terms<Self>; N]) -> [[i8; 8]; N] {
        shortcut::finish(self, acc, terms)
    }

    intrinsics! {
        same(value: i32) -> __m256i = _mm256_set1_epi32(value);
        centred(inputs: [i8; 8], zero: i8) -> __m256i =
            _mm256_sub_epi32(_mm256_cvtepi8_epi32(_mm_set_epi64x(0, cast(inputs))), _mm256_set1_epi32(zero.into()));
        // `vpmaddwd` adds the products of both halves of a lane, so one upper half is cleared.
        product(a: __m256i, b: __m256i) -> __m256i = _mm256_madd_epi16(a, _mm256_and_si256(b, _mm256_set1_epi32(0xffff)));
        plus(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
        minus(a: __m256i, b: __m256i) -> __m256i = _mm256_sub_epi32(a, b);
        times(a: __m256i, b: __m256i) -> __m256i = _mm256_mullo_epi32(a, b);
        larger(a: __m256i, b: __m256i) -> __m256i = _mm256_max_epi32(a, b);
        smaller(a: __m256i, b: __m256i) -> __m256i = _mm256_min_epi32(a, b);
        if_below(x: [i8; 8], bound: i8, choices: [[i8; 8]; 2]) -> [i8; 8] = {
            let is_below = _mm_cmplt_epi8(cast([x; 2]), _mm_set1_epi8(bound));
            cast::<_, [[i8; 8]; 2]>(_mm_blendv_epi8(cast([choices[1]; 2]), cast([choices[0]; 2]), is_below))[0]
        };
        scales(parts: [__m256i; 3]) -> Scales = {
            let [fractions, left, right] = parts;
            let half = _mm256_srli_epi32::<1>(_mm256_sllv_epi32(_mm256_set1_epi32(1), right));
            Scales { fractions: [fractions, _mm256_srli_epi64::<32>(fractions)], left, right, half }
        };
        scale(x: __m256i, scales: &Scales) -> __m256i = {
            let (x, nudge) = (_mm256_sllv_epi32(x, scales.left), _mm256_set1_epi64x(1 << 30));
            let [even, odd] = products(x, scales);
            let even = _mm256_add_epi64(even, nudge);
            let odd = _mm256_slli_epi64::<1>(_mm256_add_epi64(odd, nudge));
            let product = _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<31>(even), odd);
            let magnitude = _mm256_add_epi32(_mm256_abs_epi32(product), scales.half);
            _mm256_sign_epi32(_mm256_srlv_epi32(magnitude, scales.right), product)
        };
        // Each multiplier only shifts right, by 2 or more, or has no fraction.
        has_shortcut(scales: &Scales, _stage: OutputStage) -> bool = _mm256_testc_si256(_mm256_cmpgt_epi32(scales.right, _mm256_set1_epi32(1)), scales.fractions[0]) & _mm256_testz_si256(scales.left, scales.left) == 1;
    }
}

impl Shortcut for Avx2 {
    intrinsics! {
        saturate(steps: __m256i) -> [i8; 8] = {
            let words = _mm_packs_epi32(_mm256_castsi256_si128(steps), _mm256_extracti128_si256::<1>(steps));
            cast::<_, [[i8; 8]; 2]>(_mm_packs_epi16(words, words))[0]
        };
        nudged(products: __m256i, is_signed: bool) -> __m256i = {
            let [up, down] = [_mm256_set1_epi64x(1 << 30), _mm256_set1_epi64x(-1 << 30)];
            let by_sign = cast(_mm256_blendv_pd(cast(up), cast(down), cast(products)));
            _mm256_add_epi64(products, if is_signed { by_sign } else { up })
        };
        products(x: __m256i, scales: &Scales) -> [__m256i; 2] = products(x, scales);
        steps(nudged: [__m256i; 2], scales: &Scales, zero: i16) -> __m256i = {
            let upper = _mm256_blend_epi32::<0xaa>(_mm256_shuffle_epi32::<0xf5>(nudged[0]), nudged[1]);
            let halves = _mm256_srav_epi32(upper, _mm256_sub_epi32(scales.right, _mm256_set1_epi32(2)));
            _mm256_srai_epi32::<1>(_mm256_add_epi32(halves, _mm256_set1_epi32(2 * i32::from(zero) + 1)))
        };
    }

    #[inline(always)]
    fn saturate_four(self, steps: [__m256i; 4]) -> [[i8; 8]; 4] {
        cast(self.pack_int8(steps, 0))
    }
}

impl Interleave for Avx2 {
    intrinsics! {
        pairs(lines: [[i8; 8]; 2], centres: [i8; 8]) -> __m256i = {
            let [a, b, centres] = [cast([lines[0]; 2]), cast([lines[1]; 2]), cast([centres; 2])];
            let centres = _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(centres, centres));
            _mm256_sub_epi16(_mm256_cvtepi8_epi16(_mm_unpacklo_epi8(a, b)), centres)
        };
        quads(lines: [[i8; 8]; 4], flips: i8) -> __m256i = {
            let upper = _mm_unpacklo_epi8(cast([lines[0]; 2]), cast([lines[1]; 2]));
            let lower = _mm_unpacklo_epi8(cast([lines[2]; 2]), cast([lines[3]; 2]));
            let quads = _mm256_setr_m128i(_mm_unpacklo_epi16(upper, lower), _mm_unpackhi_epi16(upper, lower));
            _mm256_xor_si256(quads, _mm256_set1_epi8(flips))
        };
        pair_products(a: __m256i, b: __m256i) -> __m256i = _mm256_madd_epi16(a, b);
    }
}
