//! Nodes that rescale each row by its own statistics.

use qmote_format::instructions::{LayerNorm, QL2Norm, QLogSoftmax, QSoftmax, Softmax};
use qmote_kernels::quantized::Multiplier;

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{self, Node};

impl Lowering<'_> {
    pub(super) fn softmax(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::Softmax(Softmax { shape: self.matrix(node)?, x: self.input(node, 0) }))
    }

    pub(super) fn layer_norm(&mut self, node: &Node, norm: &graph::LayerNorm) -> Result<Call> {
        Ok(Call::LayerNorm(LayerNorm {
            shape: self.matrix(node)?,
            epsilon: norm.epsilon,
            x: self.input(node, 0),
            scale: norm.scale.as_deref().map(Place::constant),
            bias: norm.bias.as_deref().map(Place::constant),
        }))
    }

    pub(super) fn qsoftmax(&mut self, node: &Node, exponentials: &[i32]) -> Result<Call> {
        let (shape, x) = (self.matrix(node)?, self.input(node, 0));
        Ok(Call::QSoftmax(QSoftmax { shape, x, exponentials: Place::constant(exponentials) }))
    }

    pub(super) fn qlog_softmax(
        &mut self,
        node: &Node,
        exponentials: &[i32],
        to_fixed: Multiplier,
    ) -> Result<Call> {
        let (shape, x) = (self.matrix(node)?, self.input(node, 0));
        let exponentials = Place::constant(exponentials);
        Ok(Call::QLogSoftmax(QLogSoftmax { shape, to_fixed, x, exponentials }))
    }

    pub(super) fn ql2_norm(&mut self, node: &Node, zero: i8) -> Result<Call> {
        let (shape, x) = (self.matrix(node)?, self.input(node, 0));
        Ok(Call::QL2Norm(QL2Norm { shape, zero: zero.into(), x }))
    }
}
