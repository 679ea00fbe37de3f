//! Convolutions whose results are floats.

use qmote_kernels::{Kernels, MatrixMut, Taps, Window, WindowRun};

use super::dense::{self, Quantized};
use super::epilogue::{Epilogue, FLOAT_COST};
use super::slices::{self, rows_mut};
use super::unfold::{Im2col, records};
use super::{Context, Damaged, Outcome, Output, matmul};
use crate::format::parameters::{Depthwise, DynamicGemm, MatMul};

pub fn float(context: &Context, output: Output, workspace: Output) -> Outcome {
    let (window, record) = records::<MatMul>(context)?;
    let layer = matmul::Layer::new(context, record, 1)?;
    let (input, residual) = (context.input(0, &window.input_shape())?, context.whole(3)?);
    let (columns, padding) = (layer.columns(), &[0.0]);
    let unfolding = Im2col { window, input, columns, padding, cost: FLOAT_COST, spare: 0 };
    unfolding.run(context.pool, [output, workspace], |pool, block| {
        let residual = residual.get(block.start..).unwrap_or_default();
        layer.apply(pool, block.windows, residual, block.output)
    })
}

pub fn int8(context: &Context, output: Output, workspace: Output) -> Outcome {
    let (window, record) = records::<DynamicGemm>(context)?;
    let (layer, groups) =
        (dense::Layer::new(context, record, 3)?, context.sizes.get(record.groups)?);
    let Quantized { codes, zeros, scales } = Quantized::of(context, &window.input_shape(), groups)?;
    let (residual, columns) = (context.whole(dense::RESIDUAL)?, layer.columns());
    let unfolding = Im2col { window, input: codes, columns, padding: zeros, cost: 1, spare: 0 };
    unfolding.run(context.pool, [output, workspace], |pool, block| {
        let group = if groups > 1 { block.item } else { 0 };
        let scales = slices::part(scales, group, 1).unwrap_or_default();
        let input =
            Quantized { codes: block.windows, zeros: slices::part(zeros, group, 1)?, scales };
        layer.apply(pool, input, residual.get(block.start..).unwrap_or_default(), block.output)
    })
}

/// Each line of the output is split into runs of pixels whose windows lose the same taps to the
/// padding, so the kernel never meets an edge.
pub fn depthwise(context: &Context, output: Output, _: Output) -> Outcome {
    let record = context.parameters::<Depthwise>()?;
    let window = context.sizes.window(&record.window)?;
    let Window { down, across, channels, .. } = window;
    let (input, depth) =
        (context.input::<f32>(0, &window.input_shape())?, window.depth().ok_or(Damaged)?);
    let (weights, bias) = (context.input::<f32>(1, &[depth])?, context.input(2, &[channels])?);
    let output = output.shaped::<f32>(&window.output_shape(channels))?;
    let epilogue = Epilogue { context, activation: &record.activation };

    let cost = output.len().saturating_mul(down.taps * across.taps).saturating_mul(4 * FLOAT_COST);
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
                let [input, weights] =
                    [input.get(first..), weights.get(first_tap..)].map(Option::unwrap_or_default);
                let windows = WindowRun { pixels: pixels.len(), pixel_stride, channels, taps };
                let clamp = record.activation.clamp();
                let run = qmote_kernels::Depthwise::new(windows, [input, weights, bias], clamp);
                context.kernels.depthwise(&run.ok_or(Damaged)?, output.slice(pixels));
            }
            epilogue.finish(&[], output);
            Ok(())
        },
    )
}
