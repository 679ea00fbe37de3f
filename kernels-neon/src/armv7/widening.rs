//! The inner loops of the int8 product: `vmull` to 16 bits, then `vpadal` to 32.
//!
//! A d register of weights is two columns of four, and meets four codes repeated. So an
//! accumulator holds two partial sums for each of two columns, which `vpadd` merges at the end.
//! Products are accumulated only after the next loads, which hides the latency of both.
//!
//! ```text
//! r0  codes    r1  weights    r2  steps    r3  sums
//!
//!             tile, 4 × 4, four times a panel   row, 1 × 16, eight columns at a time
//! weights     d0 d1 | d2 d3                     d2..d5 | d4..d7      first group | second
//! codes       d4 | d5,  d6 | d7  (two rows)     d0 | d1
//! products    q4..q7                            q4..q7
//! sums        q8..q15, two to a row             q8..q15
//! ```

use core::mem::MaybeUninit;

use super::routine::{clear, routine};
use crate::assembly::{lines, op, repeat};
use crate::gemm::{Loops, PanelStep, RowStep, Sums, TileStep, TileSums};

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

/// Each triple is a q register of products, a d register of weights and one of codes.
macro_rules! multiply {
    ($op:literal, $(($products:literal, $weights:literal, $codes:literal))*) => {
        concat!($(op!($op, " q", $products, ", d", $weights, ", d", $codes)),*)
    };
}

/// Adds the products to four accumulators, in the order in which they were made.
macro_rules! accumulate {
    ([$($sums:literal)*]) => { accumulate!([$($sums)*], [4 5 6 7]) };
    ([$($sums:literal)*], [$($products:literal)*]) => {
        concat!($(op!("vpadal.s16 q", $sums, ", q", $products)),*)
    };
}

/// Multiplies the second group of a step. The products are left for `accumulate!($sums)`.
macro_rules! second_group {
    ($sums:tt, $($operands:tt)*) => {
        lines!(
            ".if {paired}",
            multiply!("vmlal.s8", $($operands)*),
            ".else",
            accumulate!($sums),
            multiply!("vmull.s8", $($operands)*),
            ".endif",
        )
    };
}

/// One step of two rows of a tile, after accumulating the products that are `$pending`.
macro_rules! two_rows {
    ($sums:tt after $pending:tt) => {
        lines!(
            "vld4.32 {{d4[], d5[], d6[], d7[]}}, [r0]!",
            accumulate!($pending),
            multiply!("vmull.s8", (4, 0, 4)(5, 1, 4)(6, 0, 6)(7, 1, 6)),
            second_group!($sums, (4, 2, 5)(5, 3, 5)(6, 2, 7)(7, 3, 7)),
        )
    };
}

/// One step of eight columns of a row, likewise. The two groups share d4 and d5, so the upper
/// columns go first; `$advance` moves the pointers to both.
macro_rules! eight_columns {
    ($sums:tt after $pending:tt, $advance:literal) => {
        lines!(
            op!("vld1.8 {{d2-d5}}, [r1]", $advance),
            accumulate!($pending),
            multiply!("vmull.s8", (4, 4, 0)(5, 5, 0)),
            op!("vld1.8 {{d4-d7}}, [r12]", $advance),
            multiply!("vmull.s8", (6, 2, 0)(7, 3, 0)),
            second_group!($sums, (4, 6, 1)(5, 7, 1)(6, 4, 1)(7, 5, 1)),
        )
    };
}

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
    codes: *const TileStep,
    panel: *const PanelStep,
    steps: usize,
    sums: &mut TileSums,
) {
    for column in (0..16).step_by(4) {
        let weights = panel.cast::<[i8; 4]>().wrapping_add(column);
        let sums = sums.as_mut_ptr().cast::<i32>().wrapping_add(column);
        // SAFETY: it reads that many steps of the tile, and four columns of as many steps of
        // the panel. It writes those columns of the tile's sums.
        unsafe { tile_loop::<PAIRED>(codes, weights, steps, sums) };
    }
}

/// # Safety
///
/// The arguments are as [`Loops::row`] describes.
unsafe fn row<const PAIRED: bool>(
    codes: &[RowStep],
    panel: &[PanelStep],
    sums: &mut MaybeUninit<Sums>,
) {
    // SAFETY: it reads the steps of `codes`, and as many of the panel, which is no shorter.
    unsafe { row_loop::<PAIRED>(codes.as_ptr(), panel.as_ptr(), codes.len(), sums.as_mut_ptr()) }
}

#[unsafe(naked)]
unsafe extern "C" fn tile_loop<const PAIRED: bool>(
    codes: *const TileStep,
    weights: *const [i8; 4],
    steps: usize,
    sums: *mut i32,
) {
    routine!("neon", paired = PAIRED as u8;
        "vpush {{d8-d15}}",
        // The size of a group, and of a row of sums.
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
    codes: *const RowStep,
    weights: *const PanelStep,
    steps: usize,
    sums: *mut Sums,
) {
    routine!("neon", paired = PAIRED as u8;
        "push {{r4, lr}}",
        "vpush {{d8-d15}}",
        // r12 points to the second group, and r4 leads from the middle of a group to the next step.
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
