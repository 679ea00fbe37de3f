//! Operators that trade blocks of pixels for channels or for a batch. Quantized values stay as they
//! are.

use super::pieces::amounts;
use super::{Node, Operator, OptionsOf, one, operator};
use crate::error::{Result, ensure};
use crate::graph::{Blocks, Dim, Graph};

pub const OPERATORS: &[Operator] = &[
    operator("DEPTH_TO_SPACE", |graph, node| {
        one(graph.depth_to_space(node.input(0)?, [block_side(node, OptionsOf::DepthToSpace)?; 2]))
    }),
    operator("SPACE_TO_DEPTH", |graph, node| {
        let (x, size) = (node.input(0)?, block_side(node, OptionsOf::SpaceToDepth)?);
        let [batch, height, width, channels] = graph.image(x)?;
        let [down, across] = [height, width].map(|length| length.quotient(&size.into()));
        let cells = [&batch, &down, &size.into(), &across, &(&channels * size)].map(Dim::clone);
        let cells = graph.reshape(x, cells.into())?;
        let moved = graph.swap_axes(cells, 2, 3)?;
        one(graph.reshape(moved, vec![batch, down, across, channels * size * size]))
    }),
    operator("SPACE_TO_BATCH_ND", |graph, node| {
        let (blocks, fill) = (blocks(graph, node)?, node.result()?.zero(graph)?);
        one(graph.space_to_batch([node.input(0)?, fill], blocks))
    })
    .limits("It pads with the zero point, as LiteRT does; TFLite Micro leaves that unset"),
    operator("BATCH_TO_SPACE_ND", |graph, node| {
        let blocks = blocks(graph, node)?;
        one(graph.batch_to_space(node.input(0)?, blocks))
    }),
];

fn block_side(node: &Node, kind: OptionsOf) -> Result<usize> {
    let size = node.options(kind)?.get::<i32>(0)?;
    ensure!((1..1 << 15).contains(&size), "a block of {size} is not possible");
    Ok(size as usize)
}

/// Those of a `SPACE_TO_BATCH_ND` or its reverse.
fn blocks(graph: &mut Graph, node: &Node) -> Result<Blocks> {
    let (sizes, rank) = (node.integers(graph, 1)?, graph.rank(node.input(0)?));
    let fits =
        (1..rank.min(3)).contains(&sizes.len()) && sizes.iter().all(|it| (1..1 << 15).contains(it));
    ensure!(fits, "a block of {sizes:?} is not possible");
    let margins = amounts(graph, node, 2, sizes.len())?;
    Ok(Blocks { sizes: sizes.into_iter().map(|size| size as usize).collect(), margins })
}
