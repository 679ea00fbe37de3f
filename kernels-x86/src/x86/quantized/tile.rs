//! Multiplies staged rows by every strip of columns, and stores their codes.
//!
//! Registers: `Step::ROWS × Step::VECTORS` sums, one group of weights for each vector, and a
//! broadcast group of codes.

use bytemuck::Zeroable;
use qmote_kernels::quantized::QGemm;
use qmote_kernels::{Layout, MatrixMut};

use super::super::gemm::GROUP_BYTES;
use super::columns::{Columns, store_four};
use super::correction::Correction;
use super::step::{Ints, Step};

/// A block has at most this many rows.
pub const MOST_ROWS: usize = 384;

/// Rows whose codes are staged. Positions count codes.
pub struct Block<'a> {
    pub layer: &'a QGemm<'a>,
    pub stage: *const u8,
    /// Where each row starts.
    pub starts: &'a [u16],
    /// Where each piece of a row starts, from there.
    pub segments: &'a [u16],
    /// The number of groups in a piece.
    pub groups: usize,
}

/// The constants of a strip of columns, and the place of its codes.
struct Strip<S: Step, const VECTORS: usize> {
    weights: [*const i8; VECTORS],
    columns: [Columns<S::Integers>; VECTORS],
    output: *mut i8,
    stride: usize,
}

impl<S: Step, const VECTORS: usize> Strip<S, VECTORS> {
    /// Stores the codes of a tile.
    ///
    /// # Safety
    ///
    /// The output has its rows, from `first` on.
    #[inline(always)]
    unsafe fn store<const ROWS: usize>(
        &self,
        step: S,
        sums: [[S::Vector; VECTORS]; ROWS],
        first: usize,
    ) {
        let output = self.output.wrapping_add(first * self.stride);
        let target =
            |at: usize| output.wrapping_add(at / VECTORS * self.stride + at % VECTORS * S::COLUMNS);
        // SAFETY: the caller's promise, and the output has the strip's columns.
        unsafe {
            // Filling up a last four, as the tiles of AVX2 would need, costs more than it saves.
            if (ROWS * VECTORS).is_multiple_of(4) && self.columns.iter().all(Columns::are_plain) {
                for start in (0..ROWS * VECTORS).step_by(4) {
                    let places = [start, start + 1, start + 2, start + 3];
                    let mut totals = [Ints::<S>::zeroed(); 4];
                    for (totals, at) in totals.iter_mut().zip(places) {
                        *totals = step.totals(sums.as_flattened()[at]);
                    }
                    store_four(
                        places.map(|at| &self.columns[at % VECTORS]),
                        totals,
                        places.map(target),
                    );
                }
                return;
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (vector, (sums, columns)) in sums.into_iter().zip(&self.columns).enumerate() {
                    columns.store(step.totals(sums), target(row * VECTORS + vector));
                }
            }
        }
    }
}

impl Block<'_> {
    /// # Safety
    ///
    /// Every group of every row is staged, and a row has no more groups than the layer, whose
    /// weights are wide and have no zero points. `output` has as many rows.
    #[inline(always)]
    pub unsafe fn multiply<S: Step>(&self, step: S, mut output: MatrixMut<i8>) {
        let end = self.layer.gemm().weights().columns.min(output.columns());
        for first in (0..end).step_by(S::VECTORS * S::COLUMNS) {
            // SAFETY: the caller's promise, and each vector starts with a column.
            unsafe {
                match S::VECTORS == 2 && first + S::COLUMNS < end {
                    true => self.strip::<S, 2>(step, first..end, &mut output),
                    false => self.strip::<S, 1>(step, first..end, &mut output),
                }
            }
        }
    }

    /// Computes the first `VECTORS` vectors of `columns`.
    ///
    /// # Safety
    ///
    /// As [`multiply`](Self::multiply), and each vector starts with one of `columns`.
    #[inline(always)]
    unsafe fn strip<S: Step, const VECTORS: usize>(
        &self,
        step: S,
        columns: core::ops::Range<usize>,
        output: &mut MatrixMut<i8>,
    ) {
        let (isa, product, by) = (step.integers(), self.layer.gemm(), self.layer.requantization());
        let correction = Correction::new(self.layer, S::CENTRE);
        // SAFETY: the caller's promise; each call of `tiles` takes only rows that are left.
        step.enter(
            #[inline(always)]
            || unsafe {
                let mut strip = Strip::<S, VECTORS> {
                    weights: [product.weights().values.as_ptr(); VECTORS],
                    columns: [Columns::new(isa, by, columns.clone()); VECTORS],
                    output: output.as_mut_ptr().add(columns.start),
                    stride: output.stride(),
                };
                for vector in 0..VECTORS {
                    let first = columns.start + vector * S::COLUMNS;
                    let position = Layout::Nr16Kr4.position(product.codes().columns(), 0, first);
                    strip.weights[vector] = strip.weights[vector].wrapping_add(position);
                    let constants = &mut strip.columns[vector];
                    *constants = Columns::new(isa, by, first..columns.end);
                    constants.bias = correction.apply(isa, constants.bias, first);
                }
                let mut row = 0;
                if S::ROWS == 8 {
                    self.tiles::<S, 8, VECTORS>(step, &strip, &mut row);
                    self.tiles::<S, 4, VECTORS>(step, &strip, &mut row);
                } else {
                    self.tiles::<S, 6, VECTORS>(step, &strip, &mut row);
                    self.tiles::<S, 3, VECTORS>(step, &strip, &mut row);
                }
                self.tiles::<S, 1, VECTORS>(step, &strip, &mut row);
            },
        );
    }

    /// Computes whole tiles from `row` on, and advances that.
    ///
    /// # Safety
    ///
    /// As [`multiply`](Self::multiply).
    #[inline(always)]
    unsafe fn tiles<S: Step, const ROWS: usize, const VECTORS: usize>(
        &self,
        step: S,
        strip: &Strip<S, VECTORS>,
        row: &mut usize,
    ) {
        let mut start = [S::Vector::zeroed(); VECTORS];
        for (sums, columns) in start.iter_mut().zip(&strip.columns) {
            *sums = step.start(columns.bias);
        }
        while let Some(starts) = self.starts.get(*row..).and_then(<[u16]>::first_chunk::<ROWS>) {
            let rows =
                starts.map(|start| self.stage.wrapping_add(usize::from(start) * S::CODE_BYTES));
            let (mut sums, mut depth) = ([start; ROWS], 0);
            for &segment in self.segments {
                for group in 0..self.groups {
                    let at = (usize::from(segment) + 4 * group) * S::CODE_BYTES;
                    // SAFETY: the caller's promise.
                    unsafe {
                        let mut factors = [S::Vector::zeroed(); VECTORS];
                        for (factors, weights) in factors.iter_mut().zip(strip.weights) {
                            *factors = step.group(weights.add(depth));
                        }
                        for (sums, codes) in sums.iter_mut().zip(rows) {
                            for (sums, factors) in sums.iter_mut().zip(factors) {
                                *sums = step.accumulate(*sums, codes.add(at), factors);
                            }
                        }
                    }
                    depth += GROUP_BYTES;
                }
            }
            // SAFETY: the output has these rows.
            unsafe { strip.store(step, sums, *row) };
            *row += ROWS;
        }
    }
}
