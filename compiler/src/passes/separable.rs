//! The maximum of a window is that of the maxima of its columns, which overlapping windows share.
//!
//! ```text
//! MaxPool 9 × 9   =>   MaxPool 9 × 1 ── MaxPool 1 × 9
//! ```

use crate::error::Result;
use crate::graph::quantized::{Merge, QOp};
use crate::graph::{Graph, Id, Node, Op, Pooling, Window, WindowAxis};

pub fn split(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::Pool { pooling: Pooling::Maximum, window }
    | Op::Quantized(QOp::Pool { merge: Merge::Maximum, window, .. })) = &node.op
    else {
        return Ok(None);
    };
    let Window([down, across]) = (**window).clone();
    // It must halve the reads, to pay for a tensor in between.
    if 2 * (down.taps.saturating_mul(across.stride) + across.taps) > window.taps() {
        return Ok(None);
    }
    let (x, height) = (node.inputs[0], down.output.clone());
    let width = graph[x].shape[2].clone();
    let passes = [[down, WindowAxis::none(width)], [WindowAxis::none(height), across]];
    let pooled = passes.into_iter().map(Window).try_fold(x, |x, window| {
        let (shape, mut op) =
            (window.result(&graph[x].shape, node.shape[3].clone()), node.op.clone());
        if let Op::Pool { window: own, .. } | Op::Quantized(QOp::Pool { window: own, .. }) = &mut op
        {
            *own = window.into();
        }
        graph.add(op, &[x], node.element, shape)
    });
    pooled.map(Some)
}
