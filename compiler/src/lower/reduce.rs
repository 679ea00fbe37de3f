//! Nodes that work along whole axes.

use std::ops::Range;

use qmote::ElementType::{self, *};
use qmote::format::parameters::{ArgMax, LayerNorm, Reduce};
use qmote::operators::{Operator, SUM_BLOCK};

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{self, Binary, Node, volume};

impl Lowering<'_> {
    pub(super) fn softmax(&mut self, node: &Node) -> Result<Call> {
        let record = self.rows(&node.shape, node.shape.len() - 1)?;
        Ok(Call::new(Operator::Softmax, record, self.places(node)).in_place())
    }

    pub(super) fn normalize(&mut self, node: &Node, op: &graph::LayerNorm) -> Result<Call> {
        let record =
            LayerNorm { shape: self.rows(&node.shape, node.shape.len() - 1)?, epsilon: op.epsilon };
        let mut inputs = self.places(node);
        inputs.extend(
            [&op.scale, &op.bias]
                .map(|values| Place::constant(values.as_deref().unwrap_or_default())),
        );
        Ok(Call::new(Operator::LayerNorm, record, inputs).in_place())
    }

    pub(super) fn reduce(
        &mut self,
        node: &Node,
        operation: Binary,
        axes: Range<usize>,
        of: ElementType,
    ) -> Result<Call> {
        let input = &self.graph[node.inputs[0]].shape;
        let [length, inner] = [&input[axes.clone()], &input[axes.end..]].map(volume);
        let shape = self.around(input, axes)?;
        let is_long = length.largest() > SUM_BLOCK && !inner.is(1);
        if is_long && (operation, node.element) == (Binary::Add, F32) {
            let second = self.workspace(2 * inner.largest() * size_of::<f32>())?;
            return Ok(Call { second, ..Call::new(Operator::LongSum, shape, self.places(node)) });
        }
        let [lowest, highest]: [i64; 2] = match of {
            Bool => [0, 1],
            I8 => [i8::MIN.into(), i8::MAX.into()],
            U8 => [0, u8::MAX.into()],
            I32 => [i32::MIN.into(), i32::MAX.into()],
            _ => [i64::MIN, i64::MAX],
        };
        let (float, integer) = match operation {
            Binary::Min => (f32::INFINITY, highest),
            Binary::Max => (f32::NEG_INFINITY, lowest),
            Binary::Mul => (1.0, 1),
            _ => (0.0, 0),
        };
        let (operator, identity) = match node.element {
            F32 => (Operator::Reduce, bytemuck::cast([float, 0.0])),
            _ => (Operator::ReduceI64, integer.to_le_bytes()),
        };
        Ok(Call::new(
            operator,
            Reduce { shape, operation: operation as u32, identity },
            self.places(node),
        ))
    }

    pub(super) fn locate(
        &mut self,
        node: &Node,
        axis: usize,
        [largest, last]: [bool; 2],
    ) -> Result<Call> {
        let input = &self.graph[node.inputs[0]];
        let shape = self.around(&input.shape, axis..axis + 1)?;
        let operator = if input.element == F32 { Operator::ArgMax } else { Operator::ArgMaxI64 };
        Ok(Call::new(
            operator,
            ArgMax { shape, largest: largest.into(), last: last.into() },
            self.places(node),
        ))
    }
}
