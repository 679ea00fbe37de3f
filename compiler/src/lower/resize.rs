//! Linear interpolation.

use qmote_format::DType::*;
use qmote_format::instructions::{QResize, Resize, ResizeParams};
use qmote_kernels::resize::WEIGHT_BITS;

use super::call::Call;
use super::{Lowering, Place};
use crate::error::{Result, bail};
use crate::graph::{Node, Sample};

impl Lowering<'_> {
    pub(super) fn resize(&mut self, node: &Node, axes: &[Vec<Sample>; 2]) -> Result<Call> {
        let shape = &self.graph[node.inputs[0]].shape;
        let images = ResizeParams {
            batch: self.size(&shape[0])?,
            input: [1, 2].map(|axis| shape[axis].largest() as u32),
            output: axes.each_ref().map(|samples| samples.len() as u32),
            channels: self.size(&shape[3])?,
        };
        let samples = || axes.iter().flatten();
        let pixels = Place::constant(&Vec::from_iter(samples().flat_map(|it| it.pixels)));
        let weights = samples().flat_map(|it| [1.0 - it.share, it.share]);
        let x = self.input(node, 0);
        Ok(match node.element {
            F32 => {
                let weights = Place::constant(&Vec::from_iter(weights));
                Call::Resize(Resize { images, x, pixels, weights })
            }
            I8 => {
                let weights = weights.map(|it| (it * (1 << WEIGHT_BITS) as f32) as i32);
                let weights = Place::constant(&Vec::from_iter(weights));
                Call::QResize(QResize { images, x, pixels, weights })
            }
            F16 | U8 | I32 | I64 | I16 | Bool => {
                bail!("no instruction has it for {}", node.element)
            }
        })
    }
}
