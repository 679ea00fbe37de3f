//! Looks bytes up in a table that stays in registers.

use bytemuck::cast;
use qmote_kernels::portable;
use qmote_kernels::vector::inlined;

use super::super::arch::*;
use super::super::simd::{Avx2, Avx512, Enter};

/// An instruction set that can.
pub trait Table: Copy {
    /// See [`Kernels::look_up`](qmote_kernels::Kernels::look_up).
    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]);
}

/// `vpshufb` takes sixteen entries, and gives 0 for an index with its top bit set. So two cover both
/// halves of the table, and the three bits in between choose among eight such pairs.
impl Table for Avx2 {
    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        let (vectors, rest) = bytes.as_chunks_mut::<32>();
        // SAFETY: `self` is the proof of AVX2, and none of these touches memory.
        self.enter(
            #[inline(always)]
            || unsafe {
                let mut rows = [_mm256_setzero_si256(); 16];
                for (row, &entries) in rows.iter_mut().zip(table.as_chunks::<16>().0) {
                    *row = _mm256_broadcastsi128_si256(cast(entries));
                }
                for vector in vectors {
                    let low: __m256i = cast(*vector);
                    let (high, mut found) =
                        (_mm256_xor_si256(low, _mm256_set1_epi8(i8::MIN)), [low; 8]);
                    for (row, found) in found.iter_mut().enumerate() {
                        *found = _mm256_or_si256(
                            _mm256_shuffle_epi8(rows[row], low),
                            _mm256_shuffle_epi8(rows[row + 8], high),
                        );
                    }
                    let mut bit = low;
                    for half in [4, 2, 1] {
                        bit = _mm256_add_epi8(bit, bit);
                        for row in 0..half {
                            found[row] = _mm256_blendv_epi8(found[row], found[row + half], bit);
                        }
                    }
                    *vector = cast(found[0]);
                }
            },
        );
        portable::look_up(table, rest);
    }
}

/// `vpermi2w` takes 64 pairs of entries. The top bit of a byte chooses between two of those, and
/// its lowest bit within the pair.
impl Table for Avx512 {
    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let [a, b, c, d]: [__m512i; 4] = cast(*table);
        // SAFETY: `self` is the proof of AVX-512, and each mask covers exactly its chunk.
        self.enter(
            #[inline(always)]
            move || unsafe {
                let pairs = inlined(
                    #[inline(always)]
                    |index: __m512i| {
                        let is_upper = _mm512_test_epi16_mask(index, _mm512_set1_epi16(64));
                        _mm512_mask_blend_epi16(
                            is_upper,
                            _mm512_permutex2var_epi16(a, index, b),
                            _mm512_permutex2var_epi16(c, index, d),
                        )
                    },
                );
                let found = inlined(
                    #[inline(always)]
                    |x: __m512i| {
                        let (even, odd) =
                            (pairs(_mm512_srli_epi16::<1>(x)), pairs(_mm512_srli_epi16::<9>(x)));
                        let first = _mm512_mask_blend_epi8(ODD, even, _mm512_slli_epi16::<8>(odd));
                        let second = _mm512_mask_blend_epi8(ODD, _mm512_srli_epi16::<8>(even), odd);
                        _mm512_mask_blend_epi8(
                            _mm512_test_epi8_mask(x, _mm512_set1_epi8(1)),
                            first,
                            second,
                        )
                    },
                );
                let (vectors, rest) = bytes.as_chunks_mut::<64>();
                for vector in vectors {
                    *vector = cast(found(cast(*vector)));
                }
                if !rest.is_empty() {
                    let (mask, rest) = ((1 << rest.len()) - 1, rest.as_mut_ptr().cast());
                    _mm512_mask_storeu_epi8(rest, mask, found(_mm512_maskz_loadu_epi8(mask, rest)));
                }
            },
        );
    }
}
