//! Any function of one 8-bit tensor that gives 8-bit values is one table.
//!
//! ```text
//! x ──┬── Table ── QMul ──            x ── Table ──
//!     └─────────────┘          =>
//! x ── Dequantize ── f ── Quantize    x ── Table ──
//! ```
//!
//! The table is what those very nodes make of all 256 values, so no bit changes.

use std::collections::BTreeMap;

use qmote_format::DType::{I8, U8};

use crate::error::Result;
use crate::fold;
use crate::graph::quantized::QOp;
use crate::graph::{Graph, Id, Node, Op, Tensor, volume};

/// A function has at most this many nodes.
const LONGEST: usize = 64;
/// A table takes more of the file than the few values of a smaller tensor would save in time.
const FEWEST: usize = 8;

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    if !matches!(node.element, I8 | U8) || node.is_constant || node.bytes() < FEWEST {
        return Ok(None);
    } else if let Some(joined) = flip_parts(graph, node)? {
        return Ok(Some(joined));
    }
    let Some((source, members)) = function_of_one(graph, node) else { return Ok(None) };
    let is_alone = members.keys().all(|&id| graph[id].is_constant || graph[id].op == Op::Reshape);
    if is_alone && matches!(node.op, Op::FlipSign | Op::Reshape | Op::Quantized(QOp::Table(_))) {
        return Ok(None);
    }
    // A value that cannot be quantized is an error only in a run that meets it.
    let Some(table) = evaluate(graph, node, source, &members).ok().flatten() else {
        return Ok(None);
    };
    let (element, shape) = (node.element, graph[source].shape.clone());
    let keeps = |flip: u8| table.iter().copied().eq((0..=u8::MAX).map(|byte| byte ^ flip));
    let result = match graph[source].element == element {
        true if keeps(0) => source,
        false if keeps(0x80) => graph.with_sign(source, element)?,
        _ => graph.add(Op::Quantized(QOp::Table(table.into())), &[source], element, shape)?,
    };
    graph.reshape(result, node.shape.clone()).map(Some)
}

fn is_elementwise(graph: &Graph, node: &Node) -> bool {
    use Op::*;
    match &node.op {
        Reshape | Cast | FlipSign | Unary(_) | Binary(_) | FloorDiv | PRelu | Select => true,
        Quantize { .. } | Dequantize { .. } => {
            node.inputs[1..].iter().all(|&it| graph[it].is_constant)
        }
        Quantized(op) => {
            matches!(op, QOp::Table(_) | QOp::Add(_) | QOp::Binary(..) | QOp::QuantizeTiesAway(_))
        }
        _ => false,
    }
}

/// A constant whose elements are all the same, as a scalar.
fn uniform(graph: &Graph, id: Id) -> Option<Tensor> {
    let Tensor { element, bytes, .. } = graph[graph.unshaped(id)].tensor()?;
    let first = bytes.get(..element.bytes())?;
    let is_uniform = bytes.chunks(first.len()).all(|it| it == first);
    is_uniform.then(|| Tensor { element, shape: Vec::new(), bytes: bytes.slice(..first.len()) })
}

/// The earliest 8-bit tensor that `node` is a function of, and all that lies between. Constants
/// come with their value.
fn function_of_one(graph: &Graph, node: &Node) -> Option<(Id, BTreeMap<Id, Option<Tensor>>)> {
    let (mut members, mut frontier) = (BTreeMap::new(), std::collections::BTreeSet::new());
    let (mut next, mut found, size) = (node, None, volume(&node.shape));
    while is_elementwise(graph, next) && volume(&next.shape) == size && members.len() < LONGEST {
        for &input in &next.inputs {
            match graph[input].is_constant.then(|| uniform(graph, input)) {
                Some(None) => return found,
                Some(value) => drop(members.insert(input, value)),
                None => drop(frontier.insert(input)),
            }
        }
        // The latest node cannot be the source while an earlier one is open.
        let Some(id) = frontier.pop_last() else { break };
        next = &graph[id];
        if frontier.is_empty() && matches!(next.element, I8 | U8) && volume(&next.shape) == size {
            found = Some((id, members.clone()));
        }
        members.insert(id, None);
    }
    found
}

fn evaluate(
    graph: &Graph,
    node: &Node,
    source: Id,
    members: &BTreeMap<Id, Option<Tensor>>,
) -> Result<Option<[u8; 256]>> {
    let mut part = Graph::default();
    part.allowance = graph.allowance.clone();
    let all =
        Tensor { element: graph[source].element, shape: vec![256], bytes: (0..=u8::MAX).collect() };
    let mut copies = BTreeMap::from([(source, part.constant(all)?)]);
    let copy = |part: &mut Graph, copies: &BTreeMap<Id, Id>, node: &Node| {
        let inputs = Vec::from_iter(node.inputs.iter().map(|input| copies[input]));
        let op = match node.op {
            Op::Quantize { .. } => Op::Quantize { axes: 0..0 },
            Op::Dequantize { .. } => Op::Dequantize { axes: 0..0 },
            ref op => op.clone(),
        };
        part.add(op, &inputs, node.element, vec![256.into()])
    };
    for (&id, value) in members {
        let new = match value {
            Some(value) => part.constant(value.clone())?,
            None => copy(&mut part, &copies, &graph[id])?,
        };
        copies.insert(id, new);
    }
    let result = copy(&mut part, &copies, node)?;
    Ok(fold::value(&mut part, result)?.and_then(|table| table.bytes[..].try_into().ok()))
}

/// A change of sign after a concatenation, where each part cancels it or has a table to take it in.
fn flip_parts(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::FlipSign, &[x]) = (&node.op, &node.inputs[..]) else { return Ok(None) };
    let Some(joined @ Node { op: Op::Concat { .. }, .. }) = graph.exclusive(x).cloned() else {
        return Ok(None);
    };
    let absorbs = |&input: &Id| {
        let part = &graph[graph.unshaped(input)];
        part.is_constant || matches!(part.op, Op::FlipSign | Op::Quantized(QOp::Table(_)))
    };
    if !joined.inputs.iter().all(absorbs) {
        return Ok(None);
    }
    let mut inputs = Vec::new();
    for &input in &joined.inputs {
        let flipped = graph.with_sign(input, node.element)?;
        let alone = graph[flipped].clone();
        inputs.push(fuse(graph, &alone)?.unwrap_or(flipped));
    }
    graph.insert(Node { inputs, element: node.element, ..joined }).map(Some)
}
