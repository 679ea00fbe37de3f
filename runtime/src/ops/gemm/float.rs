//! Batched GEMMs of floats and of integers.

use bytemuck::Pod;
use qmote_format::Slot;
use qmote_format::instructions::{Axis, FloatGemmParams, FloatRhs, MatMul, MatMulI32};
use qmote_kernels::{
    COLUMN_BLOCK, FloatConv, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut, Window,
};

use super::epilogue::{Epilogue, FLOAT_COST, block_rows};
use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::walk::Walk;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};
use crate::sizes::volume;
use crate::thread_pool::ThreadPool;

/// Calls `multiply` with the left matrix, the right one and what follows it, and the output.
fn each_matrix<T: Pod>(
    context: &Context,
    (gemm, batch): (&FloatGemmParams, &[Axis]),
    [lhs, rhs]: [Slot<T>; 2],
    output: Output<T>,
    mut multiply: impl FnMut(&[T], &[T], &mut [T]) -> Outcome,
) -> Outcome {
    let (sizes, walk) = (context.sizes, Walk::new(batch, context.sizes)?);
    let (count, columns) = (sizes.get(gemm.rows)?, sizes.get(gemm.columns)?);
    let left_length = volume(&[count, sizes.get(gemm.depth)?])?;
    let output = output.shaped(&[count, columns, walk.count()?])?;
    let (left, right) = (context.whole(lhs)?, context.whole(rhs)?);
    for (output, [at_left, at_right]) in rows_mut(output, count * columns).zip(walk.offsets([0; 2]))
    {
        let right = right.get(at_right..).ok_or(Damaged)?;
        multiply(slices::part(left, at_left, left_length)?, right, output)?;
    }
    Ok(())
}

/// The right side of a float GEMM.
pub struct Layer<'a> {
    epilogue: Epilogue<'a>,
    depth: usize,
    weights: FloatWeights<'a>,
    bias: Option<&'a [f32]>,
}

impl<'a> Layer<'a> {
    pub fn new(
        context: &'a Context,
        gemm: &'a FloatGemmParams,
        rhs: Slot<FloatRhs>,
    ) -> Result<Self, Damaged> {
        let (depth, columns) = (context.sizes.get(gemm.depth)?, context.sizes.get(gemm.columns)?);
        let mut weights = FloatWeights::row_major(context.whole(rhs.weights())?, columns, columns);
        if gemm.packed != 0 {
            weights.row_stride = COLUMN_BLOCK;
            weights.panel_stride = volume(&[COLUMN_BLOCK, depth.max(1)])?;
        }
        let epilogue = Epilogue { context, activation: &gemm.activation };
        Ok(Self { epilogue, depth, weights, bias: context.optional(rhs.bias())? })
    }

    pub fn columns(&self) -> usize {
        self.weights.columns
    }

    /// Computes as many rows as `output` has.
    pub fn apply(
        &self,
        pool: ThreadPool,
        left: &[f32],
        residual: &[f32],
        output: &mut [f32],
    ) -> Outcome {
        let (depth, columns) = (self.depth, self.columns());
        let rows = output.len().checked_div(columns).unwrap_or(0);
        let left = Matrix::new(left, rows, depth, depth).ok_or(Damaged)?;
        let clamp = self.epilogue.clamp();
        let gemm = FloatGemm::new(left, self.weights, self.bias, clamp).ok_or(Damaged)?;
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.epilogue.multiply(pool, &gemm, residual, output)
    }

    /// Computes a row for each window of the images, without im2col. `false` if the kernels decline,
    /// or the windows are too few for threads to share.
    pub fn convolve(
        &self,
        (window, input): (&Window, &[f32]),
        residual: &[f32],
        workspace: &mut [f32],
        output: &mut [f32],
    ) -> Result<bool, Damaged> {
        let (context, depth, columns) = (self.epilogue.context, self.depth, self.columns());
        let threads = context.pool.threads_for(output.len().saturating_mul(depth * FLOAT_COST));
        let (rows, none) = (output.len() / columns.max(1), Matrix::new(&[], 0, depth, depth));
        let gemm =
            FloatGemm::new(none.ok_or(Damaged)?, self.weights, self.bias, self.epilogue.clamp());
        let (gemm, block) = (gemm.ok_or(Damaged)?, block_rows(rows, columns));
        if output.is_empty() || rows < 24 * (threads - 1) {
            return Ok(false);
        }
        let block = block.min(rows.div_ceil(threads));
        let parts = output.chunks_mut(block * columns).enumerate();
        let outcome =
            context.pool.share(threads, workspace, parts, |workspace, (index, output)| {
                let (first, rows) = (index * block, output.len() / columns);
                let convolution = FloatConv::new(window, input, first, &gemm).ok_or(Damaged)?;
                let mut output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
                context
                    .kernels
                    .float_conv(&convolution, workspace, output.slice(0..rows))
                    .then_some(())
                    .ok_or(Damaged)?;
                self.epilogue.finish(residual.get(first * columns..).unwrap_or_default(), output);
                Ok(())
            });
        Ok(outcome.is_ok())
    }
}

impl Run for MatMul {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (gemm, mut residual) = (&op.parameters().gemm, context.or_empty(op.residual())?);
        each_matrix(
            context,
            (gemm, op.batch()),
            [op.lhs(), op.rhs().weights()],
            output,
            |left, right, output| {
                let mut layer = Layer::new(context, gemm, op.rhs())?;
                layer.weights.values = right;
                layer.apply(context.pool, left, slices::take(&mut residual, output.len()), output)
            },
        )
    }
}

impl Run for MatMulI32 {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        each_matrix(
            context,
            (&op.gemm, op.batch()),
            [op.lhs(), op.rhs()],
            output,
            |left, right, output| {
                let (depth, columns) =
                    (context.sizes.get(op.gemm.depth)?, context.sizes.get(op.gemm.columns)?);
                output.fill(0);
                for (left, sums) in rows(left, depth).zip(rows_mut(output, columns)) {
                    for (&value, factors) in left.iter().zip(rows(right, columns)) {
                        for (sum, &factor) in sums.iter_mut().zip(factors) {
                            *sum = sum.wrapping_add(value.wrapping_mul(factor));
                        }
                    }
                }
                Ok(())
            },
        )
    }
}
