//! Operators that choose elements by their values, or put them at indices. Quantized values stay as
//! they are.

use qmote_format::DType::{I32, I64};

use super::{NOT_IN_INT8, Node, Operator, Outputs, one, operator};
use crate::error::ensure;
use crate::graph::{Binary, Dim, Graph, axis};
use crate::import::tflite::lists::SET_ITEM;

pub const OPERATORS: &[Operator] = &[
    operator("TOPK_V2", |graph, node| {
        let (x, count) = (node.input(0)?, node.dim(graph, 1)?);
        let [values, indices] = graph.top_k(x, axis(-1, graph.rank(x))?, count, true)?;
        Ok(vec![
            values,
            graph.cast(indices, node.output(1).and_then(|it| it.element()).unwrap_or(I32))?,
        ])
    }),
    operator("WHERE", |graph, node| one(graph.nonzero(node.plain(0)?, 1))).limits(NOT_IN_INT8),
    operator("SCATTER_ND", |graph, node| {
        let (updates, shape) = (node.input(1)?, node.dims(graph, 2)?);
        let zeros =
            graph.number(0, graph[updates].element).and_then(|it| graph.expand(it, &shape))?;
        one(graph.scatter_tuples([zeros, node.input(0)?, updates], Some(Binary::Add)))
    })
    .limits("A negative index counts from the end"),
    operator("DYNAMIC_UPDATE_SLICE", update_slice),
    operator(SET_ITEM, |graph, node| {
        ensure!(graph.rank(node.input(0)?) > 0, "its list has no axis");
        one(graph.scatter([node.input(0)?, node.input(1)?, node.input(2)?], 1, None))
    })
    .limits("The converter writes it as two `SLICE`s and a `CONCATENATION`"),
];

/// A start moves as far as it takes for the update to fit.
fn update_slice(graph: &mut Graph, node: &Node) -> Outputs {
    let (table, update, starts) =
        (node.input(0)?, node.input(1)?, graph.cast(node.input(2)?, I64)?);
    let (whole, part) = (graph[table].shape.clone(), graph[update].shape.clone());
    ensure!(whole.len() == part.len(), "its inputs differ in their number of dimensions");
    let Some(last) = (0..whole.len()).rposition(|axis| whole[axis] != part[axis]) else {
        return one(Ok(update));
    };
    let (starts, mut at) = (graph.reshape(starts, vec![whole.len().into()])?, graph.scalar(0_i64)?);
    for axis in 0..=last {
        let room: Dim = &whole[axis] - &part[axis];
        graph.require_at_most(&0.into(), &room, || format!("{} <= {}", part[axis], whole[axis]))?;
        let [room, length] =
            [room, whole[axis].clone()].map(|it| graph.sizes(vec![it], Vec::new()));
        let start =
            graph.slice(starts, 0, axis, 1).and_then(|it| graph.with_number(Binary::Max, it, 0))?;
        let (start, along) =
            (graph.binary(Binary::Min, start, room?)?, graph.positions(&part[..=last], axis)?);
        let (outer, own) =
            (graph.binary(Binary::Mul, at, length?)?, graph.binary(Binary::Add, along, start)?);
        at = graph.binary(Binary::Add, outer, own)?;
    }
    one(graph.scatter([table, at, update], last + 1, None))
}
