//! Shapes and windows, as the records that instructions take.

use std::ops::Range;

use qmote_format::Size;
use qmote_format::instructions::{Axis, AxisSplit, Rows, Window, WindowAxis};

use super::Lowering;
use crate::error::Result;
use crate::graph::{self, Dim, Node, volume};

impl Lowering<'_> {
    pub(super) fn size(&mut self, dim: &Dim) -> Result<Size> {
        self.program.formulas.size(dim)
    }

    pub(super) fn count(&mut self, shape: &[Dim]) -> Result<Size> {
        self.size(&volume(shape))
    }

    /// `shape` as a matrix whose rows are the axes before `axis`.
    pub(super) fn rows(&mut self, shape: &[Dim], axis: usize) -> Result<Rows> {
        Ok(Rows { rows: self.count(&shape[..axis])?, columns: self.count(&shape[axis..])? })
    }

    /// The result of `node` as a matrix whose columns are its last axis.
    pub(super) fn matrix(&mut self, node: &Node) -> Result<Rows> {
        self.rows(&node.shape, node.shape.len().saturating_sub(1))
    }

    pub(super) fn split(&mut self, shape: &[Dim], axes: Range<usize>) -> Result<AxisSplit> {
        let (outer, inner) = (self.count(&shape[..axes.start])?, self.count(&shape[axes.end..])?);
        Ok(AxisSplit { outer, length: self.count(&shape[axes])?, inner })
    }

    /// The fewest loops that walk `shape` with these two sets of strides.
    pub(super) fn axes(
        &mut self,
        shape: &[Dim],
        [first, second]: [&[Dim]; 2],
    ) -> Result<Vec<Axis>> {
        let mut loops: Vec<(Dim, [&Dim; 2])> = Vec::new();
        for (axis, length) in shape.iter().enumerate().filter(|(_, length)| !length.is(1)) {
            let strides = [&first[axis], &second[axis]];
            match loops.last_mut() {
                Some(outer) if (0..2).all(|side| *outer.1[side] == strides[side] * length) => {
                    *outer = (&outer.0 * length, strides);
                }
                _ => loops.push((length.clone(), strides)),
            }
        }
        let axis = |(length, [first, second]): (Dim, [&Dim; 2])| {
            Ok(Axis {
                length: self.size(&length)?,
                strides: [self.size(first)?, self.size(second)?],
            })
        };
        loops.into_iter().map(axis).collect()
    }

    /// `window` over the first input of `node`.
    pub(super) fn window(&mut self, node: &Node, window: &graph::Window) -> Result<Window> {
        let image = &self.graph[node.inputs[0]].shape;
        let mut along = |at: usize| -> Result<_> {
            let axis = &window.0[at];
            // The runtime takes positions on the padded image to be sizes.
            self.size(&(&axis.output * axis.stride + axis.taps * axis.dilation))?;
            Ok(WindowAxis {
                input: self.size(&image[at + 1])?,
                output: self.size(&axis.output)?,
                taps: axis.taps as u32,
                stride: axis.stride as u32,
                dilation: axis.dilation as u32,
                padding: [self.size(&axis.padding[0])?, self.size(&axis.padding[1])?],
            })
        };
        let axes = [along(0)?, along(1)?];
        Ok(Window { batch: self.size(&image[0])?, axes, channels: self.size(&image[3])? })
    }
}
