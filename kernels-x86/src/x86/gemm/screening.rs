//! Finds the values that could overflow a 16-bit sum of products.
//!
//! `vpmaddubsw` multiplies unsigned bytes by signed ones and adds neighbours in 16 bits, with
//! saturation. Here the weights are the unsigned side, lifted to `0..=span`. Then a lane is safe,
//! whatever the weights, if its positive values add up to at most `32767 / span`, and so do its
//! negative ones. Activations cluster around their zero point, so few groups fail that.
//! Those are taken out, and multiplied in 32 bits.

use bytemuck::cast;
use qmote_kernels::{Int8Gemm, Weights};

use super::super::arch::*;
use super::super::simd::{Avx2, padded};
use super::PANEL_COLUMNS;

/// How many groups share a 16-bit lane before it is widened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pairing {
    Single = 1,
    Double = 2,
    Octuple = 8,
}

/// The limit that one GEMM's weights set.
#[derive(Clone, Copy)]
pub struct Screen {
    /// The proof that the CPU has AVX2.
    _avx2: Avx2,
    /// What makes every weight unsigned.
    pub lift: u8,
    /// The largest safe total of one sign.
    budget: i16,
}

/// Eight groups of values.
pub struct Screened {
    /// `input - centre`, with 0 in the groups that are taken out.
    pub kept: __m256i,
    /// A bit for each group that is taken out.
    pub taken: u32,
    /// Four partial sums of `input + 128`, as `u64`.
    pub totals: __m256i,
}

impl Screen {
    pub fn new(avx2: Avx2, weights: &Weights) -> Self {
        let span = i16::from(weights.highest.abs_diff(weights.lowest));
        Self { _avx2: avx2, lift: weights.lowest.unsigned_abs(), budget: i16::MAX / span.max(1) }
    }

    /// The zero point, moved inward as far as a lane of lowest or highest values allows. That
    /// leaves the widest margin for the long side of skewed activations, such as those after a
    /// Relu.
    #[inline(always)]
    pub fn centre(self, zero: i8, pairing: Pairing) -> i8 {
        let margin = (self.budget / (2 * pairing as i16)).min(127) as i8;
        zero.clamp(i8::MIN + margin, i8::MAX - margin)
    }

    /// The cheapest pairing on a sample of the values, or `None` if widening them all is cheaper.
    #[inline(always)]
    pub fn choose(self, gemm: &Int8Gemm) -> Option<Pairing> {
        let (inputs, mut best) = (gemm.lhs(), None);
        let (rows, chunks) = (inputs.rows(), inputs.columns().div_ceil(32));
        let samples = (2 + 2 * rows.min(15)).min(rows.saturating_mul(chunks));
        // In quarters of an instruction, for each row and panel. All panels share finding an
        // outlier.
        let outlier = 104 + 256 / gemm.weights().columns.div_ceil(PANEL_COLUMNS).max(1);
        // The cost to beat is that of widening.
        let mut least = samples * 8 * 4 * (8 + 6_usize.div_ceil(rows.max(1)));
        // Each pairing has more outliers than the one before, so the first that is no better ends
        // it.
        for (pairing, group) in
            [(Pairing::Single, 24), (Pairing::Double, 20), (Pairing::Octuple, 17)]
        {
            let (mut cost, mut chunk) = (samples * 8 * group, 0);
            for sample in 0..samples {
                // The samples lie on diagonals, so that they meet many rows and many channels.
                let row = (sample as u64 * rows as u64 / samples as u64) as usize;
                let (part, zero) = (&inputs.row(row)[chunk * 32..], gemm.zeros().get(row));
                chunk = if chunk + 1 < chunks { chunk + 1 } else { 0 };
                cost += outlier
                    * self.apply(part, self.centre(zero, pairing), pairing).taken.count_ones()
                        as usize;
                if cost >= least {
                    return best;
                }
            }
            (best, least) = (Some(pairing), cost);
        }
        best.filter(|_| samples > 0)
    }

    /// Screens up to 32 values. What lies past them counts as `centre`.
    #[inline(always)]
    pub fn apply(self, inputs: &[i8], centre: i8, pairing: Pairing) -> Screened {
        /// A window of this is the mask of the first bytes.
        const PRESENT: [[i8; 32]; 2] = [[-1; 32], [0; 32]];
        // SAFETY: `self` holds the proof that the CPU has AVX2, and none of these touches memory.
        unsafe {
            let (zero, centre) = (_mm256_setzero_si256(), _mm256_set1_epi8(centre));
            let mut raw = padded(inputs);
            if inputs.len() < 32 {
                raw = _mm256_blendv_epi8(
                    centre,
                    raw,
                    padded(&PRESENT.as_flattened()[32 - inputs.len()..]),
                );
            }
            let centred = _mm256_subs_epi8(raw, centre);
            let clipped = _mm256_xor_si256(centred, _mm256_sub_epi8(raw, centre));

            let (above, ones) = (_mm256_max_epi8(centred, zero), _mm256_set1_epi8(1));
            let below = _mm256_maddubs_epi16(_mm256_sub_epi8(above, centred), ones);
            let above = _mm256_maddubs_epi16(above, ones);
            let budget = _mm256_set1_epi16(self.budget);
            let excess = _mm256_subs_epu16(_mm256_max_epi16(above, below), budget);
            let mut safe = _mm256_cmpeq_epi32(_mm256_or_si256(excess, clipped), zero);

            if pairing == Pairing::Double {
                // If an odd group is too much beside the even one before it, the odd one goes.
                let above =
                    _mm256_add_epi16(above, _mm256_slli_epi64::<32>(_mm256_and_si256(above, safe)));
                let below =
                    _mm256_add_epi16(below, _mm256_slli_epi64::<32>(_mm256_and_si256(below, safe)));
                let excess = _mm256_subs_epu16(_mm256_max_epi16(above, below), budget);
                safe = _mm256_and_si256(safe, _mm256_cmpeq_epi32(excess, zero));
            }
            if pairing == Pairing::Octuple {
                // While all eight are too much together, the heaviest goes.
                loop {
                    let (above, below) =
                        (_mm256_and_si256(above, safe), _mm256_and_si256(below, safe));
                    let totals = _mm256_hadd_epi32(above, below);
                    let totals = _mm256_hadd_epi32(totals, totals);
                    let totals =
                        _mm256_add_epi16(totals, _mm256_permute2x128_si256::<1>(totals, totals));
                    let excess = _mm256_subs_epu16(totals, budget);
                    if _mm256_testz_si256(excess, excess) != 0 {
                        break;
                    }
                    let weights: [i32; 8] = cast(_mm256_madd_epi16(
                        _mm256_max_epi16(above, below),
                        _mm256_set1_epi16(1),
                    ));
                    let heaviest = _mm256_set1_epi32(weights.into_iter().fold(0, i32::max));
                    safe = _mm256_andnot_si256(_mm256_cmpeq_epi32(cast(weights), heaviest), safe);
                }
            }
            Screened {
                kept: _mm256_and_si256(centred, safe),
                taken: _mm256_movemask_ps(cast(safe)) as u32 ^ 0xff,
                totals: _mm256_sad_epu8(_mm256_xor_si256(raw, _mm256_set1_epi8(i8::MIN)), zero),
            }
        }
    }
}
