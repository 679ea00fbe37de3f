//! Builders that rearrange the pixels of images of `[batch, height, width, channels]`.

use super::{Border, Dim, Graph, Id, Op, inverse};
use crate::error::{Result, bail};

/// Blocks of pixels that trade places with the batch, along the axes after it.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocks {
    pub sizes: Vec<usize>,
    /// What is padded before they go to the batch, or cropped after they come back.
    pub margins: Vec<[Dim; 2]>,
}

impl Blocks {
    pub fn is_known(&self) -> bool {
        self.margins.as_flattened().iter().all(|dim| dim.known().is_some())
    }

    /// The order that takes `[batch, cells, block, cells, block, ..]` to `[block, block, batch,
    /// cells, cells, ..]`.
    fn first(&self, rank: usize) -> Vec<usize> {
        let count = self.sizes.len();
        let (blocks, cells) = ((1..=count).map(|at| 2 * at), (1..=count).map(|at| 2 * at - 1));
        blocks.chain([0]).chain(cells).chain(2 * count + 1..rank + count).collect()
    }

    /// The views and the padding that `Op::SpaceToBatch` stands for.
    pub fn to_batch(&self, graph: &mut Graph, [mut x, fill]: [Id; 2]) -> Result<Id> {
        for (axis, amounts) in (1..).zip(&self.margins) {
            x = graph.pad(x, axis, amounts.clone(), Border::Constant(fill))?;
        }
        let (mut shape, mut split) = (graph[x].shape.clone(), graph[x].shape.clone());
        for (index, &size) in self.sizes.iter().enumerate().rev() {
            shape[index + 1] = shape[index + 1].quotient(&size.into());
            shape[0] = &shape[0] * size;
            split.splice(index + 1..=index + 1, [shape[index + 1].clone(), size.into()]);
        }
        let cells = graph.reshape(x, split)?;
        let moved = graph.transpose(cells, &self.first(shape.len()))?;
        graph.reshape(moved, shape)
    }

    /// The views that `Op::BatchToSpace` stands for.
    pub fn to_space(&self, graph: &mut Graph, x: Id) -> Result<Id> {
        let mut shape = graph[x].shape.clone();
        shape[0] = shape[0].quotient(&self.sizes.iter().product::<usize>().into());
        let split = self.sizes.iter().map(|&size| Dim::from(size)).chain(shape.clone()).collect();
        let cells = graph.reshape(x, split)?;
        let moved = graph.transpose(cells, &inverse(&self.first(shape.len())))?;
        shape[1..]
            .iter_mut()
            .zip(&self.sizes)
            .for_each(|(length, &size)| *length = &*length * size);
        let mut x = graph.reshape(moved, shape.clone())?;
        for (axis, [before, after]) in (1..).zip(self.margins.clone()) {
            x = graph.split(x, axis, &[before.clone(), &shape[axis] - before - &after, after])?[1];
        }
        Ok(x)
    }
}

impl Graph {
    pub fn image(&self, x: Id) -> Result<[Dim; 4]> {
        match self[x].shape.clone().try_into() {
            Ok(shape) => Ok(shape),
            Err(shape) => bail!("it takes images of four axes, not {shape:?}"),
        }
    }

    /// Of images, and the scalar that pads them. It is one node until the passes have seen it.
    pub fn space_to_batch(&mut self, inputs: [Id; 2], blocks: Blocks) -> Result<Id> {
        let spelled_out = blocks.to_batch(self, inputs)?;
        let (element, shape) = (self[spelled_out].element, self[spelled_out].shape.clone());
        self.add(Op::SpaceToBatch(blocks), &inputs, element, shape)
    }

    /// The reverse of [`space_to_batch`](Self::space_to_batch).
    pub fn batch_to_space(&mut self, x: Id, blocks: Blocks) -> Result<Id> {
        let spelled_out = blocks.to_space(self, x)?;
        self.add(Op::BatchToSpace(blocks), &[x], self[x].element, self[spelled_out].shape.clone())
    }

    /// Spreads the channels of each pixel over a block of pixels.
    pub fn depth_to_space(&mut self, x: Id, [down, across]: [usize; 2]) -> Result<Id> {
        let [batch, height, width, channels] = self.image(x)?;
        let line = channels.quotient(&down.into());
        let cells = [&batch, &height, &width, &down.into(), &line].map(Dim::clone);
        let cells = self.reshape(x, cells.into())?;
        let (moved, channels) = (self.swap_axes(cells, 2, 3)?, line.quotient(&across.into()));
        self.reshape(moved, vec![batch, height * down, width * across, channels])
    }
}
