//! The inner loop of `neon-i8mm`: one `smmla` takes two columns by two rows, eight deep.
//!
//! It wants eight consecutive weights of a column, and a panel has them in two groups of four.
//! Zipping them in the loop would take vector slots from `smmla`, so a slab of the panel is
//! zipped once, on the stack, for all tiles of a block. Single rows go to `sdot`.
//!
//! ```text
//! weights     v0..v7, two columns each
//! input       v8, v9, two rows each
//! accs        v16..v23 for rows 0 and 1, v24..v31 for rows 2 and 3, each a 2 × 2 block
//! ```

use core::arch::aarch64::{int32x4_t, vzip1q_s32, vzip2q_s32};
use core::mem::MaybeUninit;

use super::dotprod;
use super::registers::{clear_tile, each_chunk, inner_loop, load_weights};
use crate::assembly::{lines, op};
use crate::gemm::{Loops, PanelChunk, TileAcc, TileChunk};

pub static LOOPS: Loops =
    Loops { suits: |cpu, _| cpu.has_i8mm(), tile, row: dotprod::row, repack: Some(zip) };

/// Eight columns by two rows.
macro_rules! multiply {
    ([$($acc:literal)*] += $inputs:literal * [$($weights:literal)*]) => {
        concat!($(op!("smmla v", $acc, ".4s, v", $inputs, ".16b, v", $weights, ".16b")),*)
    };
}

/// Chunk `$n` of a tile.
macro_rules! chunk {
    ($n:literal) => {
        lines!(
            op!("ldp q8, q9, [x0, #32 * ", $n, "]"),
            load_weights!($n; (0 1) (2 3) (4 5) (6 7)),
            multiply!([16 17 18 19] += 8 * [0 1 2 3]),
            multiply!([24 25 26 27] += 9 * [0 1 2 3]),
            multiply!([20 21 22 23] += 8 * [4 5 6 7]),
            multiply!([28 29 30 31] += 9 * [4 5 6 7]),
        )
    };
}

/// Stores one row: the first or the second half of each of eight accumulators.
macro_rules! store_row {
    ($half:literal, [$($left:literal $right:literal)*]) => {
        lines!(
            store_row!($half, [0 1 2 3], [$($left)*], [$($right)*]),
            "st1 {{v0.4s-v3.4s}}, [x3], #64",
        )
    };
    ($half:literal, [$($to:literal)*], [$($left:literal)*], [$($right:literal)*]) => {
        concat!($(op!($half, " v", $to, ".2d, v", $left, ".2d, v", $right, ".2d")),*)
    };
}

/// Puts the eight weights of each column of a chunk together.
#[target_feature(enable = "neon")]
fn zip(chunks: &[PanelChunk], zipped: &mut [MaybeUninit<PanelChunk>]) {
    for (zipped, &chunk) in zipped.iter_mut().zip(chunks) {
        let [first, second]: [[int32x4_t; 4]; 2] = bytemuck::cast(chunk);
        let four_columns =
            |at: usize| [vzip1q_s32(first[at], second[at]), vzip2q_s32(first[at], second[at])];
        let chunk = [four_columns(0), four_columns(1), four_columns(2), four_columns(3)];
        zipped.write(bytemuck::cast(chunk));
    }
}

/// # Safety
///
/// The arguments are as [`Loops::tile`] describes, and the CPU has `smmla`.
#[target_feature(enable = "neon,i8mm")]
unsafe fn tile(
    inputs: *const TileChunk,
    panel: *const PanelChunk,
    chunks: usize,
    acc: &mut TileAcc,
) {
    // SAFETY: it reads that many chunks of each side, and writes the tile's accumulators.
    unsafe {
        inner_loop!(
            (inputs, panel, chunks, acc.as_mut_ptr()),
            clear_tile!(),
            each_chunk!(chunk, inputs 32, unroll 8 = [0 1 2 3 4 5 6 7]),
            store_row!("zip1", [16 17 18 19 20 21 22 23]),
            store_row!("zip2", [16 17 18 19 20 21 22 23]),
            store_row!("zip1", [24 25 26 27 28 29 30 31]),
            store_row!("zip2", [24 25 26 27 28 29 30 31]),
        );
    }
}
