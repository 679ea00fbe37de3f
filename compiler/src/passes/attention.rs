//! Finds scaled dot-product attention. The transposes around it become strides of its operands.
//!
//! ```text
//! queries ──┐
//!           MatMul ── Mul or Div(number) ── Add(mask) or Where(mask) ── Softmax ──┐
//! keys ─────┘                                                                     MatMul
//! values ─────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! The number may also scale the queries or the keys, and several masks may follow it. PyTorch adds
//! `Where(IsNaN, 0)` after the softmax, for queries that may see no key.

use qmote_format::DType::F32;
use qmote_format::instructions::Masking;

use super::matching::{either, operands, scalar};
use crate::error::Result;
use crate::graph::{Attention, Binary, Dim, Epilogue, Graph, Id, Node, Op, View};

/// Beside any real score, one this low has no weight.
const NEGLIGIBLE: f32 = -1e8;
const MOST_MASKS: usize = 3;

#[derive(Clone, Copy)]
enum Mask {
    Added(Id),
    /// `value` takes the place of a score where the condition is `when`.
    Chosen {
        condition: Id,
        when: bool,
        value: f32,
    },
}

/// What leads to the softmax.
struct Scores {
    /// The queries, and the keys as columns.
    sides: [Id; 2],
    scale: f32,
    masks: Vec<Mask>,
}

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Some([weights, values]) = gemm(node).filter(|_| node.shape.len() <= 4) else {
        return Ok(None);
    };
    let guarded = unguarded(graph, weights);
    let softmax = guarded.or(graph.exclusive(weights)).filter(|softmax| softmax.op == Op::Softmax);
    let zeroes_nan = guarded.is_some();
    let Some(found) = softmax.and_then(|softmax| scores(graph, softmax.inputs[0], MOST_MASKS))
    else {
        return Ok(None);
    };
    let Scores { sides: [queries, keys], mut scale, masks } = found;
    let rank = graph.rank(keys);
    let keys = graph.swap_axes(keys, rank - 2, rank - 1)?;
    let [count, depth] = [rank - 2, rank - 1].map(|axis| graph[keys].shape[axis].clone());

    let mut operands = Vec::from([queries, keys, values].map(|x| operand(graph, x)));
    for (source, _) in &mut operands[..2] {
        if let Some((unscaled, factor)) = scaled(graph, *source) {
            (*source, scale) = (graph.unshaped(unscaled), scale * factor);
        }
    }
    let mask = total(graph, &masks)?.map(|mask| graph.unrepeated(mask)).transpose()?;
    if let Some(mask) = mask {
        let mask = graph.expand(mask, std::slice::from_ref(&count))?;
        operands.push(operand(graph, mask));
    }
    let (inputs, mut views): (Vec<Id>, Vec<View>) = operands.into_iter().unzip();
    // The GEMM kernel takes no rows that overlap, not even a single one.
    if views[0].strides[2].is(0) {
        if !node.shape[node.shape.len() - 2].is(1) {
            return Ok(None);
        }
        views[0].strides[2] = depth.clone();
    }

    let shape = [&vec![Dim::from(1); 4 - node.shape.len()], &node.shape[..]].concat();
    let mask_replaces = masks.iter().any(|mask| matches!(mask, Mask::Chosen { .. }));
    let op =
        Op::Attention(Attention { keys: count, depth, scale, views, mask_replaces, zeroes_nan });
    let result =
        graph.add(op, &inputs, F32, [0, 2, 1, 3].map(|axis| shape[axis].clone()).into())?;
    let result = graph.swap_axes(result, 1, 2)?;
    graph.reshape(result, node.shape.clone()).map(Some)
}

/// If `id` is a tensor with 0 in place of NaN, that tensor.
fn unguarded(graph: &Graph, id: Id) -> Option<&Node> {
    let node = graph.exclusive(id).filter(|node| node.op == Op::Select)?;
    let [x, condition, zero] = node.inputs[..].try_into().ok()?;
    let compared = |mut id: Id| {
        while graph[id].op == Op::Cast {
            id = graph[id].inputs[0];
        }
        operands(&graph[id], Binary::Equal)
    };
    let [is_number, no] = compared(condition)?;
    let is_nan = compared(is_number)? == [x; 2] && graph[no].tensor()?.integers()? == [0];
    (is_nan && scalar(graph, zero)? == 0.0 && graph[x].shape == node.shape).then(|| &graph[x])
}

/// The two sides of a plain float GEMM.
fn gemm(node: &Node) -> Option<[Id; 2]> {
    let plain = Op::MatMul { epilogue: Epilogue::NONE, window: None };
    (node.op == plain && node.element == F32).then(|| [node.inputs[0], node.inputs[1]])
}

/// If `id` is a tensor times an ordinary number, those two.
fn scaled(graph: &Graph, id: Id) -> Option<(Id, f32)> {
    let node = graph.exclusive(id)?;
    let divided =
        || operands(node, Binary::Div).and_then(|[x, by]| Some((x, 1.0 / scalar(graph, by)?)));
    let found = either(node, Binary::Mul, |x, by| Some((x, scalar(graph, by)?))).or_else(divided);
    found.filter(|(_, factor)| factor.is_normal())
}

fn scores(graph: &Graph, id: Id, masks_left: usize) -> Option<Scores> {
    let node = graph.exclusive(id)?;
    let (unscaled, scale) = scaled(graph, id).unwrap_or((id, 1.0));
    if let Some(sides) = gemm(graph.exclusive(unscaled)?) {
        return Some(Scores { sides, scale, masks: Vec::new() });
    }
    let masked = |inner: Id, mask: Mask| {
        let inner = Some(inner).filter(|&inner| graph[inner].shape == node.shape)?;
        let mut found = scores(graph, inner, masks_left.checked_sub(1)?)?;
        found.masks.push(mask);
        Some(found)
    };
    let (Op::Select, &[no, condition, yes]) = (&node.op, &node.inputs[..]) else {
        return either(node, Binary::Add, |inner, mask| masked(inner, Mask::Added(mask)));
    };
    [(no, yes, true), (yes, no, false)].into_iter().find_map(|(inner, value, when)| {
        let value = scalar(graph, value).filter(|&value| value < NEGLIGIBLE)?;
        let found =
            masked(inner, Mask::Chosen { condition, when, value: value.min(Masking::HIDDEN) })?;
        // How low the value is matters only beside another mask.
        let is_alone = masks_left == MOST_MASKS && found.masks.len() == 1;
        (value <= Masking::HIDDEN || is_alone).then_some(found)
    })
}

/// One mask to add, with the effect of all `masks` in turn.
fn total(graph: &mut Graph, masks: &[Mask]) -> Result<Option<Id>> {
    let mut total = None;
    for &mask in masks {
        total = Some(match (mask, total) {
            (Mask::Added(mask), None) => mask,
            (Mask::Added(mask), Some(total)) => graph.binary(Binary::Add, total, mask)?,
            (Mask::Chosen { condition, when, value }, total) => {
                let (kept, value) =
                    (total.map_or_else(|| graph.scalar(0_f32), Ok)?, graph.scalar(value)?);
                let [yes, no] = if when { [value, kept] } else { [kept, value] };
                graph.select(condition, yes, no)?
            }
        });
    }
    Ok(total)
}

/// `x` as a view with four axes and contiguous rows: of what it is made from, or else of its copy.
pub fn operand(graph: &Graph, x: Id) -> (Id, View) {
    let ((source, view), shape) = (graph.as_view(x), &graph[x].shape);
    let last = shape.len() - 1;
    let goes_forward = view.strides.iter().all(|stride| graph.never_exceeds(&0.into(), stride));
    match goes_forward && (shape[last].is(1) || view.strides[last].is(1)) {
        true => (source, view.stretched(shape, 4)),
        false => (x, View::dense(shape).stretched(shape, 4)),
    }
}
