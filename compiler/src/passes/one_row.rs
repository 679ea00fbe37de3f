//! Where only one row of a GEMM is used, as of a decoder's logits, computes only that.
//!
//! ```text
//! x ── GEMM ── elementwise ── one row   =>   x ── one row ── GEMM ── elementwise
//! ```

use crate::error::Result;
use crate::graph::{Dim, Graph, Id, Node, Op, View, volume};

/// The most elementwise nodes between the two.
const DEEPEST: usize = 8;

pub fn take_first(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (Op::View(view), &[x]) = (&node.op, &node.inputs[..]) else { return Ok(None) };
    let Some(columns) = graph[x].shape.last().filter(|it| it.fixed() > Some(1)) else {
        return Ok(None);
    };
    let index = view.offset.quotient(columns);
    let is_row = volume(&node.shape) == *columns && &index * columns == view.offset;
    if !is_row || !view.is_contiguous(&node.shape) || !ends_in_gemm(graph, x, DEEPEST) {
        return Ok(None);
    }
    let row = computed_row(graph, x, &index)?;
    graph.reshape(row, node.shape.clone()).map(Some)
}

/// The inputs of a GEMM with one right matrix that have a part for each row.
fn row_inputs(graph: &Graph, node: &Node) -> Option<usize> {
    let rows = volume(&node.shape[..node.shape.len().checked_sub(1)?]);
    match (&node.op, &node.inputs[..]) {
        (Op::BlockGemm { .. }, [_]) => Some(1),
        (Op::MatMul { window: None, .. }, &[_, matrix]) if graph.rank(matrix) == 2 => Some(1),
        (Op::DynamicGemm { window: None, scales: Some(_), .. }, &[_, zeros, _]) => {
            let groups = volume(&graph[zeros].shape);
            if groups.is(1) { Some(1) } else { (groups == rows).then_some(3) }
        }
        _ => None,
    }
}

/// The one input of an elementwise node that has all its rows, if the others are the same for each.
fn main_input(graph: &Graph, node: &Node) -> Option<usize> {
    let is_shared = |id: &Id| graph[*id].shape.iter().rev().skip(1).all(|dim| dim.is(1));
    let mut own = node.inputs.iter().enumerate().filter(|(_, id)| !is_shared(id));
    let (at, &id) = own.next().filter(|_| own.next().is_none())?;
    (matches!(node.op, Op::Unary(_) | Op::Binary(_) | Op::Cast) && graph[id].shape == node.shape)
        .then_some(at)
}

fn ends_in_gemm(graph: &Graph, id: Id, depth: usize) -> bool {
    graph.exclusive(id).is_some_and(|node| {
        let further = |at: usize| depth > 0 && ends_in_gemm(graph, node.inputs[at], depth - 1);
        row_inputs(graph, node).is_some() || main_input(graph, node).is_some_and(further)
    })
}

fn computed_row(graph: &mut Graph, id: Id, index: &Dim) -> Result<Id> {
    let mut node = graph[id].clone();
    let rows = volume(&node.shape[..node.shape.len() - 1]);
    match row_inputs(graph, &node) {
        Some(count) => {
            for (at, input) in node.inputs[..count].iter_mut().enumerate() {
                let length =
                    if at == 0 { volume(&graph[*input].shape).quotient(&rows) } else { 1.into() };
                let mut shape = vec![Dim::from(1); graph.rank(*input) - 1];
                shape.push(length.clone());
                *input = graph.view(
                    *input,
                    View { offset: index * length, ..View::dense(&shape) },
                    shape,
                )?;
            }
        }
        None => {
            let at = main_input(graph, &node).unwrap_or(0);
            node.inputs[at] = computed_row(graph, node.inputs[at], index)?;
        }
    }
    let last = node.shape.len() - 1;
    node.shape[..last].fill(1.into());
    graph.insert(node)
}
