//! Follows an element back through the nodes that only move it, in a run of sample sizes.

use crate::graph::{Atom, Context, Dim, Graph, Id, Op, View};

/// A node, and the index of one of its elements.
pub type Place = (Id, usize);

/// Sizes with no common factor, so that no wrong stride fits by chance.
pub struct Sample<'a>(&'a Context);

impl<'a> Sample<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self(context)
    }

    fn of(&self, dim: &Dim) -> i128 {
        let past = self.0.past.variables();
        dim.given(&|variable: &Atom| if past.contains(&variable) { 5 } else { 2 })
    }

    pub fn total(&self) -> usize {
        self.of(&self.0.total()) as usize
    }

    /// Where this element of a view of `shape` lies in its source.
    pub fn position(&self, view: &View, shape: &[Dim], index: usize) -> Option<usize> {
        let (mut at, mut index) = (self.of(&view.offset), index as i128);
        for (length, stride) in shape.iter().zip(&view.strides).rev() {
            let length = self.of(length);
            (at, index) = (at + index.checked_rem(length)? * self.of(stride), index / length);
        }
        at.try_into().ok()
    }

    /// The place that an element comes from.
    pub fn origin(&self, graph: &Graph, (mut id, mut index): Place) -> Option<Place> {
        loop {
            let node = &graph[id];
            match &node.op {
                Op::Reshape => {}
                Op::Cast
                    if node.element == qmote_format::DType::F32
                        && graph[node.inputs[0]].is_float() => {}
                Op::View(view) => index = self.position(view, &node.shape, index)?,
                _ => return Some((id, index)),
            }
            id = node.inputs[0];
        }
    }
}
