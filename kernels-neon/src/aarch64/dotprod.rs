//! The inner loops of `neon-dotprod`: one `sdot` takes four columns of a group by four codes.
//!
//! ```text
//!             tile, 4 × 16                      row, 1 × 16
//! weights     v0..v3 | v4..v7                   v0..v3 | v4..v7      first group | second
//! codes       v8, v9, two rows each             v8
//! sums        v16..v31, four to a row           v16..v19 | v20..v23
//! ```

use core::mem::MaybeUninit;

use super::registers::{clear, clear_tile, each_step, inner_loop, load_weights};
use crate::assembly::{lines, op};
use crate::gemm::{Loops, PanelStep, RowStep, Sums, TileStep, TileSums};

pub static LOOPS: Loops = Loops { suits: |cpu, _| cpu.has_dotprod(), tile, row, repack: None };

/// One group of one row: all 16 columns by the four codes in one lane.
macro_rules! dot {
    ([$($sums:literal)*] += [$($weights:literal)*] * $codes:literal[$lane:literal]) => {
        concat!($(op!("sdot v", $sums, ".4s, v", $weights, ".16b, v", $codes, ".4b[", $lane, "]")),*)
    };
}

/// Step `$n` of a tile. So that an in-order core never waits for a load, v8 and the first group
/// are already there: each step fetches them for the next, as their registers come free.
macro_rules! tile_step {
    ($n:literal) => {
        tile_step!($n,
            load_weights!(concat!($n, " + 1"); (0 1)),
            lines!(
                op!("ldr q8, [x0, #32 * ", $n, " + 32]"),
                load_weights!(concat!($n, " + 1"); (2 3)),
            )
        )
    };
    (last) => { tile_step!(0, "", "") };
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
unsafe fn tile(codes: *const TileStep, panel: *const PanelStep, steps: usize, sums: &mut TileSums) {
    // SAFETY: it reads that many steps of each side, and writes the tile's sums. There is at least
    // one step, and the last loads nothing ahead.
    unsafe {
        inner_loop!(
            (codes, panel, steps - 1, sums.as_mut_ptr()),
            "ldr q8, [x0]",
            load_weights!(0; (0 1) (2 3)),
            clear_tile!(),
            each_step!(tile_step, codes 32, unroll 4 = [0 1 2 3]),
            tile_step!(last),
            "st1 {{v16.4s-v19.4s}}, [x3], #64",
            "st1 {{v20.4s-v23.4s}}, [x3], #64",
            "st1 {{v24.4s-v27.4s}}, [x3], #64",
            "st1 {{v28.4s-v31.4s}}, [x3]",
        );
    }
}

/// Step `$n` of a row. Each group has accumulators of its own, so that eight chains hide the
/// latency of `sdot`. Single loads take more instructions than `ldp`, and fewer cycles on the
/// Cortex-A55.
macro_rules! row_step {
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
pub unsafe fn row(codes: &[RowStep], panel: &[PanelStep], sums: &mut MaybeUninit<Sums>) {
    // SAFETY: it reads the steps of `codes`, and as many of the panel, which is no shorter.
    unsafe {
        inner_loop!(
            (codes.as_ptr(), panel.as_ptr(), codes.len(), sums.as_mut_ptr()),
            clear!(16 17 18 19 20 21 22 23),
            each_step!(row_step, codes 8, unroll 4 = [0 1 2 3]),
            "add v16.4s, v16.4s, v20.4s",
            "add v17.4s, v17.4s, v21.4s",
            "add v18.4s, v18.4s, v22.4s",
            "add v19.4s, v19.4s, v23.4s",
            "st1 {{v16.4s-v19.4s}}, [x3]",
        );
    }
}
