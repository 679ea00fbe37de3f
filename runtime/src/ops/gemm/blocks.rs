//! Weights in blocks: their GEMM, and looking their columns up.

use core::ops::Range;

use qmote_format::Slot;
use qmote_format::instructions::{BlockGather, BlockGemm, BlockRhs, BlockShape};
use qmote_kernels::blocks::{self, BlockWeights, GROUP_DEPTH};
use qmote_kernels::{COLUMN_BLOCK, Kernels, Matrix, MatrixMut};

use super::epilogue::{Epilogue, Multiply};
use crate::kernel_set::Sets;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run, layout, slices};
use crate::sizes::volume;

impl Multiply for blocks::BlockGemm<'_> {
    fn cost(&self) -> usize {
        self.weights().blocks * self.weights().block
    }

    fn rows(&self, rows: Range<usize>) -> Self {
        self.slice(rows)
    }

    fn columns_from(&self, first: usize) -> Option<Self> {
        self.skip_columns(first)
    }

    #[inline(always)]
    fn run(&self, kernels: Sets, output: MatrixMut<f32>) {
        kernels.block_gemm(self, output);
    }
}

/// To a kernel, a second plane is only more blocks.
fn weights<'a>(
    context: &'a Context,
    shape: &BlockShape,
    rhs: Slot<BlockRhs>,
) -> Result<BlockWeights<'a>, Damaged> {
    let weights = BlockWeights {
        columns: shape.columns as usize,
        blocks: volume(&[shape.blocks(), shape.planes as usize])?,
        block: shape.block as usize,
        nibbles: context.whole(rhs.nibbles())?,
        scales: context.whole(rhs.scales())?,
        has_short_scales: shape.has_short_scales != 0,
        zeros: context.optional(rhs.zeros())?,
    };
    (shape.planes <= 2 && weights.is_sound()).then_some(weights).ok_or(Damaged)
}

impl Run for BlockGemm {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let (rows, weights) = (context.sizes.get(op.rows)?, weights(context, &op.shape, op.rhs())?);
        let (depth, columns, plane) =
            (op.shape.depth as usize, weights.columns, op.shape.row_words());
        let words = volume(&[plane, op.shape.planes as usize])?;
        let (floats, quantized) =
            (context.input(op.lhs(), &[rows, depth])?, workspace.cast().shaped(&[rows, words])?);
        for (floats, row) in slices::rows(floats, depth).zip(slices::rows_mut(quantized, words)) {
            let (first, second) = row.split_at_mut_checked(plane).ok_or(Damaged)?;
            context.kernels.quantize_blocks(floats, weights.block, first);
            slices::copy(first, second);
        }

        let epilogue = Epilogue { context, activation: &op.parameters().activation };
        let quantized = Matrix::new(quantized, rows, words, words).ok_or(Damaged)?;
        let bias = context.optional(op.bias())?;
        let gemm = blocks::BlockGemm::new(quantized, weights, bias, epilogue.clamp());
        let output = MatrixMut::new(output.shaped(&[rows, columns])?, rows, columns, columns);
        let (gemm, output) = gemm.zip(output).ok_or(Damaged)?;
        epilogue.multiply(context.pool, &gemm, context.or_empty(op.residual())?, output)
    }
}

impl Run for BlockGather {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, error: Output) -> Outcome {
        let (count, table) =
            (context.sizes.get(op.count)?, weights(context, &op.shape, op.table())?);
        let entries =
            layout::entries(context.input(op.indices(), &[count])?, table.columns, error)?;
        let (depth, blocks) = (op.shape.depth as usize, op.shape.blocks());
        for (column, row) in entries.zip(slices::rows_mut(output.shaped(&[count, depth])?, depth)) {
            let (panel, lane) = (column / COLUMN_BLOCK, column % COLUMN_BLOCK);
            for (index, results) in row.chunks_mut(table.block.max(1)).enumerate() {
                // Each weight less its zero point, in units of the last plane.
                let (mut steps, mut scale) = ([[0_i16; GROUP_DEPTH]; 64 / GROUP_DEPTH], 0.0);
                for plane in 0..op.shape.planes as usize {
                    let block = table.panel_block(panel, plane * blocks + index).ok_or(Damaged)?;
                    let zero = i16::from(block.zeros[lane]);
                    for (steps, group) in steps.iter_mut().zip(block.groups) {
                        let word = u32::from_le_bytes(group.as_chunks().0[lane]);
                        let bytes = (u64::from(word >> 4) << 32 | u64::from(word)).to_le_bytes();
                        *steps = core::array::from_fn(|k| {
                            16 * steps[k] + i16::from(bytes[k] & 15) - zero
                        });
                    }
                    scale = block.scales[lane];
                }
                slices::merge(results, steps.as_flattened(), |_, steps| f32::from(steps) * scale);
            }
        }
        Ok(())
    }
}
