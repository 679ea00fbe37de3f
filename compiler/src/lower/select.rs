//! Nodes that choose elements by their values, put them at indices, or draw them.

use qmote_format::DType::*;
use qmote_format::instructions::{
    Compact, Random, Rows, Scatter, ScatterF32, ScatterI64, Suppress, TopK, TopKI64,
};

use super::{Call, Lowering};
use crate::error::{Result, bail};
use crate::graph::{Binary, Node};

impl Lowering<'_> {
    pub(super) fn top_k(&mut self, node: &Node, largest: bool) -> Result<Call> {
        let (input, x) = (&self.graph[node.inputs[0]], self.input(node, 0));
        let (shape, count, largest) =
            (self.matrix(input)?, self.matrix(node)?.columns, largest.into());
        Ok(match input.element {
            F32 => Call::TopK(TopK { shape, count, largest, x }),
            I64 => Call::TopKI64(TopKI64 { shape, count, largest, x }),
            F16 | I8 | U8 | I16 | I32 | Bool => {
                bail!("no instruction has it for {}", input.element)
            }
        })
    }

    pub(super) fn scatter(&mut self, node: &Node, merge: Option<Binary>) -> Result<Call> {
        let (shape, [table, indices, updates]) = (self.matrix(node)?, self.inputs_of(node));
        let count = self.count(&self.graph[node.inputs[1]].shape)?;
        let Some(operation) = merge.map(|it| it as u32) else {
            let shape =
                Rows { columns: self.size(&(&node.shape[1] * node.element.bytes()))?, ..shape };
            return Ok(Call::Scatter(Scatter { shape, count, table, indices, updates }));
        };
        Ok(match node.element {
            F32 => {
                Call::ScatterF32(ScatterF32 { shape, count, operation, table, indices, updates })
            }
            I64 => {
                Call::ScatterI64(ScatterI64 { shape, count, operation, table, indices, updates })
            }
            F16 | I8 | U8 | I16 | I32 | Bool => bail!("no instruction has it for {}", node.element),
        })
    }

    pub(super) fn compact(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::Compact(Compact { length: self.count(&node.shape)?, mask: self.input(node, 0) }))
    }

    pub(super) fn suppress(&mut self, node: &Node, requeues: bool) -> Result<Call> {
        let [corners, scores, thresholds, limit] = self.inputs_of(node);
        Ok(Call::Suppress(Suppress {
            images: self.size(&node.shape[0])?,
            classes: self.size(&node.shape[1])?,
            boxes: self.size(&self.graph[node.inputs[1]].shape[2])?,
            most: self.size(&node.shape[2])?,
            requeues: requeues.into(),
            corners,
            scores,
            thresholds,
            limit,
        }))
    }

    pub(super) fn random(&mut self, node: &Node, seed: u32) -> Result<Call> {
        Ok(Call::Random(Random { length: self.count(&node.shape)?, seed, none: () }))
    }
}
