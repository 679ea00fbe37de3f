//! A layer of one row: the sums of [`Row`], turned into codes.
//!
//! Such a layer may take a quarter of a microsecond, so the usual strip has a path of its own.

use bytemuck::cast;
use qmote_kernels::quantized::QGemm;
use qmote_kernels::vector::Integers;

use super::super::gemm::{Dot, Row};
use super::columns::{Columns, store_four};
use super::correction::Correction;
use super::step::{Ints, Step};

/// # Safety
///
/// The layer has a row, and its weights are wide.
#[inline(always)]
pub unsafe fn multiply<S: Step>(step: S, layer: &QGemm, output: &mut [i8]) {
    let (columns, width) = (layer.gemm().weights().columns, Row::<S::RowDot>::COLUMNS);
    let (length, row) = (columns.min(output.len()), Row::new(step.row_dot(), layer.gemm()));
    // SAFETY: the caller's promise, and both get columns of the layer.
    unsafe {
        let done = plain_strips(step, layer, &row, &mut output[..length - length % width]);
        if done < length {
            other_strips(step, layer, row, done, &mut output[..length]);
        }
    }
}

/// Computes strips for as long as their columns are plain, and returns the first column that is left.
///
/// # Safety
///
/// As [`multiply`]. `row` is the layer's, and `output` is whole strips of its columns.
#[inline(always)]
unsafe fn plain_strips<S: Step>(
    step: S,
    layer: &QGemm,
    row: &Row<S::RowDot>,
    output: &mut [i8],
) -> usize {
    // As a copy, it stays in registers while codes are stored.
    let (isa, by) = (step.integers(), *layer.requantization());
    let correction = Correction::new(layer, <S::RowDot>::CENTRE);
    let mut first = 0;
    while first < output.len() {
        let starts = [0, 1, 2, 3].map(|vector| first + vector * S::COLUMNS);
        // SAFETY: the caller's promise.
        unsafe {
            let mut vectors = [Columns::new(isa, &by, first..first + S::COLUMNS); 4];
            for (vector, at) in vectors.iter_mut().zip(starts) {
                *vector = Columns::new(isa, &by, at..at + S::COLUMNS);
            }
            if !vectors.iter().all(Columns::are_plain) {
                break;
            }
            let mut sums: [Ints<S>; 4] = cast(row.whole_sums(first));
            for ((sums, vector), at) in sums.iter_mut().zip(&vectors).zip(starts) {
                *sums = Integers::add(isa, correction.apply(isa, *sums, at), vector.bias);
            }
            let target = output.as_mut_ptr();
            store_four(vectors.each_ref(), sums, starts.map(|at| target.add(at)));
        }
        first += Row::<S::RowDot>::COLUMNS;
    }
    first
}

/// Computes the columns from `start` on.
///
/// # Safety
///
/// As [`multiply`]. `row` is the layer's, a strip starts there, and the layer has all the columns
/// of `output`.
#[inline(never)]
unsafe fn other_strips<S: Step>(
    step: S,
    layer: &QGemm,
    row: Row<S::RowDot>,
    start: usize,
    output: &mut [i8],
) {
    step.enter(
        #[inline(always)]
        || {
            let (isa, by, end) = (step.integers(), *layer.requantization(), output.len());
            let correction = Correction::new(layer, <S::RowDot>::CENTRE);
            for first in (start..end).step_by(Row::<S::RowDot>::COLUMNS) {
                // SAFETY: the caller's promise, and each vector starts with one of the columns.
                unsafe {
                    let sums: [Ints<S>; 4] = cast(row.sums(first));
                    for (sums, at) in sums.into_iter().zip((first..end).step_by(S::COLUMNS)) {
                        let vector = Columns::new(isa, &by, at..end);
                        let sums = Integers::add(isa, correction.apply(isa, sums, at), vector.bias);
                        vector.store(sums, output.as_mut_ptr().add(at));
                    }
                }
            }
        },
    );
}
