//! The product for any values, over a [`Dot`].
//!
//! Registers: `rows × vectors` sums, one group of weights for each vector, and a broadcast group
//! of codes. That is 8 × 3 with AVX-512 and 6 × 2 with AVX-VNNI. Fewer rows have tiles of their
//! own.

use qmote_kernels::vector::Vector;
use qmote_kernels::{Int8Gemm, MatrixMut};

use super::super::simd::{Simd, padded};
use super::dot::{Dot, Ints};
use super::epilogue::Epilogue;
use super::*;

/// The sums of the largest tile.
const TILE_BYTES: usize = 8 * 3 * 64;

#[inline(never)]
pub fn direct<D: Dot>(dot: D, product: &Int8Gemm, mut output: MatrixMut<u32>) {
    let mut stage = Buffer::<STAGE_BYTES>::NEW;
    for slab in Slab::all(product, &output) {
        // A staged row has a plane for each phase.
        let plane = slab.depth.len().max(1).next_multiple_of(64);
        let mut first = 0;
        while first < slab.rows {
            let rows = block_rows(slab.rows - first, STAGE_BYTES / (plane * D::PHASES), D::ROWS);
            let block = Block { slab: &slab, first, rows, stage: stage.start(), plane };
            // SAFETY: that many rows of these planes fit the stage, and lie within the slab.
            dot.enter(
                #[inline(always)]
                || unsafe { block.multiply(dot, &mut output) },
            );
            first += rows;
        }
    }
}

/// Rows of a slab that are staged together.
struct Block<'a> {
    slab: &'a Slab<'a>,
    first: usize,
    rows: usize,
    stage: *mut u8,
    plane: usize,
}

impl Block<'_> {
    /// # Safety
    ///
    /// The stage has room for the rows, which lie within a slab that was made for `output`.
    #[inline(always)]
    unsafe fn multiply<D: Dot>(&self, dot: D, output: &mut MatrixMut<u32>) {
        let (slab, row_bytes) = (self.slab, self.plane * D::PHASES);
        let mut epilogue = Epilogue::new(dot.simd(), slab, self.first, 0);
        for row in 0..self.rows {
            let codes = slab.codes(self.first + row);
            // SAFETY: the caller's promise.
            unsafe { stage(dot, codes, self.stage.add(row * row_bytes), self.plane) };
            epilogue.set_centred_row(row, D::CENTRE, codes);
        }

        let mut sums = Buffer::<TILE_BYTES>::NEW;
        for column in (0..slab.columns).step_by(D::PANELS * PANEL_COLUMNS) {
            let panels = D::PANELS.min((slab.columns - column).div_ceil(PANEL_COLUMNS));
            let columns = column..column + panels * PANEL_COLUMNS;
            // SAFETY: these panels exist, and a block has a row.
            unsafe { epilogue.set_strip(columns.clone()) };
            for (index, first) in (0..self.rows).step_by(D::ROWS).enumerate() {
                let rows = first..self.rows.min(first + D::ROWS);
                let tile = Tile {
                    codes: self.stage.wrapping_add(first * row_bytes),
                    plane: self.plane,
                    weights: slab.panel(column),
                    panel_stride: slab.panel_stride(),
                    groups: slab.groups(),
                    // While a strip is in use, its tiles fetch a panel each of the next one.
                    upcoming: slab.panel(columns.end + index.min(D::PANELS - 1) * PANEL_COLUMNS),
                    sums: sums.start(),
                };
                epilogue.prepare(rows.clone(), output);
                // SAFETY: these rows are staged, these panels exist, and `sums` fits any tile.
                unsafe {
                    tile.dispatch(dot, rows.len(), panels);
                    epilogue.finish(sums.start().cast(), rows, output);
                }
            }
        }
    }
}

/// Writes one row's planes, in whole vectors.
///
/// # Safety
///
/// `target` has room for `D::PHASES` planes, and `plane` is `codes.len()` rounded up to 64 or more.
#[inline(always)]
unsafe fn stage<D: Dot>(dot: D, codes: &[i8], target: *mut u8, plane: usize) {
    for (index, chunk) in codes.chunks(size_of::<Ints<D>>()).enumerate() {
        let raw = padded(chunk);
        for phase in 0..D::PHASES {
            // SAFETY: the caller's promise.
            unsafe {
                target.add(phase * plane).cast::<Ints<D>>().add(index).write(dot.codes(raw, phase))
            };
        }
    }
}

/// Some staged rows, and the panels that they meet.
#[derive(Clone, Copy)]
struct Tile {
    codes: *const u8,
    plane: usize,
    weights: *const u8,
    panel_stride: usize,
    groups: usize,
    /// The panel to prefetch, which need not exist.
    upcoming: *const u8,
    sums: *mut u8,
}

impl Tile {
    /// # Safety
    ///
    /// That many rows are staged, that many panels exist, and `sums` has room for the tile.
    #[inline(always)]
    unsafe fn dispatch<D: Dot>(&self, dot: D, rows: usize, panels: usize) {
        macro_rules! shapes {
            ($($rows:literal)*) => {
                match rows {
                    $($rows if $rows <= D::ROWS => match (<D::Simd>::LANES, panels) {
                        (16, 3) => self.multiply::<D, $rows, 3>(dot, 0, 3),
                        (16, 2) | (8, _) => self.multiply::<D, $rows, 2>(dot, 0, 2),
                        (16, _) => self.multiply::<D, $rows, 1>(dot, 0, 1),
                        _ => [0, 2].into_iter().for_each(|first| self.multiply::<D, $rows, 2>(dot, first, 4)),
                    },)*
                    _ => {}
                }
            };
        }
        // SAFETY: the caller's promise; the vectors of each shape add up to `panels`.
        unsafe { shapes!(1 2 3 4 5 6 7 8) }
    }

    /// Vectors `first..first + VECTORS` of a tile that is `width` vectors wide.
    ///
    /// # Safety
    ///
    /// As [`dispatch`](Self::dispatch).
    #[inline(always)]
    unsafe fn multiply<D: Dot, const ROWS: usize, const VECTORS: usize>(
        &self,
        dot: D,
        first: usize,
        width: usize,
    ) {
        dot.enter(
            #[inline(always)]
            || {
                let (tile, simd) = (*self, dot.simd());
                let mut weights = [tile.weights; VECTORS];
                for (vector, start) in weights.iter_mut().enumerate() {
                    let at = (first + vector) * size_of::<Ints<D>>();
                    *start =
                        start.wrapping_add(at / GROUP_BYTES * tile.panel_stride + at % GROUP_BYTES);
                }
                let mut sums = [[simd.splat_int(0); VECTORS]; ROWS];
                // The number of groups is even, and few rows have little else to hide a branch behind.
                let unroll = if ROWS <= 2 { 2 } else { 1 };
                for turn in 0..tile.groups / unroll {
                    for group in (0..unroll).map(|at| turn * unroll + at) {
                        if ROWS == D::ROWS && ROWS > 1 {
                            prefetch_far(tile.upcoming.wrapping_add(group * GROUP_BYTES));
                        }
                        for phase in 0..D::PHASES {
                            let mut factors = [simd.splat_int(0); VECTORS];
                            for (factor, start) in factors.iter_mut().zip(weights) {
                                // SAFETY: the panel exists, and has this many groups.
                                let raw = unsafe {
                                    start
                                        .add(group * GROUP_BYTES)
                                        .cast::<Ints<D>>()
                                        .read_unaligned()
                                };
                                *factor = dot.weights(raw, phase);
                            }
                            for (row, sums) in sums.iter_mut().enumerate() {
                                let plane =
                                    tile.codes.wrapping_add((row * D::PHASES + phase) * tile.plane);
                                // SAFETY: the row is staged in whole vectors, which cover the padded depth.
                                let codes = simd
                                    .splat_int(unsafe { plane.cast::<i32>().add(group).read() });
                                for (sum, factor) in sums.iter_mut().zip(factors) {
                                    *sum = dot.dot(*sum, codes, factor);
                                }
                            }
                        }
                    }
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    // SAFETY: `sums` has room for the tile.
                    unsafe {
                        tile.sums
                            .cast::<Ints<D>>()
                            .add(row * width + first)
                            .cast::<[_; VECTORS]>()
                            .write(sums)
                    };
                }
            },
        );
    }
}
