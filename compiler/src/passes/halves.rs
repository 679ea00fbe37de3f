//! With `--context` or calibration, a model in `f16` computes in `f32` from one operator to the next.
//! That is more exact, and lets its attention and its chains of layers be found.
//!
//! ```text
//! x ── Cast to f16 ── Cast to f32   =>   x
//! ```

use qmote_format::DType::{F16, F32};

use crate::error::Result;
use crate::graph::{Graph, Id, Node, Op};

pub fn skip(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::Cast, F32) = (&node.op, node.element) else { return Ok(None) };
    let half = &graph[node.inputs[0]];
    let is_rounding = half.op == Op::Cast && half.element == F16 && !half.is_constant;
    Ok(is_rounding.then(|| half.inputs[0]))
}
