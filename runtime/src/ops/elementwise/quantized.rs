//! Operations on each pair of quantized values.

use qmote_format::instructions::{QAdd, QBinary, QOperation};
use qmote_kernels::Kernels;
use qmote_kernels::quantized::{QPair, fraction_product, reciprocal, rounding_shift};

use super::pairs::{each_pair, each_run};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

#[inline(always)]
fn apply(operation: QOperation, pair: &QPair, left: i8, right: i8) -> i8 {
    use QOperation::*;
    let [a, b] = match operation {
        Sub | SquaredDifference => pair.scaled(left, right),
        _ => pair.centred(left, right),
    };
    match operation {
        Sub => pair.requantize(a.wrapping_sub(b)),
        SquaredDifference => {
            pair.output_stage.apply(pair.output.saturating(a.wrapping_sub(b).wrapping_pow(2)))
        }
        PRelu if a >= 0 => pair.output_stage.apply(pair.inputs[0].apply(a)),
        Mul | PRelu => pair.requantize(a.wrapping_mul(b)),
        Div => pair.output_stage.apply(quotient(pair, a * b.signum(), b.unsigned_abs(), a)),
        Min => left.min(right),
        Max => left.max(right),
    }
}

/// `dividend / divisor` times the output's multiplier; for a divisor of 0, far to the side of
/// `sign`.
fn quotient(pair: &QPair, dividend: i32, divisor: u32, sign: i32) -> i32 {
    if divisor == 0 {
        return sign.signum() * 256;
    }
    let (inverse, power) = reciprocal(divisor);
    let headroom = (dividend ^ (dividend >> 31)).leading_zeros() - 1;
    let unscaled = fraction_product(dividend << headroom, inverse);
    let shift = power + headroom + u32::from(pair.output.right);
    match shift.checked_sub(pair.output.left.into()) {
        Some(shift @ ..32) => {
            rounding_shift(fraction_product(unscaled, pair.output.fraction), shift)
        }
        Some(_) => 0,
        None => dividend.signum() * 256,
    }
}

impl Run for QAdd {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let pair = &op.parameters().pair;
        each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| match *right {
            [same] => {
                let same = [same; 32];
                left.chunks_mut(same.len())
                    .for_each(|left| context.kernels.qadd(pair, left, &same));
            }
            _ => context.kernels.qadd(pair, left, right),
        })
    }
}

impl Run for QBinary {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let operation = bytemuck::checked::try_cast(op.operation).map_err(|_| Damaged)?;
        let inputs = (op.left(), op.right());
        each_pair(context, op.axes(), inputs, output, |a, b| apply(operation, &op.pair, a, b))
    }
}
