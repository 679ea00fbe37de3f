//! The integer arithmetic of statically quantized layers, on AVX-512.

use bytemuck::cast;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::inlined;
use qmote_kernels::vector::{Integers, Terms};

use super::super::arch::*;
use super::super::simd::{Avx512, Simd, intrinsics};
use super::depthwise::Interleave;
use super::shortcut::{self, Shortcut};

#[derive(Clone, Copy)]
pub struct Scales {
    /// Those of the even lanes and of the odd ones, each in the low half of 64 bits.
    fractions: [__m512i; 2],
    left: __m512i,
    right: __m512i,
    /// Half of `2^right`.
    half: __m512i,
}

/// `vpmuldq`, in assembly for the same reason as on AVX2.
#[inline]
#[target_feature(enable = "avx512f")]
fn wide_products(a: __m512i, b: __m512i) -> __m512i {
    let products;
    // SAFETY: it touches only these registers.
    unsafe {
        core::arch::asm!(
            "vpmuldq {}, {}, {}",
            lateout(zmm_reg) products, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    products
}

/// See [`Shortcut::products`].
#[inline]
#[target_feature(enable = "avx512f")]
fn products(x: __m512i, scales: &Scales) -> [__m512i; 2] {
    let odd = _mm512_shuffle_epi32::<0xf5>(x);
    [wide_products(x, scales.fractions[0]), wide_products(odd, scales.fractions[1])]
}

impl Integers for Avx512 {
    type Bytes = [i8; 16];
    type Ints = __m512i;
    type Small = __m512i;
    type Scales = Scales;

    #[inline(always)]
    fn widened(self, centred: __m512i) -> __m512i {
        centred
    }

    #[inline(always)]
    fn finish<const N: usize>(self, acc: [__m512i; N], terms: [&Terms<Self>; N]) -> [[i8; 16]; N] {
        shortcut::finish(self, acc, terms)
    }

    #[inline(always)]
    unsafe fn store_part(self, outputs: [i8; 16], width: usize, target: *mut i8) {
        // SAFETY: `self` is the proof of AVX-512, and the mask covers exactly those lanes.
        unsafe { _mm_mask_storeu_epi8(target, (1 << width) - 1, cast(outputs)) }
    }

    intrinsics! {
        same(value: i32) -> __m512i = _mm512_set1_epi32(value);
        centred(inputs: [i8; 16], zero: i8) -> __m512i =
            _mm512_sub_epi32(_mm512_cvtepi8_epi32(cast(inputs)), _mm512_set1_epi32(zero.into()));
        // `vpmaddwd` adds the products of both halves of a lane, so one upper half is cleared.
        product(a: __m512i, b: __m512i) -> __m512i = _mm512_madd_epi16(a, _mm512_and_si512(b, _mm512_set1_epi32(0xffff)));
        plus(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
        minus(a: __m512i, b: __m512i) -> __m512i = _mm512_sub_epi32(a, b);
        times(a: __m512i, b: __m512i) -> __m512i = _mm512_mullo_epi32(a, b);
        larger(a: __m512i, b: __m512i) -> __m512i = _mm512_max_epi32(a, b);
        smaller(a: __m512i, b: __m512i) -> __m512i = _mm512_min_epi32(a, b);
        if_below(x: [i8; 16], bound: i8, choices: [[i8; 16]; 2]) -> [i8; 16] =
            cast(_mm_blendv_epi8(cast(choices[1]), cast(choices[0]), _mm_cmplt_epi8(cast(x), _mm_set1_epi8(bound))));
        scales(parts: [__m512i; 3]) -> Scales = {
            let [fractions, left, right] = parts;
            let half = _mm512_srli_epi32::<1>(_mm512_sllv_epi32(_mm512_set1_epi32(1), right));
            Scales { fractions: [fractions, _mm512_srli_epi64::<32>(fractions)], left, right, half }
        };
        scale(x: __m512i, scales: &Scales) -> __m512i = {
            let (x, nudge) = (_mm512_sllv_epi32(x, scales.left), _mm512_set1_epi64(1 << 30));
            let [even, odd] = products(x, scales);
            let even = _mm512_add_epi64(even, nudge);
            let odd = _mm512_slli_epi64::<1>(_mm512_add_epi64(odd, nudge));
            let product = _mm512_mask_blend_epi32(0xaaaa, _mm512_srli_epi64::<31>(even), odd);
            let magnitude = _mm512_add_epi32(_mm512_abs_epi32(product), scales.half);
            let shifted = _mm512_srlv_epi32(magnitude, scales.right);
            _mm512_mask_sub_epi32(shifted, _mm512_movepi32_mask(product), _mm512_setzero_si512(), shifted)
        };
        // Each multiplier only shifts right, by 2 or more, or has no fraction.
        has_shortcut(scales: &Scales, _stage: OutputStage) -> bool = {
            let others = _mm512_cmplt_epi32_mask(scales.right, _mm512_set1_epi32(2)) | _mm512_test_epi32_mask(scales.left, scales.left);
            _mm512_mask_test_epi32_mask(others, scales.fractions[0], scales.fractions[0]) == 0
        };
    }
}

impl Shortcut for Avx512 {
    intrinsics! {
        saturate(steps: __m512i) -> [i8; 16] = cast(_mm512_cvtsepi32_epi8(steps));
        nudged(products: __m512i, is_signed: bool) -> __m512i = {
            let nudge = _mm512_set1_epi64(1 << 30);
            let negative = if is_signed { _mm512_movepi64_mask(products) } else { 0 };
            _mm512_mask_sub_epi64(_mm512_add_epi64(products, nudge), negative, products, nudge)
        };
        products(x: __m512i, scales: &Scales) -> [__m512i; 2] = products(x, scales);
        steps(nudged: [__m512i; 2], scales: &Scales, zero: i16) -> __m512i = {
            let upper = _mm512_mask_shuffle_epi32::<0xf5>(nudged[1], 0x5555, nudged[0]);
            let halves = _mm512_srav_epi32(upper, _mm512_sub_epi32(scales.right, _mm512_set1_epi32(2)));
            _mm512_srai_epi32::<1>(_mm512_add_epi32(halves, _mm512_set1_epi32(2 * i32::from(zero) + 1)))
        };
    }

    #[inline(always)]
    fn saturate_four(self, steps: [__m512i; 4]) -> [[i8; 16]; 4] {
        cast(self.pack_int8(steps, 0))
    }
}

impl Interleave for Avx512 {
    intrinsics! {
        pairs(lines: [[i8; 16]; 2], centres: [i8; 16]) -> __m512i = {
            let pair = inlined(#[inline(always)] |a: [i8; 16], b: [i8; 16]| {
                let upper = _mm512_slli_epi32::<16>(_mm512_cvtepi8_epi32(cast(b)));
                _mm512_mask_blend_epi16(0xaaaa_aaaa, _mm512_cvtepi8_epi32(cast(a)), upper)
            });
            _mm512_sub_epi16(pair(lines[0], lines[1]), pair(centres, centres))
        };
        // Two transpositions of 4 × 4: of words across the vector, and of bytes within each 128 bits.
        quads(lines: [[i8; 16]; 4], flips: i8) -> __m512i = {
            let order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            let upper = _mm512_castsi256_si512(_mm256_setr_m128i(cast(lines[0]), cast(lines[1])));
            let all = _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(upper, cast(lines[2])), cast(lines[3]));
            let words = _mm512_permutexvar_epi32(_mm512_cvtepu8_epi32(order), all);
            _mm512_xor_si512(_mm512_shuffle_epi8(words, _mm512_broadcast_i32x4(order)), _mm512_set1_epi8(flips))
        };
        pair_products(a: __m512i, b: __m512i) -> __m512i = _mm512_madd_epi16(a, b);
    }
}
