//! A layer of one row: the sums of [`Row`], turned into codes a vector at a time.

use core::ops::Range;

use bytemuck::cast_slice;
use qmote_kernels::fixed::FixedProduct;
use qmote_kernels::vector::Integers;

use super::super::product::{Dot, Row};
use super::columns::Columns;
use super::step::{Ints, Step};

/// # Safety
///
/// The layer has a row, and its weights are wide.
#[inline(always)]
pub unsafe fn multiply<S: Step>(step: S, layer: &FixedProduct, output: &mut [i8]) {
    // As a copy, it stays in registers while codes are stored.
    let layer = &{ *layer };
    let (row, width) = (Row::new(step.row_dot(), layer.sums()), Row::<S::RowDot>::COLUMNS);
    let (columns, output) = (layer.sums().weights().columns.min(output.len()), output.as_mut_ptr());
    for first in (0..columns).step_by(width) {
        // SAFETY: the caller's promise; each vector starts with a column of the layer, and `output`
        // has those that are stored. The calls differ in what is known at compile time.
        unsafe {
            let sums = row.sums(first);
            let vectors = cast_slice(&sums).iter().zip((first..).step_by(S::COLUMNS));
            if first + width <= columns {
                for (&sums, at) in vectors {
                    finish(step, layer, sums, at..at + S::COLUMNS, output);
                }
            } else {
                for (&sums, at) in vectors.take((columns - first).div_ceil(S::COLUMNS)) {
                    finish(step, layer, sums, at..columns, output);
                }
            }
        }
    }
}

/// # Safety
///
/// `columns` starts with a vector of the layer, and `output` has them.
#[inline(always)]
unsafe fn finish<S: Step>(
    step: S,
    layer: &FixedProduct,
    sums: Ints<S>,
    columns: Range<usize>,
    output: *mut i8,
) {
    let (isa, first) = (step.integers(), columns.start);
    // SAFETY: the caller's promise.
    unsafe {
        let vector = Columns::of_product(isa, layer, <S::RowDot>::CENTRE, columns);
        vector.store(Integers::add(isa, sums, vector.bias), output.add(first));
    }
}
