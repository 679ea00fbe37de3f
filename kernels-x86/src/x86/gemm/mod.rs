//! The int8 product.
//!
//! ```text
//! for each slab of the depth                  so that a panel of weights fits the level 1 cache
//!   for each block of rows                    staged on the stack, in the form that the CPU likes
//!     for each strip of columns
//!       for each tile of the block's rows     sums in registers, then the epilogue
//! ```
//!
//! [`direct`] multiplies whatever the values are. [`paired`] is faster without VNNI, where the
//! activations allow it. [`row`] takes a single row.

mod direct;
mod dot;
mod epilogue;
mod paired;
mod paired_tile;
mod row;
mod screening;

use core::mem::MaybeUninit;
use core::ops::Range;

pub use direct::direct;
pub use dot::{Dot, Flipped, Vnni256, Widened};
pub use paired::paired;
use qmote_kernels::{Int8Gemm, Layout, MatrixMut};
pub use row::Row;
use row::single_row;

use super::arch::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};

const PANEL_COLUMNS: usize = Layout::Nr16Kr4.panel_columns();
const GROUP_DEPTH: usize = Layout::Nr16Kr4.group_depth();
/// The weights of one group of a panel: one cache line.
pub const GROUP_BYTES: usize = PANEL_COLUMNS * GROUP_DEPTH;

/// A slab is at most this deep.
const SLAB_DEPTH: usize = 1024;
/// A block has at most this many rows.
const BLOCK_ROWS: usize = 96;
/// The room for a block's staged codes.
const STAGE_BYTES: usize = 48 * 1024;
/// How far ahead a kernel asks for weights that it reads only once.
const LOOKAHEAD: usize = 16 * GROUP_BYTES;

/// The product on a CPU with `vpdpbusd`.
pub fn vnni<D: Dot>(dot: D, product: &Int8Gemm, output: MatrixMut<u32>) {
    match product.codes().rows() {
        1 => single_row(dot, product, output),
        _ => direct(dot, product, output),
    }
}

/// Stack memory that starts on a cache line.
#[repr(C, align(64))]
pub struct Buffer<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Buffer<BYTES> {
    pub const NEW: Self = Self(MaybeUninit::uninit());

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// A part of the depth of a product, and of its result only what the output has room for.
struct Slab<'a> {
    product: &'a Int8Gemm<'a>,
    /// It starts at a multiple of 64.
    depth: Range<usize>,
    rows: usize,
    columns: usize,
}

impl<'a> Slab<'a> {
    /// All of the depth.
    fn whole(product: &'a Int8Gemm, output: &MatrixMut<u32>) -> Self {
        let rows = product.codes().rows().min(output.rows());
        let columns = product.weights().columns.min(output.columns());
        Self { product, depth: 0..product.codes().columns(), rows, columns }
    }

    /// Slabs of equal depth; one empty slab if there is no depth.
    fn all(product: &'a Int8Gemm, output: &MatrixMut<u32>) -> impl Iterator<Item = Self> + use<'a> {
        let Self { rows, columns, depth: Range { end: total, .. }, .. } =
            Self::whole(product, output);
        let each = match total {
            ..=SLAB_DEPTH => SLAB_DEPTH,
            _ => total.div_ceil(total.div_ceil(SLAB_DEPTH)).next_multiple_of(64),
        };
        let slab = move |start: usize| Self {
            product,
            depth: start..total.min(start + each),
            rows,
            columns,
        };
        core::iter::successors(Some(0), move |start| {
            Some(start + each).filter(|&next| next < total)
        })
        .map(slab)
    }

    /// The number of groups, with the layout's padding: always even.
    #[inline(always)]
    fn groups(&self) -> usize {
        Layout::Nr16Kr4.padded_depth(self.depth.len()) / GROUP_DEPTH
    }

    /// The slab's codes of one row.
    #[inline(always)]
    fn codes(&self, row: usize) -> &'a [i8] {
        self.product.codes().row(row).get(self.depth.clone()).unwrap_or_default()
    }

    /// The distance between two panels.
    #[inline(always)]
    fn panel_stride(&self) -> usize {
        Layout::Nr16Kr4.padded_depth(self.product.codes().columns()) * PANEL_COLUMNS
    }

    /// The slab's first group in the panel of `column`. If that column exists, all
    /// [`groups`](Self::groups) can be read from there.
    #[inline(always)]
    fn panel(&self, column: usize) -> *const u8 {
        let offset =
            column / PANEL_COLUMNS * self.panel_stride() + self.depth.start * PANEL_COLUMNS;
        self.product.weights().values.as_ptr().wrapping_add(offset).cast()
    }
}

/// The size of the blocks that split `rows` evenly, in whole tiles of at most `most` rows in all.
fn block_rows(rows: usize, most: usize, tile: usize) -> usize {
    if rows <= most.min(BLOCK_ROWS) {
        return rows;
    }
    let most = most.min(BLOCK_ROWS) / tile * tile;
    rows.div_ceil(rows.div_ceil(most)).next_multiple_of(tile)
}

/// Asks for a cache line that is needed soon. The address need not be valid.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    // SAFETY: SSE is always there, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Asks for a cache line that is needed later, and must not push anything out of level 1.
#[inline(always)]
fn prefetch_far<T>(address: *const T) {
    // SAFETY: SSE is always there, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}
