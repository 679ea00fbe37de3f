//! What ONNX Runtime's optimizer writes. Each is imported spelled out, so that one pass serves both
//! forms.

use qmote_format::DType::{F32, I32};
use qmote_kernels::functions::FunctionId;

use super::normalization::{floats, over_root_mean_square};
use super::{Node, Operator, Outputs, one, operator, spelled_out};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Function, Graph, Id};

const NO_STATISTICS: &str = "No statistics as outputs";

pub const OPERATORS: &[Operator] = &[
    operator("com.microsoft.FusedConv", |graph, node| {
        let inputs = Vec::from_iter((0..3).map_while(|index| node.optional(index)));
        let y = spelled_out(graph, node, "Conv", &inputs)?;
        let y =
            node.optional(3).map_or(Ok(y), |residual| graph.binary(Binary::Add, y, residual))?;
        let given = node.floats("activation_params")?.unwrap_or_default();
        one(activated(graph, node, y, [0, 1].map(|at| given.get(at).copied())))
    }),
    operator("com.microsoft.FusedGemm", |graph, node| {
        let inputs = Vec::from_iter((0..3).map_while(|index| node.optional(index)));
        let (y, _) = (spelled_out(graph, node, "Gemm", &inputs)?, node.float("activation_gamma")?);
        one(activated(
            graph,
            node,
            y,
            [node.float("activation_alpha")?, node.float("activation_beta")?],
        ))
    }),
    operator("com.microsoft.FusedMatMul", matmul),
    operator("com.microsoft.SkipLayerNormalization", |graph, node| {
        skipped(graph, node, 4, |graph, sum| layer_norm(graph, node, sum, 2))
    })
    .limits(NO_STATISTICS),
    operator("com.microsoft.SkipSimplifiedLayerNormalization", |graph, node| {
        skipped(graph, node, 3, |graph, sum| {
            ensure!(graph.rank(sum) > 0, "it cannot normalize a scalar");
            let (axes, epsilon) = ([graph.rank(sum) - 1], node.float("epsilon")?.unwrap_or(1e-12));
            let ([unit, _], scale) =
                (over_root_mean_square(graph, sum, &axes, epsilon)?, floats(graph, node, 2)?);
            graph
                .binary(Binary::Mul, unit, scale)
                .and_then(|it| graph.cast(it, graph[node.input(2)?].element))
        })
    })
    .limits(NO_STATISTICS),
    operator("com.microsoft.EmbedLayerNormalization", embed),
];

fn activated(graph: &mut Graph, node: &Node, x: Id, given: [Option<f32>; 2]) -> Result<Id> {
    use FunctionId::*;
    let (id, defaults) = match node.text("activation")?.unwrap_or_default().as_str() {
        "" => return Ok(x),
        "Relu" => return graph.unary(Function::clip(0.0, f32::INFINITY), x),
        "Clip" => {
            return graph.unary(
                Function::clip(given[0].unwrap_or(f32::MIN), given[1].unwrap_or(f32::MAX)),
                x,
            );
        }
        "Sigmoid" => return graph.unary(Sigmoid, x),
        "Tanh" => return graph.unary(Tanh, x),
        "Softplus" => return graph.unary(Softplus, x),
        "HardSwish" => return graph.unary(HardSwish, x),
        "LeakyRelu" => (LeakyRelu, [0.01, 0.0]),
        "Elu" => (Elu, [1.0, 0.0]),
        "HardSigmoid" => (HardSigmoid, [0.2, 0.5]),
        other => bail!(Unsupported, "the activation {other} is not supported"),
    };
    graph.unary(Function { id, parameters: [0, 1].map(|at| given[at].unwrap_or(defaults[at])) }, x)
}

fn matmul(graph: &mut Graph, node: &Node) -> Outputs {
    let [a, b] =
        [(0, "transA", "transBatchA"), (1, "transB", "transBatchB")].map(|(index, turn, batch)| {
            let (x, is_turned, moves_batch) =
                (node.input(index)?, node.flag(turn, false)?, node.flag(batch, false)?);
            let mut order = Vec::from_iter(0..graph.rank(x));
            if let Some(rows) = order.len().checked_sub(2) {
                order[..=rows].rotate_left(moves_batch.into());
                order[rows..].rotate_left(is_turned.into());
            }
            graph.transpose(x, &order)
        });
    let alpha = node.float("alpha")?.unwrap_or(1.0);
    one(graph.in_f32([a?, b?], |graph, [a, b]| {
        graph.matmul(a, b).and_then(|it| graph.scaled(it, alpha))
    }))
}

/// Along the last axis, with the scale and the bias that start at input `first`.
fn layer_norm(graph: &mut Graph, node: &Node, x: Id, first: usize) -> Result<Id> {
    ensure!(graph.rank(x) > 0, "it cannot normalize a scalar");
    let axes = [graph.rank(x) - 1];
    let centred = graph.mean(x, &axes).and_then(|mean| graph.binary(Binary::Sub, x, mean))?;
    let variance =
        graph.binary(Binary::Mul, centred, centred).and_then(|it| graph.mean(it, &axes))?;
    let padded =
        graph.with_float(Binary::Add, variance, node.float("epsilon")?.unwrap_or(1e-12))?;
    let mut y = graph
        .unary(FunctionId::Rsqrt, padded)
        .and_then(|it| graph.binary(Binary::Mul, centred, it))?;
    for (index, operation) in [(first, Binary::Mul), (first + 1, Binary::Add)] {
        if node.optional(index).is_some() {
            y = floats(graph, node, index).and_then(|it| graph.binary(operation, y, it))?;
        }
    }
    graph.cast(y, graph[node.input(first)?].element)
}

/// The `norm` of the sum of the first two inputs and the bias, and that sum.
fn skipped(
    graph: &mut Graph,
    node: &Node,
    bias: usize,
    norm: impl FnOnce(&mut Graph, Id) -> Result<Id>,
) -> Outputs {
    ensure!(
        !node.has_output(1) && !node.has_output(2),
        Unsupported,
        "its statistics are not supported"
    );
    let mut sum = floats(graph, node, 0)?;
    for index in [bias, 1].into_iter().filter(|&index| node.optional(index).is_some()) {
        sum = floats(graph, node, index).and_then(|it| graph.binary(Binary::Add, sum, it))?;
    }
    let y = norm(graph, sum)?;
    Ok(vec![y, y, y, graph.cast(sum, graph[y].element)?])
}

fn embed(graph: &mut Graph, node: &Node) -> Outputs {
    let (words, _) = (node.input(0)?, node.int("mask_index_type")?);
    let shape = graph[words].shape.clone();
    ensure!(shape.len() == 2, "its words need two axes, not {shape:?}");
    let positions = node.optional(8).map_or_else(|| graph.positions(&shape, 1), Ok)?;
    let mut sum = None;
    for (table, indices) in [(2, Some(words)), (3, Some(positions)), (4, node.optional(1))] {
        let Some((table, indices)) = node.optional(table).zip(indices) else { continue };
        ensure!(graph.rank(table) == 2, "its tables must be matrices");
        let rows = graph.gather(table, indices, 0).and_then(|it| graph.cast(it, F32))?;
        sum = Some(sum.map_or(Ok(rows), |sum| graph.binary(Binary::Add, sum, rows))?);
    }
    let sum = sum.unwrap_or(words);
    let y = layer_norm(graph, node, sum, 5)?;
    let mask = node.optional(7).map_or_else(|| graph.scalar(0_i32), Ok)?;
    let ones = graph.with_number(Binary::Equal, mask, 1).and_then(|it| graph.cast(it, I32))?;
    let lengths = graph.expand(ones, &shape).and_then(|it| graph.reduce(Binary::Add, it, &[1]))?;
    Ok(vec![y, graph.squeeze(lengths, &[1])?, graph.cast(sum, graph[y].element)?])
}
