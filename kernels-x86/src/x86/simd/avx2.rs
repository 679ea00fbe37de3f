//! 256-bit vectors, with FMA and F16C.

use bytemuck::cast;
use qmote_kernels::lanes::Isa;
use qmote_kernels::vector::Vector;

use super::super::arch::*;
use super::super::cpu::Cpu;
use super::{Enter, NEAREST, Simd, Sse2, count};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(pub(super) ());

impl Avx2 {
    pub fn new(cpu: Cpu) -> Option<Self> {
        cpu.has_avx2().then_some(Self(()))
    }
}

impl Enter for Avx2 {
    enter!("avx2,fma,f16c");
}

impl Isa for Avx2 {
    type Floats = __m256;
    type Mask = __m256;

    intrinsics! {
        splat(value: f32) -> __m256 = _mm256_set1_ps(value);
        add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps(a, b);
        sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps(a, b);
        mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps(a, b);
        div(a: __m256, b: __m256) -> __m256 = _mm256_div_ps(a, b);
        and(a: __m256, b: __m256) -> __m256 = _mm256_and_ps(a, b);
        or(a: __m256, b: __m256) -> __m256 = _mm256_or_ps(a, b);
        xor(a: __m256, b: __m256) -> __m256 = _mm256_xor_ps(a, b);
        sqrt(a: __m256) -> __m256 = _mm256_sqrt_ps(a);
        add_bits(a: __m256, b: __m256) -> __m256 = cast(_mm256_add_epi32(cast(a), cast(b)));
        shift_left(a: __m256, by: u32) -> __m256 = cast(_mm256_sll_epi32(cast(a), count(by)));
        shift_right(a: __m256, by: u32) -> __m256 = cast(_mm256_sra_epi32(cast(a), count(by)));
        integer_to_float(a: __m256) -> __m256 = _mm256_cvtepi32_ps(cast(a));
        // These instructions give their second operand if either is NaN.
        at_least(a: __m256, bound: __m256) -> __m256 = _mm256_max_ps(bound, a);
        at_most(a: __m256, bound: __m256) -> __m256 = _mm256_min_ps(bound, a);
        minimum(a: __m256, b: __m256) -> __m256 = _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
        less(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_LT_OQ>(a, b);
        equal(a: __m256, b: __m256) -> __m256 = _mm256_cmp_ps::<_CMP_EQ_OQ>(a, b);
        select(mask: __m256, set: __m256, clear: __m256) -> __m256 = _mm256_blendv_ps(clear, set, mask);
        round(a: __m256) -> __m256 = _mm256_round_ps::<NEAREST>(a);
        floor(a: __m256) -> __m256 = _mm256_floor_ps(a);
    }
}

// Partial vectors go by halves: masked stores are slow on AMD's cores.
impl Vector for Avx2 {
    const LANES: usize = 8;

    #[inline(always)]
    fn load(self, values: &[f32], fill: f32) -> __m256 {
        if let Some(&whole) = values.first_chunk::<8>() {
            return cast(whole);
        }
        let (low, high) = values.split_at(values.len().min(4));
        // SAFETY: `self` is the proof that the CPU has AVX.
        unsafe { _mm256_setr_m128(Sse2.load(low, fill), Sse2.load(high, fill)) }
    }

    #[inline(always)]
    fn store(self, floats: __m256, values: &mut [f32]) {
        if let Some(whole) = values.first_chunk_mut::<8>() {
            *whole = cast(floats);
            return;
        }
        let (halves, (low, high)) =
            (cast::<_, [__m128; 2]>(floats), values.split_at_mut(values.len().min(4)));
        Sse2.store(halves[0], low);
        Sse2.store(halves[1], high);
    }

    intrinsics! {
        mul_add(a: __m256, b: __m256, c: __m256) -> __m256 = _mm256_fmadd_ps(a, b, c);
        lanes_from(floats: __m256, distance: usize) -> __m256 = match distance {
            4 => _mm256_permute2f128_ps::<1>(floats, floats),
            2 => _mm256_permute_ps::<0b1110>(floats),
            _ => _mm256_permute_ps::<1>(floats),
        };
        first_lane(floats: __m256) -> f32 = _mm256_cvtss_f32(floats);
    }
}

impl Simd for Avx2 {
    type Ints = __m256i;
    type Halves = __m128i;

    intrinsics! {
        splat_int(value: i32) -> __m256i = _mm256_set1_epi32(value);
        add_ints(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32(a, b);
        truncate_to_ints(floats: __m256) -> __m256i = _mm256_cvttps_epi32(floats);
        round_to_ints(floats: __m256) -> __m256i = _mm256_cvtps_epi32(floats);
        mul_ints(a: __m256i, b: __m256i) -> __m256i = _mm256_mullo_epi32(a, b);
        any(mask: __m256) -> bool = _mm256_movemask_ps(mask) != 0;
        pack_int8(steps: [__m256i; 4], zero: i8) -> __m256i = {
            let zero = _mm256_set1_epi16(zero.into());
            let low = _mm256_adds_epi16(_mm256_packs_epi32(steps[0], steps[1]), zero);
            let high = _mm256_adds_epi16(_mm256_packs_epi32(steps[2], steps[3]), zero);
            // Packing works within each 128 bits.
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order)
        };
        widen(halves: __m128i) -> __m256 = _mm256_cvtph_ps(halves);
        narrow(floats: __m256) -> __m128i = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats);
    }
}

apart!(Avx2);
