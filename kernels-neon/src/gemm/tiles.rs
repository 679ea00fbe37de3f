//! The order in which the inner loops read the codes of four rows.
//!
//! ```text
//! tile 0: | r0 k0..8 | r1 k0..8 | r2 k0..8 | r3 k0..8 |   step 0
//!         | r0 k8..16 | ...                               step 1
//! tile 1: | r4 k0..8 | ...
//! ```
//!
//! Half a step is an operand of `smmla`, four lanes for `sdot`, or one replicating load.

use core::mem::MaybeUninit;

use qmote_kernels::Matrix;

use super::{RowStep, STEP};
use crate::blocks::padded;

/// The rows in a tile.
pub const TILE_ROWS: usize = 4;

/// One step of a tile, aligned so that it never spans two cache lines.
#[repr(C, align(32))]
pub struct TileStep([RowStep; TILE_ROWS]);

/// Interleaves as many whole tiles of `codes` as fit in `room`, padding the depth with zeros.
pub fn interleave<'a>(codes: Matrix<i8>, room: &'a mut [MaybeUninit<TileStep>]) -> &'a [TileStep] {
    let steps = codes.columns().div_ceil(STEP);
    let tiles = room.len().checked_div(steps).unwrap_or(0).min(codes.rows() / TILE_ROWS);
    let room = &mut room[..tiles * steps];
    for (index, tile) in room.chunks_exact_mut(steps.max(1)).enumerate() {
        let [a, b, c, d] = [0, 1, 2, 3].map(|row| codes.row(index * TILE_ROWS + row).as_chunks());
        for (step, (((a, b), c), d)) in tile.iter_mut().zip(a.0.iter().zip(b.0).zip(c.0).zip(d.0)) {
            step.write(TileStep([*a, *b, *c, *d]));
        }
        if let Some(last) = tile.get_mut(a.0.len()) {
            last.write(TileStep([a.1, b.1, c.1, d.1].map(|rest| padded(rest, 0))));
        }
    }
    // SAFETY: each tile has one step for every whole step of a row and one for the rest, if any.
    unsafe { room.assume_init_ref() }
}
