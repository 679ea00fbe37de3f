//! The integer arithmetic of statically quantized layers, on AVX2.

use bytemuck::cast;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::Integers;

use super::super::arch::*;
use super::super::simd::{Avx2, Simd, intrinsics};
use super::columns::Shortcut;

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
    type Words = [i32; 8];
    type Ints = __m256i;
    /// `vpmaddwd` adds the products of both halves of a lane, so the upper half of a factor is 0.
    type Small = __m256i;
    type Scales = Scales;

    #[inline(always)]
    fn ints(self, values: [i32; 8]) -> __m256i {
        cast(values)
    }

    #[inline(always)]
    fn widened(self, centred: __m256i) -> __m256i {
        centred
    }

    intrinsics! {
        same(value: i32) -> __m256i = _mm256_set1_epi32(value);
        centred(inputs: [i8; 8], zero: i16) -> __m256i = _mm256_sub_epi32(
            _mm256_cvtepi8_epi32(_mm_set_epi64x(0, cast(inputs))),
            _mm256_set1_epi32(zero.into()),
        );
        factors(weights: [i8; 8]) -> __m256i = _mm256_and_si256(
            _mm256_cvtepi8_epi32(_mm_set_epi64x(0, cast(weights))),
            _mm256_set1_epi32(0xffff),
        );
        mul_add(acc: __m256i, centred: __m256i, factors: __m256i) -> __m256i =
            _mm256_add_epi32(acc, _mm256_madd_epi16(centred, factors));
        add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
        sides(x: __m256i) -> [__m256i; 2] = {
            let above = _mm256_max_epi32(x, _mm256_setzero_si256());
            [above, _mm256_sub_epi32(above, x)]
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
        outputs(steps: __m256i, output_stage: OutputStage) -> [i8; 8] = {
            let words = _mm_packs_epi32(_mm256_castsi256_si128(steps), _mm256_extracti128_si256::<1>(steps));
            let words = _mm_adds_epi16(words, _mm_set1_epi16(output_stage.zero));
            let bytes = _mm_max_epi8(_mm_packs_epi16(words, words), _mm_set1_epi8(output_stage.low));
            cast::<_, [[i8; 8]; 2]>(_mm_min_epi8(bytes, _mm_set1_epi8(output_stage.high)))[0]
        };
    }
}

impl Shortcut for Avx2 {
    intrinsics! {
        suits(scales: &Scales) -> bool =
            _mm256_testc_si256(_mm256_cmpgt_epi32(scales.right, _mm256_set1_epi32(1)), scales.fractions[0]) == 1;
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
    fn saturate(self, steps: [__m256i; 4]) -> [[i8; 8]; 4] {
        cast(self.pack_int8(steps, 0))
    }
}
