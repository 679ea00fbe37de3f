//! Instructions that take `x[outer, length, inner]` to `y[outer, inner]`.

use super::AxisSplit;
use crate::Long;
use crate::description::product;

/// The terms in a block of a cascade. A sum of no more is the same without one.
pub const CASCADE_BLOCK: usize = 1024;

records! {
    /// A reduction.
    ReduceParams {
        shape: AxisSplit,
        /// An `Operation`: `Add`, `Mul`, `Min` or `Max`.
        operation: u32,
        /// The result for no elements, as an element in the first bytes.
        identity: [u8; 8],
    }

    /// A search for an extreme.
    ArgMaxParams {
        shape: AxisSplit,
        /// A flag: the largest, and not the smallest.
        largest: u32,
        /// A flag: the last of equals, and not the first.
        last: u32,
    }
}

instructions! {
    /// `identity`, merged with each element in order. But if `inner` is 1 in this run, `Add` is a
    /// `sum`.
    Reduce = 18 => {
        parameters { reduce: ReduceParams }
        inputs { x: f32 }
        output: f32,
        bands: |op, band, _, cut| band.reduce.shape.cut_reduction(cut, op.x()),
    }

    /// `identity`, merged with each element in order.
    ReduceI64 = 19 => {
        parameters { reduce: ReduceParams }
        inputs { x: Long }
        output: Long,
        bands: |op, band, _, cut| band.reduce.shape.cut_reduction(cut, op.x()),
    }

    /// The cascade of the elements, or their `sum` if `inner` is 1 in this run.
    LongSum = 24 => {
        parameters { shape: AxisSplit }
        inputs { x: f32 }
        output: f32,
        /// `2 * inner` floats of workspace.
        second: |op, bounds, _| product([2, bounds.of(op.shape.inner), size_of::<f32>()]),
    }

    /// The index of the extreme. A NaN beats any number, and no elements give 0.
    ArgMax = 20 => {
        parameters { search: ArgMaxParams }
        inputs { x: f32 }
        output: Long,
        bands: |op, band, _, cut| band.search.shape.cut_reduction(cut, op.x()),
    }

    /// The index of the extreme. No elements give 0.
    ArgMaxI8 = 26 => {
        parameters { search: ArgMaxParams }
        inputs { x: i8 }
        output: Long,
        bands: |op, band, _, cut| band.search.shape.cut_reduction(cut, op.x()),
    }

    /// The index of the extreme. No elements give 0.
    ArgMaxI64 = 21 => {
        parameters { search: ArgMaxParams }
        inputs { x: Long }
        output: Long,
        bands: |op, band, _, cut| band.search.shape.cut_reduction(cut, op.x()),
    }
}
