//! 128-bit vectors, with nothing newer than SSE2.

use bytemuck::cast;
use qmote_kernels::lanes::Isa;
use qmote_kernels::vector::Vector;

use super::super::arch::*;
use super::super::half;
use super::{Enter, Simd, count};

/// Every target that this crate has kernels for has SSE2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sse2;

impl Enter for Sse2 {
    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

impl Isa for Sse2 {
    type Floats = __m128;
    type Mask = __m128;

    intrinsics! {
        splat(value: f32) -> __m128 = _mm_set1_ps(value);
        add(a: __m128, b: __m128) -> __m128 = _mm_add_ps(a, b);
        sub(a: __m128, b: __m128) -> __m128 = _mm_sub_ps(a, b);
        mul(a: __m128, b: __m128) -> __m128 = _mm_mul_ps(a, b);
        div(a: __m128, b: __m128) -> __m128 = _mm_div_ps(a, b);
        and(a: __m128, b: __m128) -> __m128 = _mm_and_ps(a, b);
        or(a: __m128, b: __m128) -> __m128 = _mm_or_ps(a, b);
        xor(a: __m128, b: __m128) -> __m128 = _mm_xor_ps(a, b);
        sqrt(a: __m128) -> __m128 = _mm_sqrt_ps(a);
        add_bits(a: __m128, b: __m128) -> __m128 = cast(_mm_add_epi32(cast(a), cast(b)));
        shift_left(a: __m128, by: u32) -> __m128 = cast(_mm_sll_epi32(cast(a), count(by)));
        shift_right(a: __m128, by: u32) -> __m128 = cast(_mm_sra_epi32(cast(a), count(by)));
        integer_to_float(a: __m128) -> __m128 = _mm_cvtepi32_ps(cast(a));
        // These instructions give their second operand if either is NaN.
        at_least(a: __m128, bound: __m128) -> __m128 = _mm_max_ps(bound, a);
        at_most(a: __m128, bound: __m128) -> __m128 = _mm_min_ps(bound, a);
        minimum(a: __m128, b: __m128) -> __m128 = _mm_or_ps(_mm_min_ps(a, b), _mm_min_ps(b, a));
        less(a: __m128, b: __m128) -> __m128 = _mm_cmplt_ps(a, b);
        equal(a: __m128, b: __m128) -> __m128 = _mm_cmpeq_ps(a, b);
        select(mask: __m128, set: __m128, clear: __m128) -> __m128 =
            _mm_or_ps(_mm_and_ps(mask, set), _mm_andnot_ps(mask, clear));
    }
}

impl Vector for Sse2 {
    const LANES: usize = 4;

    #[inline(always)]
    fn load(self, values: &[f32], fill: f32) -> __m128 {
        cast(match *values {
            [a, b, c, d, ..] => [a, b, c, d],
            [a, b, c] => [a, b, c, fill],
            [a, b] => [a, b, fill, fill],
            [a] => [a, fill, fill, fill],
            [] => [fill; 4],
        })
    }

    #[inline(always)]
    fn store(self, floats: __m128, values: &mut [f32]) {
        let lanes: [f32; 4] = cast(floats);
        match values.len() {
            0 => {}
            1 => values[0] = lanes[0],
            2 => values.copy_from_slice(&lanes[..2]),
            3 => values.copy_from_slice(&lanes[..3]),
            _ => values[..4].copy_from_slice(&lanes),
        }
    }

    /// In f64 the product is exact and the sum is rounded once. Rounding that again to f32 is
    /// right unless it lies on a tie between two f32, or among their subnormals.
    #[inline(always)]
    fn mul_add(self, a: __m128, b: __m128, c: __m128) -> __m128 {
        const DROPPED_BITS: i32 = (1 << 29) - 1;
        const SMALLEST_NORMAL: i32 = ((f32::MIN_POSITIVE as f64).to_bits() >> 32) as i32;
        // SAFETY: SSE2 is always there, and none of these touches memory.
        unsafe {
            let sum =
                |a, b, c| _mm_add_pd(_mm_mul_pd(_mm_cvtps_pd(a), _mm_cvtps_pd(b)), _mm_cvtps_pd(c));
            let (low, high) =
                (sum(a, b, c), sum(_mm_movehl_ps(a, a), _mm_movehl_ps(b, b), _mm_movehl_ps(c, c)));
            let tails = _mm_and_si128(
                cast(_mm_shuffle_ps::<0x88>(cast(low), cast(high))),
                _mm_set1_epi32(DROPPED_BITS),
            );
            let heads = _mm_and_si128(
                cast(_mm_shuffle_ps::<0xdd>(cast(low), cast(high))),
                _mm_set1_epi32(i32::MAX),
            );
            let tie = _mm_cmpeq_epi32(tails, _mm_set1_epi32(1 << 28));
            let tiny = _mm_and_si128(
                _mm_cmplt_epi32(heads, _mm_set1_epi32(SMALLEST_NORMAL)),
                _mm_cmpgt_epi32(heads, _mm_setzero_si128()),
            );
            if self.any(cast(_mm_or_si128(tie, tiny))) {
                return exact_mul_add(a, b, c);
            }
            _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high))
        }
    }

    intrinsics! {
        lanes_from(floats: __m128, distance: usize) -> __m128 = match distance {
            2 => _mm_movehl_ps(floats, floats),
            _ => _mm_shuffle_ps::<1>(floats, floats),
        };
        first_lane(floats: __m128) -> f32 = _mm_cvtss_f32(floats);
    }
}

#[cold]
fn exact_mul_add(a: __m128, b: __m128, c: __m128) -> __m128 {
    let [a, b, c]: [[f32; 4]; 3] = cast([a, b, c]);
    cast::<[f32; 4], _>(core::array::from_fn(|lane| libm::fmaf(a[lane], b[lane], c[lane])))
}

impl Simd for Sse2 {
    type Ints = __m128i;
    type Halves = [u16; 4];

    intrinsics! {
        splat_int(value: i32) -> __m128i = _mm_set1_epi32(value);
        add_ints(a: __m128i, b: __m128i) -> __m128i = _mm_add_epi32(a, b);
        truncate_to_ints(floats: __m128) -> __m128i = _mm_cvttps_epi32(floats);
        round_to_ints(floats: __m128) -> __m128i = _mm_cvtps_epi32(floats);
        mul_ints(a: __m128i, b: __m128i) -> __m128i = {
            let even = _mm_mul_epu32(a, b);
            let odd = _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b));
            _mm_unpacklo_epi32(_mm_shuffle_epi32::<8>(even), _mm_shuffle_epi32::<8>(odd))
        };
        any(mask: __m128) -> bool = _mm_movemask_ps(mask) != 0;
        pack_int8(steps: [__m128i; 4], zero: i8) -> __m128i = {
            let zero = _mm_set1_epi16(zero.into());
            let low = _mm_adds_epi16(_mm_packs_epi32(steps[0], steps[1]), zero);
            _mm_packs_epi16(low, _mm_adds_epi16(_mm_packs_epi32(steps[2], steps[3]), zero))
        };
        widen(halves: [u16; 4]) -> __m128 = {
            let bits = _mm_unpacklo_epi16(_mm_setzero_si128(), cast([halves, [0; 4]]));
            half::widen_bits(Sse2, cast(bits))
        };
        narrow(floats: __m128) -> [u16; 4] = {
            let bits = cast(half::narrow_bits(Sse2, floats));
            cast::<_, [[u16; 4]; 2]>(_mm_packs_epi32(bits, bits))[0]
        };
    }
}

apart!(Sse2);

impl qmote_kernels::vector::Zip for Sse2 {
    intrinsics! {
        zip(a: [u8; 16], b: [u8; 16], size: usize) -> [[u8; 16]; 2] = cast(match size {
            1 => [_mm_unpacklo_epi8(cast(a), cast(b)), _mm_unpackhi_epi8(cast(a), cast(b))],
            _ => [_mm_unpacklo_epi32(cast(a), cast(b)), _mm_unpackhi_epi32(cast(a), cast(b))],
        });
    }
}

/// SSE2 has no signed maximum of bytes. Within a wider set, each of these compiles to one instruction.
impl qmote_kernels::vector::Maxima for Sse2 {
    type Bytes = __m128i;

    intrinsics! {
        larger_bytes(a: __m128i, b: __m128i) -> __m128i = {
            let is_larger = _mm_cmpgt_epi8(a, b);
            _mm_or_si128(_mm_and_si128(is_larger, a), _mm_andnot_si128(is_larger, b))
        };
        smaller_bytes(a: __m128i, b: __m128i) -> __m128i = {
            let is_smaller = _mm_cmplt_epi8(a, b);
            _mm_or_si128(_mm_and_si128(is_smaller, a), _mm_andnot_si128(is_smaller, b))
        };
    }
}
