//! Operations on each quantized value or pair of them.

use qmote_format::DType::{F32, I8, I16};
use qmote_format::instructions::QOperation;
use qmote_kernels::Quantization;
use qmote_kernels::quantized::{Multiplier, QPair};

use super::{OutputQuantization, QOp, QTensor, gain, multiplier};
use crate::error::Result;
use crate::graph::{Graph, Id, Op, Tensor};

/// The inputs of a sum are rounded to twice the larger scale, with this many more bits.
const SUM_BITS: u16 = 20;

/// What the sum of two tensors with these scales is rounded to, before it is requantized.
pub fn sum_resolution(scales: [f32; 2]) -> f64 {
    2.0 * f64::from(scales[0].max(scales[1])) / f64::from(1 << SUM_BITS)
}

impl Graph {
    /// Quantizes floats, with halves rounded away from 0.
    pub fn encode(&mut self, x: Id, quantization: Quantization) -> Result<Id> {
        self.expect(x, &[F32])?;
        let op = Op::Quantized(QOp::QuantizeTiesAway(quantization));
        self.each([x], |graph, [x], shape| graph.add(op, &[x], I8, shape))
    }

    /// The floats that quantized values stand for.
    pub fn decode(&mut self, x: QTensor) -> Result<Id> {
        if self[x.id].element == I16 {
            return self.decode_16(x.id, x.scale, 0);
        }
        let (scale, zero) = (self.scalar(x.scale)?, self.scalar(x.zero)?);
        self.dequantize([x.id, scale, zero], 0..0)
    }

    /// The floats that signed or unsigned values stand for, with a quantization for each index of
    /// `axis`.
    pub fn decode_channels(
        &mut self,
        values: Id,
        channels: &[Quantization],
        axis: usize,
    ) -> Result<Id> {
        let (scales, zeros): (Vec<_>, Vec<_>) =
            channels.iter().map(|it| (it.scale, it.zero)).unzip();
        let inputs = [
            self.with_sign(values, I8)?,
            self.constant(Tensor::vector(&scales))?,
            self.constant(Tensor::vector(&zeros))?,
        ];
        self.dequantize(inputs, axis..axis + 1)
    }

    /// Replaces each quantized value by `function` of it.
    pub fn look_up(&mut self, x: Id, function: impl Fn(i8) -> i8) -> Result<Id> {
        let table: [u8; 256] = std::array::from_fn(|byte| function(byte as i8) as u8);
        if table.iter().copied().eq(0..=u8::MAX) {
            return Ok(x);
        }
        self.each([x], |graph, [x], shape| {
            // Two tables in a row are one.
            let (source, table) = match &graph[x].op {
                Op::Quantized(QOp::Table(first)) => {
                    (graph[x].inputs[0], first.map(|byte| table[usize::from(byte)]))
                }
                _ => (x, table),
            };
            graph.add(Op::Quantized(QOp::Table(table.into())), &[source], I8, shape)
        })
    }

    /// An operation on two tensors that broadcast; without one, their sum.
    pub fn qbinary(
        &mut self,
        operation: Option<QOperation>,
        [a, b]: [QTensor; 2],
        output: OutputQuantization,
    ) -> Result<Id> {
        use QOperation::*;
        let [left, right, result] = [a.scale, b.scale, output.scale].map(f64::from);
        let common = 2.0 * left.max(right);
        let bits = if operation == Some(SquaredDifference) { 7 } else { SUM_BITS };
        let to_common =
            |scale: f64| multiplier(scale / common).map(|it| Multiplier { left: bits, ..it });
        let (unit, unused) = (common / f64::from(1 << bits), Multiplier::default());
        let (inputs, by) = match operation {
            None | Some(Sub) => ([to_common(left)?, to_common(right)?], gain(unit / result)?),
            Some(SquaredDifference) => {
                ([to_common(left)?, to_common(right)?], gain(unit * unit / result)?)
            }
            Some(Mul) => ([unused; 2], gain(left * right / result)?),
            Some(PRelu) => ([gain(left / result)?, unused], gain(left * right / result)?),
            // No quotient but 0 is below 1/255.
            Some(Div) => ([unused; 2], multiplier((left / (right * result)).min(65536.0))?),
            Some(Min | Max) => ([unused; 2], unused),
        };
        let zeros = [a.zero.into(), b.zero.into()];
        let pair = QPair { zeros, inputs, output: by, output_stage: output.output_stage };
        let op = operation.map_or(QOp::Add(pair), |operation| QOp::Binary(operation, pair));
        self.each([a.id, b.id], |graph, inputs, shape| {
            graph.add(Op::Quantized(op), &inputs, I8, shape)
        })
    }
}
