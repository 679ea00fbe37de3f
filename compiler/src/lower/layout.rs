//! Nodes that rearrange elements: strided copies, a lookup, or no instruction at all.

use std::sync::Arc;

use qmote_format::Size;
use qmote_format::instructions::{Axis, AxisSplit, Copy, Gather, GatherColumns, Iota, Sizes};
use qmote_kernels::Layout;

use super::weights::{pack_floats, pack_int8};
use super::{Call, Instruction, Lowering, Place};
use crate::error::Result;
use crate::graph::{Dim, Node, Op, Part, View, Weights, volume};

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

    /// It packs the weights as their GEMM does, and the file stores equal bytes once.
    pub(super) fn gather_columns(&mut self, node: &Node, int8: Option<&Weights>) -> Result<Call> {
        let (entries, depth) = node.shape.split_at(node.shape.len() - 1);
        let bytes = depth[0].largest() * node.element.bytes();
        let (layout, padded_bytes, columns, weights) = match int8 {
            Some(int8) => {
                let layout = self.layout();
                (layout, layout.padded_depth(bytes), int8.columns, pack_int8(int8, layout).weights)
            }
            None => {
                let matrix = &self.graph[node.inputs[1]];
                let (floats, columns) =
                    (matrix.tensor().and_then(|it| it.values()), matrix.shape[1].largest());
                let panels = floats.and_then(|floats: Vec<f32>| pack_floats(&floats, columns));
                (
                    Layout::Nr16Kr4,
                    bytes,
                    columns,
                    panels.expect("the pass takes only such matrices"),
                )
            }
        };
        let [columns, bytes, padded_bytes] = [columns, bytes, padded_bytes].map(|it| it as u32);
        let (count, layout, indices) = (self.count(entries)?, layout as u32, self.input(node, 0));
        Ok(Call::GatherColumns(GatherColumns {
            count,
            columns,
            bytes,
            layout,
            padded_bytes,
            weights,
            indices,
        }))
    }

    pub(super) fn sizes(&mut self, sizes: &[Dim]) -> Result<Call> {
        let sizes = sizes.iter().map(|dim| self.size(dim)).collect::<Result<_>>()?;
        Ok(Call::Sizes(Sizes { sizes, none: () }))
    }

    pub(super) fn iota(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::Iota(Iota { length: self.count(&node.shape)?, none: () }))
    }
}
