//! `smull` to 16 bits, then `sadalp` to 32.
//!
//! Half a register of weights is two columns of four, and meets four values repeated. So an
//! accumulator holds two partial sums for each of two columns, which `addp` merges at the end.
//!
//! Registers: 4 × 4 accumulators, the weights of two groups, four of values and eight of products.

use core::arch::aarch64::*;
use core::arch::asm;

use qmote_kernels::driver::Tile;
use qmote_kernels::driver::pointers::Table;

use super::{Eight, GROUP_BYTES, Loop};
use crate::assembly::{lines, op};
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
                    if let (Some(acc), Some(rows)) = (acc.as_mut_array(), rows.as_mut_array()) {
                        add_to_four(acc, rows, factors);
                        continue;
                    }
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

/// Adds two groups of four rows, and moves them on. Two rows go together, which leaves an in-order
/// core eight instructions between a product and its use.
///
/// # Safety
///
/// The rows have those values.
#[inline(always)]
unsafe fn add_to_four(
    acc: &mut [[int32x4_t; 4]; 4],
    rows: &mut [*const i32; 4],
    factors: [[int8x16_t; 2]; 2],
) {
    macro_rules! multiply {
        ($op:literal, $(($low:literal $high:literal, $weights:literal, $values:literal))*) => {
            concat!($(
                op!($op, " v", $low, ".8h, v", $weights, ".8b, v", $values, ".8b"),
                op!($op, "2 v", $high, ".8h, v", $weights, ".16b, v", $values, ".16b"),
            )*)
        };
        () => {
            concat!(
                multiply!("smull", (8 9, 0, 4) (10 11, 1, 4) (12 13, 0, 6) (14 15, 1, 6)),
                multiply!("smlal", (8 9, 2, 5) (10 11, 3, 5) (12 13, 2, 7) (14 15, 3, 7)),
            )
        };
    }
    macro_rules! accumulate {
        ($($acc:literal)*) => { accumulate!([$($acc)*], [8 9 10 11 12 13 14 15]) };
        ([$($acc:literal)*], [$($products:literal)*]) => {
            concat!($(op!("sadalp v", $acc, ".4s, v", $products, ".8h")),*)
        };
    }
    let [a, b, c, d] = acc;
    // SAFETY: it reads only those values.
    unsafe {
        asm!(
            lines!(
                "ld2r {{v4.4s, v5.4s}}, [{0}], #8",
                "ld2r {{v6.4s, v7.4s}}, [{1}], #8",
                multiply!(),
                "ld2r {{v4.4s, v5.4s}}, [{2}], #8",
                "ld2r {{v6.4s, v7.4s}}, [{3}], #8",
                accumulate!(16 17 18 19 20 21 22 23),
                multiply!(),
                accumulate!(24 25 26 27 28 29 30 31),
            ),
            inout(reg) rows[0], inout(reg) rows[1], inout(reg) rows[2], inout(reg) rows[3],
            in("v0") factors[0][0], in("v1") factors[0][1], in("v2") factors[1][0], in("v3") factors[1][1],
            out("v4") _, out("v5") _, out("v6") _, out("v7") _, out("v8") _, out("v9") _,
            out("v10") _, out("v11") _, out("v12") _, out("v13") _, out("v14") _, out("v15") _,
            inout("v16") a[0], inout("v17") a[1], inout("v18") a[2], inout("v19") a[3],
            inout("v20") b[0], inout("v21") b[1], inout("v22") b[2], inout("v23") b[3],
            inout("v24") c[0], inout("v25") c[1], inout("v26") c[2], inout("v27") c[3],
            inout("v28") d[0], inout("v29") d[1], inout("v30") d[2], inout("v31") d[3],
            options(readonly, nostack, preserves_flags),
        );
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
