//! What the microkernels for 4-bit weights share: rows that are read where they lie.

use super::{Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Tile};
use crate::MatrixMut;
use crate::blocks::BlockGemm;

/// A block of rows of this many words stays in the level 2 cache of any core.
const BLOCK_WORDS: usize = 32 * 1024;

/// Where the operands of a tile start.
#[derive(Clone, Copy)]
pub struct Operands<const MR: usize> {
    /// Those past the end of the block repeat its last.
    pub rows: [*const u32; MR],
    /// The weights.
    pub weights: super::Strip,
    /// The first column.
    pub column: usize,
}

/// An inner loop over the whole depth. A value is the proof that this CPU can run it.
pub trait Loop: Copy {
    /// As those of a [`Microkernel`], like the rest.
    type Seed: Copy;
    /// The sums of some columns.
    type Vector: Copy;
    /// How many those are.
    const LANES: usize;
    /// The rows in a tile.
    const HEIGHTS: &[usize];
    /// The vectors in a strip.
    const WIDTHS: &[usize];

    /// Runs the work on a block of rows in a function of its own.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    /// Computes a tile.
    ///
    /// # Safety
    ///
    /// The operands are those of a tile of `gemm`, which lies in whole panels.
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        gemm: &BlockGemm,
        operands: Operands<MR>,
        seeds: [Self::Seed; NV],
    ) -> [[Self::Vector; NV]; MR];
}

/// A [`Loop`] as a microkernel.
#[derive(Clone, Copy)]
pub struct Nibbles<'a, L> {
    /// The inner loop.
    pub inner: L,
    /// What it computes.
    pub gemm: &'a BlockGemm<'a>,
}

/// Runs a whole GEMM.
#[inline(always)]
pub fn gemm<'a, L: Loop>(
    inner: L,
    epilogue: impl Epilogue<Nibbles<'a, L>, Output = f32>,
    gemm: &'a BlockGemm<'a>,
    output: &mut MatrixMut<f32>,
) {
    // SAFETY: these are the GEMM's own rows, and an epilogue takes its terms from the microkernel.
    unsafe { super::gemm(Nibbles { inner, gemm }, epilogue, gemm.rows(), output) };
}

impl<L: Loop> Microkernel for Nibbles<'_, L> {
    type Input = u32;
    type Scratch = ();
    type Packed = Rows<u32>;
    type Seed = L::Seed;
    type Vector = L::Vector;

    const HEIGHTS: &'static [usize] = L::HEIGHTS;
    const WIDTHS: &'static [usize] = L::WIDTHS;
    const LANES: usize = L::LANES;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::nibbles(self.gemm.weights())
    }

    #[inline(always)]
    fn max_rows(self, words: usize) -> usize {
        (BLOCK_WORDS / words.max(1)).max(L::HEIGHTS[0])
    }

    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        self.inner.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<u32>, _: Block, _: *mut ()) -> (Rows<u32>, usize) {
        (rows, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed, row, rows: count, column, weights, .. }: Tile<Rows<u32>>,
        seeds: [L::Seed; NV],
        accumulators: &mut Accumulators<L::Vector, MR, NV>,
    ) {
        let mut rows = [packed.start; MR];
        for (at, start) in rows.iter_mut().enumerate() {
            *start = start.wrapping_add((row + at.min(count - 1)) * packed.stride);
        }
        // SAFETY: the rows are the block's, and a `BlockGemm` has whole panels.
        let sums = unsafe { self.inner.tile(self.gemm, Operands { rows, weights, column }, seeds) };
        for (accumulators, sums) in accumulators.iter_mut().zip(sums) {
            accumulators.write(sums);
        }
    }
}
