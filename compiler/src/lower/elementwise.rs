//! Nodes that work on each element, or on each pair of elements.

use qmote_format::DType::*;
use qmote_format::instructions::{
    Add, ArithmeticF32, ArithmeticI32, ArithmeticI64, Axis, Cast, ChannelTable, Div, DivInto,
    FloorDiv, Max, Min, Mul, PRelu, PowI64, QAdd, QBinary, QOperation, Remainder, Select, Sub,
    SubFrom, Table, Unary, UnaryF16,
};
use qmote_kernels::quantized::QPair;

use super::{Call, Lowering, Place};
use crate::error::{Result, bail};
use crate::graph::{Binary, Function, Id, Node, View, broadcast_strides, dense_strides};

impl Lowering<'_> {
    pub(super) fn cast(&mut self, node: &Node) -> Result<Call> {
        let (from, to) = (self.graph[node.inputs[0]].element as u32, node.element as u32);
        Ok(Call::Cast(Cast { length: self.count(&node.shape)?, from, to, x: self.input(node, 0) }))
    }

    pub(super) fn unary(&mut self, node: &Node, function: Function) -> Result<Call> {
        let (length, constants) = (self.count(&node.shape)?, function.parameters);
        let x = self.input(node, 0);
        match node.element {
            F32 => Ok(Call::Unary(Unary { length, constants, x })),
            F16 => Ok(Call::UnaryF16(UnaryF16 { length, constants, x })),
            I8 | U8 | I32 | I64 | I16 | Bool => bail!("no instruction has it for {}", node.element),
        }
    }

    pub(super) fn table(&mut self, node: &Node, table: &[u8; 256]) -> Result<Call> {
        let (length, x) = (self.count(&node.shape)?, self.input(node, 0));
        Ok(Call::Table(Table { length, x, table: Place::constant(table) }))
    }

    pub(super) fn channel_table(
        &mut self,
        node: &Node,
        choices: &[u8],
        tables: &[u8],
    ) -> Result<Call> {
        let (shape, x) = (self.matrix(node)?, self.input(node, 0));
        let (choices, tables) = (Place::constant(choices), Place::constant(tables));
        Ok(Call::ChannelTable(ChannelTable { shape, x, choices, tables }))
    }

    pub(super) fn select(&mut self, node: &Node) -> Result<Call> {
        let [_, condition, chosen] = self.inputs_of(node);
        let strides = [1, 2]
            .map(|index| broadcast_strides(&self.graph[node.inputs[index]].shape, &node.shape));
        Ok(Call::Select(Select {
            element_bytes: node.element.bytes() as u32,
            axes: self.axes(&node.shape, [&strides[0], &strides[1]])?,
            otherwise: self.at_full_size(node.inputs[0], node)?,
            condition,
            chosen,
        }))
    }

    pub(super) fn binary(&mut self, id: Id, node: &Node, operation: Binary) -> Result<Call> {
        match node.element {
            F32 => self.float_binary(id, node, operation),
            I32 => {
                let ((axes, left, right), operation) = (self.pairs(node, false)?, operation as u32);
                Ok(Call::ArithmeticI32(ArithmeticI32 { operation, axes, left, right }))
            }
            I64 => {
                let ((axes, left, right), operation) = (self.pairs(node, false)?, operation as u32);
                Ok(Call::ArithmeticI64(ArithmeticI64 { operation, axes, left, right }))
            }
            F16 | I8 | U8 | I16 | Bool => bail!("no instruction has it for {}", node.element),
        }
    }

    fn float_binary(&mut self, id: Id, node: &Node, operation: Binary) -> Result<Call> {
        use Binary::{Equal, Less, LessOrEqual, Pow};
        let can_swap = !matches!(operation, Pow | Equal | Less | LessOrEqual);
        let swap = can_swap && self.gains_by_swapping(id, node);
        let (axes, left, right) = self.pairs(node, swap)?;
        Ok(match operation {
            Binary::Add => Call::Add(Add { axes, left, right }),
            Binary::Sub if swap => Call::SubFrom(SubFrom { axes, left, right }),
            Binary::Sub => Call::Sub(Sub { axes, left, right }),
            Binary::Mul => Call::Mul(Mul { axes, left, right }),
            Binary::Div if swap => Call::DivInto(DivInto { axes, left, right }),
            Binary::Div => Call::Div(Div { axes, left, right }),
            Binary::Min => Call::Min(Min { axes, left, right }),
            Binary::Max => Call::Max(Max { axes, left, right }),
            Pow | Equal | Less | LessOrEqual => Call::ArithmeticF32(ArithmeticF32 {
                operation: operation as u32,
                axes,
                left,
                right,
            }),
        })
    }

    pub(super) fn floor_div(&mut self, node: &Node) -> Result<Call> {
        let (axes, left, right) = self.pairs(node, false)?;
        Ok(Call::FloorDiv(FloorDiv { axes, left, right }))
    }

    pub(super) fn remainder(&mut self, node: &Node) -> Result<Call> {
        let (axes, left, right) = self.pairs(node, false)?;
        Ok(Call::Remainder(Remainder { axes, left, right }))
    }

    pub(super) fn prelu(&mut self, node: &Node) -> Result<Call> {
        let (axes, left, right) = self.pairs(node, false)?;
        Ok(Call::PRelu(PRelu { axes, left, right }))
    }

    pub(super) fn pow_i64(&mut self, node: &Node) -> Result<Call> {
        let (axes, left, right) = self.pairs(node, false)?;
        Ok(Call::PowI64(PowI64 { axes, left, right }))
    }

    pub(super) fn qadd(&mut self, id: Id, node: &Node, mut pair: QPair) -> Result<Call> {
        let (axes, left, right) = self.qpairs(node, &mut pair, self.gains_by_swapping(id, node))?;
        Ok(Call::QAdd(QAdd { pair, axes, left, right }))
    }

    pub(super) fn qbinary(
        &mut self,
        id: Id,
        node: &Node,
        operation: QOperation,
        mut pair: QPair,
    ) -> Result<Call> {
        use QOperation::{Max, Min, Mul, SquaredDifference};
        let commutes = matches!(operation, Mul | Min | Max | SquaredDifference);
        let (axes, left, right) =
            self.qpairs(node, &mut pair, commutes && self.gains_by_swapping(id, node))?;
        Ok(Call::QBinary(QBinary { operation: operation as u32, pair, axes, left, right }))
    }

    /// The runtime broadcasts only the right side, and can overwrite the left one. So the left
    /// should be an input of full size, and best one that nothing reads later.
    fn gains_by_swapping(&self, id: Id, node: &Node) -> bool {
        let merit = |input: Id| {
            (self.graph.fills(input, &node.shape), self.last_readers.get(&input) == Some(&id))
        };
        merit(node.inputs[1]) > merit(node.inputs[0])
    }

    /// The axes, the left input and the right input of an instruction on pairs.
    pub(super) fn pairs(&mut self, node: &Node, swap: bool) -> Result<(Vec<Axis>, Place, Place)> {
        let (left, right) = (node.inputs[usize::from(swap)], node.inputs[usize::from(!swap)]);
        let strides = broadcast_strides(&self.graph[right].shape, &node.shape);
        let axes = self.axes(&node.shape, [&dense_strides(&node.shape), &strides])?;
        Ok((axes, self.at_full_size(left, node)?, self.places[&right].clone()))
    }

    /// [`pairs`](Self::pairs) of quantized values, whose terms change sides with them.
    fn qpairs(
        &mut self,
        node: &Node,
        pair: &mut QPair,
        swap: bool,
    ) -> Result<(Vec<Axis>, Place, Place)> {
        if swap {
            pair.zeros.reverse();
            pair.inputs.reverse();
        }
        self.pairs(node, swap)
    }

    /// `input`, broadcast to the shape of `node` if need be.
    fn at_full_size(&mut self, input: Id, node: &Node) -> Result<Place> {
        let (place, own) = (self.places[&input].clone(), &self.graph[input]);
        if self.graph.fills(input, &node.shape) {
            return Ok(place);
        }
        let view = View { offset: 0.into(), strides: broadcast_strides(&own.shape, &node.shape) };
        self.copy(&Node { element: own.element, ..node.clone() }, place, &view)
    }
}
