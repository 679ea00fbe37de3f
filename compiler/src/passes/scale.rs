//! Moves a constant factor for each column into the layer before it, which with
//! [`bias`](super::bias) folds a batch norm.
//!
//! ```text
//! float GEMM(weights) + bias ── Mul(constant)   =>   GEMM(scaled weights) + scaled bias
//! LayerNorm ── Mul(constant)                       =>   LayerNorm × scale
//! ```

use super::matching::{PerColumn, either, producer, replace};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, LayerNorm, Node, Op, Tensor};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let found = either(node, Binary::Mul, |layer, factors| {
        let layer = producer(graph, layer, node)?;
        Some((PerColumn::serving(graph, factors, node, &layer)?, layer))
    });
    let Some((factors, mut layer)) = found else { return Ok(None) };
    let factors = factors.expand(graph)?;
    let scaled = |values: &[f32]| -> Vec<f32> {
        values
            .iter()
            .zip(factors.iter().cycle())
            .map(|(value, factor)| value * factor + 0.0)
            .collect()
    };
    match &mut layer.op {
        Op::LayerNorm(LayerNorm { scale: scale @ None, bias: None, .. }) => {
            *scale = Some(factors.into());
        }
        Op::MatMul { epilogue, .. } | Op::Depthwise { epilogue, .. }
            if epilogue.ends_with_bias() =>
        {
            // Weights that others use too would be stored twice.
            let tensor = graph.exclusive(layer.inputs[1]).and_then(Node::tensor);
            let Some((values, shape)) =
                tensor.and_then(|tensor| Some((tensor.values()?, tensor.shape)))
            else {
                return Ok(None);
            };
            let weights = scaled(&values);
            if !weights.iter().all(|weight| weight.is_finite()) {
                return Ok(None);
            }
            epilogue.bias = epilogue.bias.as_deref().map(|bias| scaled(bias).into());
            layer.inputs[1] = graph.constant(Tensor::new(shape, &weights))?;
        }
        _ => return Ok(None),
    }
    replace(graph, node, Some(layer))
}
