//! A layer of one row: the sums of [`Row`], turned into codes a vector at a time.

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
    let isa = step.integers();
    let (row, width) = (Row::new(step.row_dot(), layer.sums()), Row::<S::RowDot>::COLUMNS);
    let columns = layer.sums().weights().columns.min(output.len());
    for first in (0..columns).step_by(width) {
        // SAFETY: the caller's promise, and the strip starts with a column of the layer.
        let sums = unsafe { row.sums(first) };
        let (sums, end) = (sums.as_ptr().cast::<Ints<S>>(), columns.min(first + width));
        for (index, at) in (first..end).step_by(S::COLUMNS).enumerate() {
            // SAFETY: `at` is a column of the layer and of the strip, and `output` has those that
            // are stored.
            unsafe {
                let vector = Columns::new(isa, layer, <S::RowDot>::CENTRE, at..columns);
                vector.store(
                    Integers::add(isa, sums.add(index).read_unaligned(), vector.bias),
                    output.as_mut_ptr().add(at),
                );
            }
        }
    }
}
