//! Pooling. In int8 it also serves reductions.

use qmote_format::Slot;
use qmote_format::instructions::{self, LongPool, Pool, QPool};
use qmote_kernels::{Kernels, Operand, Window, WindowAxis, pairwise};

use super::slices::{self, rows_mut};
use super::sum::Cascade;
use super::{Context, Op, Outcome, Output, Run};

impl Run for Pool {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        float::<false>(context, (&op.window, op.kind), op.images(), output, workspace)
    }
}

impl Run for LongPool {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        float::<true>(context, (&op.window, op.kind), op.images(), output, workspace)
    }
}

/// With `LONG`, a window's taps are added as a cascade.
fn float<const LONG: bool>(
    context: &Context,
    (window, kind): (&instructions::Window, u32),
    images: Slot<f32>,
    output: Output<f32>,
    workspace: Output,
) -> Outcome {
    let (window, kernels) = (context.sizes.window(window)?, context.kernels);
    let Window { down, across, channels, .. } = window;
    let input = context.input(images, &window.input_shape())?;
    let output = output.shaped(&window.output_shape(channels))?;
    let mut cascade = LONG.then(|| Cascade::new(kernels, workspace, channels)).transpose()?;
    let is_maximum = !LONG && kind == Pool::MAXIMUM;
    output.fill(if is_maximum { f32::NEG_INFINITY } else { 0.0 });
    let counted = |axis: &WindowAxis, index: usize| match kind {
        Pool::MEAN => axis.reach(index).taps.len(),
        _ => axis.taps_within(index, 0..axis.padding[0] + axis.input + axis.padding[1]).len(),
    };

    for (line, results) in rows_mut(output, across.output.wrapping_mul(channels)).enumerate() {
        let (item, y) = (line / down.output, line % down.output);
        let rows = down.reach(y);
        for (x, results) in rows_mut(results, channels).enumerate() {
            let columns = across.reach(x);
            for row in (rows.position..).step_by(down.dilation).take(rows.taps.len()) {
                for column in (columns.position..).step_by(across.dilation).take(columns.taps.len())
                {
                    let values = slices::part(input, window.offset(item, row, column), channels)?;
                    match &mut cascade {
                        Some(cascade) => cascade.add(values, results),
                        None if is_maximum => {
                            kernels.combine::<pairwise::Max>(results, Operand::Each(values))
                        }
                        None => kernels.combine::<pairwise::Add>(results, Operand::Each(values)),
                    }
                }
            }
            if let Some(cascade) = &mut cascade {
                cascade.finish(results);
            }
            if !is_maximum {
                let count = counted(&down, y) as f32 * counted(&across, x) as f32;
                kernels.combine::<pairwise::Div>(results, Operand::Same(count));
            }
        }
    }
    Ok(())
}

/// Channels are summed this many at a time, on the stack.
const BLOCK: usize = 64;

impl Run for QPool {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let kernels = context.kernels;
        let window = context.sizes.window(&op.window)?;
        let Window { down, across, channels, .. } = window;
        let input = context.input(op.images(), &window.input_shape())?;
        let output = output.shaped(&window.output_shape(channels))?;

        for (line, pixels) in rows_mut(output, across.output.wrapping_mul(channels)).enumerate() {
            let (item, rows) = (line / down.output, down.reach(line % down.output));
            for (x, pixel) in rows_mut(pixels, channels).enumerate() {
                let columns = across.reach(x);
                let count = (rows.taps.len() * columns.taps.len()).max(1) as u32;
                for (block, results) in pixel.chunks_mut(BLOCK).enumerate() {
                    let (mut sums, length) = ([0; BLOCK], results.len());
                    results.fill(op.output_stage.low);
                    for y in (0..rows.taps.len()).map(|tap| rows.position + tap * down.dilation) {
                        let mut at = window.offset(item, y, columns.position) + block * BLOCK;
                        for _ in columns.taps.clone() {
                            let values = slices::part(input, at, length)?;
                            match op.kind {
                                QPool::MAXIMUM => kernels.max_i8(results, values),
                                _ => kernels.accumulate_i8(&mut sums, values),
                            }
                            at = at.wrapping_add(window.offset(0, 0, across.dilation));
                        }
                    }
                    for (result, &sum) in results.iter_mut().zip(&sums) {
                        *result = match op.kind {
                            QPool::MAXIMUM => op.output_stage.high.min(*result),
                            QPool::MEAN => op.output_stage.apply(rounded_quotient(sum, count)),
                            QPool::SCALED_MEAN => {
                                let centred = sum.wrapping_add(op.bias.wrapping_mul(count as i32));
                                let mean = rounded_quotient(centred << 8, count);
                                op.output_stage.apply(op.multiplier.saturating(mean))
                            }
                            _ => op
                                .output_stage
                                .apply(op.multiplier.saturating(sum.wrapping_add(op.bias))),
                        };
                    }
                }
            }
        }
        Ok(())
    }
}

/// With halves rounded away from 0.
fn rounded_quotient(sum: i32, count: u32) -> i32 {
    let magnitude = (sum.unsigned_abs() + count / 2).checked_div(count).unwrap_or(0) as i32;
    if sum < 0 { magnitude.wrapping_neg() } else { magnitude }
}
