//! A depthwise `ConvInteger` adds up its quantized values as floats, exactly. Models then want
//! floats again.
//!
//! ```text
//! whole numbers in f32 ── Cast(integers) ── Cast(f32)   =>   those numbers
//! ```

use qmote_format::DType::{F32, I8, I32, I64};

use crate::error::Result;
use crate::graph::{Binary, Epilogue, Graph, Id, Node, Op};

/// The pattern is no longer a chain of nodes than this.
const DEEPEST: usize = 6;

pub fn keep(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::Cast, F32, &[mut x]) = (&node.op, node.element, &node.inputs[..]) else {
        return Ok(None);
    };
    while matches!(graph[x].op, Op::Cast | Op::Reshape) && matches!(graph[x].element, I32 | I64) {
        x = graph[x].inputs[0];
    }
    let is_sum = matches!(graph[x].op, Op::Depthwise { .. });
    let fits = is_sum && limit(graph, x, DEEPEST).is_some_and(|it| it < i32::MAX as f32);
    fits.then(|| graph.reshape(x, node.shape.clone())).transpose()
}

/// If `id` holds only whole numbers, a size that none of them exceeds.
fn limit(graph: &Graph, id: Id, depth: usize) -> Option<f32> {
    let (node, depth) = (&graph[id], depth.checked_sub(1)?);
    let input = |at: usize| limit(graph, node.inputs[at], depth);
    match &node.op {
        Op::Constant(_) => {
            let mut values = node.tensor()?.values::<f32>()?.into_iter();
            values
                .try_fold(0.0, |most, value| (value.fract() == 0.0).then(|| value.abs().max(most)))
        }
        Op::Cast if graph[node.inputs[0]].element == I8 => Some(128.0),
        Op::Reshape | Op::View(_) => input(0),
        Op::Binary(Binary::Sub) => Some(input(0)? + input(1)?),
        Op::Depthwise { epilogue, window } if *epilogue == Epilogue::NONE => {
            Some(window.taps() as f32 * input(0)? * input(1)?)
        }
        _ => None,
    }
}
