//! Operations on each pair of quantized values.

use qmote_format::instructions::{QAdd, QBinary};
use qmote_kernels::Kernels;

use super::broadcast::each_run;
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

/// The kernels take a right value for each left one, so a single one is repeated.
#[inline(always)]
pub fn in_full<T: Copy>(left: &mut [T], right: &[T], kernel: impl Fn(&mut [T], &[T])) {
    const REPEATS: usize = if IS_BOARD { 32 } else { 1024 };
    match *right {
        [same] => {
            let same = [same; REPEATS];
            left.chunks_mut(REPEATS).for_each(|left| kernel(left, &same));
        }
        _ => kernel(left, right),
    }
}

impl Run for QAdd {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let pair = &op.parameters().pair;
        each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| {
            in_full(left, right, |left, right| context.kernels.qadd(pair, left, right))
        })
    }
}

impl Run for QBinary {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let operation = bytemuck::checked::try_cast(op.operation).map_err(|_| Damaged)?;
        let pair = &op.parameters().pair;
        each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| {
            in_full(left, right, |left, right| {
                context.kernels.qbinary(operation, pair, left, right)
            })
        })
    }
}
