//! ONNX Runtime's forms of attention, spelled out.

use qmote_format::DType::{F32, I64};

use super::attention::{appended, distances, is_behind};
use super::normalization::floats;
use super::quantized::{integer_matmul, scale};
use super::{Node, Operator, Outputs, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Dim, Graph, Id};

const NO_CACHE: &str = "No cache";

pub const OPERATORS: &[Operator] = &[
    operator("com.microsoft.Attention", |graph, node| {
        let (x, weights) = (floats(graph, node, 0)?, floats(graph, node, 1)?);
        let all = graph.matmul(x, weights)?;
        let parts = projections(graph, node, all)?;
        attend(graph, node, parts, [node.optional(3), absent(node, 4)?.or(node.optional(5))], None)
    })
    .limits("No cache or rotation"),
    operator("com.microsoft.QAttention", |graph, node| {
        let sums = integer_matmul(
            graph,
            [node.input(0)?, node.input(1)?],
            [node.optional(6), node.optional(7)],
        )?;
        let all = scale(graph, sums, [node.input(3)?, node.input(4)?], None)?;
        let parts = projections(graph, node, all)?;
        attend(graph, node, parts, [node.optional(5), None], None)
    })
    .limits(NO_CACHE),
    operator("com.microsoft.MultiHeadAttention", |graph, node| {
        let mut parts = [floats(graph, node, 0)?, floats(graph, node, 1)?, floats(graph, node, 2)?];
        if node.optional(3).is_some() {
            ensure!(
                parts.iter().all(|&it| graph.rank(it) == 3),
                "with a bias, its inputs need three axes"
            );
            let bias =
                floats(graph, node, 3).and_then(|it| graph.reshape_open(it, vec![(-1).into()]))?;
            let biases = graph.split(bias, 0, &parts.map(|it| graph[it].shape[2].clone()))?;
            for (part, bias) in parts.iter_mut().zip(biases) {
                *part = graph.binary(Binary::Add, *part, bias)?;
            }
        }
        attend(graph, node, parts, [node.optional(4), node.optional(5)], Some(6))
    })
    .limits("No packed inputs; the past is as long as its tokens"),
];

fn absent(node: &Node, index: usize) -> Result<Option<Id>> {
    ensure!(node.optional(index).is_none(), Unsupported, "a cache is not supported");
    Ok(None)
}

/// The queries, keys and values that lie side by side in `all`, with the bias of input 2.
fn projections(graph: &mut Graph, node: &Node, mut all: Id) -> Result<[Id; 3]> {
    node.only("do_rotary", 0)?;
    node.only("past_present_share_buffer", 0)?;
    ensure!(graph.rank(all) == 3, "its input needs three axes");
    if node.optional(2).is_some() {
        all = floats(graph, node, 2).and_then(|bias| graph.binary(Binary::Add, all, bias))?;
    }
    let widths = match node.ints("qkv_hidden_sizes")? {
        Some(&[a, b, c]) => vec![a.into(), b.into(), c.into()],
        _ => vec![graph[all].shape[2].quotient(&3.into()); 3],
    };
    graph.split(all, 2, &widths).map(|parts| [parts[0], parts[1], parts[2]])
}

/// Whether each key counts, to be broadcast to `[batch, heads, queries, keys]`.
fn visible(graph: &mut Graph, mask: Id, batch: &Dim, keys: &Dim) -> Result<Id> {
    let mask = graph.cast(mask, I64)?;
    match graph.rank(mask) {
        // The end of each sequence, and perhaps then the start of each.
        1 => {
            let ends = graph.reshape_open(
                mask,
                vec![(-1).into(), batch.clone(), 1.into(), 1.into(), 1.into()],
            )?;
            let (count, keys) = (graph[ends].shape[0].clone(), graph.count_up(keys.clone(), I64)?);
            ensure!(
                count.is(1) || count.is(2),
                Unsupported,
                "a mask of {:?} is not supported",
                graph[mask].shape
            );
            let mut row = |at: i64| graph.pick(ends, 0, at).and_then(|it| graph.squeeze(it, &[0]));
            let (end, start) = (row(0)?, row(-1)?);
            let is_before = graph.binary(Binary::Less, keys, end)?;
            let is_after = graph.binary(Binary::LessOrEqual, start, keys)?;
            if count.is(1) {
                Ok(is_before)
            } else {
                graph.logical(Binary::Min, is_before, is_after)
            }
        }
        rank @ (2 | 3) => {
            let (zero, mask) =
                (graph.scalar(0_i64)?, (rank..4).try_fold(mask, |it, _| graph.unsqueeze(it, 1))?);
            graph.binary(Binary::Less, zero, mask)
        }
        _ => bail!(Unsupported, "a mask of {:?} is not supported", graph[mask].shape),
    }
}

/// `first_past` is the input of the past keys, for an operator that has one. The values follow.
fn attend(
    graph: &mut Graph,
    node: &Node,
    parts: [Id; 3],
    [mask, bias]: [Option<Id>; 2],
    first_past: Option<usize>,
) -> Outputs {
    let heads = Dim::from(required(node.int("num_heads")?, "num_heads")?);
    let [queries, keys, values] = parts.map(|x| match &graph[x].shape.clone()[..] {
        [batch, tokens, width] => {
            let shape = vec![batch.clone(), tokens.clone(), heads.clone(), width.quotient(&heads)];
            graph.reshape(x, shape).and_then(|it| graph.swap_axes(it, 1, 2))
        }
        [_, _, _, _] => Ok(x),
        other => bail!(Unsupported, "an input of {other:?} is not supported"),
    });
    let (queries, mut both, mut presents) = (queries?, [keys?, values?], Vec::new());
    let tokens = graph[both[0]].shape[2].clone();
    for (x, past) in both.iter_mut().zip(first_past.into_iter().flat_map(|it| it..)) {
        let present = appended(graph, node, past, *x)?;
        presents.push(present);
        if node.optional(past).is_some() {
            *x = graph.cast(present, F32)?;
        }
    }
    let (keys, values) = (graph.swap_axes(both[0], 2, 3)?, both[1]);
    let usual = graph[queries].shape[3].fixed().map(|depth| 1.0 / (depth as f32).sqrt());
    let scale = node
        .float("scale")?
        .filter(|&it| it != 0.0)
        .or(usual)
        .ok_or_else(|| error!("its heads vary in size"))?;
    let mut scores =
        graph.matmul(queries, keys).and_then(|it| graph.with_float(Binary::Mul, it, scale))?;
    let shape = graph[scores].shape.clone();

    let (zero, hidden) =
        (graph.scalar(0_f32)?, graph.scalar(node.float("mask_filter_value")?.unwrap_or(-10000.0))?);
    let mut added = mask
        .map(|it| {
            visible(graph, it, &shape[0], &shape[3]).and_then(|it| graph.select(it, zero, hidden))
        })
        .transpose()?;
    if node.flag("unidirectional", false)? {
        let distances = distances(graph, scores, &(&shape[3] - tokens))?;
        let (is_past, never) = (is_behind(graph, distances)?, graph.scalar(f32::MIN)?);
        added = Some(graph.select(is_past, added.unwrap_or(zero), never)?);
    }
    if let Some(bias) = bias {
        let bias = graph.cast(bias, F32)?;
        added = Some(added.map_or(Ok(bias), |it| graph.binary(Binary::Add, it, bias))?);
    }
    if let Some(added) = added {
        scores = graph.binary(Binary::Add, scores, added)?;
    }
    let weights = graph.softmax(scores, 3)?;
    let y = graph.matmul(weights, values).and_then(|it| graph.swap_axes(it, 1, 2))?;
    let y =
        graph.reshape(y, vec![shape[0].clone(), shape[2].clone(), &heads * &graph[y].shape[3]])?;
    let first = &graph[node.input(0)?];
    presents.insert(0, graph.cast(y, if first.is_float() { first.element } else { F32 })?);
    Ok(presents)
}
