//! Statically quantized convolutions.

use qmote_format::Slot;
use qmote_format::instructions::{
    self, AsymmetricQConv, AsymmetricQDepthwise, QConv, QDepthwise, QGemmParams, Requantization,
};
use qmote_kernels::Kernels;
use qmote_kernels::quantized::{self, Asymmetric, OutputStage, Symmetric, Symmetry};

use super::im2col::Im2col;
use crate::ops::gemm::quantized::{Layer, Rhs, requantization};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

impl Run for QConv {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, workspace: Output) -> Outcome {
        let inputs = (op.images(), (op.rhs(), None));
        convolve::<Symmetric>(context, (&op.window, &op.gemm), inputs, output, workspace)
    }
}

impl Run for AsymmetricQConv {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, workspace: Output) -> Outcome {
        let inputs = (op.images(), (op.rhs(), Some(op.zeros())));
        convolve::<Asymmetric>(context, (&op.window, &op.gemm), inputs, output, workspace)
    }
}

#[inline(always)]
fn convolve<S: Symmetry>(
    context: &Context,
    (window, gemm): (&instructions::Window, &QGemmParams),
    (images, rhs): (Slot<i8>, Rhs),
    mut output: Output<i8>,
    mut workspace: Output,
) -> Outcome {
    let (window, layer) = (context.sizes.window(window)?, Layer::new(context, gemm, rhs)?);
    let input = context.input(images, &window.input_shape())?;
    let (columns, padding, operands) =
        (layer.columns(), &[gemm.padding as i8], layer.operands(&[], 0)?);
    if let Some(whole) = quantized::QConv::new(&window, input, padding[0], &operands) {
        let output = output.reborrow().shaped(&window.output_shape(columns))?;
        let workspace = workspace.reborrow().cast().whole()?;
        if output.is_empty() || context.kernels.qconv::<S>(&whole, workspace, output) {
            return Ok(());
        }
    }
    if context.kernels.always_convolves() {
        return Err(Damaged.into());
    }
    let kernel_words = gemm.kernel_words as usize;
    let im2col = Im2col { window, input, columns, padding, cost: 1, kernel_words };
    im2col.run(context.pool, output, workspace, |_, block| {
        layer.apply::<S>(block.windows, block.workspace, block.output)
    })
}

impl Run for QDepthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let inputs = ([op.images(), op.weights()], op.requantization());
        let layer = depthwise(context, (&op.window, op.zero, op.output_stage), inputs)?;
        let output = output.shaped(&layer.window().output_shape(layer.window().channels))?;
        context.kernels.qdepthwise::<Symmetric>(&layer, output);
        Ok(())
    }
}

impl Run for AsymmetricQDepthwise {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let inputs = ([op.images(), op.weights()], op.requantization());
        let layer = depthwise(context, (&op.window, op.zero, op.output_stage), inputs)?;
        let layer = layer.with_weight_zeros(context.whole(op.zeros())?).ok_or(Damaged)?;
        let output = output.shaped(&layer.window().output_shape(layer.window().channels))?;
        context.kernels.qdepthwise::<Asymmetric>(&layer, output);
        Ok(())
    }
}

#[inline(always)]
fn depthwise<'a>(
    context: &'a Context,
    (window, zero, output_stage): (&instructions::Window, i32, OutputStage),
    ([images, weights], by): ([Slot<i8>; 2], Slot<Requantization>),
) -> Result<quantized::QDepthwise<'a>, Damaged> {
    let window = context.sizes.window(window)?;
    let operands = [context.whole(images)?, context.whole(weights)?];
    let by = requantization(context, by, window.channels, output_stage)?;
    quantized::QDepthwise::new(window, operands, zero as i8, by).ok_or(Damaged)
}
