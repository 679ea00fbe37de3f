//! The int8 product, apart from its inner loops and its epilogue.
//!
//! ```text
//! for each block of rows        interleave its codes in tiles of four rows, on the stack
//!   for each panel of weights   16 columns, which stay in the level 1 cache
//!     Loops::tiles              sum(code * weight) of the tiles     ─┐ a strip of
//!     Loops::row                the same for each row left over     ─┘ rows × 16 sums
//!     the epilogue              zero points, scales, bias and clamp
//! ```
//!
//! The inner loops know nothing of what becomes of their sums, and always run the whole depth.

mod terms;
mod tiles;

use core::mem::MaybeUninit;
use core::slice;

use qmote_kernels::{COLUMN_BLOCK, Int8Gemm, Layout, Matrix, MatrixMut, portable};

pub use terms::{ColumnTerms, RowTerms};
pub use tiles::{TILE_ROWS, TileStep};

#[cfg(neon = "aarch64")]
use crate::aarch64::epilogue;
#[cfg(neon = "armv7")]
use crate::armv7::epilogue;
use crate::blocks;

/// The depth that one step of an inner loop covers: two groups of [`Layout::Nr16Kr4`].
pub const STEP: usize = 8;
/// The most rows in a block.
const BLOCK_ROWS: usize = 64;
/// The room for a block's codes. Rows so deep that no tile fits are taken one by one.
const BLOCK_STEPS: usize = 36 * 1024 / size_of::<TileStep>();

/// One step of one row of codes.
pub type RowStep = [i8; STEP];
/// One step of a panel of weights.
pub type PanelStep = [i8; STEP * COLUMN_BLOCK];
/// `sum(code * weight)` of one row with each column of a panel.
pub type Sums = [i32; COLUMN_BLOCK];
/// Room for the sums of a tile.
pub type TileSums = [MaybeUninit<Sums>; TILE_ROWS];

/// The inner loops of one kernel set. Each needs a CPU that has its instructions.
pub struct Loops {
    /// Writes all of `sums`. `codes` must hold as many steps for each tile as the panel has,
    /// and that must be at least one.
    pub tiles: unsafe fn(codes: &[TileStep], panel: &[PanelStep], sums: &mut [TileSums]),
    /// Writes `sums`. The panel must have at least as many steps as `codes`.
    pub row: unsafe fn(codes: &[RowStep], panel: &[PanelStep], sums: &mut MaybeUninit<Sums>),
}

/// Whether two products of a code and a weight always fit one 16-bit lane. Only
/// `2 * -128 * -128` does not.
pub fn pairs_fit(product: &Int8Gemm) -> bool {
    product.weights().lowest > i8::MIN
}

/// See [`Kernels::product`](qmote_kernels::Kernels::product).
///
/// # Safety
///
/// The CPU must have NEON, and the instructions of `loops`.
pub unsafe fn gemm(loops: &Loops, product: &Int8Gemm, mut output: MatrixMut<u32>) {
    if product.weights().layout != Layout::Nr16Kr4 {
        return portable::gemm(product, output);
    }
    let rows = product.codes().rows().min(output.rows());
    // SAFETY: the caller vouches for the CPU, and the rows exist on both sides.
    unsafe {
        match rows {
            0..TILE_ROWS => block(loops, product, 0..rows, &[], &mut output),
            _ => by_blocks(loops, product, rows, &mut output),
        }
    }
}

/// A function of its own, so that products of a few rows need little stack.
///
/// # Safety
///
/// As for [`block`], with `0..rows`.
#[inline(never)]
unsafe fn by_blocks(loops: &Loops, product: &Int8Gemm, rows: usize, output: &mut MatrixMut<u32>) {
    let mut room = [const { MaybeUninit::uninit() }; BLOCK_STEPS];
    let steps = product.codes().columns().div_ceil(STEP);
    let height = match BLOCK_STEPS.checked_div(steps) {
        None | Some(0) => BLOCK_ROWS,
        Some(tiles) => BLOCK_ROWS.min(tiles * TILE_ROWS),
    };
    for first in (0..rows).step_by(height) {
        let rows = first..rows.min(first + height);
        let tiles = tiles::interleave(product.codes().slice(rows.clone()), &mut room);
        // SAFETY: these are the tiles of these rows, which are no more than a block.
        unsafe { block(loops, product, rows, tiles, output) };
    }
}

/// All columns of at most [`BLOCK_ROWS`] rows, of which `tiles` holds the first few.
///
/// # Safety
///
/// As for [`product`]. The rows must exist in `product` and in `output`.
unsafe fn block(
    loops: &Loops,
    product: &Int8Gemm,
    rows: core::ops::Range<usize>,
    tiles: &[TileStep],
    output: &mut MatrixMut<u32>,
) {
    let (codes, weights) = (product.codes().slice(rows.clone()), product.weights());
    let mut output = output.slice(rows.clone());
    let mut terms = [const { MaybeUninit::uninit() }; BLOCK_ROWS];
    // SAFETY: the caller vouches for the CPU.
    let terms = RowTerms::gather(product, rows, |row| unsafe { epilogue::sum(row) }, &mut terms);
    let mut strip = [const { MaybeUninit::uninit() }; BLOCK_ROWS];
    let strip = &mut strip[..terms.len()];

    let steps = codes.columns().div_ceil(STEP);
    let tiled_rows = tiles.len().checked_div(steps).unwrap_or(0) * TILE_ROWS;
    let columns = weights.columns.min(output.columns());
    for index in 0..columns.div_ceil(COLUMN_BLOCK) {
        let column = index * COLUMN_BLOCK;
        // SAFETY: `Int8Gemm::new` saw whole panels and padded terms for every column.
        let (panel, column_terms) = unsafe {
            let first = weights.values.as_ptr().cast::<PanelStep>().add(index * steps);
            (slice::from_raw_parts(first, steps), ColumnTerms::new(product, column))
        };
        // SAFETY: the tiles, the rows and the panel have the same number of steps.
        unsafe { multiply(loops, codes, tiles, tiled_rows, panel, strip) };

        // A ragged panel is finished where it lies, and then copied out.
        let (sums, ragged) = (strip.as_mut_ptr().cast::<Sums>(), columns - column < COLUMN_BLOCK);
        let (to, stride) = match ragged {
            false => (output.as_mut_ptr().wrapping_add(column), output.stride()),
            true => (sums.cast(), COLUMN_BLOCK),
        };
        // SAFETY: `multiply` wrote a row of sums for each of `terms`, and `to` has as many rows
        // of 16 values.
        unsafe { epilogue::finish(&column_terms, terms, sums, to, stride) };
        if ragged {
            // SAFETY: the epilogue has just written the strip.
            for (row, results) in unsafe { strip.assume_init_ref() }.iter().enumerate() {
                let to = output.row(row).get_mut(column..columns).unwrap_or_default();
                blocks::copy(bytemuck::cast_slice(results), to);
            }
        }
    }
}

/// Writes the sums of each row of `codes` with one panel to `strip`.
///
/// # Safety
///
/// As for [`Loops`]. `tiles` must hold the first `tiled_rows` rows.
#[inline(always)]
unsafe fn multiply(
    loops: &Loops,
    codes: Matrix<i8>,
    tiles: &[TileStep],
    tiled_rows: usize,
    panel: &[PanelStep],
    strip: &mut [MaybeUninit<Sums>],
) {
    let (tiled, single) = strip.split_at_mut(tiled_rows.min(strip.len()));
    if tiled_rows > 0 {
        // SAFETY: the caller's promise.
        unsafe { (loops.tiles)(tiles, panel, tiled.as_chunks_mut().0) };
    }
    for (row, sums) in (tiled_rows..).zip(single) {
        // Single rows are read where they lie, apart from a last partial step.
        let (whole, rest) = codes.row(row).as_chunks();
        // SAFETY: the panel has a step for each whole one of the row.
        unsafe { (loops.row)(whole, panel, sums) };
        if let Some(last) = panel.get(whole.len()) {
            let mut more = MaybeUninit::uninit();
            // SAFETY: there is one step on each side, and `row` always writes its sums.
            let (sums, more) = unsafe {
                (loops.row)(&[blocks::padded(rest, 0)], slice::from_ref(last), &mut more);
                (sums.assume_init_mut(), more.assume_init_ref())
            };
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.wrapping_add(*more));
        }
    }
}
