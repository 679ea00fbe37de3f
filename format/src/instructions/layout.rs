//! Instructions that move elements, or make them from sizes.

use super::{Axis, AxisSplit};
use crate::{Long, Size};

/// An index that is not in its table. It travels in the second output of `Gather`, which keeps
/// every instruction's result as small as a register.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct IndexError {
    pub index: Long,
    pub length: u32,
}

instructions! {
    /// `y[offsets[1] + at1] = x[offsets[0] + at0]`: any transpose, slice, broadcast or part of a
    /// concatenation. The rest of `y` is left as it is. The innermost `strides[1]` is positive.
    Copy = 1 => {
        parameters {
            /// 1, 2, 4 or 8.
            element_bytes: u32,
            offsets: [Size; 2],
        }
        list { axes: Axis }
        inputs { x: u8 }
        output: u8,
        bands: |op, band, axes, cut| cut.copy(axes, &mut band.offsets, op.x(), op.element_bytes),
    }

    /// Writes `x` to the state at `offset`. Its output is absent.
    Store = 2 => {
        parameters { offset: u32, bytes: u32 }
        inputs { x: u8 }
        output: u8,
        writes_state: true,
    }

    /// `y[o, j, b] = table[o, indices[j], b]`. A negative index counts from the end, and one that
    /// is out of range is a run error.
    Gather = 16 => {
        parameters {
            /// Of the table. Its `inner` counts bytes.
            shape: AxisSplit,
            /// Of the indices.
            count: Size,
        }
        inputs { table: u8, indices: Long }
        output: u8,
        /// 12 bytes, for the message of that error.
        second: |_, _, _| size_of::<IndexError>(),
    }

    /// For each index, that column of a GEMM's packed weights. Indices are as those of `Gather`.
    GatherColumns = 143 => {
        parameters {
            count: Size,
            columns: u32,
            /// Of one column, without padding.
            bytes: u32,
            /// Of the weights. Panels of floats lie as `Nr16Kr4` does, without padding.
            layout: u32,
            /// Of one column, with its padding.
            padded_bytes: u32,
        }
        inputs { weights: u8, indices: Long }
        output: u8,
        /// As for `Gather`.
        second: |_, _, _| size_of::<IndexError>(),
    }

    /// The value of each size.
    Sizes = 14 => {
        parameters {}
        list { sizes: Size }
        inputs { none: () }
        output: Long,
    }

    /// `y[n] = n`.
    Iota = 15 => {
        parameters { length: Size }
        inputs { none: () }
        output: Long,
    }
}
