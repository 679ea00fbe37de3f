//! One `smmla` takes two columns by two rows, eight deep.
//!
//! It wants eight consecutive weights of a column, so a strip is zipped once, on the stack, for all
//! tiles of a block.
//!
//! Registers: 2 × 8 accumulators of 2 × 2, sixteen values of each pair of rows, and the weights of
//! eight steps.

use core::arch::aarch64::*;

use bytemuck::cast;
use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::driver::pointers::Table;
use qmote_kernels::driver::{Strip, Tile};

use super::super::quantized::four;
use super::super::smmla::Smmla;
use super::{Eight, GROUP_BYTES, Loop};
use crate::qgemm::Work;

const DEEPEST: usize = 2048;
/// Eight steps of the depth, for the columns of a panel in pairs.
type Chunk = [[int8x16_t; 4]; COLUMN_BLOCK / 8];

#[derive(Clone, Copy)]
pub struct I8mm(Smmla);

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
        Smmla::new(cpu).filter(|_| is_deep && rows >= 12 && needs_no_copy).map(Self)
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        self.0.enter(body)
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
        // SAFETY: the target has NEON. Each segment of these rows has whole chunks to read,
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
                            acc[vector] =
                                four!(at => self.0.multiply(acc[vector][at], pair, factors[at]));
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
