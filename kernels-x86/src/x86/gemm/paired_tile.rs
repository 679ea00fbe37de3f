//! The inner loops of [`paired`](super::paired): some screened rows times one panel.
//!
//! Registers: 4 × 2 accumulators, 2 or 4 vectors of lifted weights, 1 or 2 broadcast groups of
//! values. With eight groups to a lane the accumulators in registers are the 16-bit ones, and the
//! others are in memory.

use core::mem::MaybeUninit;

use bytemuck::cast;

use super::super::arch::*;
use super::super::simd::{Avx2, Enter};
use super::{GROUP_BYTES, LOOKAHEAD, prefetch};

pub const ROWS: usize = 4;

/// Only the rows that a tile has are ever written.
type Acc = [MaybeUninit<[__m256i; 2]>; ROWS];

/// A group of values that screening took out.
#[derive(Clone, Copy)]
pub struct Outlier {
    /// `input - centre`: the first and third of the group, then the second and fourth.
    pub inputs: [[i16; 2]; 2],
    /// Where its weights are in a panel.
    pub offset: u16,
    /// Within its tile.
    pub row: u16,
}

/// A tile reads the packed weights and lifts them in registers.
const STREAM: u8 = 0;
/// It also leaves the lifted weights for the tiles after it.
const KEEP: u8 = 1;
/// It reads the lifted weights.
const REUSE: u8 = 2;

/// The value as it is. The compiler would regroup a chain of accumulators into a tree that does not
/// fit the registers, and this keeps it from seeing the chain.
#[inline]
#[target_feature(enable = "avx2")]
fn settled(mut value: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        core::arch::asm!("/* {} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags))
    };
    value
}

/// Some staged rows, and the panel that they meet.
#[derive(Clone, Copy)]
pub struct Operands {
    pub avx2: Avx2,
    pub inputs: *const u8,
    pub stride: usize,
    pub weights: *const u8,
    pub lift: u8,
    /// Scratch memory for the panel with `lift` added to each weight.
    pub lifted: *mut u8,
    pub groups: usize,
}

impl Operands {
    /// The tile from row `first` of a block of `rows`.
    ///
    /// # Safety
    ///
    /// Its rows are staged and its panel exists. The tiles of a panel run in order.
    #[inline(always)]
    pub unsafe fn dispatch<const PAIRING: usize>(&self, first: usize, rows: usize, acc: &mut Acc) {
        // SAFETY: no call takes more rows than are left. A whole tile follows the first only if
        // there are eight rows, and then the first has kept its weights.
        unsafe {
            match rows - first {
                1 => self.multiply::<1, PAIRING, STREAM>(acc),
                2 => self.multiply::<2, PAIRING, STREAM>(acc),
                3 => self.multiply::<3, PAIRING, STREAM>(acc),
                _ if first > 0 => self.multiply::<ROWS, PAIRING, REUSE>(acc),
                _ if rows >= 2 * ROWS => self.multiply::<ROWS, PAIRING, KEEP>(acc),
                _ => self.multiply::<ROWS, PAIRING, STREAM>(acc),
            }
        }
    }

    /// The lifted weights of the group at `offset`.
    ///
    /// # Safety
    ///
    /// The panel has that group. For [`REUSE`], it has been through [`KEEP`].
    #[inline(always)]
    unsafe fn group<const MODE: u8>(&self, offset: usize) -> [__m256i; 2] {
        // SAFETY: the group lies in the panel's slab, which `lifted` can hold, and is read from
        // there only once it was kept. `self` holds the proof of AVX2.
        unsafe {
            let lifted = self.lifted.add(offset).cast::<[__m256i; 2]>();
            if MODE == REUSE {
                return lifted.read();
            }
            let [low, high] = self.weights.add(offset).cast::<[__m256i; 2]>().read_unaligned();
            let lift = _mm256_set1_epi8(self.lift as i8);
            let group = [_mm256_add_epi8(low, lift), _mm256_add_epi8(high, lift)];
            if MODE == KEEP {
                lifted.write(group);
            }
            group
        }
    }

    /// # Safety
    ///
    /// `HEIGHT` rows are packed, and the panel exists. For [`REUSE`], it has been through [`KEEP`].
    #[inline(always)]
    unsafe fn multiply<const HEIGHT: usize, const PAIRING: usize, const MODE: u8>(
        &self,
        result: &mut Acc,
    ) {
        if PAIRING == 8 {
            result[..HEIGHT].fill(MaybeUninit::zeroed());
            // SAFETY: the accumulators were just cleared, and each call takes groups that exist.
            return self.avx2.enter(
                #[inline(always)]
                || unsafe {
                    let tile = *self;
                    for chunk in 0..tile.groups / 8 {
                        tile.add_groups::<HEIGHT, MODE>(8 * chunk, 8, result);
                    }
                    if !tile.groups.is_multiple_of(8) {
                        tile.add_groups::<HEIGHT, MODE>(tile.groups & !7, tile.groups % 8, result);
                    }
                },
            );
        }
        // SAFETY: packed rows and the panel both cover the padded depth, in which the number
        // of groups is even. `self` holds the proof of AVX2.
        self.avx2.enter(
            #[inline(always)]
            || unsafe {
                let (tile, ones) = (*self, _mm256_set1_epi16(1));
                let mut acc = [[_mm256_setzero_si256(); 2]; HEIGHT];
                for pair in 0..tile.groups / 2 {
                    for first in (0..2 / PAIRING).map(|step| 2 * pair + step) {
                        let mut weights = [[ones; 2]; PAIRING];
                        for (step, weights) in weights.iter_mut().enumerate() {
                            let offset = (first + step) * GROUP_BYTES;
                            *weights = tile.group::<MODE>(offset);
                            if MODE != REUSE {
                                prefetch(tile.weights.wrapping_add(offset + LOOKAHEAD));
                            }
                        }
                        for (row, acc) in acc.iter_mut().enumerate() {
                            let mut pairs = [_mm256_setzero_si256(); 2];
                            for (step, weights) in weights.iter().enumerate() {
                                let inputs = tile
                                    .inputs
                                    .add(row * tile.stride)
                                    .cast::<i32>()
                                    .add(first + step);
                                let inputs = _mm256_set1_epi32(inputs.read());
                                for half in 0..2 {
                                    pairs[half] = _mm256_add_epi16(
                                        pairs[half],
                                        _mm256_maddubs_epi16(weights[half], inputs),
                                    );
                                }
                            }
                            for half in 0..2 {
                                acc[half] = _mm256_add_epi32(
                                    acc[half],
                                    _mm256_madd_epi16(pairs[half], ones),
                                );
                            }
                        }
                    }
                }
                result[..HEIGHT].write_copy_of_slice(&acc);
            },
        );
    }

    /// Adds `count` groups from `first` on, which were screened to share their 16-bit lanes.
    ///
    /// # Safety
    ///
    /// `HEIGHT` rows are packed and have accumulators, and they and the panel have these groups.
    #[inline(always)]
    unsafe fn add_groups<const HEIGHT: usize, const MODE: u8>(
        &self,
        first: usize,
        count: usize,
        result: &mut Acc,
    ) {
        // SAFETY: it touches only those groups and accumulators, and `self` holds the proof of
        // AVX2.
        unsafe {
            let mut pairs = [[_mm256_setzero_si256(); 2]; HEIGHT];
            for group in (0..count).map(|step| first + step) {
                let weights = self.group::<MODE>(group * GROUP_BYTES);
                if MODE != REUSE {
                    prefetch(self.weights.wrapping_add(group * GROUP_BYTES + LOOKAHEAD));
                }
                for (row, pairs) in pairs.iter_mut().enumerate() {
                    let inputs = _mm256_set1_epi32(
                        self.inputs.add(row * self.stride).cast::<i32>().add(group).read(),
                    );
                    for half in 0..2 {
                        let products = _mm256_maddubs_epi16(weights[half], inputs);
                        pairs[half] = settled(_mm256_add_epi16(pairs[half], products));
                    }
                }
            }
            let acc = result[..HEIGHT].assume_init_mut().as_flattened_mut();
            for (sum, pairs) in acc.iter_mut().zip(pairs.as_flattened()) {
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(*pairs, _mm256_set1_epi16(1)));
            }
        }
    }

    /// Adds an outlier's products.
    ///
    /// # Safety
    ///
    /// The panel exists, and the outlier is of this tile, whose accumulators are written.
    #[inline(always)]
    pub unsafe fn add(&self, outlier: &Outlier, acc: &mut Acc) {
        // SAFETY: the panel has the outlier's group, its row has accumulators, and `self` proves
        // AVX2.
        unsafe {
            let even = _mm256_set1_epi32(cast(outlier.inputs[0]));
            let odd = _mm256_set1_epi32(cast(outlier.inputs[1]));
            let weights = self.group::<STREAM>(outlier.offset.into());
            for (sum, weights) in
                acc[usize::from(outlier.row) % ROWS].assume_init_mut().iter_mut().zip(weights)
            {
                let even =
                    _mm256_madd_epi16(_mm256_and_si256(weights, _mm256_set1_epi16(0xff)), even);
                let odd = _mm256_madd_epi16(_mm256_srli_epi16::<8>(weights), odd);
                *sum = _mm256_add_epi32(*sum, _mm256_add_epi32(even, odd));
            }
        }
    }
}
