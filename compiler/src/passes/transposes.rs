//! Merges a transpose with a view that another pass has put before it.
//!
//! ```text
//! View ── Transpose   =>   one View, or none
//! ```

use crate::error::Result;
use crate::graph::{Graph, Id, Node, Op, inverse, permuted, volume};

pub fn merge(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::View(view), &[x]) = (&node.op, &node.inputs[..]) else { return Ok(None) };
    let order = view.memory_order(&node.shape, &volume(&graph[x].shape));
    let Some(order) = order.filter(|_| matches!(graph[x].op, Op::View(_))) else { return Ok(None) };
    let x = graph.reshape(x, permuted(&node.shape, &order))?;
    graph.transpose(x, &inverse(&order)).map(Some)
}

/// What the reshape or the view `node` makes of `x` in place of its own input.
pub fn laid_out(graph: &mut Graph, node: &Node, x: Id) -> Result<Id> {
    let Op::View(view) = &node.op else { return graph.reshape(x, node.shape.clone()) };
    let merged = merge(graph, &Node { inputs: vec![x], ..node.clone() })?;
    merged.map_or_else(|| graph.view(x, view.clone(), node.shape.clone()), Ok)
}
