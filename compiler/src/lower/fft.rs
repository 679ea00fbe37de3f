//! Fourier transforms.

use qmote_format::DType::{I16, I32};
use qmote_format::instructions::{Fft, Q16Fft, Q32Fft, Transform};

use super::{Call, Lowering};
use crate::error::Result;
use crate::graph::{self, Node, volume};

impl Lowering<'_> {
    pub(super) fn fft(&mut self, node: &Node, fft: graph::Fft) -> Result<Call> {
        let [x, twiddles] = self.inputs_of(node);
        let transform = Transform {
            shape: self.matrix(&self.graph[node.inputs[0]])?,
            points: fft.points() as u32,
            is_real: fft.is_real.into(),
            is_inverse: fft.is_inverse.into(),
        };
        let is_single = volume(&node.shape[..node.shape.len() - 1]).largest() < 2;
        let rows_at_once = if is_single { 1 } else { self.target.fft_rows as u32 };
        Ok(match node.element {
            I16 => Call::Q16Fft(Q16Fft { transform, x, twiddles }),
            I32 => Call::Q32Fft(Q32Fft { transform, x, twiddles }),
            _ => Call::Fft(Fft { transform, rows_at_once, x, twiddles }),
        })
    }
}
