//! Moves a constant that is added to each column into the layer before it.
//!
//! ```text
//! product or Normalize ── Add(constant)   =>   the same + bias
//! ```
//!
//! Two biases of a float product become one, as after a batch norm. A quantized product keeps the
//! roundings that its model spells out.

use super::matching::{either, per_column, producer, replace};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let fused = either(node, Binary::Add, |layer, addend| {
        let mut layer = producer(graph, layer, node)?;
        let mut addend = per_column(graph, addend, node, &layer)?;
        let is_float_product = matches!(layer.op, Op::MatMul { .. } | Op::Depthwise { .. });
        let bias = match &mut layer.op {
            Op::Normalize(normalize) => &mut normalize.bias,
            op => &mut op.epilogue().filter(|epilogue| epilogue.ends_with_bias())?.bias,
        };
        if let Some(old) = bias {
            if !is_float_product {
                return None;
            }
            addend.iter_mut().zip(old.iter()).for_each(|(sum, old)| *sum += old);
        }
        // Kernels rely on the bias never being -0.
        *bias = Some(addend.iter().map(|bias| bias + 0.0).collect());
        Some(layer)
    });
    replace(graph, node, fused)
}
