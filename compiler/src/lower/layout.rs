//! Nodes that rearrange elements: strided copies, a lookup, or no instruction at all.

use std::sync::Arc;

use qmote_format::Size;
use qmote_format::instructions::{Axis, AxisSplit, Copy, Gather, Iota, Sizes};

use super::{Call, Instruction, Lowering, Place};
use crate::error::Result;
use crate::graph::{Dim, Node, Op, Part, View, volume};

/// An instruction that copies all of `x`.
pub fn copy_bytes(x: Place, to: Place, name: &Arc<str>) -> Instruction {
    let axes =
        vec![Axis { length: Size::literal(x.bytes() as i32), strides: [Size::literal(1); 2] }];
    let call = Call::Copy(Copy { element_bytes: 1, offsets: Default::default(), axes, x });
    call.writing([to, Place::ABSENT], name)
}

impl Lowering<'_> {
    pub(super) fn view(&mut self, node: &Node, view: &View) -> Result<Place> {
        let source = self.input(node, 0);
        match view.contiguous_start(node).and_then(|start| source.part(start, node.bytes())) {
            Some(part) => Ok(part),
            None => self.copy(node, source, view),
        }
    }

    /// Copies a view of `source` with the name and the type of `node` to a new buffer.
    pub(super) fn copy(&mut self, node: &Node, source: Place, view: &View) -> Result<Place> {
        let call = self.copy_call(node, source, [view, &View::dense(&node.shape)])?;
        let [output, _] = self.emit(&Node { op: Op::Reshape, ..node.clone() }, call, None)?;
        Ok(output)
    }

    /// A copy between two views with the shape of `node`.
    pub(super) fn copy_call(
        &mut self,
        node: &Node,
        x: Place,
        [from, to]: [&View; 2],
    ) -> Result<Call> {
        Ok(Call::Copy(Copy {
            element_bytes: node.element.bytes() as u32,
            offsets: [self.size(&from.offset)?, self.size(&to.offset)?],
            axes: self.axes(&node.shape, [&from.strides, &to.strides])?,
            x,
        }))
    }

    pub(super) fn concat(&mut self, node: &Node, axis: usize, parts: &[Part]) -> Result<Place> {
        let (output, mut target) = (self.program.buffer(node.bytes()), View::dense(&node.shape));
        let mut piece = node.clone();
        for (index, part) in parts.iter().enumerate() {
            piece.shape[axis] = part.length.clone();
            let call = self.copy_call(&piece, self.input(node, index), [&part.view, &target])?;
            self.emit(node, call, Some(output.clone()))?;
            target.offset = &target.offset + &part.length * &target.strides[axis];
        }
        Ok(if parts.is_empty() { Place::ABSENT } else { output })
    }

    pub(super) fn gather(&mut self, node: &Node, axis: usize) -> Result<Call> {
        let [table, indices] = self.inputs_of(node);
        let shape = &self.graph[node.inputs[0]].shape;
        let inner = self.size(&(volume(&shape[axis + 1..]) * node.element.bytes()))?;
        let shape = AxisSplit { inner, ..self.split(shape, axis..axis + 1)? };
        let count = self.count(&self.graph[node.inputs[1]].shape)?;
        Ok(Call::Gather(Gather { shape, count, table, indices }))
    }

    pub(super) fn sizes(&mut self, sizes: &[Dim]) -> Result<Call> {
        let sizes = sizes.iter().map(|dim| self.size(dim)).collect::<Result<_>>()?;
        Ok(Call::Sizes(Sizes { sizes, none: () }))
    }

    pub(super) fn iota(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::Iota(Iota { length: self.count(&node.shape)?, none: () }))
    }
}
