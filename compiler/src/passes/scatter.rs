//! Exporters write an assignment to a slice as a `Scatter` with an index for each element.
//!
//! ```text
//! Scatter at one constant range       =>   Concat(before, updates, after)
//! Scatter at constant runs of rows    =>   Scatter of longer rows
//! ```

use crate::error::Result;
use crate::fold;
use crate::graph::{Graph, Id, Node, Op, Tensor};

pub fn in_runs(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::Scatter(merge), &[table, indices, updates]) = (&node.op, &node.inputs[..]) else {
        return Ok(None);
    };
    let indices = fold::peek(graph, indices)?.and_then(|it| it.integers()).unwrap_or_default();
    let rows =
        node.shape[0].known().filter(|rows| indices.iter().all(|it| (0..*rows).contains(it)));
    let (Some(rows), Some(&first)) = (rows, indices.first()) else { return Ok(None) };
    let runs = Vec::from_iter(indices.chunk_by(|a, b| a + 1 == *b));
    if let (None, [only]) = (merge, &runs[..]) {
        let end = first + only.len() as i64;
        let parts =
            [graph.slice(table, 0, 0, first)?, updates, graph.slice(table, 0, end, rows - end)?];
        return graph.concat(&parts, 0).map(Some);
    }
    let length = runs.iter().flat_map(|run| [run[0], run.len() as i64]).fold(rows, common_divisor);
    if length == 1 {
        return Ok(None);
    }
    let starts = Vec::from_iter(indices.iter().step_by(length as usize).map(|it| it / length));
    let longer = graph.reshape(table, vec![(rows / length).into(), &node.shape[1] * length])?;
    let starts = graph.constant(Tensor::vector(&starts))?;
    let merged = graph.scatter([longer, starts, updates], 1, *merge)?;
    graph.reshape(merged, node.shape.clone()).map(Some)
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
