//! Operators that trade blocks of pixels for channels or for a batch. Codes keep their values.

use super::pieces::amounts;
use super::window::{dilated, image};
use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::graph::{Border, Dim, Graph, Id, inverse};

pub const OPERATORS: &[Operator] = &[
    operator("DEPTH_TO_SPACE", |graph, node| {
        one(spread(graph, node.input(0)?, [block_side(node, OptionsOf::DepthToSpace)?; 2]))
    }),
    operator("SPACE_TO_DEPTH", |graph, node| {
        let (x, size) = (node.input(0)?, block_side(node, OptionsOf::SpaceToDepth)?);
        let [batch, height, width, channels] = image(graph, x)?;
        let [down, across] = [height, width].map(|length| length.quotient(&size.into()));
        let cells = [&batch, &down, &size.into(), &across, &(&channels * size)].map(Dim::clone);
        let cells = graph.reshape(x, cells.into())?;
        let moved = graph.swap_axes(cells, 2, 3)?;
        one(graph.reshape(moved, vec![batch, down, across, channels * size * size]))
    }),
    operator("SPACE_TO_BATCH_ND", space_to_batch)
        .limits("It pads with the zero point, as LiteRT does; TFLite Micro leaves that unset"),
    operator("BATCH_TO_SPACE_ND", |graph, node| {
        dilated(graph, node).transpose().unwrap_or_else(|| batch_to_space(graph, node))
    }),
];

fn block_side(node: &Node, kind: OptionsOf) -> Result<usize> {
    let size = node.options(kind)?.get::<i32>(0)?;
    ensure!((1..1 << 15).contains(&size), "a block of {size} is not possible");
    Ok(size as usize)
}

/// Spreads the channels of each pixel over a block of pixels.
pub fn spread(graph: &mut Graph, x: Id, [down, across]: [usize; 2]) -> Result<Id> {
    let [batch, height, width, channels] = image(graph, x)?;
    let line = channels.quotient(&down.into());
    let cells = [&batch, &height, &width, &down.into(), &line].map(Dim::clone);
    let cells = graph.reshape(x, cells.into())?;
    let moved = graph.swap_axes(cells, 2, 3)?;
    graph.reshape(moved, vec![batch, height * down, width * across, line.quotient(&across.into())])
}

/// The block of a `SPACE_TO_BATCH_ND` or its reverse, and its padding or cropping.
pub fn block(graph: &mut Graph, node: &Node) -> Result<(Vec<usize>, Vec<[Dim; 2]>)> {
    let (sizes, rank) = (node.integers(graph, 1)?, graph.rank(node.input(0)?));
    let fits =
        (1..rank.min(3)).contains(&sizes.len()) && sizes.iter().all(|it| (1..1 << 15).contains(it));
    ensure!(fits, "a block of {sizes:?} is not possible");
    let amounts = amounts(graph, node, 2, sizes.len())?;
    Ok((sizes.into_iter().map(|size| size as usize).collect(), amounts))
}

/// The order that takes `[batch, cells, block, cells, block, ..]` to `[block, block, batch, cells,
/// cells, ..]`, for `count` spatial axes.
fn blocks_first(count: usize, rank: usize) -> Vec<usize> {
    let (blocks, cells) = ((1..=count).map(|at| 2 * at), (1..=count).map(|at| 2 * at - 1));
    blocks.chain([0]).chain(cells).chain(2 * count + 1..rank + count).collect()
}

fn space_to_batch(graph: &mut Graph, node: &Node) -> Outputs {
    let ((block, amounts), mut x) = (block(graph, node)?, node.input(0)?);
    let border = Border::Constant(node.result()?.zero(graph)?);
    for (axis, amounts) in (1..).zip(amounts) {
        x = graph.pad(x, axis, amounts, border)?;
    }
    let (mut shape, mut split) = (graph[x].shape.clone(), graph[x].shape.clone());
    for (index, &size) in block.iter().enumerate().rev() {
        shape[index + 1] = shape[index + 1].quotient(&size.into());
        shape[0] = &shape[0] * size;
        split.splice(index + 1..=index + 1, [shape[index + 1].clone(), size.into()]);
    }
    let cells = graph.reshape(x, split)?;
    let moved = graph.transpose(cells, &blocks_first(block.len(), shape.len()))?;
    one(graph.reshape(moved, shape))
}

fn batch_to_space(graph: &mut Graph, node: &Node) -> Outputs {
    let ((block, amounts), x) = (block(graph, node)?, node.input(0)?);
    let mut shape = graph[x].shape.clone();
    shape[0] = shape[0].quotient(&block.iter().product::<usize>().into());
    let split = block.iter().map(|&size| Dim::from(size)).chain(shape.clone()).collect();
    let cells = graph.reshape(x, split)?;
    let moved = graph.transpose(cells, &inverse(&blocks_first(block.len(), shape.len())))?;
    shape[1..].iter_mut().zip(&block).for_each(|(length, &size)| *length = &*length * size);
    let mut x = graph.reshape(moved, shape.clone())?;
    for (axis, [before, after]) in (1..).zip(amounts) {
        x = graph.split(x, axis, &[before.clone(), &shape[axis] - before - &after, after])?[1];
    }
    Ok(vec![x])
}
