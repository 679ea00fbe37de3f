//! Moves the addition of a whole tensor into the epilogue of a GEMM.
//!
//! ```text
//! GEMM ── Add(x)   =>   GEMM + x, added while in cache
//! ```

use qmote_format::DType::F32;

use super::matching::{either, producer, replace};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let fused = either(node, Binary::Add, |gemm, residual| {
        let mut gemm = producer(graph, gemm, node)?;
        let takes_one = gemm.element == F32 && !matches!(gemm.op, Op::Depthwise { .. });
        let epilogue =
            gemm.op.epilogue().filter(|_| takes_one && graph.fills(residual, &node.shape))?;
        if epilogue.has_residual || epilogue.function.is_some() {
            return None;
        }
        epilogue.has_residual = true;
        gemm.inputs.push(residual);
        Some(gemm)
    });
    replace(graph, node, fused)
}
