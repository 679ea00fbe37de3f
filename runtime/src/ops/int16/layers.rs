//! GEMMs and convolutions.

use qmote_format::instructions::{
    self, LongQ16Conv, Q16Conv, Q16Dot, Q16GemmParams, Q16MatMul, Q16Requantization, Q16Stage,
    SymmetricWeights,
};
use qmote_format::{Long, Slot};
use qmote_kernels::int16::{Q16Gemm, Requantization16};
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{Kernels, Layout, Weights, portable};

use super::{clamped, saturated};
use crate::ops::conv::Im2col;
use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::walk::Walk;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};
use crate::sizes::volume;

#[inline(always)]
fn narrowed(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// `sum` times a multiplier whose fraction is rounded to 15 bits.
#[inline(always)]
fn scaled(sum: i64, fraction: i32, shift: i8) -> i32 {
    let (fraction, shift) =
        ((((fraction >> 15) + 1) >> 1).min(0x7fff), (14 - i32::from(shift)) as u32);
    narrowed(sum.wrapping_mul(fraction.into()).wrapping_shr(shift).wrapping_add(1) >> 1)
}

pub fn requantization<'a>(
    context: &'a Context,
    inputs: Slot<instructions::Requantization>,
    columns: usize,
    clamp: [i16; 2],
) -> Result<Requantization16<'a>, Damaged> {
    let words = [context.whole(inputs.bias())?, context.whole(inputs.fractions())?];
    Requantization16::new(columns, words, context.whole(inputs.shifts())?, clamp).ok_or(Damaged)
}

/// What turns a row of 64-bit accumulators into values.
pub struct LongRequantization<'a> {
    bias: &'a [Long],
    fractions: &'a [i32],
    shifts: &'a [i8],
    stage: Q16Stage,
}

impl<'a> LongRequantization<'a> {
    pub fn new(
        context: &'a Context,
        inputs: Slot<Q16Requantization>,
        stage: Q16Stage,
    ) -> Result<Self, Damaged> {
        let (bias, fractions) = (context.whole(inputs.bias())?, context.whole(inputs.fractions())?);
        Ok(Self { bias, fractions, shifts: context.whole(inputs.shifts())?, stage })
    }

    #[inline(always)]
    pub fn apply(&self, sums: impl Iterator<Item = i64>, row: &mut [i16]) {
        let sums = sums.zip(self.bias).map(|(sum, &bias)| sum.wrapping_add(bias.into()));
        let columns = row.iter_mut().zip(sums).zip(self.fractions.iter().zip(self.shifts));
        if self.stage.rounds_twice != 0 {
            for ((value, sum), (&fraction, &shift)) in columns {
                let steps = Multiplier::new(fraction, shift).saturating(narrowed(sum));
                *value = clamped(steps, self.stage.clamp);
            }
        } else {
            for ((value, sum), (&fraction, &shift)) in columns {
                *value = clamped(scaled(sum, fraction, shift), self.stage.clamp);
            }
        }
    }
}

fn weights<'a>(
    context: &'a Context,
    gemm: &Q16GemmParams,
    rhs: Slot<SymmetricWeights>,
) -> Result<Weights<'a>, Damaged> {
    Ok(Weights {
        layout: Layout::from_code(gemm.layout.into()).ok_or(Damaged)?,
        columns: gemm.columns as usize,
        values: context.whole(rhs.weights())?,
        lowest: gemm.bounds[0],
        highest: gemm.bounds[1],
        column_sums: context.whole(rhs.column_sums())?,
        zeros: None,
    })
}

impl Run for Q16Conv {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (window, columns) = (context.sizes.window(&op.window)?, op.gemm.columns as usize);
        let by = requantization(context, op.requantization(), columns, op.clamp)?;
        let (depth, weights) =
            (window.depth().ok_or(Damaged)?, weights(context, &op.gemm, op.rhs())?);
        let layer = Q16Gemm::new(depth, weights, by).ok_or(Damaged)?;
        let (input, kernel_words) =
            (context.input(op.images(), &window.input_shape())?, op.kernel_words as usize);
        let im2col = Im2col { window, input, columns, padding: &[0], cost: 2, kernel_words };
        im2col.run(context.pool, output, workspace, |_, block| {
            context.kernels.q16_gemm(&layer, block.windows, block.workspace, block.output);
            Ok(())
        })
    }
}

impl Run for LongQ16Conv {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (window, columns) = (context.sizes.window(&op.window)?, op.gemm.columns as usize);
        let by = LongRequantization::new(context, op.requantization(), op.stage)?;
        let (depth, weights) =
            (window.depth().ok_or(Damaged)?, weights(context, &op.gemm, op.rhs())?);
        let (input, kernels) =
            (context.input(op.images(), &window.input_shape())?, context.kernels);
        let kernel_words =
            Q16Gemm::row_words(depth, columns).saturating_mul(op.gemm.block as usize);
        let im2col = Im2col { window, input, columns, padding: &[0], cost: 2, kernel_words };
        im2col.run(context.pool, output, workspace, |_, block| {
            let halves =
                portable::gemm_by_bytes(kernels, (block.windows, depth), &weights, block.workspace);
            let [high, low] = halves.ok_or(Damaged)?;
            let joined = |(&high, &low): (&i32, &i32)| 256 * i64::from(high) + i64::from(low);
            kernels.vectorized(
                #[inline(always)]
                || {
                    let halves = rows(high, columns).zip(rows(low, columns));
                    for ((high, low), row) in halves.zip(rows_mut(block.output, columns)) {
                        by.apply(high.iter().zip(low).map(joined), row);
                    }
                },
            );
            Ok(())
        })
    }
}

impl Run for Q16MatMul {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let (size, walk) = (|size| context.sizes.get(size), Walk::new(op.batch(), context.sizes)?);
        let (count, depth, columns) = (size(op.rows)?, size(op.depth)?, size(op.columns)?);
        let Multiplier { fraction, left, right } = op.multiplier;
        let (output, shift) =
            (output.shaped(&[count, columns, walk.count()?])?, left.wrapping_sub(right) as i8);
        output.fill(0);
        for (matrix, starts) in rows_mut(output, count * columns).zip(walk.offsets([0; 2])) {
            let lhs = slices::part(context.whole(op.lhs())?, starts[0], volume(&[count, depth])?)?;
            let rhs =
                slices::part(context.whole(op.rhs())?, starts[1], volume(&[columns, depth])?)?;
            for (a, results) in rows(lhs, depth).zip(rows_mut(matrix, columns)) {
                for (b, result) in rows(rhs, depth).zip(results) {
                    *result = saturated(scaled(context.kernels.dot_i16(a, b), fraction, shift));
                }
            }
        }
        Ok(())
    }
}

impl Run for Q16Dot {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        let size = |size| context.sizes.get(size);
        let (batch, count, depth) =
            (size(op.batch)?, size(op.shape.rows)?, size(op.shape.columns)?);
        let (x, weights) = (
            context.input(op.x(), &[batch, count, depth])?,
            context.input(op.weights(), &[count, depth])?,
        );
        let pairs = rows(x, depth).zip(rows(weights, depth).cycle());
        for (sum, (a, b)) in output.shaped(&[batch, count])?.iter_mut().zip(pairs) {
            *sum = context.kernels.dot_i16(a, b) as i32;
        }
        Ok(())
    }
}
