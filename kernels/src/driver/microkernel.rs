//! What an instruction set supplies: an inner loop, its tile sizes and its packing.

use core::mem::MaybeUninit;

use super::{Block, Panels, Rows, Strip, on_stack};

/// The accumulators of a tile: `NV` vectors for each of `MR` rows.
pub type Accumulators<V, const MR: usize, const NV: usize> = [MaybeUninit<[V; NV]>; MR];

/// Some rows of a packed block, and the strip of weights that they meet.
#[derive(Clone, Copy)]
pub struct Tile<P> {
    /// The block, from [`Microkernel::pack`].
    pub packed: P,
    /// The tile's first row, within the block.
    pub row: usize,
    /// The number of its rows. Only the lowest of the heights can have fewer than `MR`.
    pub rows: usize,
    /// Its first column, within the GEMM.
    pub column: usize,
    /// The number of its columns that exist.
    pub columns: usize,
    /// Their weights.
    pub weights: Strip,
}

/// An inner loop, bound to the weights of one GEMM. A value is the proof that this CPU can run it.
pub trait Microkernel: Copy {
    /// A value of the left-hand side.
    type Input: Copy;
    /// Uninitialized stack memory that it needs for a whole GEMM.
    type Scratch;
    /// A block of rows, ready for [`tile`](Self::tile).
    type Packed: Copy;
    /// What the epilogue gives each vector of a tile to start from, such as its bias.
    type Seed: Copy;
    /// The accumulators of [`LANES`](Self::LANES) columns of one row.
    type Vector: Copy;

    /// The rows in a tile, tallest first, from 8, 6, 4, 3, 2 and 1. The lowest also takes whatever
    /// rows are left.
    const HEIGHTS: &[usize];
    /// The vectors in a strip, widest first, from 16, 8, 4, 3, 2 and 1. The narrowest also takes
    /// whatever columns are left, so it is one vector or lies within one panel.
    const WIDTHS: &[usize];
    /// The columns in a vector.
    const LANES: usize;
    /// Whether the weights are padded, so that any strip may end in a partial vector.
    const PADDED: bool = true;
    /// Whether a block is never more than one tile. Then there is only one height.
    const ONE_TILE: bool = false;

    /// Its weights.
    fn panels(self) -> Panels;

    /// The columns in a vector, for a loop whose width depends on the `rows` in the block.
    #[inline(always)]
    fn lanes(self, _rows: usize) -> usize {
        Self::LANES
    }

    /// The deepest slab, a multiple of 64, if there is a limit.
    #[inline(always)]
    fn max_depth(self) -> Option<usize> {
        None
    }

    /// The most rows of this depth in a block: all of the GEMM's, or at least the tallest tile.
    #[inline(always)]
    fn max_rows(self, _depth: usize) -> usize {
        Self::HEIGHTS[0]
    }

    /// Runs a whole GEMM with its scratch memory.
    #[inline(always)]
    fn with_scratch(self, mut body: impl FnMut(*mut Self::Scratch)) {
        match size_of::<Self::Scratch>() {
            0 => body(core::ptr::dangling_mut()),
            _ => on_stack(body),
        }
    }

    /// Runs the work on one block. This is the place for `#[target_feature]` or `#[inline(never)]`.
    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    /// Runs the work on one strip, likewise.
    #[inline(always)]
    fn enter_strip(self, body: impl FnOnce()) {
        body()
    }

    /// Packs `rows`, and gives the number that it took: all, or else some whole tiles.
    ///
    /// # Safety
    ///
    /// The rows are those of `block`, within [`max_rows`](Self::max_rows) and
    /// [`max_depth`](Self::max_depth). `scratch` is from [`with_scratch`](Self::with_scratch).
    unsafe fn pack(
        self,
        rows: Rows<Self::Input>,
        block: Block,
        scratch: *mut Self::Scratch,
    ) -> (Self::Packed, usize);

    /// Rearranges the weights of a strip once for all its tiles, if the inner loop needs that.
    ///
    /// # Safety
    ///
    /// The strip is one of the block that was packed last.
    #[inline(always)]
    unsafe fn pack_strip(self, _packed: Self::Packed, _weights: Strip) {}

    /// The inner loop. It writes a row of `accumulators` for each row of the tile.
    ///
    /// # Safety
    ///
    /// The tile lies in the block that was packed last and in the strip that was packed last, and
    /// the tiles above it in that strip have run. `MR` and `NV` are among the kernel's sizes.
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Self::Packed>,
        seeds: [Self::Seed; NV],
        accumulators: &mut Accumulators<Self::Vector, MR, NV>,
    );
}
