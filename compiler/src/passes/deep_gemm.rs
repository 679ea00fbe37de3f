//! A GEMM adds its terms in one chain, which loses digits if it is very long. This cuts the depth.
//!
//! ```text
//! MatMul(x, w)   =>   MatMul(x[.., ..k], w[..k]) ── residual of ── MatMul(x[.., k..], w[k..]) ...
//! ```

use qmote_format::DType::F32;

use crate::error::Result;
use crate::graph::{Epilogue, Graph, Id, Node, Op};

/// A chain of this many terms keeps about five digits at worst.
const DEEPEST: usize = 1 << 15;
const BLOCK: usize = 1 << 12;
const MOST_BLOCKS: usize = 1 << 10;

pub fn split(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::MatMul { epilogue, window: None }, &[left, right]) = (&node.op, &node.inputs[..])
    else {
        return Ok(None);
    };
    let axes = [graph.rank(left) - 1, graph.rank(right) - 2];
    let depth = graph[left].shape[axes[0]].fixed().filter(|&depth| depth > DEEPEST);
    let Some(depth) = depth.filter(|_| node.element == F32 && epilogue.ends_with_bias()) else {
        return Ok(None);
    };
    // Each block of such a constant would take a pass over all of it to compute.
    if graph[left].is_constant || graph[right].is_constant && graph.rank(right) > 2 {
        return Ok(None);
    }
    let (block, mut sum) = (BLOCK.max(depth.div_ceil(MOST_BLOCKS)), None);
    for start in (0..depth).step_by(block) {
        let length = block.min(depth - start);
        let mut inputs = vec![
            graph.slice(left, axes[0], start, length)?,
            graph.slice(right, axes[1], start, length)?,
        ];
        inputs.extend(sum);
        let bias = epilogue.bias.clone().filter(|_| sum.is_none());
        let epilogue = Epilogue { bias, has_residual: sum.is_some(), ..Epilogue::NONE };
        let op = Op::MatMul { epilogue, window: None };
        sum = Some(graph.insert(Node { op, inputs, ..node.clone() })?);
    }
    Ok(sum)
}
