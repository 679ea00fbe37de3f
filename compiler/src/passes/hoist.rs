//! Moves a function, or a constant for each channel, before the copies that rearrange the pixels of a
//! convolution, as those of a transposed one do. It can then join the epilogue.
//!
//! ```text
//! convolution ── View ── Mul, Add or Unary   =>   convolution ── Mul, Add or Unary ── View
//! ```

use qmote_format::DType::F32;

use super::transposes::laid_out;
use crate::error::Result;
use crate::graph::{Binary, Dim, Graph, Id, Node, Op, volume};

/// A batch norm and an activation are no longer a chain of nodes than this, nor are the copies.
const DEEPEST: usize = 6;

pub fn before_copies(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Some(&first), Some(channels)) = (node.inputs.first(), node.shape.last()) else {
        return Ok(None);
    };
    let found = copies(graph, first)
        .filter(|_| is_hoistable(graph, node) && graph[first].shape == node.shape);
    // Most of what a small slice leaves out would be computed for nothing.
    let found = found.filter(|(source, _)| graph[*source].bytes() <= 2 * node.bytes());
    let Some((source, layouts)) = found else { return Ok(None) };
    let moved = match node.op {
        Op::Unary(function) => graph.unary(function, source)?,
        Op::Binary(operation) if layouts.iter().all(|it| keeps_channels(it, channels)) => {
            let columns = graph[source].shape[3].clone();
            if !is_multiple(&columns, channels) {
                return Ok(None);
            }
            let each = graph.reshape(node.inputs[1], vec![volume(&graph[node.inputs[1]].shape)])?;
            let times = columns.quotient(&graph[each].shape[0]);
            let tiled = graph.tile(each, 0, &times)?;
            crate::fold::value(graph, tiled)?;
            graph.binary(operation, source, tiled)?
        }
        _ => return Ok(None),
    };
    layouts.iter().rev().try_fold(moved, |x, layout| laid_out(graph, layout, x)).map(Some)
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

/// If `id` is a convolution after copies and reshapes that nothing else uses: that, with what has
/// been hoisted to it, and those, the last first.
fn copies(graph: &Graph, mut id: Id) -> Option<(Id, Vec<Node>)> {
    let mut layouts = Vec::new();
    while matches!(graph.exclusive(id)?.op, Op::Reshape | Op::View(_)) && layouts.len() < DEEPEST {
        layouts.push(graph[id].clone());
        id = graph[id].inputs[0];
    }
    let mut layer = &graph[id];
    for _ in 0..DEEPEST {
        if is_hoistable(graph, layer) {
            layer = graph.exclusive(layer.inputs[0])?;
        }
    }
    let is_conv =
        matches!(layer.op, Op::MatMul { window: Some(_), .. }) && layer.shape == graph[id].shape;
    let is_copied = layouts.iter().any(|layout| layout.op != Op::Reshape);
    (is_conv && is_copied).then_some((id, layouts))
}

/// Whether each element keeps its position modulo `channels`.
fn keeps_channels(layout: &Node, channels: &Dim) -> bool {
    let Op::View(view) = &layout.op else { return true };
    let (Some((last, outer)), Some(length)) = (view.strides.split_last(), layout.shape.last())
    else {
        return false;
    };
    let are_whole = outer.iter().chain([&view.offset, length]).all(|it| is_multiple(it, channels));
    are_whole && (last.is(1) || length.is(1))
}

fn is_multiple(size: &Dim, of: &Dim) -> bool {
    !of.is(0) && size.quotient(of) * of == *size
}
