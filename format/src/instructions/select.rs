//! Instructions that choose elements by their values, put them at indices, or draw them.

use super::{IndexError, Rows};
use crate::description::product;
use crate::{Cost, Long, Size, Unit};

instructions! {
    /// The indices of the `count` largest or smallest elements of each row, in that order. Of
    /// equal ones the first comes first, and a NaN is larger than any number.
    TopK = 27 => {
        parameters {
            shape: Rows,
            count: Size,
            /// A flag.
            largest: u32,
        }
        inputs { x: f32 }
        output: Long,
    }

    /// `TopK` of integers.
    TopKI64 = 28 => {
        parameters { shape: Rows, count: Size, largest: u32 }
        inputs { x: Long }
        output: Long,
    }

    /// `table`, with row `indices[j]` replaced by row `j` of `updates`, for each `j` in order.
    Scatter = 29 => {
        parameters {
            /// Of the table. Its `columns` count bytes.
            shape: Rows,
            /// Of the indices, which are as for `Gather`.
            count: Size,
        }
        inputs { table: u8, indices: Long, updates: u8 }
        output: u8,
        in_place: true,
        /// As for `Gather`.
        second: |_, _, _| size_of::<IndexError>(),
    }

    /// `Scatter` that merges each update into its row, by `Add`, `Mul`, `Min` or `Max`.
    ScatterF32 = 30 => {
        parameters { shape: Rows, count: Size, operation: u32 }
        inputs { table: f32, indices: Long, updates: f32 }
        output: f32,
        in_place: true,
        /// As for `Gather`.
        second: |_, _, _| size_of::<IndexError>(),
    }

    /// `ScatterF32` of integers, which wrap.
    ScatterI64 = 31 => {
        parameters { shape: Rows, count: Size, operation: u32 }
        inputs { table: Long, indices: Long, updates: Long }
        output: Long,
        in_place: true,
        /// As for `Gather`.
        second: |_, _, _| size_of::<IndexError>(),
    }

    /// The indices of the bytes that are not 0, and then zeros up to `length`.
    Compact = 78 => {
        parameters { length: Size }
        inputs { mask: u8 }
        output: Long,
        /// Their number, a `Long`.
        second: |_, _, _| size_of::<Long>(),
    }

    /// Non-maximum suppression. For each image and class, the indices of the boxes that are kept,
    /// best first, and then -1 up to `most`.
    Suppress = 79 => {
        parameters {
            images: Size,
            classes: Size,
            boxes: Size,
            most: Size,
            /// A flag: as TFLite's `NON_MAX_SUPPRESSION_V5`. An overlap at the threshold suppresses
            /// too, a lesser one may lower a score, and the heap decides ties, not the index.
            requeues: u32,
        }
        inputs {
            /// `[images, boxes, 4]`: two opposite corners.
            corners: f32,
            /// `[images, classes, boxes]`
            scores: f32,
            /// `[3]`: the overlap that suppresses, what a score must exceed, and sigma.
            thresholds: f32,
            /// The most boxes to keep in this run.
            limit: Long,
        }
        output: Long,
        /// The score of each index, or 0; then three words of workspace for each box.
        second: |op, bounds, _| {
            let scores = product([op.images, op.classes, op.most].map(|size| bounds.of(size)));
            product([scores.saturating_add(product([3, bounds.of(op.boxes)])), size_of::<f32>()])
        },
        cost: |op, bounds| {
            Cost::new(Unit::Reads, [op.images, op.classes, op.boxes, op.most].map(|it| bounds.of(it)))
        },
    }

    /// `y[n]` is a hash of `n` and the seed, as an odd multiple of 2⁻²⁴ between 0 and 1.
    Random = 80 => {
        parameters { length: Size, seed: u32 }
        inputs { none: () }
        output: f32,
    }
}
