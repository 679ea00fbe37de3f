//! Batched products of floats and of integers.

use bytemuck::Pod;
use qmote_kernels::{COLUMN_BLOCK, FloatGemm, FloatWeights, Matrix, MatrixMut};

use super::epilogue::Epilogue;
use super::slices::{self, rows, rows_mut};
use super::walk::Walk;
use super::{Context, Damaged, Outcome, Output};
use crate::format::parameters::{Axis, MatMul};
use crate::sizes::volume;
use crate::thread_pool::ThreadPool;

/// Calls `multiply` with the left matrix, the right one and what follows it, and the output.
fn each_matrix<T: Pod>(
    context: &Context,
    output: Output,
    mut multiply: impl FnMut(&MatMul, &[T], &[T], &mut [T]) -> Outcome,
) -> Outcome {
    let (record, axes) = context.parameters_and::<MatMul, Axis>()?;
    let (sizes, walk) = (context.sizes, Walk::new(axes, context.sizes)?);
    let (count, columns) = (sizes.get(record.rows)?, sizes.get(record.columns)?);
    let left_length = volume(&[count, sizes.get(record.depth)?])?;
    let output = output.shaped::<T>(&[count, columns, walk.count()?])?;
    let (left, right) = (context.whole::<T>(0)?, context.whole::<T>(1)?);
    for (output, [at_left, at_right]) in rows_mut(output, count * columns).zip(walk.offsets([0; 2]))
    {
        let right = right.get(at_right..).ok_or(Damaged)?;
        multiply(record, slices::part(left, at_left, left_length)?, right, output)?;
    }
    Ok(())
}

/// The right side of a float product: a record, and two inputs from `first` on.
pub struct Layer<'a> {
    epilogue: Epilogue<'a>,
    depth: usize,
    weights: FloatWeights<'a>,
    bias: Option<&'a [f32]>,
}

impl<'a> Layer<'a> {
    pub fn new(context: &'a Context, record: &'a MatMul, first: usize) -> Result<Self, Damaged> {
        let (depth, columns) =
            (context.sizes.get(record.depth)?, context.sizes.get(record.columns)?);
        let mut weights = FloatWeights::row_major(context.whole(first)?, columns, columns);
        if record.packed != 0 {
            weights.row_stride = COLUMN_BLOCK;
            weights.panel_stride = volume(&[COLUMN_BLOCK, depth.max(1)])?;
        }
        let epilogue = Epilogue { context, activation: &record.activation };
        Ok(Self { epilogue, depth, weights, bias: context.optional(first + 1)? })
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
        let clamp = self.epilogue.activation.clamp();
        let product = FloatGemm::new(left, self.weights, self.bias, clamp).ok_or(Damaged)?;
        let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
        self.epilogue.multiply(pool, &product, residual, output)
    }
}

pub fn float(context: &Context, output: Output, _: Output) -> Outcome {
    let mut residual = context.whole(3)?;
    each_matrix(context, output, |record, left, right, output| {
        let mut layer = Layer::new(context, record, 1)?;
        layer.weights.values = right;
        layer.apply(context.pool, left, slices::take(&mut residual, output.len()), output)
    })
}

pub fn integer(context: &Context, output: Output, _: Output) -> Outcome {
    each_matrix::<i32>(context, output, |record, left, right, output| {
        let (depth, columns) =
            (context.sizes.get(record.depth)?, context.sizes.get(record.columns)?);
        output.fill(0);
        for (left, sums) in rows(left, depth).zip(rows_mut(output, columns)) {
            for (&value, factors) in left.iter().zip(rows(right, columns)) {
                for (sum, &factor) in sums.iter_mut().zip(factors) {
                    *sum = sum.wrapping_add(value.wrapping_mul(factor));
                }
            }
        }
        Ok(())
    })
}
