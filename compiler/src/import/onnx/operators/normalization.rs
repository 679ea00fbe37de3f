//! Operators that rescale a tensor by its own statistics, or by stored ones. The norms are imported
//! spelled out, so that one pass serves both forms.

use qmote_format::DType::{F16, F32};
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Dim, Graph, Id, volume};

pub const OPERATORS: &[Operator] = &[
    operator("Softmax", |graph, node| {
        along_rows(graph, node, node.input(0)?, node.opset(), Graph::softmax)
    }),
    operator("LogSoftmax", |graph, node| {
        along_rows(graph, node, node.input(0)?, node.opset(), Graph::log_softmax)
    }),
    operator("LayerNormalization", layer).limits("Computed in f32"),
    operator("RMSNormalization", root_mean_square).limits("Computed in f32"),
    operator("SimplifiedLayerNormalization", root_mean_square).limits("As `RMSNormalization`"),
    operator("InstanceNormalization", |graph, node| in_groups(graph, node, None)),
    operator("GroupNormalization", |graph, node| {
        node.only("stash_type", 1)?;
        in_groups(graph, node, Some(required(node.int("num_groups")?, "num_groups")?.into()))
    }),
    operator("BatchNormalization", batch).limits("Not in training mode"),
];

/// Before opset 13, everything from the axis on is one row.
pub fn along_rows(
    graph: &mut Graph,
    node: &Node,
    x: Id,
    opset: i64,
    build: fn(&mut Graph, Id, usize) -> Result<Id>,
) -> Outputs {
    let (rank, is_old) = (graph.rank(x), opset < 13);
    let axis = node.axis(if is_old { 1 } else { -1 }, rank)?;
    if !is_old || axis + 1 == rank {
        return one(build(graph, x, axis));
    }
    let rows = graph.flatten(x, axis)?;
    let rows = build(graph, rows, 1)?;
    one(graph.reshape(rows, graph[x].shape.clone()))
}

/// Input `index` as `f32`.
pub fn floats(graph: &mut Graph, node: &Node, index: usize) -> Result<Id> {
    graph.expect(node.input(index)?, &[F32, F16])?;
    graph.cast(node.input(index)?, F32)
}

fn epsilon(node: &Node) -> Result<f32> {
    Ok(node.float("epsilon")?.unwrap_or(1e-5))
}

/// `1 / sqrt(variance + epsilon)`.
fn inverse_deviation(graph: &mut Graph, variance: Id, epsilon: f32) -> Result<Id> {
    let padded = graph.with_float(Binary::Add, variance, epsilon)?;
    graph.unary(FunctionId::Rsqrt, padded)
}

/// `x` over the root of its mean square along `axes`, and the factor that this takes.
pub fn over_root_mean_square(
    graph: &mut Graph,
    x: Id,
    axes: &[usize],
    epsilon: f32,
) -> Result<[Id; 2]> {
    let squares = graph.binary(Binary::Mul, x, x)?;
    let variance = graph.mean(squares, axes)?;
    let factor = inverse_deviation(graph, variance, epsilon)?;
    Ok([graph.binary(Binary::Mul, x, factor)?, factor])
}

fn layer(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("stash_type", 1)?;
    let x = floats(graph, node, 0)?;
    let axes = Vec::from_iter(node.axis(-1, graph.rank(x))?..graph.rank(x));
    let mean = graph.mean(x, &axes)?;
    let centred = graph.binary(Binary::Sub, x, mean)?;
    let ([normalized, factor], scale) =
        (over_root_mean_square(graph, centred, &axes, epsilon(node)?)?, floats(graph, node, 1)?);
    let mut y = graph.binary(Binary::Mul, normalized, scale)?;
    if node.optional(2).is_some() {
        let bias = floats(graph, node, 2)?;
        y = graph.binary(Binary::Add, y, bias)?;
    }
    Ok(vec![graph.cast(y, graph[node.input(0)?].element)?, mean, factor])
}

fn root_mean_square(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("stash_type", 1)?;
    let (x, scale) = (floats(graph, node, 0)?, floats(graph, node, 1)?);
    let axes = Vec::from_iter(node.axis(-1, graph.rank(x))?..graph.rank(x));
    let [normalized, _] = over_root_mean_square(graph, x, &axes, epsilon(node)?)?;
    let y = graph.binary(Binary::Mul, normalized, scale)?;
    one(graph.cast(y, graph[node.input(1)?].element))
}

/// Without a number of groups, each channel is one.
fn in_groups(graph: &mut Graph, node: &Node, groups: Option<Dim>) -> Outputs {
    let x = floats(graph, node, 0)?;
    let shape = graph[x].shape.clone();
    let [batch, channels, image @ ..] = &shape[..] else {
        bail!("it needs a batch and channels, not {shape:?}");
    };
    let groups = groups.unwrap_or_else(|| channels.clone());
    let members = channels.quotient(&groups);
    let x = graph.reshape(x, vec![batch.clone(), groups.clone(), members, volume(image)])?;
    let mean = graph.mean(x, &[2, 3])?;
    let centred = graph.binary(Binary::Sub, x, mean)?;
    let [mut y, _] = over_root_mean_square(graph, centred, &[2, 3], epsilon(node)?)?;
    // Before opset 21, the channels of a group share their scale and bias.
    for (input, operation) in [(1, Binary::Mul), (2, Binary::Add)] {
        let values = floats(graph, node, input)?;
        let values = graph.reshape_open(values, vec![groups.clone(), (-1).into(), 1.into()])?;
        y = graph.binary(operation, y, values)?;
    }
    let y = graph.reshape(y, shape)?;
    one(graph.cast(y, graph[node.input(0)?].element))
}

fn batch(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("training_mode", 0)?;
    // Before opset 14, it is the outputs for the statistics that ask for training mode.
    ensure!(
        !(1..node.output_count()).any(|index| node.has_output(index)),
        "training mode is not supported; export the model for inference"
    );
    node.only("spatial", 1)?;
    // It matters only in training.
    node.float("momentum")?;
    let [x, scale, bias, mean, variance] = [0, 1, 2, 3, 4].map(|index| floats(graph, node, index));
    let (x, factor) = (x?, inverse_deviation(graph, variance?, epsilon(node)?)?);
    ensure!(graph.rank(x) > 0, "it cannot normalize a scalar");
    let factor = graph.binary(Binary::Mul, factor, scale?)?;
    let shift = graph.binary(Binary::Mul, mean?, factor)?;
    let shift = graph.binary(Binary::Sub, bias?, shift)?;

    let mut shape = vec![Dim::from(1); graph.rank(x)];
    if let Some(channels) = shape.get_mut(1) {
        *channels = graph[x].shape[1].clone();
    }
    let (factor, shift) = (graph.reshape(factor, shape.clone())?, graph.reshape(shift, shape)?);
    let scaled = graph.binary(Binary::Mul, x, factor)?;
    let y = graph.binary(Binary::Add, scaled, shift)?;
    one(graph.cast(y, graph[node.input(0)?].element))
}
