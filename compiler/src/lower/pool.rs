//! Pooling.

use qmote_format::Size;
use qmote_format::instructions::{
    CASCADE_BLOCK, LongPool, Pool, QPool, QPoolPart, Rows, WindowAxis,
};
use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{Call, Instruction, Lowering, Program};
use crate::error::Result;
use crate::graph::quantized::Merge;
use crate::graph::{Node, Pooling, Window};

/// If `instruction` sums one whole int8 image: the same in a form that can take a band at a time.
pub fn pool_in_parts(mut instruction: Instruction, program: &mut Program) -> Option<Instruction> {
    let op = *instruction.parameters_mut::<QPool>()?;
    let ([zero, one], window) = ([0, 1].map(Size::literal), op.window);
    let is_whole = |axis: &WindowAxis| {
        [axis.input, axis.output, axis.padding[0]] == [Size::literal(axis.taps as i32), one, zero]
            && axis.dilation == 1
    };
    if op.kind == QPool::MAXIMUM || window.batch != one || !window.axes.iter().all(is_whole) {
        return None;
    }
    let total = window.axes[0].taps * window.axes[1].taps;
    let call = Call::QPoolPart(QPoolPart {
        shape: Rows { rows: Size::literal(total as i32), columns: window.channels },
        earlier: 0,
        total,
        kind: op.kind,
        bias: op.bias,
        multiplier: op.multiplier,
        output_stage: op.output_stage,
        x: instruction.inputs.pop()?,
    });
    let [output, _] = instruction.outputs;
    let sums = program.buffer(output.bytes() * size_of::<i32>());
    Some(call.writing([output, sums], &instruction.name))
}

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
