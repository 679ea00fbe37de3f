//! The float depthwise convolution, in bands of lines.
//!
//! A kernel takes a run of windows that lose the same taps to the padding. Those at the left and
//! right edges of a band run down, and the others across:
//!
//! ```text
//! . - - - - - - .
//! | - - - - - - |
//! | - - - - - - |
//! ```

use qmote_format::instructions::Depthwise;
use qmote_kernels::{Clamp, Kernels, MatrixMut, Window, WindowRun};

use crate::ops::gemm::epilogue::{Epilogue, FLOAT_COST};
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

/// The lines in a band: the pixels of a kernel's tile.
const LINES: usize = if IS_BOARD { 1 } else { 8 };

impl Run for Depthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let Window { down, across, channels, .. } = window;
        let (input, depth) =
            (context.input(op.images(), &window.input_shape())?, window.depth().ok_or(Damaged)?);
        let (weights, bias) =
            (context.input(op.weights(), &[depth])?, context.input(op.bias(), &[channels])?);
        let output = output.shaped(&window.output_shape(channels))?;
        let epilogue = Epilogue { context, activation: &op.parameters().activation };
        let layer =
            Layer { context, window, operands: [input, weights, bias], clamp: epilogue.clamp() };

        let cost =
            output.len().saturating_mul(down.taps * across.taps).saturating_mul(4 * FLOAT_COST);
        let band = across.output.wrapping_mul(channels).saturating_mul(LINES).max(1);
        context.pool.share::<u8, _>(
            context.pool.threads_for(cost),
            &mut [],
            output.chunks_mut(band).enumerate(),
            |_, (index, output)| {
                layer.band(index * LINES, output)?;
                let pixels = output.len() / channels.max(1);
                epilogue.finish(
                    &[],
                    MatrixMut::new(output, pixels, channels, channels).ok_or(Damaged)?,
                );
                Ok(())
            },
        )
    }
}

struct Layer<'a> {
    context: &'a Context<'a>,
    window: Window,
    /// The input, the weights and the bias.
    operands: [&'a [f32]; 3],
    clamp: Clamp,
}

impl Layer<'_> {
    /// Computes the lines of `output`. The first is `line`, counted through the batch.
    fn band(&self, mut line: usize, mut output: &mut [f32]) -> Outcome {
        let (window, [input, weights, bias]) = (&self.window, self.operands);
        let &Window { down, across, channels, .. } = window;
        let length = across.output.wrapping_mul(channels).max(1);
        while output.len() >= length {
            let (item, (lines, rows)) =
                (line / down.output.max(1), down.run(line % down.output.max(1)));
            let height = if IS_BOARD { 1 } else { lines.len().clamp(1, output.len() / length) };
            for (pixels, columns) in across.runs() {
                let mut windows =
                    WindowRun::new(window, pixels.len(), [rows.taps.len(), columns.taps.len()]);
                // From one run to the next and within one, in the input and in the output.
                let mut between = [window.offset(0, down.stride, 0), length];
                let (mut count, mut within) = (height, [windows.pixel_stride, channels]);
                if pixels.len() < height.min(4) {
                    (count, windows.pixels) = (windows.pixels, count);
                    (between, within) = (within, between);
                    windows.pixel_stride = within[0];
                }
                let corner = window.offset(item, rows.position, columns.position);
                let first_tap =
                    rows.taps.start.wrapping_mul(across.taps).wrapping_add(columns.taps.start);
                let weights = weights.get(first_tap.wrapping_mul(channels)..).unwrap_or_default();
                for index in 0..count {
                    let input = input
                        .get(corner.wrapping_add(index.wrapping_mul(between[0]))..)
                        .unwrap_or_default();
                    let run =
                        qmote_kernels::Depthwise::new(windows, [input, weights, bias], self.clamp);
                    let results = output.get_mut(pixels.start * channels + index * between[1]..);
                    let results = results
                        .and_then(|it| MatrixMut::new(it, windows.pixels, channels, within[1]));
                    self.context.kernels.depthwise(&run.ok_or(Damaged)?, results.ok_or(Damaged)?);
                }
            }
            (line, output) = (line + height, output.get_mut(height * length..).unwrap_or_default());
        }
        Ok(())
    }
}
