//! From floats to quantized values and back.

use std::ops::Range;

use qmote_format::instructions::{
    ComputeQuantParams, Dequantize, FlipSign, Quantize, QuantizeTiesAway, Requantize,
};
use qmote_kernels::Quantization;

use super::{Call, Lowering, weights};
use crate::error::Result;
use crate::graph::quantized::Requantization;
use crate::graph::{Node, Op};

impl Lowering<'_> {
    pub(super) fn flip_sign(&mut self, node: &Node) -> Result<Call> {
        Ok(Call::FlipSign(FlipSign { length: self.count(&node.shape)?, x: self.input(node, 0) }))
    }

    pub(super) fn compute_quant_params(&mut self, node: &Node) -> Result<Call> {
        let shape = self.rows(&self.graph[node.inputs[0]].shape, node.shape.len())?;
        Ok(Call::ComputeQuantParams(ComputeQuantParams { shape, x: self.input(node, 0) }))
    }

    pub(super) fn quantize(&mut self, node: &Node, axes: Range<usize>) -> Result<Call> {
        let source = &self.graph[node.inputs[1]];
        let is_scanned = source.op == Op::ComputeQuantParams && source.inputs[0] == node.inputs[0];
        let (shape, [x, scales, zeros]) = (self.split(&node.shape, axes)?, self.inputs_of(node));
        Ok(Call::Quantize(Quantize { shape, may_hold_nan: (!is_scanned).into(), x, scales, zeros }))
    }

    pub(super) fn quantize_ties_away(&mut self, node: &Node, by: Quantization) -> Result<Call> {
        let (length, x) = (self.count(&node.shape)?, self.input(node, 0));
        let (scale, zero) = (by.scale, by.zero.into());
        Ok(Call::QuantizeTiesAway(QuantizeTiesAway { length, scale, zero, x }))
    }

    pub(super) fn dequantize(&mut self, node: &Node, axes: Range<usize>) -> Result<Call> {
        let (shape, [x, scales, zeros]) = (self.split(&node.shape, axes)?, self.inputs_of(node));
        Ok(Call::Dequantize(Dequantize { shape, x, scales, zeros }))
    }

    pub(super) fn requantize(&mut self, node: &Node, by: &Requantization) -> Result<Call> {
        Ok(Call::Requantize(Requantize {
            shape: self.matrix(node)?,
            output_stage: by.output_stage,
            accumulators: self.input(node, 0),
            requantization: weights::requantization(&by.bias, &by.multipliers),
        }))
    }
}
