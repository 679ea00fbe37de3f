//! Ways to add the products of four bytes of a row and four weights to each 32-bit lane, exactly.

use super::super::arch::*;
use super::super::cpu::Cpu;
use super::super::simd::{Avx2, Avx512, Enter, Simd, enter, intrinsics};

pub type Ints<D> = <<D as ByteDot>::Simd as Simd>::Ints;

/// One such way.
pub trait ByteDot: Enter {
    type Simd: Simd;
    /// [`centred`](Self::centred) gives `value - CENTRE`.
    const CENTRE: i32;

    fn simd(self) -> Self::Simd;
    /// Signed values as [`dot`](Self::dot) takes them.
    fn centred(self, raw: Ints<Self>) -> Ints<Self>;
    fn dot(self, acc: Ints<Self>, inputs: Ints<Self>, weights: Ints<Self>) -> Ints<Self>;

    /// What [`dot`](Self::dot) leaves out of every column's sum over these values.
    #[inline(always)]
    fn shortfall(_values: &[i8]) -> i32 {
        0
    }
}

/// Those that are `vpdpbusd`, on a CPU that also has AVX2.
pub trait Vnni: ByteDot {
    /// Adds the products of two pairs of 16-bit values to each lane, if one instruction does.
    #[inline(always)]
    fn dot_pairs(self, _acc: Ints<Self>, _: Ints<Self>, _: Ints<Self>) -> Option<Ints<Self>> {
        None
    }
}

impl<const EVEX: bool> Vnni for Vnni256<EVEX> where Self: Enter {}

impl Vnni for Vnni512 {
    /// `vpdpwssd`.
    #[inline(always)]
    fn dot_pairs(self, acc: __m512i, a: __m512i, b: __m512i) -> Option<__m512i> {
        /// Given the intrinsic, the compiler splits it in two to shorten a chain.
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
        // SAFETY: `self` is the proof of VNNI.
        Some(unsafe { add_products(acc, a, b) })
    }
}

/// Without VNNI, for one row: a negative value loses its sign, and its weight is inverted. The two
/// products that `vpmaddubsw` adds then stay within 16 bits, and `c * w = |c| * !w + |c|`.
#[derive(Clone, Copy)]
pub struct Flipped(pub Avx2);

impl Enter for Flipped {
    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }
}

impl ByteDot for Flipped {
    type Simd = Avx2;
    const CENTRE: i32 = 0;

    #[inline(always)]
    fn simd(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn centred(self, raw: __m256i) -> __m256i {
        raw
    }

    #[inline(always)]
    fn shortfall(inputs: &[i8]) -> i32 {
        inputs.iter().fold(0, |sum: i32, &input| sum.wrapping_sub(input.min(0).into()))
    }

    intrinsics! {
        dot(acc: __m256i, inputs: __m256i, weights: __m256i) -> __m256i = {
            let flipped = _mm256_xor_si256(weights, _mm256_cmpgt_epi8(_mm256_setzero_si256(), inputs));
            let pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(inputs), flipped);
            _mm256_add_epi32(acc, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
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
}

impl Enter for Vnni256<false> {
    enter!("avx2,fma,f16c,avxvnni");
}

impl Enter for Vnni256<true> {
    enter!("avx2,fma,f16c,avx512vl,avx512vnni");
}

/// `vpdpbusd` takes unsigned values and signed weights.
impl<const EVEX: bool> ByteDot for Vnni256<EVEX>
where
    Self: Enter,
{
    type Simd = Avx2;
    const CENTRE: i32 = -128;

    #[inline(always)]
    fn simd(self) -> Avx2 {
        self.0
    }

    intrinsics! {
        centred(raw: __m256i) -> __m256i = _mm256_xor_si256(raw, _mm256_set1_epi8(i8::MIN));
        dot(acc: __m256i, inputs: __m256i, weights: __m256i) -> __m256i = match EVEX {
            true => _mm256_dpbusd_epi32(acc, inputs, weights),
            false => _mm256_dpbusd_avx_epi32(acc, inputs, weights),
        };
    }
}

/// The top bit of each byte. If the compiler knows them, it flips a group of values before it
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

/// `vpdpbusd` on 512 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vnni512(Avx512);

impl Vnni512 {
    pub fn new(cpu: Cpu) -> Option<Self> {
        Avx512::new(cpu).filter(|_| cpu.has_avx512_vnni()).map(Self)
    }
}

impl Enter for Vnni512 {
    enter!("avx512f,avx512dq,avx512bw,avx512vl,avx512vnni");
}

impl ByteDot for Vnni512 {
    type Simd = Avx512;
    const CENTRE: i32 = -128;

    #[inline(always)]
    fn simd(self) -> Avx512 {
        self.0
    }

    intrinsics! {
        centred(raw: __m512i) -> __m512i = _mm512_xor_si512(raw, sign_bits());
        dot(acc: __m512i, inputs: __m512i, weights: __m512i) -> __m512i = _mm512_dpbusd_epi32(acc, inputs, weights);
    }
}
