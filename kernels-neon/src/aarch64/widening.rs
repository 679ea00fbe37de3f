//! The inner loops of `neon`: `smull` to 16 bits, then `sadalp` to 32.
//!
//! Half a register of weights is two columns of four, and meets four values repeated. So an
//! accumulator holds two partial sums for each of two columns, which `addp` merges at the end.
//!
//! ```text
//!             tile, 4 × 8, twice a panel        row, 1 × 16
//! weights     v0 v1 | v2 v3                     v0..v3 | v4..v7      first group | second
//! input       v4 | v5,  v6 | v7  (two rows)     v24 | v25
//! products    v8..v15                           v8..v15
//! accs        v16..v31, four to a row           v16..v23
//! ```

use core::mem::MaybeUninit;

use super::registers::{clear, clear_tile, inner_loop};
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

/// Eight registers of products, from four pairs of a register of weights and one of values.
macro_rules! multiply {
    ($op:literal, $a:tt $b:tt $c:tt $d:tt) => {
        concat!(
            multiply!($op => 8 9, $a),
            multiply!($op => 10 11, $b),
            multiply!($op => 12 13, $c),
            multiply!($op => 14 15, $d),
        )
    };
    ($op:literal => $low:literal $high:literal, ($weights:literal, $inputs:literal)) => {
        concat!(
            op!($op, " v", $low, ".8h, v", $weights, ".8b, v", $inputs, ".8b"),
            op!($op, "2 v", $high, ".8h, v", $weights, ".16b, v", $inputs, ".16b"),
        )
    };
}

/// Adds the products to eight accumulators.
macro_rules! accumulate {
    ([$($acc:literal)*]) => { accumulate!([$($acc)*], [8 9 10 11 12 13 14 15]) };
    ([$($acc:literal)*], [$($products:literal)*]) => {
        concat!($(op!("sadalp v", $acc, ".4s, v", $products, ".8h")),*)
    };
}

/// Multiplies both groups of a chunk. The products are left for `accumulate!($acc)`.
macro_rules! both_groups {
    ($acc:tt, [$($first:tt)*], [$($second:tt)*]) => {
        lines!(
            multiply!("smull", $($first)*),
            ".if {paired}",
            multiply!("smlal", $($second)*),
            ".else",
            accumulate!($acc),
            multiply!("smull", $($second)*),
            ".endif",
        )
    };
}

/// One chunk of two rows of a tile, with `$meanwhile` where the values are no longer needed.
macro_rules! two_rows {
    ($acc:tt, $meanwhile:expr) => {
        lines!(
            both_groups!($acc, [(0, 4)(1, 4)(0, 6)(1, 6)], [(2, 5)(3, 5)(2, 7)(3, 7)]),
            $meanwhile,
            accumulate!($acc),
        )
    };
}

/// Merges the partial sums of eight columns, and stores them `$offset` bytes into the accumulators.
macro_rules! store_eight {
    ($a:literal $b:literal $c:literal $d:literal, $offset:literal) => {
        concat!(
            op!("addp v", $a, ".4s, v", $a, ".4s, v", $b, ".4s"),
            op!("addp v", $c, ".4s, v", $c, ".4s, v", $d, ".4s"),
            op!("stp q", $a, ", q", $c, ", [x3, #", $offset, "]"),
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
    for column in [0, 8] {
        let weights = panel.cast::<[i8; 4]>().wrapping_add(column);
        let acc = acc.as_mut_ptr().cast::<i32>().wrapping_add(column);
        // SAFETY: it reads that many chunks of the tile, and eight columns of as many chunks of
        // the panel. It writes those columns of the tile's accumulators.
        unsafe {
            inner_loop!(
                (inputs, weights, chunks, acc, paired = PAIRED as u8),
                clear_tile!(),
                repeat!("x2", unroll 2,
                    "ld4r {{v4.4s-v7.4s}}, [x0], #16",
                    "ldp q0, q1, [x1], #128",
                    "ldp q2, q3, [x1, #-64]",
                    two_rows!([16 17 18 19 20 21 22 23], "ld4r {{v4.4s-v7.4s}}, [x0], #16"),
                    two_rows!([24 25 26 27 28 29 30 31], ""),
                ),
                store_eight!(16 17 18 19, 0),
                store_eight!(20 21 22 23, 64),
                store_eight!(24 25 26 27, 128),
                store_eight!(28 29 30 31, 192),
            );
        }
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
    unsafe {
        inner_loop!(
            (
                inputs.as_ptr(),
                panel.as_ptr(),
                inputs.len(),
                acc.as_mut_ptr(),
                paired = PAIRED as u8
            ),
            clear!(16 17 18 19 20 21 22 23),
            repeat!("x2", unroll 2,
                "ld2r {{v24.4s, v25.4s}}, [x0], #8",
                "ld1 {{v0.16b-v3.16b}}, [x1], #64",
                "ld1 {{v4.16b-v7.16b}}, [x1], #64",
                both_groups!(
                    [16 17 18 19 20 21 22 23],
                    [(0, 24) (1, 24) (2, 24) (3, 24)],
                    [(4, 25) (5, 25) (6, 25) (7, 25)]
                ),
                accumulate!([16 17 18 19 20 21 22 23]),
            ),
            store_eight!(16 17 18 19, 0),
            store_eight!(20 21 22 23, 32),
        );
    }
}
