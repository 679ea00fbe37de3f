//! Operators that take tensors apart and put them together.

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::ensure;
use crate::graph::{Border, Graph, volume};

pub const OPERATORS: &[Operator] = &[
    operator("Slice", slice).limits("A slice of one element must exist in every run"),
    operator("Split", split),
    operator("Concat", |graph, node| {
        let (inputs, axis) = (node.inputs()?, required(node.int("axis")?, "axis")?);
        one(graph.concat(&inputs, node.axis(axis, graph.rank(inputs[0]))?))
    }),
    operator("Tile", tile),
    operator("Pad", pad).limits("`reflect` and `wrap` go at most once around"),
];

fn slice(graph: &mut Graph, node: &Node) -> Outputs {
    let mut x = node.input(0)?;
    let rank = graph.rank(x);
    let starts = required(node.list(graph, "starts", 1)?, "starts")?;
    let ends = required(node.list(graph, "ends", 2)?, "ends")?;
    let axes =
        node.axes(graph, 3, |_| rank)?.unwrap_or_else(|| (0..starts.len().min(rank)).collect());
    let steps = node.integers(graph, 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
        "its starts, ends, axes and steps differ in number"
    );
    for ((start, end), (axis, step)) in starts.iter().zip(&ends).zip(axes.into_iter().zip(steps)) {
        ensure!(step != 0, "its step is 0");
        x = graph.range_of(x, axis, [start, end], step)?;
    }
    Ok(vec![x])
}

fn split(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let (axis, count) = (node.axis(0, graph.rank(x))?, node.output_count().max(1));
    let total = graph[x].shape[axis].clone();
    node.only("num_outputs", count as i64)?;
    let lengths = node.list(graph, "split", 1)?.unwrap_or_else(|| {
        let mut lengths = vec![total.quotient_up(count); count];
        lengths[count - 1] = &total - &lengths[0] * (count - 1);
        lengths
    });
    ensure!(lengths.len() == count, "it has {} parts and {count} outputs", lengths.len());
    graph.split(x, axis, &lengths)
}

fn tile(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, repeats) = (node.input(0)?, required(node.dims(graph, 1)?, "repeats")?);
    one(graph.tile_all(x, &repeats))
}

fn pad(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    let (rank, element) = (graph.rank(x), graph[x].element);
    let amounts = required(node.list(graph, "pads", 1)?, "pads")?;
    // Some exporters write an absent value as an empty tensor.
    let value = match node.optional(2).filter(|&value| !volume(&graph[value].shape).is(0)) {
        Some(value) => graph.reshape(value, Vec::new())?,
        None => graph
            .scalar(node.float("value")?.unwrap_or(0.0))
            .and_then(|value| graph.cast(value, element))?,
    };
    let borders = [
        ("constant", Border::Constant(value)),
        ("reflect", Border::Reflect),
        ("edge", Border::Edge),
        ("wrap", Border::Wrap),
    ];
    let border = node.choice("mode", &borders)?;
    let axes = node.axes(graph, 3, |_| rank)?.unwrap_or_else(|| (0..rank).collect());
    ensure!(amounts.len() == 2 * axes.len(), "it needs two amounts for each axis");
    one(axes.iter().enumerate().try_fold(x, |x, (index, &axis)| {
        graph.pad(x, axis, [index, index + axes.len()].map(|at| amounts[at].clone()), border)
    }))
}
