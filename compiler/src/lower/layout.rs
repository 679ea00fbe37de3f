//! Nodes that rearrange elements: strided copies, a lookup, or no step at all.

use qmote::format::parameters::{AxisSplit, Copy, Count, Gather};
use qmote::operators::{INDEX_ERROR_BYTES, Operator};

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{Dim, Node, Part, View, volume};

impl Lowering<'_> {
    pub(super) fn view(&mut self, node: &Node, view: &View) -> Result<Place> {
        let source = self.place(node, 0);
        let start = view.offset.fixed().filter(|_| view.is_contiguous(&node.shape));
        let start = start.and_then(|start| start.checked_mul(node.element.bytes()));
        match start.and_then(|start| source.part(start, node.bytes())) {
            Some(part) => Ok(part),
            None => self.copy(node, source, view),
        }
    }

    /// Copies a view of `source` with the shape of `node` to a new buffer.
    pub(super) fn copy(&mut self, node: &Node, source: Place, view: &View) -> Result<Place> {
        let call = self.copy_call(node, source, [view, &View::dense(&node.shape)])?;
        Ok(self.emit(node, call))
    }

    pub(super) fn copy_whole(&mut self, node: &Node, source: Place) -> Result<Place> {
        self.copy(node, source, &View::dense(&node.shape))
    }

    /// A copy between two views with the shape of `node`.
    fn copy_call(&mut self, node: &Node, source: Place, [from, to]: [&View; 2]) -> Result<Call> {
        let offsets = [self.size(&from.offset)?, self.size(&to.offset)?];
        let record = Copy { element_bytes: node.element.bytes() as u32, offsets };
        let axes = self.axes(&node.shape, [&from.strides, &to.strides])?;
        Ok(Call::new(Operator::Copy, record, vec![source]).then(&axes))
    }

    pub(super) fn concat(&mut self, node: &Node, axis: usize, parts: &[Part]) -> Result<Place> {
        let (output, mut target) = (self.buffer(node.bytes()), View::dense(&node.shape));
        let mut piece = node.clone();
        for (index, part) in parts.iter().enumerate() {
            piece.shape[axis] = part.length.clone();
            let call = self.copy_call(&piece, self.place(node, index), [&part.view, &target])?;
            self.emit_into(node, call, output.clone());
            target.offset = &target.offset + &part.length * &target.strides[axis];
        }
        Ok(if parts.is_empty() { Place::ABSENT } else { output })
    }

    pub(super) fn gather(&mut self, node: &Node, axis: usize) -> Result<Call> {
        let table = &self.graph[node.inputs[0]].shape;
        let inner = self.size(&(volume(&table[axis + 1..]) * node.element.bytes()))?;
        let shape = AxisSplit { inner, ..self.around(table, axis..axis + 1)? };
        let record = Gather { shape, count: self.count(&self.graph[node.inputs[1]].shape)? };
        let second = self.buffer(INDEX_ERROR_BYTES);
        Ok(Call { second, ..Call::new(Operator::Gather, record, self.places(node)) })
    }

    pub(super) fn sizes(&mut self, sizes: &[Dim]) -> Result<Call> {
        let sizes = sizes.iter().map(|dim| self.size(dim)).collect::<Result<Vec<_>>>()?;
        Ok(Call::new(Operator::Sizes, (), Vec::new()).then(&sizes))
    }

    pub(super) fn iota(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::new(Operator::Iota, Count { length: self.count(&node.shape)? }, Vec::new()))
    }
}
