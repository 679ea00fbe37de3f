//! Operations on each code or pair of codes, and softmax.

use qmote::ElementType::{F32, I8, I64};
use qmote::operators::FixedOperation;
use qmote_kernels::Quantization;
use qmote_kernels::fixed::{FixedPair, Multiplier};

use super::functions::{exp_of_negative, radius};
use super::{Coded, Fixed, Wanted, multiplier};
use crate::error::{Result, ensure};
use crate::graph::{Graph, Id, Op, Tensor};

impl Graph {
    /// Quantizes floats, with halves rounded away from 0.
    pub fn encode(&mut self, x: Id, quantization: Quantization) -> Result<Id> {
        self.expect(x, &[F32])?;
        let op = Op::Fixed(Fixed::Encode(quantization));
        self.each([x], |graph, [x], shape| graph.add(op, &[x], I8, shape))
    }

    /// The floats that codes stand for.
    pub fn decode(&mut self, x: Coded) -> Result<Id> {
        let (scale, zero) = (self.scalar(x.scale)?, self.scalar(x.zero)?);
        self.dequantize([x.id, scale, zero], 0..0)
    }

    /// The floats that signed or unsigned codes stand for, with a quantization for each index of
    /// `axis`.
    pub fn decode_channels(
        &mut self,
        codes: Id,
        channels: &[Quantization],
        axis: usize,
    ) -> Result<Id> {
        let (scales, zeros): (Vec<_>, Vec<_>) =
            channels.iter().map(|it| (it.scale, it.zero)).unzip();
        let inputs = [
            self.with_sign(codes, I8)?,
            self.constant(Tensor::vector(&scales))?,
            self.constant(Tensor::vector(&zeros))?,
        ];
        self.dequantize(inputs, axis..axis + 1)
    }

    /// Replaces each code by `function` of it.
    pub fn look_up(&mut self, x: Id, function: impl Fn(i8) -> i8) -> Result<Id> {
        let table: [u8; 256] = std::array::from_fn(|byte| function(byte as i8) as u8);
        if table.iter().copied().eq(0..=u8::MAX) {
            return Ok(x);
        }
        self.each([x], |graph, [x], shape| {
            // Two tables in a row are one.
            let (source, table) = match &graph[x].op {
                Op::Fixed(Fixed::Table(first)) => {
                    (graph[x].inputs[0], first.map(|byte| table[usize::from(byte)]))
                }
                _ => (x, table),
            };
            graph.add(Op::Fixed(Fixed::Table(table.into())), &[source], I8, shape)
        })
    }

    /// Floats that compare as TFLite Micro compares these codes: to the nearest 1/256.
    pub fn comparable(&mut self, x: Coded) -> Result<Id> {
        let by = (x.scale < 1.0).then(|| multiplier(x.scale.into())).transpose()?;
        let value = |byte: u8| {
            let fine = (i32::from(byte as i8) - i32::from(x.zero)) << 8;
            by.map_or(fine as f32 * x.scale, |by| by.apply(fine) as f32)
        };
        // A negative index counts from the end, so a code finds the value of its byte.
        let table = self.constant(Tensor::vector(&Vec::from_iter((0..=u8::MAX).map(value))))?;
        let indices = self.cast(x.id, I64)?;
        self.gather(table, indices, 0)
    }

    /// An operation on two tensors that broadcast; without one, their sum.
    pub fn fixed_binary(
        &mut self,
        operation: Option<FixedOperation>,
        [a, b]: [Coded; 2],
        output: Wanted,
    ) -> Result<Id> {
        use FixedOperation::*;
        let [left, right, result] = [a.scale, b.scale, output.scale].map(f64::from);
        // Sums are taken at twice the larger scale, with this many more bits.
        let (common, bits) =
            (2.0 * left.max(right), if operation == Some(SquaredDifference) { 7 } else { 20 });
        let to_common =
            |scale: f64| multiplier(scale / common).map(|it| Multiplier { left: bits, ..it });
        let (unit, unused) = (common / f64::from(1 << bits), Multiplier::default());
        let (inputs, factor) = match operation {
            None | Some(Sub) => ([to_common(left)?, to_common(right)?], unit / result),
            Some(SquaredDifference) => {
                ([to_common(left)?, to_common(right)?], unit * unit / result)
            }
            Some(Mul) => ([unused; 2], left * right / result),
            Some(PRelu) => ([multiplier(left / result)?, unused], left * right / result),
            Some(Div) => ([unused; 2], (a.scale / (b.scale * output.scale)).into()),
            Some(Min | Max) => ([unused; 2], 0.0),
        };
        let zeros = [a.zero.into(), b.zero.into()];
        let pair = FixedPair { zeros, inputs, output: multiplier(factor)?, coding: output.coding };
        let op = operation.map_or(Fixed::Add(pair), |operation| Fixed::Binary(operation, pair));
        self.each([a.id, b.id], |graph, inputs, shape| graph.add(Op::Fixed(op), &inputs, I8, shape))
    }

    /// Softmax of `beta * x` along the last axis, as codes with [`SOFTMAX`](Self::SOFTMAX).
    pub fn fixed_softmax(&mut self, x: Coded, beta: f32) -> Result<Id> {
        /// Differences are taken to a fixed-point form with this many bits before the point.
        const INTEGER_BITS: u32 = 5;
        ensure!(self.rank(x.id) > 0, "it needs an axis");
        let factor = f64::from(beta) * f64::from(x.scale) * f64::from(1 << (31 - INTEGER_BITS));
        // With a larger factor too, only the largest codes count.
        let to_fixed = multiplier(factor.min(f64::from((1 << 30) - 1)))?;
        let differences = 0..=radius(INTEGER_BITS, to_fixed).min(255);
        let exponential = |steps: i32| exp_of_negative(to_fixed.apply(-steps), INTEGER_BITS);
        let op = Fixed::Softmax(differences.map(exponential).collect());
        self.add(Op::Fixed(op), &[x.id], I8, self[x.id].shape.clone())
    }

    /// What the codes of a softmax or a sigmoid stand for.
    pub const SOFTMAX: Quantization = Quantization { scale: 1.0 / 256.0, zero: i8::MIN };
}
