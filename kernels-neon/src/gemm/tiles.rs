//! The order in which the inner loops read the values of four rows.
//!
//! ```text
//! tile 0: | r0 k0..8 | r1 k0..8 | r2 k0..8 | r3 k0..8 |   chunk 0
//!         | r0 k8..16 | ...                               chunk 1
//! tile 1: | r4 k0..8 | ...
//! ```
//!
//! Half a chunk is an operand of `smmla`, four lanes for `sdot`, or one replicating load.

use core::mem::MaybeUninit;

use qmote_kernels::driver::Rows;

use super::{CHUNK, RowChunk};
use crate::blocks::padded;

/// The rows in a tile.
pub const TILE_ROWS: usize = 4;

/// One chunk of a tile, aligned so that it never spans two cache lines.
#[repr(C, align(32))]
pub struct TileChunk([RowChunk; TILE_ROWS]);

/// Interleaves the whole tiles of `rows`, padding the depth with zeros.
///
/// # Safety
///
/// The rows are readable and not empty, and `target` is writable for the chunks of those tiles.
#[inline(never)]
pub unsafe fn interleave(rows: Rows<i8>, target: *mut MaybeUninit<TileChunk>) {
    let chunks = rows.depth.div_ceil(CHUNK);
    for index in 0..rows.count / TILE_ROWS {
        // SAFETY: a whole tile has these four rows, and its chunks in `target`.
        let ([a, b, c, d], tile) = unsafe {
            let row = |row| rows.row(index * TILE_ROWS + row).as_chunks();
            let tile = core::slice::from_raw_parts_mut(target.add(index * chunks), chunks);
            ([row(0), row(1), row(2), row(3)], tile)
        };
        for (chunk, (((a, b), c), d)) in tile.iter_mut().zip(a.0.iter().zip(b.0).zip(c.0).zip(d.0))
        {
            chunk.write(TileChunk([*a, *b, *c, *d]));
        }
        if let Some(last) = tile.get_mut(a.0.len()) {
            last.write(TileChunk([a.1, b.1, c.1, d.1].map(|rest| padded(rest, 0))));
        }
    }
}
