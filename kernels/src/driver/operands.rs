//! The parts of a GEMM that the driver hands to microkernels and epilogues.

use crate::blocks::BlockWeights;
use crate::{COLUMN_BLOCK, FloatWeights, Layout, Weights};

/// The bytes that one column has in a group of a panel: a float, four int8 weights, or eight of
/// 4 bits.
const COLUMN_BYTES: usize = 4;

/// Where packed weights lie.
#[derive(Clone, Copy)]
pub struct Panels {
    start: *const u8,
    /// The bytes from one [`COLUMN_BLOCK`] of columns to the next.
    stride: usize,
    /// The bytes that one more row of the depth takes in a panel.
    row_bytes: usize,
    /// The number of columns, without padding.
    pub(super) columns: usize,
}

impl Panels {
    /// Of int8 weights in `layout`, which a microkernel knows at compile time. Unless that is
    /// [`Layout::Nr16Kr4`], strips must start at multiples of [`COLUMN_BLOCK`].
    #[inline(always)]
    pub fn int8(weights: &Weights, layout: Layout, depth: usize) -> Self {
        Self {
            start: weights.values.as_ptr().cast(),
            stride: layout.padded_depth(depth).wrapping_mul(COLUMN_BLOCK),
            row_bytes: layout.panel_columns(),
            columns: weights.columns,
        }
    }

    /// Of float weights.
    #[inline(always)]
    pub fn float(weights: &FloatWeights) -> Self {
        Self {
            start: weights.values.as_ptr().cast(),
            stride: weights.panel_stride.wrapping_mul(size_of::<f32>()),
            row_bytes: weights.row_stride.wrapping_mul(size_of::<f32>()),
            columns: weights.columns,
        }
    }

    /// Of 4-bit weights, which are never cut into slabs.
    #[inline(always)]
    pub fn nibbles(weights: &BlockWeights) -> Self {
        Self {
            start: weights.nibbles.as_ptr(),
            stride: weights.blocks.wrapping_mul(weights.block * COLUMN_BLOCK / 2),
            row_bytes: 0,
            columns: weights.columns,
        }
    }

    /// The strip from `column` on, at row `k`, which starts a group.
    #[inline(always)]
    pub(super) fn strip(self, k: usize, column: usize) -> Strip {
        let start = self.start.wrapping_add(k * self.row_bytes);
        let whole = Strip { start, panel_stride: self.stride };
        Strip { start: whole.column(column), ..whole }
    }
}

/// The weights of a strip, in one slab. It starts a panel, or else lies within one.
#[derive(Clone, Copy)]
pub struct Strip {
    /// The first weight of its first column.
    pub start: *const u8,
    panel_stride: usize,
}

impl Strip {
    /// The first weight of the column that lies `offset` columns further, which need not exist.
    #[inline(always)]
    pub fn column(self, offset: usize) -> *const u8 {
        let panel = (offset / COLUMN_BLOCK).wrapping_mul(self.panel_stride);
        self.start.wrapping_add(panel.wrapping_add(offset % COLUMN_BLOCK * COLUMN_BYTES))
    }
}

/// Rows of the left-hand side as they lie in memory, cut to one slab.
#[derive(Clone, Copy)]
pub struct Rows<T> {
    /// The first value.
    pub start: *const T,
    /// The number of rows, which is not 0.
    pub count: usize,
    /// The length of each.
    pub depth: usize,
    /// The distance between two, in values.
    pub stride: usize,
}

impl<T> Rows<T> {
    /// Row `index`.
    ///
    /// # Safety
    ///
    /// `index` is below the count, and the block of these rows is still being computed.
    #[inline(always)]
    pub unsafe fn row<'a>(self, index: usize) -> &'a [T] {
        // SAFETY: the driver lends `count` rows of `depth` values for as long as it works on them.
        unsafe { core::slice::from_raw_parts(self.start.add(index * self.stride), self.depth) }
    }
}

/// Where a block of rows lies in its GEMM.
#[derive(Clone, Copy)]
pub struct Block {
    /// The index of its first row. Convolutions, whose rows all have the same terms, give 0.
    pub first_row: usize,
    /// The number of its rows, which is not 0.
    pub rows: usize,
    /// Where its slab starts in the depth: a multiple of 64.
    pub first_k: usize,
    /// The depth of its slab.
    pub depth: usize,
    /// Whether that is the last slab.
    pub is_last: bool,
}

impl Block {
    /// Rows of the whole depth, whose index does not matter.
    #[inline(always)]
    pub(super) fn whole(rows: usize, depth: usize) -> Self {
        Self { first_row: 0, rows, first_k: 0, depth, is_last: true }
    }
}

/// The outputs of a block or of a tile, all writable.
#[derive(Clone, Copy)]
pub struct Target<T> {
    /// The first.
    pub start: *mut T,
    /// The distance between two rows, in values.
    pub stride: usize,
    /// The number of columns.
    pub columns: usize,
}
