//! Nodes that take whole axes to one element.

use std::ops::Range;

use qmote_format::DType::{self, *};
use qmote_format::instructions::{
    ArgMax, ArgMaxI8, ArgMaxI64, ArgMaxParams, CASCADE_BLOCK, LongSum, Reduce, ReduceI64,
    ReduceParams,
};

use super::{Call, Lowering};
use crate::error::{Result, bail};
use crate::graph::{Binary, Node, volume};

impl Lowering<'_> {
    pub(super) fn reduce(
        &mut self,
        node: &Node,
        operation: Binary,
        axes: Range<usize>,
        of: DType,
    ) -> Result<Call> {
        let input = &self.graph[node.inputs[0]].shape;
        let [length, inner] = [&input[axes.clone()], &input[axes.end..]].map(volume);
        let is_long = operation == Binary::Add && length.largest() > CASCADE_BLOCK && !inner.is(1);
        let (shape, x) = (self.split(input, axes)?, self.input(node, 0));
        let (float, integer) = identity(operation, of);
        let with = |identity| ReduceParams { shape, operation: operation as u32, identity };
        Ok(match node.element {
            F32 if is_long => Call::LongSum(LongSum { shape, x }),
            F32 => Call::Reduce(Reduce { reduce: with(bytemuck::cast([float, 0.0])), x }),
            I64 => Call::ReduceI64(ReduceI64 { reduce: with(integer.to_le_bytes()), x }),
            F16 | I8 | U8 | I32 | I16 | Bool => bail!("no instruction has it for {}", node.element),
        })
    }

    pub(super) fn arg_max(
        &mut self,
        node: &Node,
        axis: usize,
        [largest, last]: [bool; 2],
    ) -> Result<Call> {
        let (input, x) = (&self.graph[node.inputs[0]], self.input(node, 0));
        let shape = self.split(&input.shape, axis..axis + 1)?;
        let search = ArgMaxParams { shape, largest: largest.into(), last: last.into() };
        Ok(match input.element {
            F32 => Call::ArgMax(ArgMax { search, x }),
            I64 => Call::ArgMaxI64(ArgMaxI64 { search, x }),
            I8 => Call::ArgMaxI8(ArgMaxI8 { search, x }),
            F16 | U8 | I32 | I16 | Bool => bail!("no instruction has it for {}", input.element),
        })
    }
}

/// The result for no elements, as a float and as an integer that stands for `of`.
fn identity(operation: Binary, of: DType) -> (f32, i64) {
    let [lowest, highest]: [i64; 2] = match of {
        Bool => [0, 1],
        I8 => [i8::MIN.into(), i8::MAX.into()],
        U8 => [0, u8::MAX.into()],
        I16 => [i16::MIN.into(), i16::MAX.into()],
        I32 => [i32::MIN.into(), i32::MAX.into()],
        I64 | F32 | F16 => [i64::MIN, i64::MAX],
    };
    match operation {
        Binary::Min => (f32::INFINITY, highest),
        Binary::Max => (f32::NEG_INFINITY, lowest),
        Binary::Mul => (1.0, 1),
        _ => (0.0, 0),
    }
}
