//! Moves a function, or a constant for each channel, before the copies that rearrange the pixels of a
//! convolution, or interleave those of several, as a transposed one does. It can then join the epilogue.
//!
//! ```text
//! convolution ── View ── Mul, Add or Unary   =>   convolution ── Mul, Add or Unary ── View
//! ```

use qmote_format::DType::F32;

use super::transposes::laid_out;
use crate::error::Result;
use crate::graph::{Binary, Dim, Graph, Id, Node, Op, View, volume};

/// A batch norm and an activation are no longer a chain of nodes than this, nor are the copies.
const DEEPEST: usize = 8;

pub fn before_copies(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Some(&first) = node.inputs.first() else { return Ok(None) };
    let fits = is_hoistable(graph, node) && graph[first].shape == node.shape;
    if !fits || !matches!(graph[graph.unshaped(first)].op, Op::View(_) | Op::Concat { .. }) {
        return Ok(None);
    }
    let channels = node.shape.last().filter(|_| matches!(node.op, Op::Binary(_)));
    // Most of what a small slice leaves out would be computed for nothing.
    let bytes =
        convolved_bytes(graph, first, channels, DEEPEST).filter(|&it| it <= 2 * node.bytes());
    bytes.map(|_| hoisted(graph, node, first)).transpose()
}

/// What `node` makes of `id`, computed before the copies that lead to that.
fn hoisted(graph: &mut Graph, node: &Node, id: Id) -> Result<Id> {
    let layout = graph[id].clone();
    match (&layout.op, &node.op) {
        (Op::Reshape | Op::View(_), _) => {
            hoisted(graph, node, layout.inputs[0]).and_then(|x| laid_out(graph, &layout, x))
        }
        (Op::Concat { .. }, _) => {
            let inputs = layout
                .inputs
                .iter()
                .map(|&it| hoisted(graph, node, it))
                .collect::<Result<Vec<_>>>()?;
            graph.add(layout.op, &inputs, F32, layout.shape)
        }
        (_, &Op::Binary(operation)) => {
            let each = graph.reshape(node.inputs[1], vec![volume(&graph[node.inputs[1]].shape)])?;
            let times = layout.shape[3].quotient(&graph[each].shape[0]);
            let tiled = graph.tile(each, 0, &times)?;
            crate::fold::value(graph, tiled)?;
            graph.binary(operation, id, tiled)
        }
        (_, op) => graph.add(op.clone(), &[id], F32, layout.shape),
    }
}

fn is_hoistable(graph: &Graph, node: &Node) -> bool {
    let is_per_channel = |id: Id| {
        let (shape, count) = (&graph[id].shape, volume(&graph[id].shape));
        graph[id].is_constant && (count.is(1) || shape.last() == Some(&count))
    };
    let fits = match node.op {
        Op::Unary(_) => true,
        Op::Binary(Binary::Mul | Binary::Add) => is_per_channel(node.inputs[1]),
        _ => false,
    };
    fits && node.element == F32
}

/// If `id` is convolutions after copies that nothing else uses and that keep any `channels`: the
/// size of their results.
fn convolved_bytes(graph: &Graph, id: Id, channels: Option<&Dim>, depth: usize) -> Option<usize> {
    let (node, depth) = (graph.exclusive(id)?, depth.checked_sub(1)?);
    let through = |input: Id, view: &View, shape: &[Dim]| {
        channels.is_none_or(|it| keeps_channels(view, shape, it)).then_some(())?;
        convolved_bytes(graph, input, channels, depth)
    };
    match &node.op {
        Op::Reshape => convolved_bytes(graph, node.inputs[0], channels, depth),
        Op::View(view) => through(node.inputs[0], view, &node.shape),
        Op::Concat { axis, parts } => {
            let each = node.inputs.iter().zip(parts).map(|(&input, part)| {
                let mut shape = node.shape.clone();
                shape[*axis] = part.length.clone();
                through(input, &part.view, &shape)
            });
            each.sum()
        }
        _ => {
            // It may have been hoisted to already.
            let mut layer = node;
            for _ in 0..DEEPEST {
                if is_hoistable(graph, layer) {
                    layer = graph.exclusive(layer.inputs[0])?;
                }
            }
            let is_conv =
                matches!(layer.op, Op::MatMul { window: Some(_), .. }) && layer.shape == node.shape;
            (is_conv && channels.is_none_or(|it| is_multiple(&node.shape[3], it)))
                .then(|| node.bytes())
        }
    }
}

/// Whether each element of a view of this shape keeps its position modulo `channels`.
fn keeps_channels(view: &View, shape: &[Dim], channels: &Dim) -> bool {
    let (Some((last, outer)), Some(length)) = (view.strides.split_last(), shape.last()) else {
        return false;
    };
    let are_whole = outer.iter().chain([&view.offset, length]).all(|it| is_multiple(it, channels));
    are_whole && (last.is(1) || length.is(1))
}

fn is_multiple(size: &Dim, of: &Dim) -> bool {
    !of.is(0) && size.quotient(of) * of == *size
}
