//! The operators of transformers. They are imported spelled out, so that one pass serves both
//! forms.

use qmote_format::DType::{Bool, F16, F32};

use super::indexing::diagonals;
use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, ensure, error};
use crate::graph::{Binary, Dim, Graph, Id};

pub const OPERATORS: &[Operator] = &[
    operator("Attention", attention).limits("One output; no cache, `softcap` or short mask"),
    operator("RotaryEmbedding", rotary),
];

/// Input `index` as `f32[batch, heads, tokens, depth]`. With three axes, `count` names the
/// attribute that says how many heads its rows hold.
fn heads(graph: &mut Graph, node: &Node, index: usize, count: &str) -> Result<Id> {
    let (x, heads) = (node.input(index)?, node.int(count)?);
    graph.expect(x, &[F32, F16])?;
    let (x, mut shape) = (graph.cast(x, F32)?, graph[x].shape.clone());
    ensure!(matches!(shape.len(), 3 | 4), "it takes three or four dimensions, not {shape:?}");
    if shape.len() == 4 {
        return Ok(x);
    }
    shape.splice(2.., [required(heads, count)?.into(), (-1).into()]);
    let x = graph.reshape_open(x, shape)?;
    graph.swap_axes(x, 1, 2)
}

/// The reverse of [`heads`], to the rank and the type of the first input.
fn joined(graph: &mut Graph, node: &Node, y: Id) -> Outputs {
    let first = node.input(0)?;
    let y = graph.cast(y, graph[first].element)?;
    if graph.rank(first) == 4 {
        return Ok(vec![y]);
    }
    let y = graph.swap_axes(y, 1, 2)?;
    one(graph.reshape_open(y, [&graph[y].shape[..2], &[(-1).into()]].concat()))
}

fn attention(graph: &mut Graph, node: &Node) -> Outputs {
    ensure!(node.float("softcap")?.is_none_or(|cap| cap == 0.0), "softcap is not supported");
    node.only("softmax_precision", 1)?;
    // It concerns only an output that is refused.
    node.int("qk_matmul_output_mode")?;
    let queries = heads(graph, node, 0, "q_num_heads")?;
    // Neighbouring heads may share their keys and values.
    let [keys, values] = [1, 2].map(|index| {
        let x = heads(graph, node, index, "kv_num_heads")?;
        let (mut shape, copies) = (graph[x].shape.clone(), graph.unsqueeze(x, 2)?);
        let count = std::mem::replace(&mut shape[1], graph[queries].shape[1].clone());
        let copies = graph.expand(copies, &[shape[1].quotient(&count), 1.into(), 1.into()])?;
        graph.reshape(copies, shape)
    });
    let usual = graph[queries].shape[3].fixed().map(|depth| 1.0 / (depth as f32).sqrt());
    let scale = node.float("scale")?.or(usual).ok_or_else(|| error!("its heads vary in size"))?;
    let keys = graph.swap_axes(keys?, 2, 3)?;
    let scores = graph.matmul(queries, keys)?;
    let mut scores = graph.with_float(Binary::Mul, scores, scale)?;

    let mut masks = Vec::from_iter(node.optional(3));
    if node.flag("is_causal", false)? {
        let ahead = diagonals(graph, &graph[scores].shape.clone())?;
        masks.push(graph.with_number(Binary::LessOrEqual, ahead, 0)?);
    }
    // The specification adds every mask, a boolean one as 0 or minus infinity.
    let mut bias = None;
    for mask in masks {
        bias = Some(if graph[mask].element == Bool {
            let kept = bias.map_or_else(|| graph.scalar(0_f32), Ok)?;
            let never = graph.scalar(f32::NEG_INFINITY)?;
            graph.select(mask, kept, never)?
        } else {
            graph.cast(mask, F32)?
        });
    }
    if let Some(bias) = bias {
        scores = graph.binary(Binary::Add, scores, bias)?;
    }
    let weights = graph.softmax(scores, 3)?;
    let mut y = graph.matmul(weights, values?)?;
    if let Some(bias) = bias.filter(|_| node.optional(3).is_some()) {
        // A query that may see no key gives zeros.
        let bias = graph.unrepeated(bias).and_then(|bias| graph.with_rank(bias, 4))?;
        let best = graph.reduce(Binary::Max, bias, &[3])?;
        let is_blind = graph.with_float(Binary::Equal, best, f32::NEG_INFINITY)?;
        let zero = graph.scalar(0_f32)?;
        y = graph.select(is_blind, zero, y)?;
    }
    joined(graph, node, y)
}

fn rotary(graph: &mut Graph, node: &Node) -> Outputs {
    let x = heads(graph, node, 0, "num_heads")?;
    let depth = graph[x].shape[3].clone();
    let given = node.int("rotary_embedding_dim")?.filter(|&length| length != 0);
    let turned = given.map_or_else(|| depth.clone(), Dim::from);
    let parts = graph.split(x, 3, &[turned.clone(), depth - &turned])?;

    // The two elements of each pair lie along `axis`.
    let axis = 3 + usize::from(node.flag("interleaved", false)?);
    let mut shape = [&graph[x].shape[..3], &[turned.quotient(&2.into())]].concat();
    shape.insert(axis, 2.into());
    let pairs = graph.reshape(parts[0], shape)?;
    let (real, imaginary) = (graph.slice(pairs, axis, 0, 1)?, graph.slice(pairs, axis, 1, 1)?);
    let [cos, sin] = [1, 2].map(|index| {
        let table = graph.cast(node.input(index)?, F32)?;
        let rows = node.optional(3).map_or(Ok(table), |tokens| graph.gather(table, tokens, 0))?;
        ensure!(graph.rank(rows) == 3, "its tables must give a row for each token");
        graph.unsqueeze(rows, 1).and_then(|rows| graph.unsqueeze(rows, axis))
    });
    let (cos, sin) = (cos?, sin?);
    let [real, imaginary] =
        [(Binary::Sub, [cos, sin]), (Binary::Add, [sin, cos])].map(|(operation, [a, b])| {
            let (a, b) =
                (graph.binary(Binary::Mul, real, a)?, graph.binary(Binary::Mul, imaginary, b)?);
            graph.binary(operation, a, b)
        });
    let pairs = graph.concat(&[real?, imaginary?], axis)?;
    let turned = graph.reshape(pairs, graph[parts[0]].shape.clone())?;
    let y = graph.concat(&[turned, parts[1]], 3)?;
    joined(graph, node, y)
}
