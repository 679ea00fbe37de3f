//! Arithmetic on each value, or on each pair of values.

use bytemuck::Pod;
use qmote_format::instructions::{
    Q16Binary, Q16Quantize, QOperation, Rescale16, Rescale32, RescaleParams,
};
use qmote_format::{Size, Slot};
use qmote_kernels::{Kernels, Quantization};

use super::{clamped, saturated};
use crate::ops::elementwise::each_run;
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

#[inline(always)]
fn rescaled(by: RescaleParams, value: i32) -> i32 {
    let steps = value.wrapping_sub(by.zeros[0]);
    let [above, below] = by.multipliers;
    let steps = if steps < 0 {
        below.saturating(steps).wrapping_mul(by.sign)
    } else {
        above.saturating(steps)
    };
    steps.saturating_add(by.zeros[1]).max(by.clamp[0]).min(by.clamp[1])
}

impl Run for Rescale16 {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let by = op.by;
        map(
            context,
            (op.length, op.x()),
            output,
            #[inline(always)]
            move |x| rescaled(by, x.into()) as i16,
        )
    }
}

impl Run for Rescale32 {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        let by = op.by;
        map(
            context,
            (op.length, op.x()),
            output,
            #[inline(always)]
            move |x| rescaled(by, x),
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

#[inline(always)]
fn each_pair(
    op: Op<Q16Binary>,
    context: &Context,
    output: Output<i16>,
    function: impl Fn(i32, i32) -> i32 + Copy,
) -> Outcome {
    let clamp = op.clamp;
    each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| {
        context.kernels.vectorized(
            #[inline(always)]
            move || match *right {
                [b] => left
                    .iter_mut()
                    .for_each(|a| *a = clamped(function((*a).into(), b.into()), clamp)),
                _ => {
                    for (a, &b) in left.iter_mut().zip(right) {
                        *a = clamped(function((*a).into(), b.into()), clamp);
                    }
                }
            },
        )
    })
}

impl Run for Q16Binary {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let [left, right, result] = op.multipliers;
        macro_rules! each {
            (|$a:ident, $b:ident| $body:expr) => {
                each_pair(
                    op,
                    context,
                    output,
                    #[inline(always)]
                    move |$a, $b| $body,
                )
            };
        }
        let sign = if op.operation == Self::ADD { 1 } else { -1 };
        let operation =
            if op.operation == Self::ADD { QOperation::Sub as u32 } else { op.operation };
        match bytemuck::checked::try_cast(operation).map_err(|_| Damaged)? {
            QOperation::Sub => each!(|a, b| result
                .saturating(left.apply(a).wrapping_add(right.apply(b).wrapping_mul(sign)))),
            QOperation::SquaredDifference => each!(|a, b| result
                .saturating(left.apply(a).wrapping_sub(right.apply(b)).wrapping_pow(2))),
            QOperation::Mul => each!(|a, b| result.saturating(a * b)),
            QOperation::PRelu => {
                each!(|a, b| if a < 0 { result.saturating(a * b) } else { left.saturating(a) })
            }
            QOperation::Min => each!(|a, b| a.min(b)),
            QOperation::Max => each!(|a, b| a.max(b)),
            QOperation::Div => Err(Damaged.into()),
        }
    }
}
