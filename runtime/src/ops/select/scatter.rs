//! Writes rows into a table, or merges them into it.

use bytemuck::Pod;
use qmote_format::instructions::{Operation, Rows, Scatter, ScatterF32, ScatterI64};
use qmote_format::{Long, Size, Slot};
use qmote_kernels::{Kernels, Operand::Each, pairwise};

use crate::ops::elementwise::{of_integers, operation};
use crate::ops::layout::entries;
use crate::ops::slices::{self, rows};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run, copy};

#[inline(always)]
fn scatter<T: Pod>(
    context: &Context,
    (shape, count): (Rows, Size),
    (table, indices, updates): (Slot<T>, Slot<Long>, Slot<T>),
    (output, error): (Output<T>, Output),
    merge: impl Fn(&mut [T], &[T]),
) -> Outcome {
    let (length, count) = (context.sizes.get(shape.columns)?, context.sizes.get(count)?);
    let lines = context.sizes.get(shape.rows)?;
    let (output, indices) = (output.shaped(&[lines, length])?, context.input(indices, &[count])?);
    let indices = entries(indices, lines, error)?;
    slices::copy(context.source(table, output.len())?.unwrap_or_default(), output);
    for (update, line) in rows(context.input(updates, &[count, length])?, length).zip(indices) {
        merge(output.get_mut(line * length..(line + 1) * length).ok_or(Damaged)?, update);
    }
    Ok(())
}

impl Run for Scatter {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, error: Output) -> Outcome {
        let inputs = (op.table(), op.indices(), op.updates());
        scatter(context, (op.shape, op.count), inputs, (output, error), |row, it| {
            copy::short(it, row)
        })
    }
}

impl Run for ScatterF32 {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, error: Output) -> Outcome {
        let (operation, kernels) = (operation(op.operation)?, context.kernels);
        let inputs = (op.table(), op.indices(), op.updates());
        scatter(context, (op.shape, op.count), inputs, (output, error), |row, update| {
            match (operation, row, update) {
                (Operation::Add, [sum], [term]) => *sum += term,
                (Operation::Add, row, _) => kernels.combine::<pairwise::Add>(row, Each(update)),
                (Operation::Min, row, _) => kernels.combine::<pairwise::Min>(row, Each(update)),
                (Operation::Max, row, _) => kernels.combine::<pairwise::Max>(row, Each(update)),
                (_, row, _) => kernels.combine::<pairwise::Mul>(row, Each(update)),
            }
        })
    }
}

impl Run for ScatterI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, error: Output) -> Outcome {
        let (operation, inputs) =
            (operation(op.operation)?, (op.table(), op.indices(), op.updates()));
        scatter(context, (op.shape, op.count), inputs, (output, error), |row, update| {
            row.iter_mut().zip(update).for_each(|(a, &b)| *a = of_integers(operation, *a, b))
        })
    }
}
