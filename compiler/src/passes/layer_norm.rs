//! Finds layer normalization as exporters spell it out. Its scale and bias follow in later passes.
//!
//! ```text
//! m = mean(x),  d = x - m,  v = mean(d · d)  or  max(mean(d · d) - mean(d)², 0)
//!
//! d / Sqrt(v + ε)                            =>   LayerNorm(x)
//! d · r,  with r = Rsqrt(v + ε) · γ          =>   LayerNorm(x) · γ
//! x · r + (β - m · r)                        =>   LayerNorm(x) · γ + β
//! ```
//!
//! With `x` itself in place of `d`, the first two are an RMS norm.

use qmote_kernels::functions::FunctionId;

use super::matching::{argument, either, operands, scalar};
use crate::error::Result;
use crate::graph::{Binary, Function, Graph, Id, LayerNorm, Node, Op, volume};

/// What a pattern computes.
struct Found {
    x: Id,
    /// `None` for an RMS norm.
    mean: Option<Id>,
    centred: Id,
    /// The first axis of a row.
    axis: usize,
    epsilon: f32,
    scale: Option<Id>,
    bias: Option<Id>,
}

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let divided = operands(node, Binary::Div).and_then(|[centred, root]| {
        of_variance(graph, argument(&graph[root], FunctionId::Sqrt)?)
            .filter(|it| it.centred == centred)
    });
    let multiplied = || {
        either(node, Binary::Mul, |centred, factor| {
            of_factor(graph, factor).filter(|it| it.centred == centred)
        })
    };
    let found = divided.or_else(multiplied).or_else(|| expanded(graph, node));
    let Some(Found { x, mean, axis, epsilon, scale, bias, .. }) =
        found.filter(|it| graph[it.x].shape == node.shape)
    else {
        return Ok(None);
    };
    let mut shape = node.shape[..axis].to_vec();
    shape.push(volume(&node.shape[axis..]));
    let rows = graph.reshape(x, shape.clone())?;
    let op = Op::LayerNorm(LayerNorm { centres: mean.is_some(), epsilon, scale: None, bias: None });
    let normalized = graph.add(op, &[rows], node.element, shape)?;
    let mut y = graph.reshape(normalized, node.shape.clone())?;
    for (operation, constant) in [(Binary::Mul, scale), (Binary::Add, bias)] {
        y = constant.map_or(Ok(y), |constant| graph.binary(operation, y, constant))?;
    }
    Ok(Some(y))
}

/// The form of TensorFlow's batch norm, which never multiplies the centred values.
fn expanded(graph: &Graph, node: &Node) -> Option<Found> {
    either(node, Binary::Add, |product, offset| {
        let [bias, shift] = operands(&graph[offset], Binary::Sub)?;
        either(&graph[product], Binary::Mul, |x, factor| {
            let found =
                of_factor(graph, factor).filter(|it| it.x == x && graph[bias].is_constant)?;
            let is_shift =
                |mean, other| (Some(mean) == found.mean && other == factor).then_some(());
            either(&graph[shift], Binary::Mul, is_shift)
                .map(|()| Found { bias: Some(bias), ..found })
        })
    })
}

/// From the reciprocal of the deviation, perhaps times a constant.
fn of_factor(graph: &Graph, factor: Id) -> Option<Found> {
    let plain = |root: Id| of_variance(graph, argument(&graph[root], FunctionId::Rsqrt)?);
    plain(factor).or_else(|| {
        either(&graph[factor], Binary::Mul, |root, scale| {
            Some(Found { scale: Some(scale), ..plain(root).filter(|_| graph[scale].is_constant)? })
        })
    })
}

/// From the variance plus epsilon.
fn of_variance(graph: &Graph, sum: Id) -> Option<Found> {
    let root =
        |square: Id| operands(&graph[square], Binary::Mul).filter(|[a, b]| a == b).map(|[a, _]| a);
    either(&graph[sum], Binary::Add, |variance, epsilon| {
        // The mean of the centred values is 0 but for rounding.
        let corrected = argument(&graph[variance], Function::clip(0.0, f32::INFINITY));
        let corrected = corrected.and_then(|it| operands(&graph[it], Binary::Sub));
        let (squares, axis) = mean_of(graph, corrected.map_or(variance, |[variance, _]| variance))?;
        let centred = root(squares)?;
        if let Some([_, correction]) = corrected {
            (mean_of(graph, root(correction)?)? == (centred, axis)).then_some(())?;
        }
        let parts = operands(&graph[centred], Binary::Sub);
        let parts = parts.filter(|&[x, mean]| mean_of(graph, mean) == Some((x, axis)));
        let (x, mean) = parts.map_or((centred, None), |[x, mean]| (x, Some(mean)));
        let found = Found {
            x,
            mean,
            centred,
            axis,
            epsilon: scalar(graph, epsilon)?,
            scale: None,
            bias: None,
        };
        (mean.is_some() || corrected.is_none()).then_some(found)
    })
}

/// If `id` is the mean of a tensor's last axes, that tensor and the first of them.
fn mean_of(graph: &Graph, id: Id) -> Option<(Id, usize)> {
    let [sum, count] = operands(&graph[id], Binary::Div)?;
    let Op::Reduce { operation: Binary::Add, axes, .. } = &graph[sum].op else { return None };
    let values = graph[sum].inputs[0];
    let shape = &graph[values].shape;
    // Leading axes of length 1 are reduced along the way, and are no part of a row.
    let first = axes.clone().find(|&axis| !shape[axis].is(1))?;
    let is_mean = scalar(graph, count)? == volume(&shape[first..]).fixed()? as f32;
    (is_mean && axes.end == shape.len() && graph[id].shape == graph[sum].shape)
        .then_some((values, first))
}
