//! Cuts the left-hand side of a GEMM into slabs of the depth and blocks of rows.

use core::mem::MaybeUninit;

use super::{Block, Epilogue, Microkernel, Rows, Target, tiles};
use crate::{Matrix, MatrixMut};

/// Multiplies `lhs` by the microkernel's weights, as far as `output` reaches.
///
/// Returns `false` and leaves `output` alone if that takes slabs and the epilogue cannot resume.
///
/// # Safety
///
/// `kernel` and `epilogue` are of one GEMM, and `lhs` is its left-hand side. It may be only some of
/// the rows if neither has terms for each row.
#[inline(always)]
pub unsafe fn gemm<K: Microkernel, E: Epilogue<K>>(
    kernel: K,
    epilogue: E,
    lhs: Matrix<K::Input>,
    output: &mut MatrixMut<E::Output>,
) -> bool {
    let (rows, total) = (lhs.rows().min(output.rows()), lhs.columns());
    let slab = match kernel.max_depth() {
        Some(most) if total > most && !E::RESUMES => return false,
        Some(most) if total > most => total.div_ceil(total.div_ceil(most)).next_multiple_of(64),
        _ => total,
    };
    let columns = kernel.panels().columns.min(output.columns());
    let target = Target { start: output.as_mut_ptr(), stride: output.stride(), columns };
    kernel.with_scratch(
        #[inline(always)]
        |scratch| {
            let mut first_k = 0;
            loop {
                let depth = slab.min(total - first_k);
                let is_last = !E::RESUMES || first_k + depth == total;
                let (most, mut first_row) = (kernel.max_rows(depth), 0);
                while first_row < rows {
                    let count = block_rows::<K>(rows - first_row, most);
                    let start = lhs.as_ptr().wrapping_add(first_row * lhs.stride() + first_k);
                    let rows = Rows { start, count, depth, stride: lhs.stride() };
                    let block = Block { first_row, rows: count, first_k, depth, is_last };
                    let start = target.start.wrapping_add(first_row * target.stride);
                    let target = Target { start, ..target };
                    // SAFETY: both matrices have these rows, and the block is within the
                    // microkernel's limits.
                    first_row += unsafe { compute(kernel, epilogue, rows, block, target, scratch) };
                }
                if is_last {
                    break;
                }
                first_k += depth;
            }
        },
    );
    true
}

/// Packs and computes the first rows of a block, and returns how many.
///
/// # Safety
///
/// The arguments suit [`Microkernel::pack`], `epilogue` is of the same GEMM, and `target` has a
/// row for each of the block's and no more columns than the weights.
#[inline(always)]
pub(super) unsafe fn compute<K: Microkernel, E: Epilogue<K>>(
    kernel: K,
    epilogue: E,
    rows: Rows<K::Input>,
    block: Block,
    target: Target<E::Output>,
    scratch: *mut K::Scratch,
) -> usize {
    // Only what cannot be derived crosses into the microkernel's function.
    let Block { first_row, first_k, is_last, .. } = block;
    if const { E::RESUMES } {
        kernel.enter_block(
            #[inline(always)]
            move || {
                let block =
                    Block { first_row, first_k, is_last, ..Block::whole(rows.count, rows.depth) };
                // SAFETY: this is the same block, built again from its rows.
                unsafe { pack_and_multiply(kernel, epilogue, rows, block, target, scratch) }
            },
        )
    } else {
        kernel.enter_block(
            #[inline(always)]
            move || {
                let block = Block { first_row, ..Block::whole(rows.count, rows.depth) };
                // SAFETY: this is the same block, since without resuming there is only one slab.
                unsafe { pack_and_multiply(kernel, epilogue, rows, block, target, scratch) }
            },
        )
    }
}

/// # Safety
///
/// The arguments suit [`compute`].
#[inline(always)]
unsafe fn pack_and_multiply<K: Microkernel, E: Epilogue<K>>(
    kernel: K,
    epilogue: E,
    rows: Rows<K::Input>,
    block: Block,
    target: Target<E::Output>,
    scratch: *mut K::Scratch,
) -> usize {
    // SAFETY: a block has a row. Knowing that saves a test before each loop over rows.
    unsafe { core::hint::assert_unchecked(rows.count > 0) };
    // SAFETY: the rows are the block's, within the microkernel's limits.
    let (packed, rows) = unsafe { kernel.pack(rows, block, scratch) };
    // SAFETY: that many rows are packed, and they are no more than `target` has.
    unsafe { tiles::multiply(kernel, epilogue, packed, Block { rows, ..block }, target) };
    rows
}

/// The size of the blocks that split `rows` evenly, in whole tiles of at most `most` rows in all.
#[inline(always)]
pub(super) fn block_rows<K: Microkernel>(rows: usize, most: usize) -> usize {
    let tile = const { K::HEIGHTS[0] };
    if K::ONE_TILE || rows <= most {
        return rows.min(most);
    }
    let most = (most - most % tile).max(tile);
    rows.div_ceil(rows.div_ceil(most)).next_multiple_of(tile)
}

/// Lends `body` an uninitialized `T`. As a function of its own, it takes that stack only from the
/// GEMMs that need it.
#[inline(never)]
pub fn on_stack<T>(body: impl FnOnce(*mut T)) {
    let mut scratch = MaybeUninit::uninit();
    body(scratch.as_mut_ptr())
}
