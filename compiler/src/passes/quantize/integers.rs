//! `Static` nodes in integers. Each function declines where those would be too coarse, or overflow.

use qmote_format::DType::I8;
use qmote_format::instructions::QOperation;
use qmote_kernels::quantized::Multiplier;

use super::{Site, TOLERANCE};
use crate::error::{Result, decline_unless, error};
use crate::fold;
use crate::graph::quantized::{
    Activation, Merge, OutputQuantization, QTensor, factor, gain, sum_resolution,
};
use crate::graph::{
    Border, Function, Graph, Id, Kind, Pooling, Reduction, Rounding, Static, Tensor, Window,
};

/// In a longer softmax, the shares that are too small for 1/256 can add up to a quantization step.
const LONGEST_SOFTMAX: usize = 4000;

pub fn build(graph: &mut Graph, site: &Site, op: &Static) -> Result<Id> {
    let (inputs, by) = (site.operands(), site.node.per_tensor()?);
    let (x, output) = (inputs[0], OutputQuantization::new(by, op.bounds));
    let is_micro = op.rounding == Rounding::Micro;
    let rescaled = |graph: &mut Graph, y: QTensor| graph.qunary(Activation::Rescale, y, output);
    match op.kind {
        Kind::Add => binary(graph, None, [x, inputs[1]], output, op.rounding),
        Kind::Binary(operation) => {
            binary(graph, Some(operation), [x, inputs[1]], output, op.rounding)
        }
        Kind::Activation(activation) => graph.qunary(activation, x, output),
        Kind::Function(function) => table_of(graph, function, x, output),
        Kind::Values(ref values) => {
            let [low, high] = op.bounds;
            graph.look_up(x.id, |value| {
                by.apply(values[usize::from(value as u8)].max(low).min(high))
            })
        }
        Kind::Pool(pooling, ref window) if is_micro => {
            let merge = if pooling == Pooling::Maximum { Merge::Maximum } else { Merge::Mean };
            graph.qpool(x.id, merge, window.clone(), output.output_stage)
        }
        Kind::Pool(Pooling::Maximum, ref window) => {
            let id = graph.qpool(x.id, Merge::Maximum, window.clone(), Graph::FULL_RANGE)?;
            rescaled(graph, QTensor { id, ..x })
        }
        Kind::Pool(pooling, ref window) => mean_pool(graph, x, pooling, window.clone(), output),
        Kind::Reduce(reduction, ref axes) => reduce(graph, x, reduction, axes, output, op.rounding),
        Kind::Softmax(beta) => {
            let length = site.node.shape.last().map_or(0, |length| length.largest());
            decline_unless!(
                is_micro || by.scale >= Graph::SOFTMAX.scale,
                "its output's scale is below 1/256"
            );
            decline_unless!(
                is_micro || length <= LONGEST_SOFTMAX,
                "its rows are longer than {LONGEST_SOFTMAX}"
            );
            graph.qsoftmax(x, beta).and_then(|y| rescaled(graph, y))
        }
        Kind::LogSoftmax => graph.qlog_softmax(x).and_then(|y| rescaled(graph, y)),
        Kind::L2Norm => graph.ql2_norm(x).and_then(|y| rescaled(graph, y)),
        Kind::MatMul => {
            let bias = site.bias().map(|bias| fold::values(graph, bias)).transpose()?;
            let (bias, right) = (bias.flatten().unwrap_or_default(), inputs[1]);
            graph.qmatmul([x, right], &bias, factor([x.scale, right.scale, by.scale]), output)
        }
    }
}

/// Without an operation, the sum.
fn binary(
    graph: &mut Graph,
    operation: Option<QOperation>,
    inputs: [QTensor; 2],
    output: OutputQuantization,
    rounding: Rounding,
) -> Result<Id> {
    let error = sum_resolution(inputs.map(|it| it.scale)) / f64::from(output.scale);
    // TFLite aborts where the error reaches a whole quantization step.
    let is_fine = if rounding == Rounding::Micro { error < 1.0 } else { error <= TOLERANCE };
    decline_unless!(
        is_fine || !matches!(operation, None | Some(QOperation::Sub)),
        "the scale of an input is too far above that of its output"
    );
    graph.qbinary(operation, inputs, output)
}

/// The float function of each value, rounded to the nearest quantization step.
fn table_of(
    graph: &mut Graph,
    function: Function,
    x: QTensor,
    output: OutputQuantization,
) -> Result<Id> {
    let values = Vec::from_iter((-255..=255_i16).map(|steps| f32::from(steps) * x.scale));
    let values = graph.constant(Tensor::vector(&values))?;
    let results = graph.unary(function, values)?;
    let results = fold::values::<f32>(graph, results)?;
    let results = results.ok_or_else(|| error!("its table cannot be computed"))?;
    let inverse = 1.0 / output.scale;
    graph.map_steps(x, output, |steps| (results[(steps + 255) as usize] * inverse).round() as i32)
}

fn reduce(
    graph: &mut Graph,
    x: QTensor,
    reduction: Reduction,
    axes: &[usize],
    output: OutputQuantization,
    rounding: Rounding,
) -> Result<Id> {
    let largest =
        |graph: &mut Graph, x, stage| graph.qreduce(x, axes, |_| Ok(Merge::Maximum), stage);
    let extreme = match (reduction, rounding) {
        (Reduction::Sum | Reduction::Mean, Rounding::Micro) => {
            return graph.qsum(x, axes, reduction == Reduction::Mean, output);
        }
        (Reduction::Sum | Reduction::Mean, Rounding::Nearest) => {
            let merge = |count: usize| {
                let divisor = if reduction == Reduction::Mean { count as f64 } else { 1.0 };
                let by = rounding_once(f64::from(x.scale) / f64::from(output.scale) / divisor)?;
                Ok(Merge::Sum(x.centring_bias(count), by))
            };
            return graph.qreduce(x.id, axes, merge, output.output_stage);
        }
        (Reduction::Max, _) => largest(graph, x.id, Graph::FULL_RANGE)?,
        (Reduction::Min, _) => {
            let flipped = graph.look_up(x.id, |value| !value)?;
            let largest = largest(graph, flipped, Graph::FULL_RANGE)?;
            graph.look_up(largest, |value| !value)?
        }
    };
    match rounding {
        // It takes the values as they are, whatever the scale of the output.
        Rounding::Micro => Ok(extreme),
        Rounding::Nearest => {
            graph.qunary(Activation::Rescale, QTensor { id: extreme, ..x }, output)
        }
    }
}

fn mean_pool(
    graph: &mut Graph,
    mut x: QTensor,
    pooling: Pooling,
    mut window: Window,
    output: OutputQuantization,
) -> Result<Id> {
    let is_inside = |at: usize| {
        let (axis, length) = (&window.0[at], &graph[x.id].shape[at + 1]);
        let end = (&axis.output - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
        let padded = length + &axis.padding[0] + &axis.padding[1];
        let counts_padding = pooling == Pooling::MeanWithPadding;
        graph.never_exceeds(&end, &padded) && (counts_padding || padded == *length)
    };
    let ratio = f64::from(x.scale) / f64::from(output.scale);
    if !(is_inside(0) && is_inside(1)) {
        decline_unless!(pooling == Pooling::Mean, "its windows reach past their padding");
        // The mean is rounded to 1/256 of a quantization step of the input.
        decline_unless!(ratio / 512.0 <= TOLERANCE, "its output's scale is too fine");
        let merge = Merge::ScaledMean(-i32::from(x.zero), rounding_once(ratio / 256.0)?);
        return graph.qpool(x.id, merge, window, output.output_stage);
    }
    // Every window has all its taps, once the padding is there.
    let border = Border::Constant(graph.number(x.zero.into(), I8)?);
    for (at, axis) in (1..).zip(&mut window.0) {
        x.id = graph.pad(x.id, at, std::mem::take(&mut axis.padding), border)?;
    }
    let taps = window.taps();
    let merge = Merge::Sum(x.centring_bias(taps), rounding_once(ratio / taps as f64)?);
    graph.qpool(x.id, merge, window, output.output_stage)
}

/// A second rounding after a short shift would push up to a quarter of all results away from 0, so
/// such a shift goes into the fraction.
fn rounding_once(factor: f64) -> Result<Multiplier> {
    let usual = gain(factor)?;
    let unshifted = Multiplier::new((factor * 2_f64.powi(31)).round() as i32, 0);
    Ok(if (1..=10).contains(&usual.right) { unshifted } else { usual })
}
