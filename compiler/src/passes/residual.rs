//! Moves the addition of a whole tensor into the epilogue of a product.
//!
//! ```text
//! product ── Add(x)   =>   product + x, added while in cache
//! ```

use qmote_format::DType::F32;

use super::matching::{either, producer, replace};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let fused = either(node, Binary::Add, |product, residual| {
        let mut product = producer(graph, product, node)?;
        let takes_one = product.element == F32 && !matches!(product.op, Op::Depthwise { .. });
        let epilogue =
            product.op.epilogue().filter(|_| takes_one && graph.fills(residual, &node.shape))?;
        if epilogue.has_residual || epilogue.function.is_some() {
            return None;
        }
        epilogue.has_residual = true;
        product.inputs.push(residual);
        Some(product)
    });
    replace(graph, node, fused)
}
