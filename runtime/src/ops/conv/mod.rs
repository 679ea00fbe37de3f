//! Convolutions.

mod depthwise;
mod im2col;
mod quantized;

use qmote_format::instructions::{Conv, DynamicConv};

pub(super) use self::im2col::Im2col;
use super::gemm::dynamic::{self, Quantized};
use super::gemm::epilogue::FLOAT_COST;
use super::gemm::float;
use super::{Context, IS_BOARD, Op, Outcome, Output, Run, slices};

impl Run for Conv {
    fn run(
        op: Op<Self>,
        context: &Context,
        mut output: Output<f32>,
        mut workspace: Output,
    ) -> Outcome {
        let window = context.sizes.window(&op.window)?;
        let layer = float::Layer::new(context, &op.parameters().gemm, op.rhs())?;
        let input = context.input(op.images(), &window.input_shape())?;
        let (residual, columns) = (context.or_empty(op.residual())?, layer.columns());
        if !IS_BOARD {
            let output = output.reborrow().shaped(&window.output_shape(columns))?;
            let workspace = workspace.reborrow().cast().whole()?;
            if layer.convolve((&window, input), residual, workspace, output)? {
                return Ok(());
            }
        }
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
