//! Operators that pick elements by their indices.

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::fold;
use crate::graph::{Binary, Dim, Graph, Id, volume};

pub const OPERATORS: &[Operator] = &[
    operator("Gather", gather),
    operator("GatherElements", gather_elements),
    operator("GatherND", |graph, node| {
        let batch = node.int("batch_dims")?.unwrap_or(0);
        one(graph.gather_tuples(node.input(0)?, node.input(1)?, batch))
    }),
    operator("Trilu", triangle),
];

fn gather(graph: &mut Graph, node: &Node) -> Outputs {
    let (table, indices) = (node.input(0)?, node.input(1)?);
    let axis = node.axis(0, graph.rank(table))?;
    if volume(&graph[indices].shape).is(1) {
        fold::value(graph, indices)?;
    }
    one(graph.gather(table, indices, axis))
}

fn gather_elements(graph: &mut Graph, node: &Node) -> Outputs {
    let (table, given) = (node.input(0)?, node.input(1)?);
    let (axis, shape) = (node.axis(0, graph.rank(table))?, graph[given].shape.clone());
    ensure!(shape.len() == graph.rank(table), "its inputs differ in their number of dimensions");
    let indices = (0..shape.len())
        .map(|other| if other == axis { Ok(given) } else { graph.positions(&shape, other) });
    let indices = indices.collect::<Result<Vec<_>>>()?;
    one(graph.entries(table, &indices, &shape))
}

/// How far each element of the last two axes of `shape` lies above the diagonal.
fn diagonals(graph: &mut Graph, shape: &[Dim]) -> Result<Id> {
    ensure!(shape.len() >= 2, "it takes matrices, not {shape:?}");
    let [rows, columns] = [2, 1].map(|back| graph.positions(shape, shape.len() - back));
    graph.binary(Binary::Sub, columns?, rows?)
}

fn triangle(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let edge = match node.optional(1) {
        Some(edge) => graph.reshape(edge, Vec::new())?,
        None => graph.scalar(0_i64)?,
    };
    let own = diagonals(graph, &graph[x].shape.clone())?;
    let [low, high] = if node.flag("upper", true)? { [edge, own] } else { [own, edge] };
    let (is_kept, zero) =
        (graph.binary(Binary::LessOrEqual, low, high)?, graph.number(0, graph[x].element)?);
    one(graph.select(is_kept, x, zero))
}
