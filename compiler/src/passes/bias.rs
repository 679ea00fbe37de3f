//! Moves a constant that is added to each column into the layer before it.
//!
//! ```text
//! GEMM or LayerNorm ── Add(constant)   =>   the same + bias
//! ```
//!
//! Two biases of a float GEMM become one, as after a batch norm. A quantized GEMM keeps the
//! roundings that its model spells out.

use std::sync::Arc;

use super::matching::{PerColumn, either, producer, replace};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let found = either(node, Binary::Add, |layer, addend| {
        let mut layer = producer(graph, layer, node)?;
        bias_of(&mut layer.op)?;
        Some((PerColumn::serving(graph, addend, node, &layer)?, layer))
    });
    let Some((addend, mut layer)) = found else { return Ok(None) };
    let mut addend = addend.expand(graph)?;
    if let Some(bias) = bias_of(&mut layer.op) {
        let old = bias.as_deref().unwrap_or_default();
        addend.iter_mut().zip(old).for_each(|(sum, old)| *sum += old);
        // Kernels rely on the bias never being -0.
        *bias = Some(addend.iter().map(|bias| bias + 0.0).collect());
    }
    replace(graph, node, Some(layer))
}

/// The bias of a layer that can take one, or another.
fn bias_of(op: &mut Op) -> Option<&mut Option<Arc<[f32]>>> {
    let is_float_gemm = matches!(op, Op::MatMul { .. } | Op::Depthwise { .. });
    let bias = match op {
        Op::LayerNorm(normalize) => &mut normalize.bias,
        op => &mut op.epilogue().filter(|epilogue| epilogue.ends_with_bias())?.bias,
    };
    (bias.is_none() || is_float_gemm).then_some(bias)
}
