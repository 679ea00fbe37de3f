//! Arithmetic on each value, or on each pair of values.

use bytemuck::Pod;
use qmote_format::instructions::{Q16Binary, Q16Quantize, Rescale32};
use qmote_format::{Size, Slot};
use qmote_kernels::{Kernels, Quantization};

use super::saturated;
use crate::ops::elementwise::{each_run, in_full};
use crate::ops::slices::{self, BLOCK_BYTES};
use crate::ops::{Context, Damaged, Fault, Op, Outcome, Output, Run};

/// Replaces each value by `function` of it.
#[inline(always)]
pub fn map<T: Pod>(
    context: &Context,
    (length, x): (Size, Slot<T>),
    output: Output<T>,
    function: impl Fn(T) -> T + Copy,
) -> Outcome {
    let length = context.sizes.get(length)?;
    for values in
        slices::filled(context.source(x, length)?, output.shaped(&[length])?, BLOCK_BYTES / 4)
    {
        context.kernels.vectorized(
            #[inline(always)]
            move || values.iter_mut().for_each(|value| *value = function(*value)),
        );
    }
    Ok(())
}

impl Run for Rescale32 {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        let by = op.by;
        map(
            context,
            (op.length, op.x()),
            output,
            #[inline(always)]
            move |x: i32| {
                let steps = by.multiplier.saturating(x.wrapping_sub(by.zeros[0]));
                steps.saturating_add(by.zeros[1]).max(by.clamp[0]).min(by.clamp[1])
            },
        )
    }
}

impl Run for Q16Quantize {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let values = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        if context.kernels.range(values).has_nan() {
            return Err(Fault::NotFinite);
        }
        for (result, value) in output.shaped(&[values.len()])?.iter_mut().zip(values) {
            *result =
                saturated(Quantization::ties_away::<65536>(value / op.scale).wrapping_add(op.zero));
        }
        Ok(())
    }
}

impl Run for Q16Binary {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let operation = bytemuck::checked::try_cast(op.operation).map_err(|_| Damaged)?;
        let pair = &op.parameters().pair;
        each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| {
            in_full(left, right, |left, right| {
                context.kernels.q16_binary(operation, pair, left, right)
            })
        })
    }
}
