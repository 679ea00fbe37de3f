//! Products of quantized tensors that give their accumulators.

use qmote_format::DType::I32;

use crate::error::{Result, ensure};
use crate::fold;
use crate::graph::{Graph, Id, Node};

/// An int8 GEMM if the right side is one constant matrix, and else a product of `i32`.
pub fn build(graph: &mut Graph, node: &Node) -> Result<Id> {
    let [a, b, a_zeros, b_zeros] = [0, 1, 2, 3].map(|at| node.inputs[at]);
    if let Some(weights) = fold::weights(graph, b, b_zeros)? {
        return graph.integer_gemm([a, a_zeros], weights.into(), None);
    }
    let depth = graph[a].shape[graph.rank(a) - 1].largest();
    ensure!(
        depth <= i32::MAX as usize / (255 * 255),
        "a sum of {depth} products can overflow 32 bits"
    );
    let (a, b) = (graph.centred(a, a_zeros, I32)?, graph.centred(b, b_zeros, I32)?);
    let product = graph.matmul(a, b)?;
    graph.reshape(product, node.shape.clone())
}
