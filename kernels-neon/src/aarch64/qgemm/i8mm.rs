//! One `smmla` takes two columns by two rows, eight deep.
//!
//! It wants eight consecutive weights of a column, so a strip is zipped once, on the stack, for all
//! tiles of a block.
//!
//! Registers: 2 × 8 accumulators of 2 × 2, sixteen values of each pair of rows, and the weights of
//! eight steps.

use core::arch::aarch64::*;
use core::arch::asm;

use bytemuck::cast;
use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::driver::pointers::Table;
use qmote_kernels::driver::{Strip, Tile};

use super::super::quantized::four;
use super::{Eight, GROUP_BYTES, Loop};
use crate::qgemm::Work;

const DEEPEST: usize = 2048;
/// Eight steps of the depth, for the columns of a panel in pairs.
type Chunk = [[int8x16_t; 4]; COLUMN_BLOCK / 8];

/// The proof of `smmla`.
#[derive(Clone, Copy)]
pub struct I8mm(());

impl Loop for I8mm {
    type Extra = [Chunk; DEEPEST / 8];
    const GROUP: usize = 8;
    const HEIGHTS: &[usize] = &[4];
    const WIDTHS: &[usize] = &[2, 1];

    /// Zipping pays only with some depth, and for a few tiles.
    #[inline(always)]
    fn new(Work { cpu, layer, rows, convolution }: Work) -> Option<Self> {
        let is_deep = (24..=DEEPEST).contains(&layer.gemm().lhs().columns());
        let needs_no_copy = convolution.is_none_or(|it| it.window().channels % 8 != 4);
        (cpu.has_i8mm() && is_deep && rows >= 12 && needs_no_copy).then_some(Self(()))
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        #[inline(never)]
        #[target_feature(enable = "i8mm")]
        fn entry(body: impl FnOnce()) {
            body()
        }
        // SAFETY: `self` is the proof.
        unsafe { entry(body) }
    }

    #[inline(always)]
    unsafe fn pack_strip(self, table: Table, weights: Strip) {
        for index in 0..table.segments * table.length.div_ceil(8) {
            // SAFETY: a strip of two vectors starts its panel, and a last one follows such strips.
            // The panel's depth is padded to whole chunks, and `new` saw that they fit.
            unsafe {
                let groups =
                    weights.start.add(index * 2 * GROUP_BYTES).cast::<[[int32x4_t; 4]; 2]>();
                let [first, second] = groups.read_unaligned();
                let zipped = four!(at => [vzip1q_s32(first[at], second[at]), vzip2q_s32(first[at], second[at])]);
                table.extra.cast::<Chunk>().add(index).write(cast(zipped));
            }
        }
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        bias: [Eight; NV],
    ) -> [[Eight; NV]; MR] {
        let (table, mut weights) = (tile.packed, tile.packed.extra.cast::<Chunk>().cast_const());
        let (chunks, mut totals) = (table.length.div_ceil(8), [bias; MR]);
        // SAFETY: `self` is the proof of `smmla`. Each segment of these rows has whole chunks to read,
        // and `pack_strip` has zipped one for each.
        unsafe {
            let low =
                |a: int32x4_t, b: int32x4_t| -> int32x4_t { cast(vzip1q_s64(cast(a), cast(b))) };
            let high =
                |a: int32x4_t, b: int32x4_t| -> int32x4_t { cast(vzip2q_s64(cast(a), cast(b))) };
            let mut acc = [[[vdupq_n_s32(0); 4]; NV]; 2];
            for (vector, [a, b]) in bias.into_iter().enumerate() {
                [acc[0][vector], acc[1][vector]] =
                    [[low(a, a), high(a, a), low(b, b), high(b, b)]; 2];
            }
            let mut chunk = qmote_kernels::vector::inlined(
                #[inline(always)]
                |pairs: [int32x4_t; 2]| {
                    for (vector, factors) in
                        weights.cast::<[[int8x16_t; 4]; NV]>().read().into_iter().enumerate()
                    {
                        for (acc, pair) in acc.iter_mut().zip(pairs) {
                            acc[vector] = four!(at => multiply(acc[vector][at], pair, factors[at]));
                        }
                    }
                    weights = weights.add(1);
                },
            );
            core::hint::assert_unchecked(table.segments > 0);
            for segment in 0..table.segments {
                let rows = table.tile::<[i32; 2], 4>(tile.row, segment);
                for at in (0..chunks / 2).map(|index| 2 * index) {
                    let [a, b, c, d] =
                        four!(row => rows[row].add(at).cast::<int32x4_t>().read_unaligned());
                    chunk([low(a, b), low(c, d)]);
                    chunk([high(a, b), high(c, d)]);
                }
                if chunks % 2 == 1 {
                    let [a, b, c, d] = four!(row => rows[row].add(chunks - 1).cast::<int32x2_t>().read_unaligned());
                    chunk([vcombine_s32(a, b), vcombine_s32(c, d)]);
                }
            }
            for (row, totals) in totals.iter_mut().enumerate() {
                for (totals, [a, b, c, d]) in totals.iter_mut().zip(acc[row / 2]) {
                    *totals = if row % 2 == 0 {
                        [low(a, b), low(c, d)]
                    } else {
                        [high(a, b), high(c, d)]
                    };
                }
            }
        }
        totals
    }
}

#[inline]
#[target_feature(enable = "i8mm")]
fn multiply(mut acc: int32x4_t, rows: int32x4_t, columns: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "smmla {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) acc, in(vreg) rows, in(vreg) columns,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    acc
}
