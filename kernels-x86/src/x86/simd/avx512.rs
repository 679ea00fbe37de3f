//! 512-bit vectors.

use bytemuck::cast;
use qmote_kernels::lanes::Isa;
use qmote_kernels::vector::Vector;

use super::super::arch::*;
use super::super::cpu::Cpu;
use super::{Avx2, Enter, NEAREST, Simd, count};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512(());

impl Avx512 {
    pub fn new(cpu: Cpu) -> Option<Self> {
        cpu.has_avx512().then_some(Self(()))
    }

    /// Detection finds AVX-512 only beside AVX2.
    pub fn narrower(self) -> Avx2 {
        Avx2(())
    }
}

impl Enter for Avx512 {
    enter!("avx512f,avx512dq,avx512bw,avx512vl");
}

impl Isa for Avx512 {
    type Floats = __m512;
    type Mask = __mmask16;

    intrinsics! {
        splat(value: f32) -> __m512 = _mm512_set1_ps(value);
        add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps(a, b);
        sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps(a, b);
        mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps(a, b);
        div(a: __m512, b: __m512) -> __m512 = _mm512_div_ps(a, b);
        and(a: __m512, b: __m512) -> __m512 = _mm512_and_ps(a, b);
        or(a: __m512, b: __m512) -> __m512 = _mm512_or_ps(a, b);
        xor(a: __m512, b: __m512) -> __m512 = _mm512_xor_ps(a, b);
        sqrt(a: __m512) -> __m512 = _mm512_sqrt_ps(a);
        add_bits(a: __m512, b: __m512) -> __m512 = cast(_mm512_add_epi32(cast(a), cast(b)));
        shift_left(a: __m512, by: u32) -> __m512 = cast(_mm512_sll_epi32(cast(a), count(by)));
        shift_right(a: __m512, by: u32) -> __m512 = cast(_mm512_sra_epi32(cast(a), count(by)));
        integer_to_float(a: __m512) -> __m512 = _mm512_cvtepi32_ps(cast(a));
        // These instructions give their second operand if either is NaN.
        at_least(a: __m512, bound: __m512) -> __m512 = _mm512_max_ps(bound, a);
        at_most(a: __m512, bound: __m512) -> __m512 = _mm512_min_ps(bound, a);
        minimum(a: __m512, b: __m512) -> __m512 = _mm512_or_ps(_mm512_min_ps(a, b), _mm512_min_ps(b, a));
        less(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(a, b);
        equal(a: __m512, b: __m512) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(a, b);
        select(mask: __mmask16, set: __m512, clear: __m512) -> __m512 = _mm512_mask_blend_ps(mask, clear, set);
        round(a: __m512) -> __m512 = _mm512_roundscale_ps::<NEAREST>(a);
        floor(a: __m512) -> __m512 = _mm512_roundscale_ps::<_MM_FROUND_FLOOR>(a);
    }
}

impl Vector for Avx512 {
    const LANES: usize = 16;

    #[inline(always)]
    fn load(self, values: &[f32], fill: f32) -> __m512 {
        match values.first_chunk::<16>() {
            Some(&whole) => cast(whole),
            // SAFETY: `self` is the proof of AVX-512, and the mask covers exactly the slice.
            None => unsafe {
                _mm512_mask_loadu_ps(self.splat(fill), (1 << values.len()) - 1, values.as_ptr())
            },
        }
    }

    #[inline(always)]
    fn store(self, floats: __m512, values: &mut [f32]) {
        match values.first_chunk_mut::<16>() {
            Some(whole) => *whole = cast(floats),
            // SAFETY: `self` is the proof of AVX-512, and the mask covers exactly the slice.
            None => unsafe {
                _mm512_mask_storeu_ps(values.as_mut_ptr(), (1 << values.len()) - 1, floats)
            },
        }
    }

    intrinsics! {
        mul_add(a: __m512, b: __m512, c: __m512) -> __m512 = _mm512_fmadd_ps(a, b, c);
        lanes_from(floats: __m512, distance: usize) -> __m512 = match distance {
            8 => _mm512_shuffle_f32x4::<0b1110>(floats, floats),
            4 => _mm512_shuffle_f32x4::<1>(floats, floats),
            2 => _mm512_permute_ps::<0b1110>(floats),
            _ => _mm512_permute_ps::<1>(floats),
        };
        first_lane(floats: __m512) -> f32 = _mm512_cvtss_f32(floats);
    }
}

impl Simd for Avx512 {
    type Ints = __m512i;
    type Halves = __m256i;

    intrinsics! {
        splat_int(value: i32) -> __m512i = _mm512_set1_epi32(value);
        add_ints(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32(a, b);
        truncate_to_ints(floats: __m512) -> __m512i = _mm512_cvttps_epi32(floats);
        round_to_ints(floats: __m512) -> __m512i = _mm512_cvtps_epi32(floats);
        mul_ints(a: __m512i, b: __m512i) -> __m512i = _mm512_mullo_epi32(a, b);
        any(mask: __mmask16) -> bool = _kortestz_mask16_u8(mask, mask) == 0;
        pack_int8(steps: [__m512i; 4], zero: i8) -> __m512i = {
            let zero = _mm512_set1_epi16(zero.into());
            let low = _mm512_adds_epi16(_mm512_packs_epi32(steps[0], steps[1]), zero);
            let high = _mm512_adds_epi16(_mm512_packs_epi32(steps[2], steps[3]), zero);
            // Packing works within each 128 bits.
            let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            _mm512_permutexvar_epi32(order, _mm512_packs_epi16(low, high))
        };
        widen(halves: __m256i) -> __m512 = _mm512_cvtph_ps(halves);
        narrow(floats: __m512) -> __m256i = _mm512_cvtps_ph::<NEAREST>(floats);
    }
}

apart!(Avx512);
