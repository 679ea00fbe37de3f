//! What turns accumulators into outputs.

use core::ops::Range;

use super::{Accumulators, Block, Microkernel, Target};

/// The epilogue of one GEMM, for the accumulators of microkernel `K`.
///
/// It looks up the terms of a row once for each block, and those of a column once for each strip.
/// The portable kernels define its arithmetic.
pub trait Epilogue<K: Microkernel>: Copy {
    /// A value of the result.
    type Output: Copy;
    /// Uninitialized stack memory that it needs for a block.
    type Scratch;
    /// What it knows of a block of rows.
    type Block: Copy;
    /// What it knows of one vector of columns.
    type Columns: Copy;

    /// Whether the output can hold accumulators from one slab to the next.
    const RESUMES: bool = false;

    /// Starts a block.
    ///
    /// # Safety
    ///
    /// `kernel` is of the same GEMM and has packed `block`. `scratch` is valid until the block
    /// ends.
    unsafe fn block(
        self,
        kernel: K,
        packed: K::Packed,
        block: Block,
        scratch: *mut Self::Scratch,
    ) -> Self::Block;

    /// Starts the vector at `column`, from where `left` columns of the strip exist.
    ///
    /// # Safety
    ///
    /// `column` is a multiple of the lanes, in a panel that exists.
    unsafe fn columns(block: &Self::Block, column: usize, left: usize) -> Self::Columns;

    /// Starts a tile of `rows` rows.
    fn seeds<const NV: usize>(
        block: &Self::Block,
        columns: &[Self::Columns; NV],
        rows: usize,
        target: Target<Self::Output>,
    ) -> [K::Seed; NV];

    /// Finishes the tile that has `rows` of the block.
    ///
    /// # Safety
    ///
    /// The microkernel has computed that tile from its [`seeds`](Self::seeds), and `target` is its
    /// part of the output.
    unsafe fn store<const MR: usize, const NV: usize>(
        block: &Self::Block,
        columns: &[Self::Columns; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<K::Vector, MR, NV>,
        target: Target<Self::Output>,
    );
}
