//! `smull` to 16 bits, then `sadalp` to 32.
//!
//! Half a register of weights is two columns of four, and meets four values repeated. So an
//! accumulator holds two partial sums for each of two columns, which `addp` merges at the end.
//!
//! Registers: 4 × 4 accumulators, the weights of two groups, two of values and four of products.

use core::arch::aarch64::*;
use core::arch::asm;

use qmote_kernels::driver::Tile;
use qmote_kernels::driver::pointers::Table;

use super::{Eight, GROUP_BYTES, Loop};
use crate::qgemm::Work;

#[derive(Clone, Copy)]
pub struct Widening {
    /// Whether two products fit 16 bits, as all do but `2 * -128 * -128`.
    pairs_groups: bool,
}

impl Loop for Widening {
    type Extra = ();
    const GROUP: usize = 4;
    const HEIGHTS: &[usize] = &[4, 1];
    const WIDTHS: &[usize] = &[1];

    #[inline(always)]
    fn new(work: Work) -> Option<Self> {
        Some(Self { pairs_groups: work.layer.gemm().weights().lowest > i8::MIN })
    }

    #[inline(never)]
    fn enter(self, body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        bias: [Eight; NV],
    ) -> [[Eight; NV]; MR] {
        let (table, mut weights, mut totals) = (tile.packed, tile.weights.start, [bias; MR]);
        let groups = table.length.div_ceil(4);
        let (pairs, singles) =
            if self.pairs_groups { (groups / 2, groups % 2) } else { (0, groups) };
        // SAFETY: each segment of these rows has whole groups to read, and together they have no more
        // than the strip. A table has a segment.
        unsafe {
            let zero = vdupq_n_s32(0);
            let [low, high] = bias[0];
            let mut acc = [[
                vzip1q_s32(low, zero),
                vzip2q_s32(low, zero),
                vzip1q_s32(high, zero),
                vzip2q_s32(high, zero),
            ]; MR];
            let mut next = || {
                let group = weights.cast::<[int8x16_t; 2]>().read_unaligned();
                weights = weights.wrapping_add(GROUP_BYTES);
                group
            };
            core::hint::assert_unchecked(table.segments > 0);
            for segment in 0..table.segments {
                let mut rows = table.tile::<i32, MR>(tile.row, segment);
                for _ in 0..pairs {
                    let factors = [next(), next()];
                    acc.iter_mut().zip(&mut rows).for_each(
                        #[inline(always)]
                        |(acc, row)| add::<true>(acc, row, factors),
                    );
                }
                for _ in 0..singles {
                    let factors = [next(); 2];
                    acc.iter_mut().zip(&mut rows).for_each(
                        #[inline(always)]
                        |(acc, row)| add::<false>(acc, row, factors),
                    );
                }
            }
            for (totals, [a, b, c, d]) in totals.iter_mut().zip(acc) {
                totals[0] = [vpaddq_s32(a, b), vpaddq_s32(c, d)];
            }
        }
        totals
    }
}

/// Adds one group of a row, or with `PAIR` two, and moves the row on. The order leaves an in-order
/// core four instructions between a product and its use.
///
/// # Safety
///
/// The row has those values.
#[inline(always)]
unsafe fn add<const PAIR: bool>(
    acc: &mut [int32x4_t; 4],
    row: &mut *const i32,
    factors: [[int8x16_t; 2]; 2],
) {
    // SAFETY: it reads only those values.
    unsafe {
        let values = match PAIR {
            true => vld2q_dup_s32(*row),
            false => {
                int32x4x2_t(vdupq_n_s32(row.read_unaligned()), vdupq_n_s32(row.read_unaligned()))
            }
        };
        *row = row.add(1 + usize::from(PAIR));
        asm!(
            "smull {p0:v}.8h, {w0:v}.8b, {x:v}.8b",
            "smull2 {p1:v}.8h, {w0:v}.16b, {x:v}.16b",
            "smull {p2:v}.8h, {w1:v}.8b, {x:v}.8b",
            "smull2 {p3:v}.8h, {w1:v}.16b, {x:v}.16b",
            ".if {pair}",
            "smlal {p0:v}.8h, {w2:v}.8b, {y:v}.8b",
            "smlal2 {p1:v}.8h, {w2:v}.16b, {y:v}.16b",
            "smlal {p2:v}.8h, {w3:v}.8b, {y:v}.8b",
            "smlal2 {p3:v}.8h, {w3:v}.16b, {y:v}.16b",
            ".endif",
            "sadalp {a0:v}.4s, {p0:v}.8h",
            "sadalp {a1:v}.4s, {p1:v}.8h",
            "sadalp {a2:v}.4s, {p2:v}.8h",
            "sadalp {a3:v}.4s, {p3:v}.8h",
            a0 = inout(vreg) acc[0], a1 = inout(vreg) acc[1], a2 = inout(vreg) acc[2], a3 = inout(vreg) acc[3],
            w0 = in(vreg) factors[0][0], w1 = in(vreg) factors[0][1], w2 = in(vreg) factors[1][0], w3 = in(vreg) factors[1][1],
            x = in(vreg) values.0, y = in(vreg) values.1,
            p0 = out(vreg) _, p1 = out(vreg) _, p2 = out(vreg) _, p3 = out(vreg) _,
            pair = const PAIR as u8,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
}
