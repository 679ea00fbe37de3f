//! Finds layer normalization as exporters spell it out. Its scale and bias follow in later passes.
//!
//! ```text
//! d = x - mean(x)
//! d / Sqrt(mean(d · d) + ε)   or   d · Rsqrt(mean(d · d) + ε)   =>   LayerNorm(x)
//! ```

use qmote_kernels::functions::FunctionId;

use super::matching::{argument, either, operands, scalar};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, LayerNorm, Node, Op, volume};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let divided = operands(node, Binary::Div).and_then(|[centred, root]| {
        find(graph, centred, argument(&graph[root], FunctionId::Sqrt)?)
    });
    let found = divided.or_else(|| {
        either(node, Binary::Mul, |centred, root| {
            find(graph, centred, argument(&graph[root], FunctionId::Rsqrt)?)
        })
    });
    let Some((x, axis, epsilon)) = found.filter(|&(x, ..)| graph[x].shape == node.shape) else {
        return Ok(None);
    };
    let mut shape = node.shape[..axis].to_vec();
    shape.push(volume(&node.shape[axis..]));
    let rows = graph.reshape(x, shape.clone())?;
    let op = Op::LayerNorm(LayerNorm { epsilon, scale: None, bias: None });
    let normalized = graph.add(op, &[rows], node.element, shape)?;
    graph.reshape(normalized, node.shape.clone()).map(Some)
}

/// The input, the first axis of a row, and epsilon.
fn find(graph: &Graph, centred: Id, sum: Id) -> Option<(Id, usize, f32)> {
    let [x, mean] = operands(&graph[centred], Binary::Sub)?;
    let axis = mean_of(graph, mean).filter(|&(values, _)| values == x)?.1;
    either(&graph[sum], Binary::Add, |variance, epsilon| {
        let squares = mean_of(graph, variance).filter(|&(_, other)| other == axis)?.0;
        let is_variance = operands(&graph[squares], Binary::Mul)? == [centred; 2];
        is_variance.then_some((x, axis, scalar(graph, epsilon)?))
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
