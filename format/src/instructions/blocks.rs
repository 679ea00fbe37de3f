//! Weights of 4 or 8 bits, with a scale for each block of their depth.

use qmote_kernels::blocks::block_words;

use super::{Activation, IndexError};
use crate::description::product;
use crate::{Cost, Epilogue, Long, Size, Unit};

records! {
    /// The sizes of [weights in blocks](format.md#weights-in-blocks).
    BlockShape {
        depth: u32,
        columns: u32,
        /// 16, 32 or 64. The depth is padded to whole blocks.
        block: u32,
        /// 1, or 2 for weights of 8 bits: a column then has all its high halves, and then the low ones.
        planes: u32,
        /// A flag: a scale is the upper half of an `f32`.
        has_short_scales: u32,
    }
}

groups! {
    /// Weights in blocks.
    BlockRhs {
        nibbles: u8,
        scales: u8,
        /// 8 if absent.
        zeros: Option<u8>,
    }
}

impl BlockShape {
    /// The blocks of one plane of a column.
    pub fn blocks(&self) -> usize {
        (self.depth as usize).div_ceil((self.block as usize).max(1))
    }

    /// The words of a quantized row, for one plane.
    pub fn row_words(&self) -> usize {
        self.blocks().saturating_mul(block_words(self.block as usize))
    }
}

instructions! {
    /// Rows of floats, quantized block by block, times weights in blocks.
    BlockGemm = 141 => {
        parameters { rows: Size, shape: BlockShape, activation: Activation }
        inputs {
            lhs: f32,
            rhs: BlockRhs,
            /// `[columns]`
            bias: Option<f32>,
            residual: Option<f32>,
        }
        output: f32,
        /// The quantized rows, once for each plane, as workspace.
        second: |op, bounds, _| {
            product([bounds.of(op.rows), op.shape.row_words(), op.shape.planes as usize, size_of::<u32>()])
        },
        cost: |op, bounds| {
            let sizes = [bounds.of(op.rows), op.shape.depth as usize, op.shape.columns as usize];
            Cost::new(Unit::IntegerMacs, sizes)
        },
        epilogue: |op| Epilogue { activation: op.activation, residual: Some(op.residual()) },
    }

    /// For each index, the real values of that column. Indices are as those of `Gather`.
    BlockGather = 142 => {
        parameters { count: Size, shape: BlockShape }
        inputs { table: BlockRhs, indices: Long }
        output: f32,
        /// As for `Gather`.
        second: |_, _, _| size_of::<IndexError>(),
    }
}
