//! Operators that rearrange elements.

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{ensure, error};
use crate::graph::{Dim, Graph, axes};

pub const OPERATORS: &[Operator] = &[
    operator("Identity", |_, node| one(node.input(0))),
    operator("Dropout", dropout).limits("Not in training mode"),
    operator("Reshape", reshape),
    operator("Flatten", flatten),
    operator("Squeeze", squeeze)
        .limits("Without `axes`, a run in which a dimension that varies is 1 is an error"),
    operator("Unsqueeze", unsqueeze),
    operator("Transpose", transpose),
    operator("Expand", expand).limits("A dimension that varies is not broadcast"),
];

fn dropout(graph: &mut Graph, node: &Node) -> Outputs {
    // These matter only in training.
    let _ = (node.float("ratio")?, node.int("seed")?, node.optional(1));
    let is_training = node.integers(graph, 2)?.is_some_and(|flag| flag != [0]);
    ensure!(!is_training, "training mode is not supported; export the model for inference");
    let (x, kept) = (node.input(0)?, graph.scalar(true)?);
    Ok(vec![x, graph.expand(kept, &graph[x].shape.clone())?])
}

fn reshape(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, keeps_zero) = (node.input(0)?, node.flag("allowzero", false)?);
    let (old, mut shape) = (graph[x].shape.clone(), required(node.dims(graph, 1)?, "shape")?);
    for (axis, dim) in shape.iter_mut().enumerate().filter(|(_, dim)| dim.is(0) && !keeps_zero) {
        *dim = old.get(axis).ok_or_else(|| error!("the input has no axis {axis} to copy"))?.clone();
    }
    one(graph.reshape_open(x, shape))
}

fn flatten(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, axis) = (node.input(0)?, node.int("axis")?.unwrap_or(1));
    let rank = graph.rank(x);
    one(graph.flatten(x, if axis == rank as i64 { rank } else { node.axis(1, rank)? }))
}

fn squeeze(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let rank = graph.rank(x);
    match node.axes(graph, 1, |_| rank)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => one(graph.squeeze(x, &axes)),
        None => one(graph.squeeze_all(x, "Squeeze")),
    }
}

fn unsqueeze(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let mut shape = graph[x].shape.clone();
    let mut axes = required(node.axes(graph, 1, |added| shape.len() + added)?, "axes")?;
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, Dim::from(1)));
    one(graph.reshape(x, shape))
}

fn transpose(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let rank = graph.rank(x);
    let order: Vec<usize> = match node.ints("perm")? {
        Some(order) => axes(order, rank)?,
        None => (0..rank).rev().collect(),
    };
    one(graph.transpose(x, &order))
}

fn expand(graph: &mut Graph, node: &Node) -> Outputs {
    let shape = required(node.dims(graph, 1)?, "shape")?;
    one(graph.expand(node.input(0)?, &shape))
}
