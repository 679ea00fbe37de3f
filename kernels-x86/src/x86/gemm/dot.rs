//! Ways to add the product of four codes and four weights to each 32-bit lane, exactly.

use super::super::arch::*;
use super::super::cpu::Cpu;
use super::super::simd::{Avx2, Avx512, Enter, Simd, Sse2, enter, intrinsics};

pub type Ints<D> = <<D as Dot>::Simd as Simd>::Ints;

/// One such way, with the shape of the tile that suits it.
pub trait Dot: Enter {
    type Simd: Simd;
    /// The number of multiplications that a group takes.
    const PHASES: usize;
    /// [`codes`](Self::codes) gives `code - CENTRE`.
    const CENTRE: i32;
    /// The height of the largest tile, which fills the registers.
    const ROWS: usize;
    /// Its width.
    const PANELS: usize;

    fn simd(self) -> Self::Simd;
    /// Signed codes as [`dot`](Self::dot) takes them in this phase.
    fn codes(self, raw: Ints<Self>, phase: usize) -> Ints<Self>;
    /// Signed weights as [`dot`](Self::dot) takes them in this phase.
    fn weights(self, raw: Ints<Self>, phase: usize) -> Ints<Self>;
    fn dot(self, sums: Ints<Self>, codes: Ints<Self>, weights: Ints<Self>) -> Ints<Self>;

    /// What [`dot`](Self::dot) leaves out of every column's sum over these codes.
    #[inline(always)]
    fn shortfall(_codes: &[i8]) -> i32 {
        0
    }
}

/// Without VNNI: the even bytes and then the odd ones, as 16-bit values.
#[derive(Clone, Copy)]
pub struct Widened<S>(pub S);

impl<S: Enter> Enter for Widened<S> {
    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }
}

macro_rules! widened {
    ($simd:ty, $ints:ty, $rows:literal rows, $shl:ident, $sar:ident, $madd:ident) => {
        impl Dot for Widened<$simd> {
            type Simd = $simd;
            const PHASES: usize = 2;
            const CENTRE: i32 = 0;
            const ROWS: usize = $rows;
            const PANELS: usize = 1;

            #[inline(always)]
            fn simd(self) -> $simd {
                self.0
            }

            #[inline(always)]
            fn codes(self, raw: $ints, phase: usize) -> $ints {
                self.weights(raw, phase)
            }

            #[inline(always)]
            fn dot(self, sums: $ints, codes: $ints, weights: $ints) -> $ints {
                // SAFETY: `self` holds the proof that the CPU has this instruction.
                self.0.add_ints(sums, unsafe { $madd(codes, weights) })
            }

            intrinsics! {
                weights(raw: $ints, phase: usize) -> $ints =
                    $sar::<8>(if phase == 0 { $shl::<8>(raw) } else { raw });
            }
        }
    };
}

widened!(Sse2, __m128i, 4 rows, _mm_slli_epi16, _mm_srai_epi16, _mm_madd_epi16);
widened!(Avx2, __m256i, 5 rows, _mm256_slli_epi16, _mm256_srai_epi16, _mm256_madd_epi16);

/// Without VNNI, for one row: a negative code loses its sign, and its weight is inverted. The two
/// products that `vpmaddubsw` adds then stay within 16 bits, and `c * w = |c| * !w + |c|`.
#[derive(Clone, Copy)]
pub struct Flipped(pub Avx2);

impl Enter for Flipped {
    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }
}

impl Dot for Flipped {
    type Simd = Avx2;
    const PHASES: usize = 1;
    const CENTRE: i32 = 0;
    const ROWS: usize = 1;
    const PANELS: usize = 1;

    #[inline(always)]
    fn simd(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn codes(self, raw: __m256i, _: usize) -> __m256i {
        raw
    }

    #[inline(always)]
    fn weights(self, raw: __m256i, _: usize) -> __m256i {
        raw
    }

    #[inline(always)]
    fn shortfall(codes: &[i8]) -> i32 {
        codes.iter().fold(0, |sum: i32, &code| sum.wrapping_sub(code.min(0).into()))
    }

    intrinsics! {
        dot(sums: __m256i, codes: __m256i, weights: __m256i) -> __m256i = {
            let flipped = _mm256_xor_si256(weights, _mm256_cmpgt_epi8(_mm256_setzero_si256(), codes));
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(codes), flipped);
            _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
        };
    }
}

/// `vpdpbusd` on 256 bits, in AVX-VNNI's encoding or in AVX-512's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vnni256<const EVEX: bool>(Avx2);

impl<const EVEX: bool> Vnni256<EVEX> {
    pub fn new(cpu: Cpu) -> Option<Self> {
        let has_dot = if EVEX { cpu.has_avx512_vnni() } else { cpu.has_avx_vnni() };
        Avx2::new(cpu).filter(|_| has_dot).map(Self)
    }

    pub fn narrower(self) -> Avx2 {
        self.0
    }
}

impl Enter for Vnni256<false> {
    enter!("avx2,fma,f16c,avxvnni");
}

impl Enter for Vnni256<true> {
    enter!("avx2,fma,f16c,avx512vl,avx512vnni");
}

/// `vpdpbusd` takes unsigned codes and signed weights.
impl<const EVEX: bool> Dot for Vnni256<EVEX>
where
    Self: Enter,
{
    type Simd = Avx2;
    const PHASES: usize = 1;
    const CENTRE: i32 = -128;
    const ROWS: usize = 6;
    const PANELS: usize = 1;

    #[inline(always)]
    fn simd(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn weights(self, raw: __m256i, _: usize) -> __m256i {
        raw
    }

    intrinsics! {
        codes(raw: __m256i, _phase: usize) -> __m256i = _mm256_xor_si256(raw, _mm256_set1_epi8(i8::MIN));
        dot(sums: __m256i, codes: __m256i, weights: __m256i) -> __m256i = match EVEX {
            true => _mm256_dpbusd_epi32(sums, codes, weights),
            false => _mm256_dpbusd_avx_epi32(sums, codes, weights),
        };
    }
}

/// The top bit of each byte. If the compiler knows them, it flips a group of codes before it
/// broadcasts that, with two more instructions.
#[inline]
#[target_feature(enable = "avx512f")]
fn sign_bits() -> __m512i {
    let mut bits = _mm512_set1_epi8(i8::MIN);
    // SAFETY: it is only a comment.
    unsafe {
        core::arch::asm!("/* {} */", inout(zmm_reg) bits, options(pure, nomem, nostack, preserves_flags))
    };
    bits
}

impl Dot for Avx512 {
    type Simd = Self;
    const PHASES: usize = 1;
    const CENTRE: i32 = -128;
    const ROWS: usize = 8;
    const PANELS: usize = 3;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn weights(self, raw: __m512i, _: usize) -> __m512i {
        raw
    }

    intrinsics! {
        codes(raw: __m512i, _phase: usize) -> __m512i = _mm512_xor_si512(raw, sign_bits());
        dot(sums: __m512i, codes: __m512i, weights: __m512i) -> __m512i = _mm512_dpbusd_epi32(sums, codes, weights);
    }
}
