//! Rows that are read where they lie, through a table of pointers.
//!
//! A row is a few *segments* of one length. That of a matrix is one. The window of a convolution
//! has one for each of its lines, or for each tap, and a segment that is off the image points to a
//! line of padding.
//!
//! ```text
//! segment 0: | row 0 | row 1 | row 2 | ...      a tile loads its rows' pointers together
//! segment 1: | row 0 | row 1 | row 2 | ...
//! ```

use bytemuck::Pod;

use super::blocks::block_rows;
use super::gather::Gather;
use super::{Block, Epilogue, Microkernel, Rows, Target, on_stack, tiles};
use crate::{MatrixMut, Window};

/// The entries of a table.
pub(super) const POINTERS: usize = 1152;
/// A block has at most this many rows, a multiple of every tile.
pub const MAX_ROWS: usize = 240;
/// A matrix whose rows end in a part of a group is at most this deep.
pub const RAGGED_DEPTH: usize = 2048;

/// A table, and what else its microkernel needs.
#[repr(C)]
pub struct Scratch<X = ()> {
    pointers: [*const u8; POINTERS],
    /// The last rows of a block, if reading their last group would leave the matrix.
    ragged: [u8; RAGGED_DEPTH],
    extra: X,
}

/// The rows of a block. Its last tile is filled up with repeats of the last row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    /// The pointer to the first segment of the first row.
    pub pointers: *const *const u8,
    /// The entries from one segment to the next.
    pub pitch: usize,
    /// The segments in a row, at least one.
    pub segments: usize,
    /// The values in a segment. Only a row's one segment can end in a part of a group; the rest of
    /// that is then readable.
    pub length: usize,
    /// The microkernel's own part of the scratch memory.
    pub extra: *mut u8,
}

impl Table {
    /// The segments with this index, of `MR` rows from `row` on.
    ///
    /// # Safety
    ///
    /// The rows are a tile of the block, and have that segment.
    #[inline(always)]
    pub unsafe fn tile<T, const MR: usize>(&self, row: usize, segment: usize) -> [*const T; MR] {
        // SAFETY: each segment has an entry for every row of every tile.
        unsafe { self.pointers.add(segment * self.pitch + row).cast::<[*const T; MR]>().read() }
    }
}

/// So many rows stay in the level 2 cache while the weights pass.
#[inline(always)]
pub fn max_rows<K: Microkernel>(depth: usize) -> usize {
    const BLOCK_BYTES: usize = 128 * 1024;
    let tile = const { K::HEIGHTS[0] };
    (BLOCK_BYTES / size_of::<K::Input>() / tile / depth.max(1)).clamp(4, MAX_ROWS / tile) * tile
}

/// [`Microkernel::pack`] for the rows of a matrix, which are read `group` values at a time.
///
/// # Safety
///
/// The rows are at most [`MAX_ROWS`], and `scratch` is writable. Their depth is a multiple of
/// `group`, or else they are bytes and it is at most [`RAGGED_DEPTH`].
#[inline(always)]
pub unsafe fn pack_rows<K: Microkernel, X>(
    Rows { start, count, depth, stride }: Rows<K::Input>,
    group: usize,
    scratch: *mut Scratch<X>,
) -> Table {
    // SAFETY: the table has more entries than a block has rows with its last tile. A row that is
    // copied is less than a group from the end, so it is the last or less than a group long.
    unsafe {
        let pointers = (&raw mut (*scratch).pointers).cast::<*const u8>();
        (0..count).for_each(|row| pointers.add(row).write(start.add(row * stride).cast()));
        let (padded, mut aside) =
            (depth.next_multiple_of(group), (&raw mut (*scratch).ragged).cast::<u8>());
        for row in (0..count).rev().take_while(|row| (count - 1 - row) * stride + depth < padded) {
            aside.add(padded - group).write_bytes(0, group);
            aside.copy_from_nonoverlapping(pointers.add(row).replace(aside), depth);
            aside = aside.add(padded);
        }
        let last = pointers.add(count - 1).read();
        (1..const { K::HEIGHTS[0] }).for_each(|more| pointers.add(count - 1 + more).write(last));
        let extra = (&raw mut (*scratch).extra).cast();
        Table { pointers, pitch: 0, segments: 1, length: depth, extra }
    }
}

/// Some of the windows of a batch of images.
pub struct Windows<'a, T> {
    /// It [fits](Window::fits) the input.
    pub window: &'a Window,
    /// The images.
    pub input: &'a [T],
    /// Each byte of the value that surrounds them.
    pub padding: u8,
    /// The index of the first window.
    pub first: usize,
}

/// Computes a row of `output` for each window. Returns `false` and leaves `output` alone if the
/// workspace is too small, or the windows are too few.
///
/// # Safety
///
/// `kernel` and `epilogue` are of a GEMM as deep as a window. The microkernel reads `group` values
/// at a time, at most 8.
#[inline(always)]
pub unsafe fn convolve<K, E, X>(
    (kernel, epilogue, group): (K, E, usize),
    windows: Windows<K::Input>,
    workspace: &mut [K::Input],
    output: &mut MatrixMut<E::Output>,
) -> bool
where
    K: Microkernel<Input: Pod, Packed = Table, Scratch = Scratch<X>>,
    E: Epilogue<K>,
{
    let (depth, tile) = (windows.window.depth().unwrap_or(0), const { K::HEIGHTS[0] });
    let gather = Gather::new(windows, output.rows(), [group, tile], workspace);
    let Some(mut gather) = gather else { return false };
    let most = gather.max_rows().min(kernel.max_rows(depth));
    let columns = kernel.panels().columns.min(output.columns());
    on_stack(|scratch: *mut Scratch<X>| {
        while output.rows() > 0 {
            let rows = block_rows::<K>(output.rows(), most);
            let (stride, start) = (output.stride(), output.take_rows(rows).as_mut_ptr());
            // SAFETY: `Gather::new` saw these windows, and the block is within its limit. So the
            // table has a row for each of the target's.
            unsafe {
                let table = gather.next((&raw mut (*scratch).pointers).cast(), rows);
                let table = Table { extra: (&raw mut (*scratch).extra).cast(), ..table };
                let (block, target) =
                    (Block::whole(rows, depth), Target { start, stride, columns });
                kernel.enter_block(
                    #[inline(always)]
                    || tiles::multiply(kernel, epilogue, table, block, target),
                );
            }
        }
    });
    true
}
