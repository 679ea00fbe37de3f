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

use qmote_kernels::driver::Rows;

use super::{RowStep, STEP};
use crate::blocks::padded;

/// The rows in a tile.
pub const TILE_ROWS: usize = 4;

/// One step of a tile, aligned so that it never spans two cache lines.
#[repr(C, align(32))]
pub struct TileStep([RowStep; TILE_ROWS]);

/// Interleaves the whole tiles of `rows`, padding the depth with zeros.
///
/// # Safety
///
/// The rows are readable and not empty, and `target` is writable for the steps of those tiles.
#[inline(never)]
pub unsafe fn interleave(rows: Rows<i8>, target: *mut MaybeUninit<TileStep>) {
    let steps = rows.depth.div_ceil(STEP);
    for index in 0..rows.count / TILE_ROWS {
        // SAFETY: a whole tile has these four rows, and its steps in `target`.
        let ([a, b, c, d], tile) = unsafe {
            let row = |row| rows.row(index * TILE_ROWS + row).as_chunks();
            let tile = core::slice::from_raw_parts_mut(target.add(index * steps), steps);
            ([row(0), row(1), row(2), row(3)], tile)
        };
        for (step, (((a, b), c), d)) in tile.iter_mut().zip(a.0.iter().zip(b.0).zip(c.0).zip(d.0)) {
            step.write(TileStep([*a, *b, *c, *d]));
        }
        if let Some(last) = tile.get_mut(a.0.len()) {
            last.write(TileStep([a.1, b.1, c.1, d.1].map(|rest| padded(rest, 0))));
        }
    }
}
