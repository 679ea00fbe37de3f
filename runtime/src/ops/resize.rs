//! Linear interpolation. Each line of the input is resized once, and the last two are kept.

use qmote_format::Slot;
use qmote_format::instructions::{QResize, Resize, ResizeParams};
use qmote_kernels::Kernels;
use qmote_kernels::resize::{Blend, Samples};

use super::slices::{self, rows, rows_mut};
use super::{Context, Damaged, Op, Outcome, Output, Run};
use crate::sizes::volume;

impl Run for Resize {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        resize(context, &op.images, (op.x(), op.pixels(), op.weights()), output, workspace)
    }
}

impl Run for QResize {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, workspace: Output) -> Outcome {
        resize(context, &op.images, (op.x(), op.pixels(), op.weights()), output, workspace)
    }
}

fn resize<T: Blend>(
    context: &Context,
    images: &ResizeParams,
    (x, pixels, weights): (Slot<T>, Slot<i32>, Slot<T::Wide>),
    output: Output<T>,
    mut workspace: Output,
) -> Outcome {
    let (batch, channels) = (context.sizes.get(images.batch)?, context.sizes.get(images.channels)?);
    let [from, [height, width]] = [images.input, images.output].map(|it| it.map(|it| it as usize));
    let output = output.shaped(&[batch, height, width, channels])?;
    if output.is_empty() {
        return Ok(());
    }
    let input = context.input(x, &[batch, from[0], from[1], channels])?;
    let pixels: &[u32] = bytemuck::cast_slice(context.input(pixels, &[height + width, 2])?);
    let weights = context.input(weights, &[height + width, 2])?.as_chunks().0;
    let (lines, pixels) = pixels.as_chunks().0.split_at_checked(height).ok_or(Damaged)?;
    let (shares, weights) = weights.split_at_checked(height).ok_or(Damaged)?;

    let (source_line, line) = (volume(&[from[1], channels])?, width * channels);
    let samples = Samples::new(slices::part(input, 0, source_line)?, channels, pixels, weights);
    let samples = samples.ok_or(Damaged)?;
    let mut resized = [workspace.take::<T::Wide>(&[line])?, workspace.take(&[line])?];
    for (image, results) in rows(input, from[0] * source_line).zip(rows_mut(output, height * line))
    {
        let mut held = [None; 2];
        for ((results, &wanted), &shares) in rows_mut(results, line).zip(lines).zip(shares) {
            if held[0] != Some(wanted[0]) && held[1] == Some(wanted[0]) {
                held.reverse();
                resized.reverse();
            }
            for ((resized, held), wanted) in resized.iter_mut().zip(&mut held).zip(wanted) {
                if held.replace(wanted) != Some(wanted) {
                    let source = rows(image, source_line).nth(wanted as usize);
                    let samples = source.and_then(|source| samples.of_line(source));
                    context.kernels.interpolate(&samples.ok_or(Damaged)?, resized);
                }
            }
            context.kernels.blend([resized[0], resized[1]], shares, results);
        }
    }
    Ok(())
}
