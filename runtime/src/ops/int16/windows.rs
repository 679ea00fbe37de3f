//! Depthwise convolutions and pooling: the taps of a window are merged into a row of accumulators.

use qmote_format::Slot;
use qmote_format::instructions::{self, Q16Depthwise, Q16Pool, QPool};
use qmote_kernels::quantized::rounding_shift;
use qmote_kernels::{Kernels, Window};

use super::layers::Requantization;
use super::saturated;
use crate::ops::slices::rows_mut;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

/// For each window, the accumulators get the value `start`. `merge` is given each tap that falls on
/// the image, with where it starts in a window, and `finish` their number.
#[inline(always)]
fn each_window(
    context: &Context,
    (window, images): (&instructions::Window, Slot<i16>),
    (output, mut workspace): (Output<i16>, Output),
    start: i32,
    merge: impl Fn(&mut [i32], &[i16], usize),
    finish: impl Fn(&[i32], usize, &mut [i16]),
) -> Outcome {
    let window @ Window { batch, down, across, channels } = context.sizes.window(window)?;
    let (input, sums) =
        (context.input(images, &window.input_shape())?, workspace.take(&[channels])?);
    let output = output.shaped(&window.output_shape(channels))?;
    window.depth().ok_or(Damaged)?;
    if output.is_empty() {
        return Ok(());
    }
    let lines = (0..batch).flat_map(|item| (0..down.output).map(move |y| (item, down.reach(y))));
    context.kernels.vectorized(
        #[inline(always)]
        || {
            for ((item, lines), results) in lines.zip(rows_mut(output, across.output * channels)) {
                for (x, results) in rows_mut(results, channels).enumerate() {
                    let columns = across.reach(x);
                    sums.fill(start);
                    for (count, line) in lines.taps.clone().enumerate() {
                        let y = lines.position + count * down.dilation;
                        let mut at = window.offset(item, y, columns.position);
                        for column in columns.taps.clone() {
                            let tap = (line * across.taps + column) * channels;
                            merge(sums, input.get(at..).unwrap_or_default(), tap);
                            at = at.wrapping_add(across.dilation.wrapping_mul(channels));
                        }
                    }
                    finish(sums, lines.taps.len() * columns.taps.len(), results);
                }
            }
        },
    );
    Ok(())
}

impl Run for Q16Depthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (weights, by) = (
            context.whole(op.weights())?,
            Requantization::new(context, op.requantization(), op.stage)?,
        );
        each_window(
            context,
            (&op.window, op.images()),
            (output, workspace),
            0,
            #[inline(always)]
            |sums, values, tap| {
                let weights = weights.get(tap..).unwrap_or_default();
                for ((sum, &value), &weight) in sums.iter_mut().zip(values).zip(weights) {
                    *sum = sum.wrapping_add(i32::from(value) * i32::from(weight));
                }
            },
            #[inline(always)]
            |sums, _, results| by.apply(sums.iter().map(|&sum| sum.into()), results),
        )
    }
}

impl Run for Q16Pool {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (kind, by) = (op.kind, op.multiplier);
        each_window(
            context,
            (&op.window, op.images()),
            (output, workspace),
            if kind == QPool::MAXIMUM { i16::MIN.into() } else { 0 },
            #[inline(always)]
            |sums, values, _| {
                let pairs = sums.iter_mut().zip(values);
                match kind {
                    QPool::MAXIMUM => {
                        pairs.for_each(|(top, &value)| *top = (*top).max(value.into()))
                    }
                    _ => pairs.for_each(|(sum, &value)| *sum = sum.wrapping_add(value.into())),
                }
            },
            #[inline(always)]
            |sums, taps, results| {
                let pairs = results.iter_mut().zip(sums);
                match kind {
                    QPool::MAXIMUM => pairs.for_each(|(result, &top)| *result = top as i16),
                    QPool::MEAN if taps.is_power_of_two() => pairs.for_each(|(result, &sum)| {
                        *result = rounding_shift(sum, taps.trailing_zeros()) as i16;
                    }),
                    QPool::MEAN => pairs.for_each(|(result, &sum)| {
                        let size = (sum.unsigned_abs() + taps as u32 / 2) / (taps as u32).max(1);
                        *result = (size as i32).wrapping_mul(sum.signum()) as i16;
                    }),
                    _ => pairs.for_each(|(result, &sum)| *result = saturated(by.saturating(sum))),
                }
            },
        )
    }
}
