//! Keeps weights in their blocks where a GEMM or a lookup reads them. Anything else gets floats.
//!
//! ```text
//! MatMul(x, Transpose(Blocks))   =>   BlockGemm(x)
//! Gather(Blocks, indices)        =>   BlockGather(indices)
//! ```

use std::sync::Arc;

use qmote_format::DType::F32;

use crate::error::Result;
use crate::graph::{BlockWeights, Dim, Epilogue, Graph, Id, Node, Op, View};

pub fn keep(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    match (&node.op, &node.inputs[..]) {
        (Op::MatMul { epilogue, window: None }, &[x, matrix]) if *epilogue == Epilogue::NONE => {
            let Some(weights) = weights(graph, matrix, true) else { return Ok(None) };
            graph.float_reasons.remove(&node.name);
            let op = Op::BlockGemm { weights, epilogue: Epilogue::NONE };
            graph.add(op, &[x], F32, node.shape.clone()).map(Some)
        }
        (Op::Gather { axis: 0 }, &[table, indices]) => {
            let Some(weights) = weights(graph, table, false) else { return Ok(None) };
            let rows = graph.add(Op::BlockGather(weights), &[indices], F32, node.shape.clone())?;
            graph.cast(rows, node.element).map(Some)
        }
        _ => Ok(None),
    }
}

/// The weights of which `id` is the whole matrix, with the depth as its first axis or its last. A
/// rounding to f16 on the way is left out.
fn weights(graph: &Graph, id: Id, has_depth_first: bool) -> Option<Arc<BlockWeights>> {
    let uncast = |mut id: Id| {
        while graph[id].op == Op::Cast && graph[id].is_float() {
            id = graph[id].inputs[0];
        }
        id
    };
    let (source, view) = graph.as_view(uncast(id));
    let Op::Blocks(weights) = &graph[uncast(source)].op else { return None };
    let mut shape = [weights.columns, weights.depth].map(Dim::from);
    let mut whole = View::dense(&shape);
    if has_depth_first {
        shape.reverse();
        whole.strides.reverse();
    }
    let is_whole =
        graph[id].shape == shape && view.stretched(&shape, 2) == whole.stretched(&shape, 2);
    is_whole.then(|| weights.clone())
}
