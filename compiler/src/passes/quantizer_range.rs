//! `--activations`: gives a dynamically quantized GEMM one range, or one for each row.
//!
//! ```text
//! ComputeQuantParams(x) ── Quantize ── DynamicGemm   =>   the same, over other axes
//! ```
//!
//! Anything else that uses the old quantizer keeps it.

use crate::error::Result;
use crate::graph::{Graph, Id, Node, Op, Recurrence};

pub fn set(graph: &mut Graph, node: &Node, per_row: bool) -> Result<Option<Id>> {
    if let Op::Recurrent(recurrence) = &node.op {
        let op = Op::Recurrent(Recurrence { per_row, ..recurrence.clone() });
        return graph.insert(Node { op, ..node.clone() }).map(Some);
    }
    let (Op::DynamicGemm { window, .. }, &[values, zeros, scales]) = (&node.op, &node.inputs[..])
    else {
        return Ok(None);
    };
    let (quantizer, view) = graph.as_view(values);
    let (Op::Quantize { axes }, &[x, own_scales, own_zeros]) =
        (&graph[quantizer].op, &graph[quantizer].inputs[..])
    else {
        return Ok(None);
    };
    let is_dynamic =
        graph[own_scales].op == Op::ComputeQuantParams && graph[own_scales].inputs == [x];
    let is_own = [scales, zeros].map(|id| graph.unshaped(id)) == [own_scales, own_zeros];
    if !is_dynamic || !is_own || axes.is_empty() && !per_row {
        return Ok(None);
    }
    let x = graph.view(x, view, graph[values].shape.clone())?;
    let axes = if per_row { graph.row_axes(x, window.is_some()) } else { 0 };
    let input = graph.quantize_dynamically(x, axes)?;
    graph
        .insert(Node { inputs: vec![input.values, input.zeros, input.scales], ..node.clone() })
        .map(Some)
}
