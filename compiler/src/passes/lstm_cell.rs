//! A time step of an unrolled int8 LSTM, as Keras writes it, becomes one node.
//!
//! ```text
//! x ── QGemm ─┐                    ┌─ sigmoid ─┐
//!             QAdd ── QAdd(bias) ──┼─ tanh ── QMul ──────┐
//! h ── QGemm ─┘                    ├─ sigmoid ─ QMul(c) ─ QAdd ─┬─────────── c
//!                                  └─ sigmoid ──────────────────│─ tanh ─ QMul ── h
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use qmote_format::DType::I8;
use qmote_format::instructions::{CellGemm, QOperation, RisingTable};
use qmote_kernels::quantized::{Multiplier, QPair};

use crate::error::Result;
use crate::graph::quantized::{Cell, QLayer, QOp};
use crate::graph::{Dim, Graph, Id, Node, Op, volume};

pub fn fuse(graph: Graph) -> Result<Graph> {
    // The pattern ends at the hidden state, but the new node takes the place of the cell, which
    // comes first and has readers of its own.
    let found = graph.ancestry(graph.results()).into_iter().filter_map(|hidden| {
        let (step, inputs, cell) = find(&graph, &graph[hidden])?;
        Some((cell, (step, inputs, hidden)))
    });
    let mut steps: HashMap<_, _> = found.collect();
    let (mut copies, mut hidden_states) = (HashMap::new(), HashMap::new());
    graph.rewrite_by_id(|copy, node, old| {
        copies.extend(graph[old].inputs.iter().zip(node.inputs.clone()));
        let Some((step, inputs, hidden)) = steps.remove(&old) else {
            return Ok(hidden_states.remove(&old));
        };
        let inputs = Vec::from_iter(inputs.iter().map(|it| copies[it]));
        let shape = [&[2.into()], &node.shape[..]].concat();
        let both = copy.add(Op::Quantized(QOp::Cell(step.into())), &inputs, I8, shape)?;
        let mut half = |index| copy.pick(both, 0, index).and_then(|it| copy.squeeze(it, &[0]));
        hidden_states.insert(hidden, half(0)?);
        half(1).map(Some)
    })
}

/// The two orders of the inputs of a sum or of a product, each with its terms.
fn orders(node: &Node, is_sum: bool) -> impl Iterator<Item = (QPair, [Id; 2])> + use<> {
    let pair = match node.op {
        Op::Quantized(QOp::Add(pair)) if is_sum => Some(pair),
        Op::Quantized(QOp::Binary(QOperation::Mul, pair)) if !is_sum => Some(pair),
        _ => None,
    };
    let both = pair.map(|pair| {
        let ([a, b], mut swapped) = ([node.inputs[0], node.inputs[1]], pair);
        swapped.zeros.reverse();
        swapped.inputs.reverse();
        [(pair, [a, b]), (swapped, [b, a])]
    });
    both.into_iter().flatten()
}

fn table(graph: &Graph, id: Id) -> Option<(RisingTable, Id)> {
    let Op::Quantized(QOp::Table(table)) = &graph[id].op else { return None };
    Some((RisingTable::new(table)?, graph[id].inputs[0]))
}

/// The table of `id` and the matrix of gates, if its input is this quarter of that.
fn gate(graph: &Graph, id: Id, quarter: usize) -> Option<(RisingTable, Id)> {
    let (table, x) = table(graph, id)?;
    let ((gates, view), [rows, hidden]) = (graph.as_view(x), &graph[x].shape[..]) else {
        return None;
    };
    let is_quarter = graph[gates].shape == [rows.clone(), hidden * 4]
        && view.offset == hidden * quarter
        && (rows.is(1) || view.strides[0] == hidden * 4)
        && view.strides[1].is(1);
    is_quarter.then_some((table, gates))
}

/// The node with its inputs, and the cell that it also computes.
fn find(graph: &Graph, node: &Node) -> Option<(Cell, Vec<Id>, Id)> {
    orders(node, false).find_map(|(shown, [squashed, output])| {
        let (sigmoid @ (_, gates), (last, cell)) =
            (gate(graph, output, 3)?, table(graph, squashed)?);
        let is = |id: Id, quarter: usize| gate(graph, id, quarter) == Some(sigmoid);
        orders(&graph[cell], true).find_map(|(of_cell, [old, new])| {
            let (kept, [_, earlier]) = orders(&graph[old], false).find(|(_, it)| is(it[0], 1))?;
            let (added, [_, candidate]) =
                orders(&graph[new], false).find(|(_, it)| is(it[0], 0))?;
            let (tanh, _) = gate(graph, candidate, 2).filter(|it| it.1 == gates)?;
            let (of_bias, sum, bias) = without_bias(graph, gates);
            let (of_gemms, sides) = orders(&graph[sum], true).next()?;
            let [left, right] = sides.map(|it| gemm(graph.exclusive(it)?, &graph[gates].shape));
            let (left, right) = (left?, right?);
            let found = Cell {
                layers: [left.1, right.1],
                gemms: [left.0, right.0],
                sums: [of_gemms, of_bias.unwrap_or(of_gemms), of_cell],
                products: [kept, added, shown],
                tables: [sigmoid.0, tanh, last],
            };
            let inputs =
                sides.map(|it| graph[it].inputs[0]).into_iter().chain([earlier]).chain(bias);
            let is_whole = [earlier, cell].iter().all(|&it| graph[it].shape == node.shape)
                && graph[output].shape == node.shape;
            is_whole.then(|| (found, inputs.collect(), cell))
        })
    })
}

/// The terms of the sum with a bias, what that is added to, and the bias.
fn without_bias(graph: &Graph, gates: Id) -> (Option<QPair>, Id, Option<Id>) {
    let columns = &graph[gates].shape[1];
    let is_bias = |it: &Node| {
        it.is_constant && it.shape.last() == Some(columns) && volume(&it.shape) == *columns
    };
    match orders(&graph[gates], true).find(|(_, [_, bias])| is_bias(&graph[*bias])) {
        Some((pair, [sum, bias])) => (Some(pair), sum, Some(bias)),
        None => (None, gates, None),
    }
}

/// A GEMM of this shape whose multipliers the runtime can work out, to the bit.
fn gemm(node: &Node, shape: &[Dim]) -> Option<(CellGemm, Arc<QLayer>)> {
    let Op::Quantized(QOp::Gemm { layer, window: None }) = &node.op else { return None };
    let (scales, by, weights) = (layer.scales.as_ref()?, &layer.requantization, &layer.weights);
    let (fraction, exponent) = libm::frexp(scales.ratio);
    let ratio = (fraction * 2_f64.powi(64)) as u64;
    let gemm = CellGemm {
        depth: weights.depth as u32,
        bounds: weights.bounds(),
        zero: layer.zero.into(),
        ratio: [(ratio >> 32) as u32, ratio as u32],
        exponent,
        output_stage: by.output_stage,
    };
    let worked_out = scales.weights.iter().map(|&it| gemm.multiplier(it));
    let fits = worked_out
        .map(|(fraction, shift)| Multiplier::new(fraction, shift))
        .eq(by.multipliers.iter().copied())
        && by.bias.iter().all(|&it| it == 0)
        && weights.zeros.is_none()
        && node.shape == shape;
    fits.then(|| (gemm, layer.clone()))
}
