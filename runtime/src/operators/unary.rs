//! Applies the step's function to each element.

use half::f16;
use qmote_kernels::Kernels;

use super::{Context, Damaged, Outcome, Output, slices};
use crate::format::parameters::Unary;

/// A block of this many floats stays in the level 1 cache.
pub const BLOCK: usize = 2048;

/// The floats that fit on the stack, which is small on a board.
const STACK_BLOCK: usize = if cfg!(target_os = "none") { 32 } else { 512 };

pub fn float(context: &Context, output: Output, _: Output) -> Outcome {
    let (unary, function) = (context.parameters::<Unary>()?, context.function.ok_or(Damaged)?);
    let length = context.sizes.get(unary.length)?;
    for values in slices::filled(context.source(length)?, output.shaped(&[length])?, BLOCK) {
        function(context.kernels, unary.parameters, values);
    }
    Ok(())
}

pub fn half(context: &Context, output: Output, _: Output) -> Outcome {
    let (unary, function) = (context.parameters::<Unary>()?, context.function.ok_or(Damaged)?);
    let length = context.sizes.get(unary.length)?;
    let mut floats = [0.0; STACK_BLOCK];
    for halves in
        slices::filled(context.source::<f16>(length)?, output.shaped(&[length])?, STACK_BLOCK)
    {
        let floats = floats.get_mut(..halves.len()).ok_or(Damaged)?;
        context.kernels.widen(halves, floats);
        function(context.kernels, unary.parameters, floats);
        context.kernels.narrow(floats, halves);
    }
    Ok(())
}
