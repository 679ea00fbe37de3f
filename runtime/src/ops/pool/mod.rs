//! Pooling. In int8 it also serves reductions.

mod narrow;

use qmote_format::instructions::{LongPool, Pool, QPool, QPoolPart};
use qmote_kernels::quantized::{Multiplier, fraction_product};
use qmote_kernels::{Kernels, Operand, Pooled, Taps, Window, WindowAxis, WindowRun, pairwise};

use super::slices::{self, rows_mut, take_mut};
use super::sum::Cascade;
use super::windows::{Stretch, each_stretch};
use super::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

/// Calls `merge` with each run of windows, the input from its first tap on, its outputs, and its
/// line.
#[inline(always)]
fn each_run<T>(
    window: &Window,
    input: &[T],
    output: &mut [T],
    mut merge: impl FnMut(&Stretch, &[T], &mut [T], usize) -> Outcome,
) -> Outcome {
    let length = window.across.output.wrapping_mul(window.channels);
    for (line, mut results) in rows_mut(output, length).enumerate() {
        each_stretch(window, line, |stretch| {
            let results = take_mut(&mut results, stretch.pixels.len() * window.channels);
            merge(&stretch, input.get(stretch.corner..).unwrap_or_default(), results, line)
        })?;
    }
    Ok(())
}

/// Turns the sums of a run into means. A window that is cut is a run of its own.
fn divide(context: &Context, window: &Window, kind: u32, [line, x]: [usize; 2], sums: &mut [f32]) {
    let counted = |axis: &WindowAxis, index: usize| match kind {
        Pool::MEAN => axis.reach(index).taps.len(),
        _ => axis.taps_within(index, 0..axis.padding[0] + axis.input + axis.padding[1]).len(),
    };
    let y = line % window.down.output.max(1);
    let count = counted(&window.down, y) as f32 * counted(&window.across, x) as f32;
    context.kernels.combine::<pairwise::Div>(sums, Operand::Same(count));
}

impl Run for Pool {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let input = context.input(op.images(), &window.input_shape())?;
        let output = output.shaped(&window.output_shape(window.channels))?;
        each_run(&window, input, output, |stretch, input, results, line| {
            let kernels = context.kernels;
            if op.kind == Pool::MAXIMUM {
                narrow::strided(stretch.windows, input, results, &|it, to| {
                    kernels.max_pool(it, to)
                })?;
            } else {
                narrow::strided(stretch.windows, input, results, &|it, to| {
                    kernels.sum_pool(it, to)
                })?;
                divide(context, &window, op.kind, [line, stretch.pixels.start], results);
            }
            Ok(())
        })
    }
}

impl Run for LongPool {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let input = context.input(op.images(), &window.input_shape())?;
        let output = output.shaped(&window.output_shape(window.channels))?;
        let mut cascade = Cascade::new(context.kernels, workspace, window.channels)?;
        each_run(&window, input, output, |Stretch { windows, pixels, .. }, input, results, line| {
            results.fill(0.0);
            for (pixel, totals) in rows_mut(results, window.channels).enumerate() {
                for [tap, _] in windows.offsets() {
                    let start = (pixel * windows.pixel_stride).wrapping_add(tap);
                    cascade.add(slices::part(input, start, window.channels)?, totals);
                }
                cascade.finish(totals);
            }
            divide(context, &window, op.kind, [line, pixels.start], results);
            Ok(())
        })
    }
}

/// So many values are summed at a time, on the stack.
const BLOCK: usize = if IS_BOARD { 64 } else { 1024 };

impl Run for QPool {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (window, kernels) = (context.sizes.window(&op.window)?, context.kernels);
        let (stage, channels) = (op.output_stage, window.channels);
        let input = context.input(op.images(), &window.input_shape())?;
        let output = output.shaped(&window.output_shape(channels))?;
        let mut sums = [0; BLOCK];
        each_run(&window, input, output, |&Stretch { windows, .. }, input, mut results, _| {
            if op.kind == QPool::MAXIMUM {
                let kernel = |it: &Pooled<i8>, low: i8, to: &mut [i8]| {
                    kernels.max_pool_i8(it, [low, stage.high], to)
                };
                return narrow::folded(windows, input, results, [stage.low; 2], (kernel, i8::max));
            }
            let count = Count::new(windows.taps[0].count * windows.taps[1].count);
            let bias = count.bias(op.kind, op.bias);
            // A block is whole pixels, or a part of one.
            let (mut pixel, mut channel) = (0, 0);
            while !results.is_empty() {
                let pixels = (BLOCK / channels.max(1)).min(windows.pixels - pixel).max(1);
                let part = WindowRun { pixels, channels: BLOCK.min(channels - channel), ..windows };
                let values =
                    input.get(pixel * windows.pixel_stride + channel..).unwrap_or_default();
                let sums = sums.get_mut(..pixels * part.channels).ok_or(Damaged)?;
                let kernel =
                    |it: &Pooled<i8>, bias: i32, to: &mut [i32]| kernels.sum_pool_i8(it, bias, to);
                narrow::folded(part, values, sums, [bias, 0], (kernel, i32::wrapping_add))?;
                let multiplier = count.scale(op.kind, op.multiplier, sums);
                kernels.rescale(sums, multiplier, stage, take_mut(&mut results, sums.len()));
                channel += part.channels;
                if channel == channels {
                    (pixel, channel) = (pixel + pixels, 0);
                }
            }
            Ok(())
        })
    }
}

impl Run for QPoolPart {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, sums: Output) -> Outcome {
        let (pixels, channels) =
            (context.sizes.get(op.shape.rows)?, context.sizes.get(op.shape.columns)?);
        let (input, count) =
            (context.input(op.x(), &[pixels, channels])?, Count::new(op.total as usize));
        let (sums, output) = (sums.cast::<i32>().shaped(&[channels])?, output.shaped(&[channels])?);
        if op.earlier == 0 {
            sums.fill(count.bias(op.kind, op.bias));
        }
        let taps =
            [1, pixels].map(|count| Taps { count, input_stride: channels, weight_stride: 0 });
        let mut added = [0; BLOCK];
        for (index, sums) in sums.chunks_mut(BLOCK).enumerate() {
            let window = WindowRun { pixels: 1, pixel_stride: 0, channels: sums.len(), taps };
            let window = Pooled::new(window, input.get(index * BLOCK..).unwrap_or_default());
            context.kernels.sum_pool_i8(&window.ok_or(Damaged)?, 0, &mut added);
            sums.iter_mut().zip(&added).for_each(|(sum, &it)| *sum = sum.wrapping_add(it));
        }
        if (op.earlier as usize).wrapping_add(pixels) == op.total as usize {
            let multiplier = count.scale(op.kind, op.multiplier, sums);
            context.kernels.rescale(sums, multiplier, op.output_stage, output);
        }
        Ok(())
    }
}

/// The number of taps that a sum is divided by, with halves rounded away from 0.
#[derive(Clone, Copy)]
struct Count(u32);

impl Count {
    fn new(taps: usize) -> Self {
        Self((taps as u32).max(1))
    }

    /// What the sums of a `QPool` of this kind start from.
    #[inline(always)]
    fn bias(self, kind: u32, bias: i32) -> i32 {
        match kind {
            QPool::MEAN => 0,
            QPool::SCALED_MEAN => bias.wrapping_mul(self.0 as i32),
            _ => bias,
        }
    }

    /// What takes those sums to its results. It divides them itself where no multiplier is exact.
    #[inline(always)]
    fn scale(self, kind: u32, multiplier: Multiplier, sums: &mut [i32]) -> Multiplier {
        match (kind, self.reciprocal(128)) {
            (QPool::MEAN, Some(fraction)) => Multiplier::new(fraction, 0),
            (QPool::MEAN | QPool::SCALED_MEAN, _) => {
                let is_scaled = kind == QPool::SCALED_MEAN;
                self.divide(sums, if is_scaled { 8 } else { 0 });
                if is_scaled { multiplier } else { Multiplier::new(i32::MAX, 0) }
            }
            _ => multiplier,
        }
    }

    /// A fraction whose rounded product with a sum is that quotient, if no mean is beyond
    /// `largest`. It is a little too large, which moves a half away from 0 and nothing else far.
    fn reciprocal(self, largest: u32) -> Option<i32> {
        let is_exact = self.0.saturating_mul(self.0) < (1 << 30) / largest;
        is_exact.then(|| ((1 << 31) / self.0.max(1) + 1).min(i32::MAX as u32) as i32)
    }

    /// Replaces each sum, shifted left by `bits`, by the quotient.
    fn divide(self, sums: &mut [i32], bits: u32) {
        if !IS_BOARD && let Some(fraction) = self.reciprocal(256 << bits) {
            return sums.iter_mut().for_each(|sum| *sum = fraction_product(*sum << bits, fraction));
        }
        for sum in sums {
            let shifted = *sum << bits;
            let magnitude = ((shifted.unsigned_abs() + self.0 / 2) / self.0.max(1)) as i32;
            *sum = if shifted < 0 { magnitude.wrapping_neg() } else { magnitude };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reciprocal_divides_every_sum_as_far_as_it_is_given() {
        assert!(Count(2896).reciprocal(128).is_some() && Count(2897).reciprocal(128).is_none());
        for (largest, counts) in
            [(128, [1, 2, 4, 9, 49, 2895, 2896]), (1 << 16, [1, 2, 3, 6, 9, 126, 127])]
        {
            for count in counts {
                let (fraction, end) =
                    (Count(count).reciprocal(largest).unwrap(), (largest * count) as i32);
                for sum in (-end..=end).filter(|sum| sum.abs() < 9999 || end - sum.abs() < 9999) {
                    let want = (f64::from(sum) / f64::from(count)).round() as i32;
                    assert_eq!(fraction_product(sum, fraction), want, "{sum} / {count}");
                }
            }
        }
    }
}
