//! Depthwise convolutions and pooling: the taps of a few windows are merged into accumulators.

use qmote_format::Slot;
use qmote_format::instructions::{LongQ16Depthwise, Q16Depthwise, Q16Pool, QPool};
use qmote_kernels::int16::{Merge16, Merged16};
use qmote_kernels::quantized::rounding_shift;
use qmote_kernels::{Kernels, Window, WindowRun};

use super::layers::{LongRequantization, requantization};
use super::saturated;
use crate::ops::slices::{rows, rows_mut, take_mut};
use crate::ops::windows::each_stretch;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

/// It is given the accumulators of some pixels, their number of taps, and their results.
type Finish<'a> = &'a dyn Fn(&[i32], usize, &mut [i16]);

fn each_window(
    context: &Context,
    (window, images, merge): (&Window, Slot<i16>, Merge16),
    (output, workspace): (Output<i16>, Output),
    finish: Finish,
) -> Outcome {
    let (input, channels) = (context.input(images, &window.input_shape())?, window.channels);
    let (output, acc) = (output.shaped(&window.output_shape(channels))?, workspace.cast().whole()?);
    let most = acc.len() / channels.max(1);
    window.depth().filter(|_| most > 0 || output.is_empty()).ok_or(Damaged)?;
    for (line, mut results) in
        rows_mut(output, window.across.output.wrapping_mul(channels)).enumerate()
    {
        each_stretch(window, line, |stretch| {
            let merge = match merge {
                Merge16::Weighted(all) => Merge16::Weighted(
                    all.get(stretch.first_tap.wrapping_mul(channels)..).unwrap_or_default(),
                ),
                plain => plain,
            };
            let (all, mut corner) = (stretch.windows, stretch.corner);
            let results = take_mut(&mut results, all.pixels * channels);
            for results in results.chunks_mut((most * channels).max(1)) {
                let windows = WindowRun { pixels: results.len() / channels.max(1), ..all };
                let (input, acc) =
                    (input.get(corner..), acc.get_mut(..results.len()).ok_or(Damaged)?);
                context
                    .kernels
                    .merge_i16(&Merged16 { windows, input: input.unwrap_or_default(), merge }, acc);
                finish(acc, all.taps[0].count * all.taps[1].count, results);
                corner = corner.wrapping_add(windows.pixels.wrapping_mul(all.pixel_stride));
            }
            Ok(())
        })?;
    }
    Ok(())
}

impl Run for Q16Depthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let merge =
            Merge16::Weighted(context.input(op.weights(), &[window.depth().ok_or(Damaged)?])?);
        let by = requantization(context, op.requantization(), window.channels, op.clamp)?;
        each_window(
            context,
            (&window, op.images(), merge),
            (output, workspace),
            &|acc, _, results| context.kernels.requantize_i16(acc, &by, results),
        )
    }
}

impl Run for LongQ16Depthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let window @ Window { channels, .. } = context.sizes.window(&op.window)?;
        let merge =
            Merge16::Weighted(context.input(op.weights(), &[window.depth().ok_or(Damaged)?])?);
        let by = LongRequantization::new(context, op.requantization(), op.stage)?;
        each_window(
            context,
            (&window, op.images(), merge),
            (output, workspace),
            &|acc, _, results| {
                for (acc, results) in rows(acc, channels).zip(rows_mut(results, channels)) {
                    context.kernels.vectorized(
                        #[inline(always)]
                        || by.apply(acc.iter().map(|&sum| sum.into()), results),
                    )
                }
            },
        )
    }
}

impl Run for Q16Pool {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, workspace: Output) -> Outcome {
        let (window, kind, by) = (context.sizes.window(&op.window)?, op.kind, op.multiplier);
        let merge = if kind == QPool::MAXIMUM { Merge16::Max } else { Merge16::Sum };
        each_window(
            context,
            (&window, op.images(), merge),
            (output, workspace),
            &|acc, taps, results| {
                let pairs = results.iter_mut().zip(acc);
                context.kernels.vectorized(
                    #[inline(always)]
                    || match kind {
                        QPool::MAXIMUM => pairs.for_each(|(result, &top)| *result = top as i16),
                        QPool::MEAN if taps.is_power_of_two() => {
                            pairs.for_each(|(result, &sum)| {
                                *result = rounding_shift(sum, taps.trailing_zeros()) as i16;
                            })
                        }
                        QPool::MEAN => pairs.for_each(|(result, &sum)| {
                            let size =
                                (sum.unsigned_abs() + taps as u32 / 2) / (taps as u32).max(1);
                            *result = (size as i32).wrapping_mul(sum.signum()) as i16;
                        }),
                        _ => {
                            pairs.for_each(|(result, &sum)| *result = saturated(by.saturating(sum)))
                        }
                    },
                )
            },
        )
    }
}
