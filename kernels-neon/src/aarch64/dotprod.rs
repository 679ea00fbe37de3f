//! The inner loops of `neon-dotprod`: one `sdot` takes four columns of a group by four values.
//!
//! ```text
//!             tile, 4 × 16                      row, 1 × 16
//! weights     v0..v3 | v4..v7                   v0..v3 | v4..v7      first group | second
//! input       v8, v9, two rows each             v8
//! accs        v16..v31, four to a row           v16..v19 | v20..v23
//! ```

use core::mem::MaybeUninit;

use super::registers::{clear, clear_tile, each_chunk, inner_loop, load_weights};
use crate::assembly::{lines, op};
use crate::gemm::{Acc, Loops, PanelChunk, RowChunk, TileAcc, TileChunk};

pub static LOOPS: Loops = Loops { suits: |cpu, _| cpu.has_dotprod(), tile, row, repack: None };

/// One group of one row: all 16 columns by the four values in one lane.
macro_rules! dot {
    ([$($acc:literal)*] += [$($weights:literal)*] * $inputs:literal[$lane:literal]) => {
        concat!($(op!("sdot v", $acc, ".4s, v", $weights, ".16b, v", $inputs, ".4b[", $lane, "]")),*)
    };
}

/// Chunk `$n` of a tile. So that an in-order core never waits for a load, v8 and the first group
/// are already there: each chunk fetches them for the next, as their registers come free.
macro_rules! tile_chunk {
    ($n:literal) => {
        tile_chunk!($n,
            load_weights!(concat!($n, " + 1"); (0 1)),
            lines!(
                op!("ldr q8, [x0, #32 * ", $n, " + 32]"),
                load_weights!(concat!($n, " + 1"); (2 3)),
            )
        )
    };
    (last) => { tile_chunk!(0, "", "") };
    ($n:literal, $ahead:expr, $more_ahead:expr) => {
        lines!(
            op!("ldr q9, [x0, #32 * ", $n, " + 16]"),
            load_weights!($n; (4 5)),
            dot!([16 17 18 19] += [0 1 2 3] * 8[0]),
            dot!([20 21 22 23] += [0 1 2 3] * 8[2]),
            load_weights!($n; (6 7)),
            dot!([24 25 26 27] += [0 1 2 3] * 9[0]),
            dot!([28 29 30 31] += [0 1 2 3] * 9[2]),
            $ahead,
            dot!([16 17 18 19] += [4 5 6 7] * 8[1]),
            dot!([20 21 22 23] += [4 5 6 7] * 8[3]),
            $more_ahead,
            dot!([24 25 26 27] += [4 5 6 7] * 9[1]),
            dot!([28 29 30 31] += [4 5 6 7] * 9[3]),
        )
    };
}

/// # Safety
///
/// The arguments are as [`Loops::tile`] describes, and the CPU has `sdot`.
#[target_feature(enable = "dotprod")]
unsafe fn tile(
    inputs: *const TileChunk,
    panel: *const PanelChunk,
    chunks: usize,
    acc: &mut TileAcc,
) {
    // SAFETY: it reads that many chunks of each side, and writes the tile's accumulators. There is
    // at least one chunk, and the last loads nothing ahead.
    unsafe {
        inner_loop!(
            (inputs, panel, chunks - 1, acc.as_mut_ptr()),
            "ldr q8, [x0]",
            load_weights!(0; (0 1) (2 3)),
            clear_tile!(),
            each_chunk!(tile_chunk, inputs 32, unroll 4 = [0 1 2 3]),
            tile_chunk!(last),
            "st1 {{v16.4s-v19.4s}}, [x3], #64",
            "st1 {{v20.4s-v23.4s}}, [x3], #64",
            "st1 {{v24.4s-v27.4s}}, [x3], #64",
            "st1 {{v28.4s-v31.4s}}, [x3]",
        );
    }
}

/// Chunk `$n` of a row. Each group has accumulators of its own, so that eight chains hide the
/// latency of `sdot`. Single loads take more instructions than `ldp`, and fewer cycles on the
/// Cortex-A55.
macro_rules! row_chunk {
    ($n:literal) => {
        lines!(
            op!("ldr d8, [x0, #8 * ", $n, "]"),
            load_weights!($n; 0 1 2 3 4 5 6 7),
            dot!([16 17 18 19] += [0 1 2 3] * 8[0]),
            dot!([20 21 22 23] += [4 5 6 7] * 8[1]),
        )
    };
}

/// # Safety
///
/// The arguments are as [`Loops::row`] describes, and the CPU has `sdot`.
#[target_feature(enable = "dotprod")]
pub unsafe fn row(inputs: &[RowChunk], panel: &[PanelChunk], acc: &mut MaybeUninit<Acc>) {
    // SAFETY: it reads the chunks of `inputs`, and as many of the panel, which is no shorter.
    unsafe {
        inner_loop!(
            (inputs.as_ptr(), panel.as_ptr(), inputs.len(), acc.as_mut_ptr()),
            clear!(16 17 18 19 20 21 22 23),
            each_chunk!(row_chunk, inputs 8, unroll 4 = [0 1 2 3]),
            "add v16.4s, v16.4s, v20.4s",
            "add v17.4s, v17.4s, v21.4s",
            "add v18.4s, v18.4s, v22.4s",
            "add v19.4s, v19.4s, v23.4s",
            "st1 {{v16.4s-v19.4s}}, [x3]",
        );
    }
}
