//! The integer arithmetic of statically quantized layers, on AVX-512.

use bytemuck::cast;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::Integers;

use super::super::arch::*;
use super::super::simd::{Avx512, Simd, intrinsics};
use super::columns::Shortcut;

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

/// `vpdpwssd`. Given the intrinsic, the compiler splits it in two to shorten a chain.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn add_products(mut acc: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        core::arch::asm!(
            "vpdpwssd {}, {}, {}",
            inout(zmm_reg) acc, in(zmm_reg) a, in(zmm_reg) b,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    acc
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
    type Words = [i32; 16];
    type Ints = __m512i;
    /// `vpdpwssd` adds the products of both halves of a lane, so the upper half of a factor is 0.
    type Small = __m512i;
    type Scales = Scales;

    #[inline(always)]
    fn ints(self, values: [i32; 16]) -> __m512i {
        cast(values)
    }

    #[inline(always)]
    fn widened(self, centred: __m512i) -> __m512i {
        centred
    }

    intrinsics! {
        same(value: i32) -> __m512i = _mm512_set1_epi32(value);
        centred(inputs: [i8; 16], zero: i16) -> __m512i =
            _mm512_sub_epi32(_mm512_cvtepi8_epi32(cast(inputs)), _mm512_set1_epi32(zero.into()));
        factors(weights: [i8; 16]) -> __m512i =
            _mm512_and_si512(_mm512_cvtepi8_epi32(cast(weights)), _mm512_set1_epi32(0xffff));
        mul_add(acc: __m512i, centred: __m512i, factors: __m512i) -> __m512i =
            add_products(acc, centred, factors);
        add(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
        sides(x: __m512i) -> [__m512i; 2] = {
            let above = _mm512_max_epi32(x, _mm512_setzero_si512());
            [above, _mm512_sub_epi32(above, x)]
        };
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
        outputs(steps: __m512i, output_stage: OutputStage) -> [i8; 16] = {
            let [low, high, zero] = output_stage.steps();
            let clamped = _mm512_min_epi32(_mm512_max_epi32(steps, _mm512_set1_epi32(low)), _mm512_set1_epi32(high));
            cast(_mm512_cvtepi32_epi8(_mm512_add_epi32(clamped, _mm512_set1_epi32(zero))))
        };
    }
}

impl Shortcut for Avx512 {
    intrinsics! {
        suits(scales: &Scales) -> bool = {
            let others = _mm512_cmplt_epi32_mask(scales.right, _mm512_set1_epi32(2));
            _mm512_mask_test_epi32_mask(others, scales.fractions[0], scales.fractions[0]) == 0
        };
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
    fn saturate(self, steps: [__m512i; 4]) -> [[i8; 16]; 4] {
        cast(self.pack_int8(steps, 0))
    }
}
