//! Nodes that rescale each row by its own statistics.

use qmote_format::instructions::{LayerNorm, QL2Norm, QLogSoftmax, QSoftmax, RmsNorm, Softmax};
use qmote_kernels::quantized::Multiplier;

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{self, Node};

impl Lowering<'_> {
    pub(super) fn softmax(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::Softmax(Softmax { shape: self.matrix(node)?, x: self.input(node, 0) }))
    }

    pub(super) fn layer_norm(&mut self, node: &Node, norm: &graph::LayerNorm) -> Result<Call> {
        let (shape, epsilon, x) = (self.matrix(node)?, norm.epsilon, self.input(node, 0));
        let [scale, bias] = [&norm.scale, &norm.bias].map(|it| it.as_deref().map(Place::constant));
        Ok(match norm.centres {
            true => Call::LayerNorm(LayerNorm { shape, epsilon, x, scale, bias }),
            false => Call::RmsNorm(RmsNorm { shape, epsilon, x, scale, bias }),
        })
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
