//! Operators that turn an axis into one element.

use bytemuck::Pod;
use qmote_kernels::{Kernels, Operand, pairwise};

use super::integer::{Integer, Long};
use super::slices::{rows, rows_mut, take};
use super::sum::{self, Cascade};
use super::{Context, Damaged, Operation, Outcome, Output};
use crate::format::parameters::{ArgMax, AxisSplit, Reduce};

/// Calls `merge` with each matrix of `length × inner` elements, and its row of results.
fn each_matrix<T: Pod, R: Pod>(
    context: &Context,
    shape: &AxisSplit,
    output: Output,
    mut merge: impl FnMut(&[T], &mut [R]),
) -> Outcome {
    let [outer, length, inner] = context.sizes.around(shape)?;
    let mut values = context.input(0, &[outer, length, inner])?;
    for results in rows_mut(output.shaped(&[outer, inner])?, inner) {
        merge(take(&mut values, length * inner), results);
    }
    Ok(())
}

/// The last axis is summed in the kernels' order, and any other from first to last.
pub fn float(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<Reduce>()?;
    let (operation, kernels) = (Operation::from_code(record.operation)?, context.kernels);
    let [identity, _]: [f32; 2] = bytemuck::cast(record.identity);
    each_matrix(context, &record.shape, output, |matrix, results| match (operation, results) {
        (Operation::Add, [sum]) => *sum = sum::of_row(matrix, |it| kernels.sum(it)),
        (Operation::Min, [least]) => *least = kernels.range(matrix).low,
        (Operation::Max, [most]) => *most = kernels.range(matrix).high,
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
    })
}

pub fn long_sum(context: &Context, output: Output, workspace: Output) -> Outcome {
    let (shape, kernels) = (context.parameters::<AxisSplit>()?, context.kernels);
    let mut cascade = Cascade::new(kernels, workspace, context.sizes.get(shape.inner)?)?;
    each_matrix(context, shape, output, |matrix, totals| match totals {
        [sum] => *sum = sum::of_row(matrix, |it| kernels.sum(it)),
        _ => {
            totals.fill(0.0);
            rows(matrix, totals.len()).for_each(|row| cascade.add(row, totals));
            cascade.finish(totals);
        }
    })
}

pub fn integer(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<Reduce>()?;
    let operation = Operation::from_code(record.operation)?;
    each_matrix::<Long, Long>(context, &record.shape, output, |matrix, results| {
        results.fill(bytemuck::cast(record.identity));
        for row in rows(matrix, results.len()) {
            for (result, &value) in results.iter_mut().zip(row) {
                *result = Long::wrap(operation.of_integers((*result).into(), value.into()));
            }
        }
    })
}

/// Elements are stored as `T` and compared as `V`.
pub fn locate<T: Pod + Into<V>, V: PartialOrd + Copy>(
    context: &Context,
    output: Output,
    _: Output,
) -> Outcome {
    let record = context.parameters::<ArgMax>()?;
    if record.largest > 1 || record.last > 1 {
        return Err(Damaged.into());
    }
    let is_nan = |value: V| value.partial_cmp(&value).is_none();
    let beats =
        |a: V, b: V| is_nan(a) && !is_nan(b) || if record.largest == 1 { a > b } else { a < b };
    each_matrix::<T, Long>(context, &record.shape, output, |matrix, results| {
        let inner = results.len().max(1);
        for (column, result) in results.iter_mut().enumerate() {
            let values = matrix.iter().skip(column).step_by(inner).map(|&value| value.into());
            let found = values.zip(0..).reduce(|best, next| {
                let wins =
                    if record.last == 1 { !beats(best.0, next.0) } else { beats(next.0, best.0) };
                if wins { next } else { best }
            });
            *result = Long::wrap(found.map_or(0, |(_, index)| index));
        }
    })
}
