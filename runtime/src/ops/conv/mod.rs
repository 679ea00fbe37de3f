//! Convolutions.

mod im2col;

use qmote_format::instructions::{Conv, Depthwise, DynamicConv, QConv, QDepthwise};
use qmote_kernels::{Kernels, MatrixMut, Taps, Window, WindowRun};

use self::im2col::Im2col;
use super::gemm::dynamic::{self, Quantized};
use super::gemm::epilogue::{Epilogue, FLOAT_COST};
use super::gemm::{float, quantized};
use super::slices::{self, rows_mut};
use super::{Context, Damaged, Op, Outcome, Output, Run};

impl Run for Conv {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let layer = float::Layer::new(context, &op.parameters().gemm, op.rhs())?;
        let input = context.input(op.images(), &window.input_shape())?;
        let (residual, columns) = (context.or_empty(op.residual())?, layer.columns());
        let im2col =
            Im2col { window, input, columns, padding: &[0.0], cost: FLOAT_COST, kernel_words: 0 };
        im2col.run(context.pool, output, workspace, |pool, block| {
            let residual = residual.get(block.start..).unwrap_or_default();
            layer.apply(pool, block.windows, residual, block.output)
        })
    }
}

impl Run for DynamicConv {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, workspace: Output) -> Outcome {
        let (window, groups) =
            (context.sizes.window(&op.window)?, context.sizes.get(op.gemm.groups)?);
        let layer = dynamic::Layer::new(context, &op.parameters().gemm, op.rhs())?;
        let Quantized { values, zeros, scales } =
            Quantized::of(context, op.images(), &window.input_shape(), groups)?;
        let (residual, columns) = (context.or_empty(op.residual())?, layer.columns());
        let im2col =
            Im2col { window, input: values, columns, padding: zeros, cost: 1, kernel_words: 0 };
        im2col.run(context.pool, output, workspace, |pool, block| {
            let group = if groups > 1 { block.item } else { 0 };
            let scales = slices::part(scales, group, 1).unwrap_or_default();
            let input =
                Quantized { values: block.windows, zeros: slices::part(zeros, group, 1)?, scales };
            layer.apply(pool, input, residual.get(block.start..).unwrap_or_default(), block.output)
        })
    }
}

impl Run for QConv {
    fn run(
        op: Op<Self>,
        context: &Context,
        mut output: Output<i8>,
        mut workspace: Output,
    ) -> Outcome {
        let (window, gemm) = (context.sizes.window(&op.window)?, &op.parameters().gemm);
        let layer = quantized::Layer::new(context, gemm, op.rhs())?;
        let input = context.input(op.images(), &window.input_shape())?;
        let (columns, padding, operands) =
            (layer.columns(), &[gemm.padding as i8], layer.operands(&[], 0)?);
        if let Some(whole) =
            qmote_kernels::quantized::QConv::new(&window, input, padding[0], &operands)
        {
            let output = output.reborrow().shaped(&window.output_shape(columns))?;
            let workspace = workspace.reborrow().cast().whole()?;
            if output.is_empty() || context.kernels.qconv(&whole, workspace, output) {
                return Ok(());
            }
        }
        let kernel_words = gemm.kernel_words as usize;
        let im2col = Im2col { window, input, columns, padding, cost: 1, kernel_words };
        im2col.run(context.pool, output, workspace, |_, block| {
            layer.apply(block.windows, block.workspace, block.output)
        })
    }
}

/// Each line of the output is split into runs of pixels whose windows lose the same taps to the
/// padding, so the kernel never meets an edge.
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

        let cost =
            output.len().saturating_mul(down.taps * across.taps).saturating_mul(4 * FLOAT_COST);
        let lines = rows_mut(output, across.output.wrapping_mul(channels)).enumerate();
        context.pool.share::<u8, _>(
            context.pool.threads_for(cost),
            &mut [],
            lines,
            |_, (line, output)| {
                let mut output =
                    MatrixMut::new(output, across.output, channels, channels).ok_or(Damaged)?;
                let rows = down.reach(line % down.output);
                for (pixels, columns) in across.runs() {
                    let taps = [
                        Taps {
                            count: rows.taps.len(),
                            input_stride: window.offset(0, down.dilation, 0),
                            weight_stride: across.taps * channels,
                        },
                        Taps {
                            count: columns.taps.len(),
                            input_stride: window.offset(0, 0, across.dilation),
                            weight_stride: channels,
                        },
                    ];
                    let pixel_stride = window.offset(0, 0, across.stride);
                    let first = window.offset(line / down.output, rows.position, columns.position);
                    let first_tap =
                        (rows.taps.start * across.taps + columns.taps.start).wrapping_mul(channels);
                    let [input, weights] = [input.get(first..), weights.get(first_tap..)]
                        .map(Option::unwrap_or_default);
                    let windows = WindowRun { pixels: pixels.len(), pixel_stride, channels, taps };
                    let clamp = epilogue.clamp();
                    let run = qmote_kernels::Depthwise::new(windows, [input, weights, bias], clamp);
                    context.kernels.depthwise(&run.ok_or(Damaged)?, output.slice(pixels));
                }
                epilogue.finish(&[], output);
                Ok(())
            },
        )
    }
}

impl Run for QDepthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let operands = [context.whole(op.images())?, context.whole(op.weights())?];
        let by = quantized::requantization(
            context,
            op.requantization(),
            window.channels,
            op.output_stage,
        )?;
        let convolution =
            qmote_kernels::quantized::QDepthwise::new(window, operands, op.zero as i8, by);
        let output = output.shaped(&window.output_shape(window.channels))?;
        context.kernels.qdepthwise(&convolution.ok_or(Damaged)?, output);
        Ok(())
    }
}
