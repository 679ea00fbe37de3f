//! The inner loops of the int8 GEMM: `vmull` to 16 bits, then `vpadal` to 32.
//!
//! A d register of weights is two columns of four, and meets four values repeated. So an
//! accumulator holds two partial sums for each of two columns, which `vpadd` merges at the end.
//! Products are accumulated only after the next loads, which hides the latency of both.
//!
//! ```text
//! r0  input    r1  weights    r2  chunks    r3  accs
//!
//!             tile, 4 × 4, four times a panel   row, 1 × 16, eight columns at a time
//! weights     d0 d1 | d2 d3                     d2..d5 | d4..d7      first group | second
//! input       d4 | d5,  d6 | d7  (two rows)     d0 | d1
//! products    q4..q7                            q4..q7
//! accs        q8..q15, two to a row             q8..q15
//! ```

use core::mem::MaybeUninit;

use super::routine::{clear, routine};
use crate::assembly::{lines, op, repeat};
use crate::gemm::{Acc, Loops, PanelChunk, RowChunk, TileAcc, TileChunk};

/// Adds two products in each 16-bit lane, where only `2 * -128 * -128` does not fit.
pub static PAIRED: Loops = Loops {
    suits: |_, weights| weights.lowest > i8::MIN,
    tile: tile::<true>,
    row: row::<true>,
    repack: None,
};
/// Right for all weights, at four instructions in place of three.
pub static EXACT: Loops =
    Loops { suits: |_, _| true, tile: tile::<false>, row: row::<false>, repack: None };

/// Each triple is a q register of products, a d register of weights and one of values.
macro_rules! multiply {
    ($op:literal, $(($products:literal, $weights:literal, $inputs:literal))*) => {
        concat!($(op!($op, " q", $products, ", d", $weights, ", d", $inputs)),*)
    };
}

/// Adds the products to four accumulators, in the order in which they were made.
macro_rules! accumulate {
    ([$($acc:literal)*]) => { accumulate!([$($acc)*], [4 5 6 7]) };
    ([$($acc:literal)*], [$($products:literal)*]) => {
        concat!($(op!("vpadal.s16 q", $acc, ", q", $products)),*)
    };
}

/// Multiplies the second group of a chunk. The products are left for `accumulate!($acc)`.
macro_rules! second_group {
    ($acc:tt, $($operands:tt)*) => {
        lines!(
            ".if {paired}",
            multiply!("vmlal.s8", $($operands)*),
            ".else",
            accumulate!($acc),
            multiply!("vmull.s8", $($operands)*),
            ".endif",
        )
    };
}

/// One chunk of two rows of a tile, after accumulating the products that are `$pending`.
macro_rules! two_rows {
    ($acc:tt after $pending:tt) => {
        lines!(
            "vld4.32 {{d4[], d5[], d6[], d7[]}}, [r0]!",
            accumulate!($pending),
            multiply!("vmull.s8", (4, 0, 4)(5, 1, 4)(6, 0, 6)(7, 1, 6)),
            second_group!($acc, (4, 2, 5)(5, 3, 5)(6, 2, 7)(7, 3, 7)),
        )
    };
}

/// One chunk of eight columns of a row, likewise. The two groups share d4 and d5, so the upper
/// columns go first; `$advance` moves the pointers to both.
macro_rules! eight_columns {
    ($acc:tt after $pending:tt, $advance:literal) => {
        lines!(
            op!("vld1.8 {{d2-d5}}, [r1]", $advance),
            accumulate!($pending),
            multiply!("vmull.s8", (4, 4, 0)(5, 5, 0)),
            op!("vld1.8 {{d4-d7}}, [r12]", $advance),
            multiply!("vmull.s8", (6, 2, 0)(7, 3, 0)),
            second_group!($acc, (4, 6, 1)(5, 7, 1)(6, 4, 1)(7, 5, 1)),
        )
    };
}

pub(super) use {accumulate, multiply, second_group};

/// Merges the partial sums of four columns, given as d registers, and stores them.
macro_rules! store_four {
    ($a:literal $b:literal $c:literal $d:literal, $advance:literal) => {
        concat!(
            op!("vpadd.i32 d", $a, ", d", $a, ", d", $b),
            op!("vpadd.i32 d", $b, ", d", $c, ", d", $d),
            op!("vst1.32 {{d", $a, ", d", $b, "}}, [r3]", $advance),
        )
    };
}

/// # Safety
///
/// The arguments are as [`Loops::tile`] describes.
unsafe fn tile<const PAIRED: bool>(
    inputs: *const TileChunk,
    panel: *const PanelChunk,
    chunks: usize,
    acc: &mut TileAcc,
) {
    for column in (0..16).step_by(4) {
        let weights = panel.cast::<[i8; 4]>().wrapping_add(column);
        let acc = acc.as_mut_ptr().cast::<i32>().wrapping_add(column);
        // SAFETY: it reads that many chunks of the tile, and four columns of as many chunks of
        // the panel. It writes those columns of the tile's accumulators.
        unsafe { tile_loop::<PAIRED>(inputs, weights, chunks, acc) };
    }
}

/// # Safety
///
/// The arguments are as [`Loops::row`] describes.
unsafe fn row<const PAIRED: bool>(
    inputs: &[RowChunk],
    panel: &[PanelChunk],
    acc: &mut MaybeUninit<Acc>,
) {
    // SAFETY: it reads the chunks of `inputs`, and as many of the panel, which is no shorter.
    unsafe { row_loop::<PAIRED>(inputs.as_ptr(), panel.as_ptr(), inputs.len(), acc.as_mut_ptr()) }
}

#[unsafe(naked)]
unsafe extern "C" fn tile_loop<const PAIRED: bool>(
    inputs: *const TileChunk,
    weights: *const [i8; 4],
    chunks: usize,
    acc: *mut i32,
) {
    routine!("neon", paired = PAIRED as u8;
        "vpush {{d8-d15}}",
        // The size of a group, and of a row of accumulators.
        "mov r12, #64",
        clear!(4 5 6 7 8 9 10 11 12 13 14 15),
        repeat!("r2", unroll 4,
            "vld1.8 {{d0, d1}}, [r1], r12",
            "vld1.8 {{d2, d3}}, [r1], r12",
            two_rows!([8 9 10 11] after [12 13 14 15]),
            two_rows!([12 13 14 15] after [8 9 10 11]),
        ),
        accumulate!([12 13 14 15]),
        store_four!(16 17 18 19, ", r12"),
        store_four!(20 21 22 23, ", r12"),
        store_four!(24 25 26 27, ", r12"),
        store_four!(28 29 30 31, ""),
        "vpop {{d8-d15}}",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn row_loop<const PAIRED: bool>(
    inputs: *const RowChunk,
    weights: *const PanelChunk,
    chunks: usize,
    acc: *mut Acc,
) {
    routine!("neon", paired = PAIRED as u8;
        "push {{r4, lr}}",
        "vpush {{d8-d15}}",
        // r12 points to the second group, and r4 leads from the middle of a group to the next
        // chunk.
        "add r12, r1, #64",
        "mov r4, #96",
        clear!(4 5 6 7 8 9 10 11 12 13 14 15),
        repeat!("r2", unroll 2,
            "vld2.32 {{d0[], d1[]}}, [r0]!",
            // Each weight is used once, so it comes from far away. A prefetch never faults.
            "pld [r1, #512]",
            eight_columns!([10 11 8 9] after [14 15 12 13], "!"),
            "pld [r12, #512]",
            eight_columns!([14 15 12 13] after [10 11 8 9], ", r4"),
        ),
        accumulate!([14 15 12 13]),
        store_four!(16 17 18 19, "!"),
        store_four!(20 21 22 23, "!"),
        store_four!(24 25 26 27, "!"),
        store_four!(28 29 30 31, ""),
        "vpop {{d8-d15}}",
        "pop {{r4, lr}}",
    )
}
