//! GEMMs and convolutions.

use qmote_format::instructions::{Q16Conv, Q16Dot, Q16MatMul, Q16Requantization, Q16Stage};
use qmote_format::{Long, Slot};
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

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

/// What turns a row of accumulators into values.
pub struct Requantization<'a> {
    bias: &'a [Long],
    fractions: &'a [i32],
    shifts: &'a [i8],
    stage: Q16Stage,
}

impl<'a> Requantization<'a> {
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

impl Run for Q16Conv {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (window, columns) = (context.sizes.window(&op.window)?, op.columns as usize);
        let (depth, kernels) = (window.depth().ok_or(Damaged)?, context.kernels);
        let weights = Weights {
            layout: Layout::from_code(op.layout).ok_or(Damaged)?,
            columns,
            values: context.whole(op.rhs().weights())?,
            lowest: op.bounds[0] as i8,
            highest: op.bounds[1] as i8,
            column_sums: context.whole(op.rhs().column_sums())?,
            zeros: None,
        };
        let by = Requantization::new(context, op.requantization(), op.stage)?;
        let input = context.input(op.images(), &window.input_shape())?;
        let kernel_words = Self::block_words(op.block as usize, depth, columns);
        let im2col = Im2col { window, input, columns, padding: &[0], cost: 2, kernel_words };
        im2col.run(context.pool, output, workspace, |_, block| {
            let (count, length) = (block.output.len() / columns.max(1), block.windows.len());
            let (sums, bytes) =
                block.workspace.split_at_mut_checked(2 * block.output.len()).ok_or(Damaged)?;
            let bytes: &mut [i8] = bytemuck::cast_slice_mut(bytes);
            let (high, low) = bytes.split_at_mut_checked(length).ok_or(Damaged)?;
            kernels.vectorized(
                #[inline(always)]
                || {
                    for ((high, low), &value) in high.iter_mut().zip(low).zip(block.windows) {
                        (*high, *low) = ((value >> 8) as i8, value as i8 ^ i8::MIN);
                    }
                },
            );
            let lhs = Matrix::new(bytes, 2 * count, depth, depth).ok_or(Damaged)?;
            let gemm = Int8Gemm::new(lhs, PerRow(&[0]), weights, None).ok_or(Damaged)?;
            kernels.gemm(&gemm, MatrixMut::new(sums, 2 * count, columns, columns).ok_or(Damaged)?);

            let (high, low) = sums.split_at(sums.len() / 2);
            let joined =
                |(&high, &low): (&u32, &u32)| 256 * i64::from(high as i32) + i64::from(low as i32);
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

#[inline(always)]
fn products<'a>(a: &'a [i16], b: &'a [i16]) -> impl Iterator<Item = i32> {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b))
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
            context.kernels.vectorized(
                #[inline(always)]
                || {
                    for (a, results) in rows(lhs, depth).zip(rows_mut(matrix, columns)) {
                        for (b, result) in rows(rhs, depth).zip(results) {
                            let sum = products(a, b).map(i64::from).sum();
                            *result = saturated(scaled(sum, fraction, shift));
                        }
                    }
                },
            );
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
            *sum = products(a, b).fold(0, i32::wrapping_add);
        }
        Ok(())
    }
}
