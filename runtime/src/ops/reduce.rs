//! Instructions that turn an axis into one element.

use bytemuck::Pod;
use qmote_format::instructions::{AxisSplit, LongSum, Operation, Reduce, ReduceI64};
use qmote_format::{Long, Slot};
use qmote_kernels::{Kernels, Operand, pairwise};

use super::elementwise::{of_integers, operation};
use super::norm::short_rows;
use super::slices::{rows, rows_mut, take};
use super::sum::{self, Cascade};
use super::{Context, IS_BOARD, Op, Outcome, Output, Run};

/// Calls `merge` with each matrix of `length × inner` elements, and its row of results.
pub(super) fn each_matrix<T: Pod, R: Pod>(
    context: &Context,
    shape: &AxisSplit,
    x: Slot<T>,
    output: Output<R>,
    mut merge: impl FnMut(&[T], &mut [R]),
) -> Outcome {
    let [outer, length, inner] = context.sizes.split(shape)?;
    let mut values = context.input(x, &[outer, length, inner])?;
    for results in rows_mut(output.shaped(&[outer, inner])?, inner) {
        merge(take(&mut values, length * inner), results);
    }
    Ok(())
}

/// The last axis is summed in the kernels' order, and any other from first to last.
impl Run for Reduce {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (operation, kernels) = (operation(op.reduce.operation)?, context.kernels);
        let [identity, _]: [f32; 2] = bytemuck::cast(op.reduce.identity);
        let [outer, length, inner] = context.sizes.split(&op.reduce.shape)?;
        let is_short = length <= 8 && short_rows::suit(length, outer.saturating_mul(length));
        if !IS_BOARD && is_short && (operation, inner) == (Operation::Add, 1) {
            let values = context.input(op.x(), &[outer, length])?;
            return short_rows::sums(kernels, values, output.shaped(&[outer])?, length);
        }
        each_matrix(context, &op.reduce.shape, op.x(), output, |matrix, results| {
            match (operation, results) {
                (Operation::Add, [sum]) => *sum = sum::of_row(matrix, |it| kernels.sum(it)),
                (Operation::Min, [least]) => *least = kernels.range(matrix).low,
                (Operation::Max, [most]) => *most = kernels.range(matrix).high,
                (Operation::Add, sums) if !IS_BOARD => sum::of_columns(kernels, matrix, sums),
                (_, results) => {
                    results.fill(identity);
                    for row in rows(matrix, results.len()).map(Operand::Each) {
                        match operation {
                            Operation::Add => kernels.combine::<pairwise::Add>(results, row),
                            Operation::Min => kernels.combine::<pairwise::Min>(results, row),
                            Operation::Max => kernels.combine::<pairwise::Max>(results, row),
                            _ => kernels.combine::<pairwise::Mul>(results, row),
                        }
                    }
                }
            }
        })
    }
}

impl Run for LongSum {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let (shape, kernels) = (&op.shape, context.kernels);
        let mut cascade = Cascade::new(kernels, workspace, context.sizes.get(shape.inner)?)?;
        each_matrix(context, shape, op.x(), output, |matrix, totals| match totals {
            [sum] => *sum = sum::of_row(matrix, |it| kernels.sum(it)),
            _ => {
                totals.fill(0.0);
                cascade.add_all(matrix, totals);
            }
        })
    }
}

impl Run for ReduceI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let operation = operation(op.reduce.operation)?;
        each_matrix(context, &op.reduce.shape, op.x(), output, |matrix, results| {
            results.fill(bytemuck::cast(op.reduce.identity));
            for row in rows(matrix, results.len()) {
                for (result, &value) in results.iter_mut().zip(row) {
                    *result = of_integers(operation, *result, value);
                }
            }
        })
    }
}
