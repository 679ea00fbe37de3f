//! Attention. It is imported spelled out, so that one pass serves both forms.

use qmote_format::DType::{Bool, F32, I64};
use qmote_kernels::functions::FunctionId;

use super::normalization::floats;
use super::{Node, Operator, Outputs, operator, required};
use crate::error::{Result, ensure, error};
use crate::graph::{Binary, Dim, Graph, Id};

pub const OPERATORS: &[Operator] =
    &[operator("Attention", attention).limits("No scores as an output, and no short mask")];

/// Input `index` as `f32[batch, heads, tokens, depth]`. With three axes, `count` names the
/// attribute that says how many heads its rows hold.
pub fn heads(graph: &mut Graph, node: &Node, index: usize, count: &str) -> Result<Id> {
    let (x, heads) = (floats(graph, node, index)?, node.int(count)?);
    if graph.rank(x) == 4 {
        Ok(x)
    } else {
        in_heads(graph, x, [required(heads, count)?.into(), (-1).into()])
    }
}

/// `[batch, tokens, width]` as so many heads of this depth, of which one may be -1.
pub fn in_heads(graph: &mut Graph, x: Id, sizes: [Dim; 2]) -> Result<Id> {
    let mut shape = graph[x].shape.clone();
    ensure!(shape.len() == 3, "it takes three or four dimensions, not {shape:?}");
    shape.splice(2.., sizes);
    graph.reshape_open(x, shape).and_then(|it| graph.swap_axes(it, 1, 2))
}

/// The reverse of [`heads`], to the rank and the type of the first input.
pub fn joined(graph: &mut Graph, node: &Node, y: Id) -> Result<Id> {
    let first = node.input(0)?;
    let y = graph.cast(y, graph[first].element)?;
    if graph.rank(first) == 4 {
        return Ok(y);
    }
    let y = graph.swap_axes(y, 1, 2)?;
    graph.reshape_open(y, [&graph[y].shape[..2], &[(-1).into()]].concat())
}

fn attention(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("softmax_precision", 1)?;
    // It concerns only an output that is refused.
    node.int("qk_matmul_output_mode")?;
    let queries = heads(graph, node, 0, "q_num_heads")?;
    let keys = heads(graph, node, 1, "kv_num_heads").and_then(|it| appended(graph, node, 4, it))?;
    let values =
        heads(graph, node, 2, "kv_num_heads").and_then(|it| appended(graph, node, 5, it))?;
    let mut scores = scores(graph, node, [queries, keys], node.float("scale")?)?;

    let mut masks = Vec::from_iter(node.optional(3));
    if node.flag("is_causal", false)? {
        let past = node.optional(4).map(|past| graph[past].shape[2].clone()).unwrap_or_default();
        masks.push(distances(graph, scores, &past).and_then(|it| is_behind(graph, it))?);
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
    // A query that may see no key gives zeros. Over a context, the softmax's NaN tells that, so that
    // nothing else reads a mask which may be dropped.
    let (mut weights, mut blinding) = (graph.softmax(scores, 3)?, node.optional(3).and(bias));
    if blinding.take_if(|_| graph.context.is_some()).is_some() {
        let (is_blind, zero) = (graph.is_nan(weights)?, graph.scalar(0_f32)?);
        weights = graph.select(is_blind, zero, weights)?;
    }
    let mut y = for_each_head(graph, values, queries).and_then(|it| graph.matmul(weights, it))?;
    if let Some(bias) = blinding {
        let bias = graph.unrepeated(bias).and_then(|bias| graph.with_rank(bias, 4))?;
        let best = graph.reduce(Binary::Max, bias, &[3])?;
        let is_blind = graph.with_float(Binary::Equal, best, f32::NEG_INFINITY)?;
        let zero = graph.scalar(0_f32)?;
        y = graph.select(is_blind, zero, y)?;
    }
    Ok(vec![joined(graph, node, y)?, keys, values])
}

/// `new` behind the keys or the values of this input, if there are any: in the type of the node's first
/// input, as a present has it.
pub fn appended(graph: &mut Graph, node: &Node, past: usize, new: Id) -> Result<Id> {
    let new = graph.cast(new, graph[node.input(0)?].element)?;
    let Some(past) = node.optional(past) else { return Ok(new) };
    ensure!(graph.rank(past) == 4, "its past needs four axes, not {:?}", graph[past].shape);
    graph.concat_in(vec![0, 1, 2, 3], &[past, new], 2)
}

/// Keys or values in `f32`, with a head for each of `queries`. Neighbouring heads share theirs.
pub fn for_each_head(graph: &mut Graph, x: Id, queries: Id) -> Result<Id> {
    let x = graph.cast(x, F32)?;
    let (mut shape, copies) = (graph[x].shape.clone(), graph.unsqueeze(x, 2)?);
    let count = std::mem::replace(&mut shape[1], graph[queries].shape[1].clone());
    let copies = graph.expand(copies, &[shape[1].quotient(&count), 1.into(), 1.into()])?;
    graph.reshape(copies, shape)
}

/// The scaled scores, held within the node's `softcap`.
pub fn scores(
    graph: &mut Graph,
    node: &Node,
    [queries, keys]: [Id; 2],
    scale: Option<f32>,
) -> Result<Id> {
    let usual = graph[queries].shape[3].fixed().map(|depth| 1.0 / (depth as f32).sqrt());
    let scale = scale.or(usual).ok_or_else(|| error!("its heads vary in size"))?;
    let keys = for_each_head(graph, keys, queries).and_then(|it| graph.swap_axes(it, 2, 3))?;
    let scores =
        graph.matmul(queries, keys).and_then(|it| graph.with_float(Binary::Mul, it, scale))?;
    let Some(cap) = node.float("softcap")?.filter(|&cap| cap > 0.0) else { return Ok(scores) };
    let shares = graph.with_float(Binary::Div, scores, cap)?;
    graph.unary(FunctionId::Tanh, shares).and_then(|it| graph.with_float(Binary::Mul, it, cap))
}

/// For each query and key of `scores`, how far the key lies behind the query's own, if so many keys
/// come before the first query.
pub fn distances(graph: &mut Graph, scores: Id, past: &Dim) -> Result<Id> {
    let [queries, keys] = [2, 3].map(|axis| graph[scores].shape[axis].clone());
    let own = graph.count_from(past, &queries).and_then(|it| graph.swap_axes(it, 0, 1))?;
    graph.count_up(keys, I64).and_then(|keys| graph.binary(Binary::Sub, own, keys))
}

/// Whether each of those is no later than its query.
pub fn is_behind(graph: &mut Graph, distances: Id) -> Result<Id> {
    graph.scalar(0_i64).and_then(|zero| graph.binary(Binary::LessOrEqual, zero, distances))
}
