//! Moves a unary function into the epilogue of the GEMM before it.
//!
//! ```text
//! GEMM ── Clip ── function   =>   GEMM, clamped in registers, then mapped while in cache
//! ```

use qmote_kernels::Clamp;
use qmote_kernels::functions::FunctionId;

use super::matching::{producer, replace};
use crate::error::Result;
use crate::graph::{Graph, Id, Node, Op};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::Unary(function) = node.op else { return Ok(None) };
    let Some(mut gemm) = producer(graph, node.inputs[0], node) else { return Ok(None) };
    let Some(epilogue) = gemm.op.epilogue().filter(|epilogue| epilogue.function.is_none()) else {
        return Ok(None);
    };
    if function.id == FunctionId::Clip && epilogue.clamp == Clamp::NONE && !epilogue.has_residual {
        let [low, high] = function.parameters;
        epilogue.clamp = Clamp { low, high };
    } else {
        epilogue.function = Some(function);
    }
    replace(graph, node, Some(gemm))
}
