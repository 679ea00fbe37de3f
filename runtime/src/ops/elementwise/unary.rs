//! Functions of each element.

use half::f16;
use qmote_format::instructions::{Table, Unary, UnaryF16};
use qmote_kernels::Kernels;

use crate::ops::slices::{self, BLOCK_BYTES};
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

const BLOCK: usize = BLOCK_BYTES / size_of::<f32>();

/// The floats that fit on the stack, which is small on a board.
const STACK_BLOCK: usize = if IS_BOARD { 32 } else { 512 };

impl Run for Unary {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let function = context.function.ok_or(Damaged)?;
        let length = context.sizes.get(op.length)?;
        for values in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, BLOCK)
        {
            function(context.kernels, op.constants, values);
        }
        Ok(())
    }
}

impl Run for UnaryF16 {
    fn run(op: Op<Self>, context: &Context, output: Output<f16>, _: Output) -> Outcome {
        let function = context.function.ok_or(Damaged)?;
        let length = context.sizes.get(op.length)?;
        let mut floats = [0.0; STACK_BLOCK];
        for halves in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, STACK_BLOCK)
        {
            let floats = floats.get_mut(..halves.len()).ok_or(Damaged)?;
            context.kernels.widen(halves, floats);
            function(context.kernels, op.constants, floats);
            context.kernels.narrow(floats, halves);
        }
        Ok(())
    }
}

impl Run for Table {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let length = context.sizes.get(op.length)?;
        let table: &[u8; 256] = context.whole(op.table())?.first_chunk().ok_or(Damaged)?;
        for bytes in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, BLOCK_BYTES)
        {
            context.kernels.look_up(table, bytes);
        }
        Ok(())
    }
}
