//! Pooling.

use qmote_format::instructions::{CASCADE_BLOCK, LongPool, Pool, QPool};
use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{Call, Lowering};
use crate::error::Result;
use crate::graph::quantized::Merge;
use crate::graph::{Node, Pooling, Window};

impl Lowering<'_> {
    pub(super) fn pool(&mut self, node: &Node, window: &Window, pooling: Pooling) -> Result<Call> {
        let kind = match pooling {
            Pooling::Maximum => Pool::MAXIMUM,
            Pooling::Mean => Pool::MEAN,
            Pooling::MeanWithPadding => Pool::MEAN_WITH_PADDING,
        };
        let is_long = pooling != Pooling::Maximum && window.taps() > CASCADE_BLOCK;
        let (window, images) = (self.window(node, window)?, self.input(node, 0));
        Ok(match is_long {
            true => Call::LongPool(LongPool { window, kind, images }),
            false => Call::Pool(Pool { window, kind, images }),
        })
    }

    pub(super) fn qpool(
        &mut self,
        node: &Node,
        window: &Window,
        merge: Merge,
        output_stage: OutputStage,
    ) -> Result<Call> {
        let (kind, bias, multiplier) = match merge {
            Merge::Maximum => (QPool::MAXIMUM, 0, Multiplier::default()),
            Merge::Mean => (QPool::MEAN, 0, Multiplier::default()),
            Merge::Sum(bias, multiplier) => (QPool::SUM, bias, multiplier),
            Merge::ScaledMean(bias, multiplier) => (QPool::SCALED_MEAN, bias, multiplier),
        };
        let (window, images) = (self.window(node, window)?, self.input(node, 0));
        Ok(Call::QPool(QPool { window, kind, bias, multiplier, output_stage, images }))
    }
}
