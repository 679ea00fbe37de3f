//! Rotary position embeddings, spelled out.

use qmote_format::DType::I64;

use super::attention::{heads, in_heads, joined};
use super::normalization::floats;
use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Dim, Graph, Id, Tensor, volume};

pub const OPERATORS: &[Operator] = &[
    operator("RotaryEmbedding", |graph, node| {
        let x = heads(graph, node, 0, "num_heads")?;
        let angles = angles(graph, node, 1, node.optional(3))?;
        turn(graph, node, x, angles)
    }),
    operator("com.microsoft.RotaryEmbedding", microsoft).limits("No packed batches"),
];

fn microsoft(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("is_packed_batching", 0)?;
    ensure!(
        node.float("scale")?.is_none_or(|it| it == 1.0),
        Unsupported,
        "a scale is not supported"
    );
    let (mut x, table, count) = (floats(graph, node, 0)?, node.input(2)?, node.int("num_heads")?);
    if graph.rank(x) != 4 {
        let depth = graph[table].shape.last().cloned().unwrap_or_default() * 2;
        let sizes =
            count.filter(|&it| it > 0).map_or([(-1).into(), depth], |it| [it.into(), (-1).into()]);
        x = in_heads(graph, x, sizes)?;
    }
    let mut positions = graph.cast(node.input(1)?, I64)?;
    // One number is the position of the first token.
    if graph.rank(positions) < 2 && volume(&graph[positions].shape).is(1) {
        let steps = graph.count_from(&0.into(), &graph[x].shape[2].clone())?;
        positions = graph.binary(Binary::Add, steps, positions)?;
    }
    let angles = angles(graph, node, 2, Some(positions))?;
    turn(graph, node, x, angles)
}

fn turn(graph: &mut Graph, node: &Node, x: Id, angles: [Id; 2]) -> Outputs {
    let given = node.int("rotary_embedding_dim")?.filter(|&length| length != 0);
    let turned = given.map_or_else(|| graph[x].shape[3].clone(), Dim::from);
    let y = rotated(graph, x, angles, (turned, node.flag("interleaved", false)?))?;
    one(joined(graph, node, y))
}

/// The cosines and the sines of each token, from the tables that start at input `first`.
pub fn angles(
    graph: &mut Graph,
    node: &Node,
    first: usize,
    positions: Option<Id>,
) -> Result<[Id; 2]> {
    let [cos, sin] = [first, first + 1].map(|index| {
        let table = floats(graph, node, index)?;
        ensure!(graph.rank(table) > 0, "its tables must give a row for each token");
        let rows = positions.map_or(Ok(table), |positions| graph.gather(table, positions, 0))?;
        ensure!(graph.rank(rows) == 3, "its tables must give a row for each token");
        Ok(rows)
    });
    Ok([cos?, sin?])
}

/// Turns the pairs among the first `turned` elements of each head of `x`.
pub fn rotated(
    graph: &mut Graph,
    x: Id,
    angles: [Id; 2],
    (turned, is_interleaved): (Dim, bool),
) -> Result<Id> {
    let (depth, half) = (graph[x].shape[3].clone(), turned.quotient(&2.into()));
    let parts = graph.split(x, 3, &[turned.clone(), depth - &turned])?;
    // The two elements of each pair lie along `axis`.
    let axis = 3 + usize::from(is_interleaved);
    let mut shape = [&graph[x].shape[..3], std::slice::from_ref(&half)].concat();
    shape.insert(axis, 2.into());
    let pairs = graph.reshape(parts[0], shape)?;
    let swapped = graph.stride(pairs, axis, [1.into(), 2.into()], -1)?;
    let [cos, sin] = angles.map(|rows| {
        graph.require_at_most(&half, &graph[rows].shape[2].clone(), || format!("{half} angles"))?;
        let rows = graph.slice(rows, 2, 0, &half)?;
        graph.unsqueeze(rows, 1).and_then(|rows| graph.unsqueeze(rows, axis))
    });
    let signs = graph.constant(Tensor::new(&[2, 1][..5 - axis], &[-1_f32, 1.0]))?;
    let (cos, sin) = (cos?, graph.binary(Binary::Mul, sin?, signs)?);
    let (own, other) =
        (graph.binary(Binary::Mul, pairs, cos)?, graph.binary(Binary::Mul, swapped, sin)?);
    let pairs = graph.binary(Binary::Add, own, other)?;
    let turned = graph.reshape(pairs, graph[parts[0]].shape.clone())?;
    graph.concat(&[turned, parts[1]], 3)
}
