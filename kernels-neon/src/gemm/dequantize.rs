//! The epilogue of the dynamic GEMM: zero points, scales, bias and clamp.

use core::ops::Range;
use core::slice;

use qmote_kernels::driver::{Accumulators, Block, Epilogue, Target};
use qmote_kernels::{COLUMN_BLOCK, Int8Gemm};

use super::microkernel::{BLOCK_ROWS, Kernel, Packed};
use super::{Acc, ColumnTerms, RowTerms, epilogue};
use crate::blocks;

#[derive(Clone, Copy)]
pub struct Dequantize<'a>(pub &'a Int8Gemm<'a>);

#[derive(Clone, Copy)]
pub struct BlockTerms<'a> {
    gemm: &'a Int8Gemm<'a>,
    /// One for each row, in the last slab.
    rows: *const RowTerms,
    /// Whether the output holds the accumulators of earlier slabs.
    resumes: bool,
    is_last: bool,
}

impl<'a> Epilogue<Kernel<'_>> for Dequantize<'a> {
    type Output = u32;
    type Scratch = [RowTerms; BLOCK_ROWS];
    type Block = BlockTerms<'a>;
    type Columns = ColumnTerms<'a>;

    const RESUMES: bool = true;

    #[inline(always)]
    unsafe fn block(
        self,
        _: Kernel,
        _: Packed,
        block: Block,
        scratch: *mut Self::Scratch,
    ) -> BlockTerms<'a> {
        let (gemm, rows) = (self.0, scratch.cast::<RowTerms>());
        for row in 0..if block.is_last { block.rows } else { 0 } {
            // SAFETY: the microkernel proves NEON, and its blocks have at most `BLOCK_ROWS` rows.
            unsafe {
                rows.add(row)
                    .write(RowTerms::new(gemm, block.first_row + row, |row| epilogue::sum(row)))
            };
        }
        BlockTerms { gemm, rows, resumes: block.first_k > 0, is_last: block.is_last }
    }

    #[inline(always)]
    unsafe fn columns(block: &BlockTerms<'a>, column: usize, _: usize) -> ColumnTerms<'a> {
        // SAFETY: a vector is a whole panel, so `column` is the first of one.
        unsafe { ColumnTerms::new(block.gemm, column) }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &BlockTerms,
        _: &[ColumnTerms; NV],
        _: usize,
        _: Target<u32>,
    ) -> [(); NV] {
        [(); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        block: &BlockTerms,
        columns: &[ColumnTerms; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<Acc, MR, NV>,
        target: Target<u32>,
    ) {
        let acc = accumulators.as_mut_ptr().cast::<Acc>();
        if block.resumes {
            // SAFETY: the tile has `MR` rows of accumulators, and the slab before has written its
            // outputs.
            unsafe { add_earlier(slice::from_raw_parts_mut(acc, MR), target) };
        }
        // A ragged panel is finished where it lies, and then copied out.
        let is_direct = block.is_last && target.columns == COLUMN_BLOCK;
        if block.is_last {
            let (to, stride) =
                if is_direct { (target.start, target.stride) } else { (acc.cast(), COLUMN_BLOCK) };
            // SAFETY: in the last slab each row has its terms, and `to` has `MR` rows of 16 values.
            unsafe {
                let terms = slice::from_raw_parts(block.rows.add(rows.start), MR);
                epilogue::finish(&columns[0], terms, acc, to, stride);
            }
        }
        if !is_direct {
            // SAFETY: the tile has `MR` rows of accumulators or results, and as many of outputs.
            unsafe { copy_out(slice::from_raw_parts(acc, MR), target) };
        }
    }
}

/// # Safety
///
/// `target` has a row for each of `acc`.
#[inline(never)]
unsafe fn add_earlier(acc: &mut [Acc], target: Target<u32>) {
    for (row, acc) in acc.iter_mut().enumerate() {
        // SAFETY: the row exists, and has that many columns.
        let earlier =
            unsafe { slice::from_raw_parts(target.start.add(row * target.stride), target.columns) };
        let earlier: [u32; COLUMN_BLOCK] =
            earlier.first_chunk().copied().unwrap_or_else(|| blocks::padded(earlier, 0));
        acc.iter_mut()
            .zip(earlier)
            .for_each(|(sum, earlier)| *sum = sum.wrapping_add_unsigned(earlier));
    }
}

/// # Safety
///
/// `target` has a row for each of `values`.
#[inline(never)]
unsafe fn copy_out(values: &[Acc], target: Target<u32>) {
    for (row, values) in values.iter().enumerate() {
        let start = target.start.wrapping_add(row * target.stride).cast();
        // SAFETY: the row exists, and has that many columns.
        let outputs = unsafe { slice::from_raw_parts_mut(start, target.columns) };
        match outputs.first_chunk_mut() {
            Some(whole) => *whole = *values,
            None => blocks::copy(values, outputs),
        }
    }
}
