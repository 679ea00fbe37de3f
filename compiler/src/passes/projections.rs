//! Joins the GEMMs that make attention's queries, keys and values from one input.
//!
//! ```text
//!     ┌── GEMM ─────┐
//! x ──┼── GEMM ─────┼── Attention   =>   x ── GEMM of all their columns ── Attention
//!     └── GEMM ─────┘
//! ```
//!
//! Attention reads each part where it lies. Other operators would need a copy, so other GEMMs
//! that share an input share only its quantizer.

use std::sync::Arc;

use crate::error::Result;
use crate::graph::{Dim, Epilogue, Graph, Id, Node, Op, View, Weights};

/// What separates the names of joined layers.
pub const AND: &str = " + ";

pub fn join(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::Attention(mut attention) = node.op.clone() else { return Ok(None) };
    let [batch, queries, heads, width] = [0, 1, 2, 3].map(|axis| &node.shape[axis]);
    let (keys, depth) = (&attention.keys, &attention.depth);
    let shapes =
        [[queries, depth], [keys, depth], [keys, width]].map(|[a, b]| [batch, heads, a, b]);

    // With queries from another sequence, the keys and values still share their input.
    let parts = |first: usize| -> Option<Vec<Node>> {
        let parts = node.inputs[first..3].iter().map(|&id| graph.exclusive(id).cloned());
        let parts: Vec<Node> = parts.collect::<Option<_>>()?;
        parts.iter().all(|part| are_alike(graph, part, &parts[0])).then_some(parts)
    };
    let Some(parts) = parts(0).or_else(|| parts(1)) else { return Ok(None) };
    let (first, total) = (3 - parts.len(), parts.iter().map(columns).sum());
    let mut start = 0;
    for (index, part) in (first..).zip(&parts) {
        let Some(view) = widened(&attention.views[index], shapes[index], [columns(part), total])
        else {
            return Ok(None);
        };
        attention.views[index] = View { offset: view.offset + start, ..view };
        start += columns(part);
    }

    let mut inputs = node.inputs.clone();
    inputs[first..3].fill(side_by_side(graph, &parts)?);
    graph.insert(Node { op: Op::Attention(attention), inputs, ..node.clone() }).map(Some)
}

fn columns(gemm: &Node) -> usize {
    gemm.shape.last().map_or(0, Dim::largest)
}

/// Whether two GEMMs differ only in their constants.
fn are_alike(graph: &Graph, a: &Node, b: &Node) -> bool {
    let is_plain = |node: &Node| match &node.op {
        Op::DynamicGemm { scales: Some(_), epilogue, window: None, .. } => {
            epilogue.ends_with_bias()
        }
        Op::MatMul { epilogue, window: None } => {
            epilogue.ends_with_bias()
                && graph[node.inputs[1]].is_constant
                && graph.rank(node.inputs[1]) == 2
        }
        _ => false,
    };
    // Each quantized GEMM has its own reshape of the scales.
    let inputs = |node: &Node| {
        let variable = if matches!(node.op, Op::DynamicGemm { .. }) { 3 } else { 1 };
        Vec::from_iter(node.inputs[..variable].iter().map(|&input| graph.unshaped(input)))
    };
    let rows = |node: &Node| node.shape[..node.shape.len() - 1].to_vec();
    is_plain(a) && is_plain(b) && columns(a) > 0 && inputs(a) == inputs(b) && rows(a) == rows(b)
}

/// The same elements of a matrix whose rows have grown from `old` to `new` columns, unless the
/// view runs from one row into the next.
fn widened(view: &View, shape: [&Dim; 4], [old, new]: [usize; 2]) -> Option<View> {
    let (mut strides, mut last) = (Vec::new(), view.offset.fixed()?);
    for (stride, length) in view.strides.iter().zip(shape) {
        let rows = stride.quotient(&old.into());
        if &rows * old == *stride {
            strides.push(rows * new);
        } else {
            last += stride.fixed()? * length.largest().saturating_sub(1);
            strides.push(stride.clone());
        }
    }
    (last < old && old > 1).then(|| View { offset: view.offset.clone(), strides })
}

fn side_by_side(graph: &mut Graph, parts: &[Node]) -> Result<Id> {
    let (mut bias, mut all_scales, mut int8, mut floats) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let (Op::DynamicGemm { epilogue, .. } | Op::MatMul { epilogue, .. }) = &part.op else {
            continue;
        };
        bias.extend(epilogue.bias.as_deref().unwrap_or(&vec![0.0; columns(part)]));
        match &part.op {
            Op::DynamicGemm { weights, scales: Some(scales), .. } => {
                int8.push(&**weights);
                all_scales.extend(scales.iter());
            }
            _ => floats.push(part.inputs[1]),
        }
    }
    let mut joined = parts[parts.len() - 1].clone();
    joined.shape.pop();
    joined.shape.push(bias.len().into());
    joined.name = Vec::from_iter(parts.iter().map(|part| &*part.name)).join(AND).into();
    let epilogue = Epilogue { bias: Some(bias.into()), ..Epilogue::NONE };
    joined.op = if floats.is_empty() {
        let weights = Arc::new(Weights::join(&int8));
        Op::DynamicGemm { weights, scales: Some(all_scales.into()), epilogue, window: None }
    } else {
        joined.inputs[1] = graph.concat(&floats, 1)?;
        Op::MatMul { epilogue, window: None }
    };
    let (value, since) = (joined.value.clone(), graph.next_id());
    let id = graph.insert(joined)?;
    if let Some(value) = value {
        graph.name_value(id, value, since);
    }
    Ok(id)
}
