//! Cuts a packed block into strips and tiles.

use core::mem::MaybeUninit;

use super::{Block, Epilogue, Microkernel, Panels, Target, Tile};
use crate::COLUMN_BLOCK;

/// Runs `$body` with `$size` as a constant, for each size in `$sizes`, the largest first.
macro_rules! each_size {
    ($size:ident in $sizes:expr, of [$($known:literal)*] => $body:expr) => {
        const {
            let known = 0 $(+ contains($sizes, $known) as usize)*;
            assert!(known == $sizes.len(), "the driver has no such tile size");
        };
        $(if const { contains($sizes, $known) } {
            const $size: usize = $known;
            $body
        })*
    };
}

const fn contains(sizes: &[usize], size: usize) -> bool {
    match sizes {
        [] => false,
        [first, rest @ ..] => *first == size || contains(rest, size),
    }
}

const fn is_smallest(sizes: &[usize], size: usize) -> bool {
    sizes[sizes.len() - 1] == size
}

/// Whether strips of this width, and so those after them, start a panel or lie within one.
const fn keeps_to_panels<K: Microkernel>(width: usize) -> bool {
    let (columns, is_narrowest) = (width.saturating_mul(K::LANES), is_smallest(K::WIDTHS, width));
    // Behind a strip that is one vector wider, it can only take the last columns.
    let is_last = K::PADDED && contains(K::WIDTHS, width + 1);
    let is_whole = columns.is_multiple_of(COLUMN_BLOCK);
    width == 1 || COLUMN_BLOCK.is_multiple_of(columns) || !is_narrowest && (is_whole || is_last)
}

/// Computes all columns of a packed block.
///
/// # Safety
///
/// `kernel` has just packed `block`, and `epilogue` is of the same GEMM. `target` has a row for
/// each of the block's, and no more columns than the weights.
#[inline(always)]
pub(super) unsafe fn multiply<K: Microkernel, E: Epilogue<K>>(
    kernel: K,
    epilogue: E,
    packed: K::Packed,
    block: Block,
    target: Target<E::Output>,
) {
    const { assert!(!K::ONE_TILE || K::HEIGHTS.len() == 1) };
    let mut scratch = MaybeUninit::uninit();
    // SAFETY: the block is packed, and `scratch` lives until this function returns.
    let terms = unsafe { epilogue.block(kernel, packed, block, scratch.as_mut_ptr()) };
    let nest = Nest::<K, E> { kernel, packed, panels: kernel.panels(), terms, block, target };
    let mut column = 0;
    each_size!(NV in K::WIDTHS, of [16 8 4 3 2 1] => column = nest.strips::<NV>(column));
    debug_assert_eq!(column, target.columns);
}

/// The arguments of [`multiply`], which alone makes one, with its promises.
#[derive(Clone, Copy)]
struct Nest<K: Microkernel, E: Epilogue<K>> {
    kernel: K,
    packed: K::Packed,
    panels: Panels,
    terms: E::Block,
    block: Block,
    target: Target<E::Output>,
}

impl<K: Microkernel, E: Epilogue<K>> Nest<K, E> {
    /// Computes strips of `NV` vectors from `column` on, and returns the first column that is left.
    #[inline(always)]
    fn strips<const NV: usize>(&self, mut column: usize) -> usize {
        // Not a compile-time error, since those are also raised for sizes that are never run.
        assert!(const { keeps_to_panels::<K>(NV) }, "a strip would straddle two panels");
        let (lanes, end) = (self.kernel.lanes(self.block.rows), self.target.columns);
        let is_narrowest = const { is_smallest(K::WIDTHS, NV) };
        let fewest = match K::PADDED {
            _ if is_narrowest => 1,
            true => (NV - 1) * lanes + 1,
            false => NV * lanes,
        };
        while end - column >= fewest {
            let columns =
                if fewest == NV * lanes { fewest } else { (end - column).min(NV * lanes) };
            self.kernel.enter_strip(
                #[inline(always)]
                move || self.strip::<NV>(column, columns),
            );
            column += columns;
        }
        column
    }

    /// Takes a copy, which stays in registers while outputs are stored.
    #[inline(always)]
    fn strip<const NV: usize>(self, column: usize, columns: usize) {
        let weights = self.panels.strip(self.block.first_k, column);
        // SAFETY: `strips` starts each strip at a column that exists, after whole vectors.
        let mut terms = [unsafe { E::columns(&self.terms, column, columns) }; NV];
        let mut vector = 1;
        while vector < NV {
            let offset = vector * K::LANES;
            // SAFETY: each vector starts with a column, except in a narrowest strip, and that lies
            // in the panel of its first column.
            terms[vector] =
                unsafe { E::columns(&self.terms, column + offset, columns.saturating_sub(offset)) };
            vector += 1;
        }
        // SAFETY: these are the weights of a strip of the packed block.
        unsafe { self.kernel.pack_strip(self.packed, weights) };
        let mut tile = Tile { packed: self.packed, row: 0, rows: 0, column, columns, weights };
        each_size!(MR in K::HEIGHTS, of [8 6 4 3 2 1] => self.tiles::<MR, NV>(&mut tile, &terms));
    }

    /// Computes tiles of `MR` rows from `tile` down, and moves that past them.
    #[inline(always)]
    fn tiles<const MR: usize, const NV: usize>(
        &self,
        tile: &mut Tile<K::Packed>,
        columns: &[E::Columns; NV],
    ) {
        let is_partial = const { is_smallest(K::HEIGHTS, MR) && MR > 1 };
        let Target { start, stride, .. } = self.target;
        let mut start = start.wrapping_add(tile.row.wrapping_mul(stride)).wrapping_add(tile.column);
        while self.block.rows - tile.row >= if is_partial { 1 } else { MR } {
            tile.rows = match is_partial {
                true if K::ONE_TILE => self.block.rows,
                true => MR.min(self.block.rows - tile.row),
                false => MR,
            };
            let target = Target { start, stride, columns: tile.columns };
            let seeds = E::seeds(&self.terms, columns, tile.rows, target);
            let mut accumulators = [const { MaybeUninit::uninit() }; MR];
            let rows = tile.row..tile.row + tile.rows;
            // SAFETY: the tile lies in the packed block and strip, below those that have run, and
            // `target` is where its rows and columns meet in the block's outputs.
            unsafe {
                self.kernel.tile::<MR, NV>(*tile, seeds, &mut accumulators);
                E::store::<MR, NV>(&self.terms, columns, rows, &mut accumulators, target);
            }
            (tile.row, start) = (tile.row + tile.rows, start.wrapping_add(MR.wrapping_mul(stride)));
            if const { K::ONE_TILE } {
                break;
            }
        }
    }
}
