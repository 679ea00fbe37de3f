//! Operations on 16-bit values, whose zero point is 0.

use std::sync::Arc;

use qmote_format::DType::{self, *};
use qmote_format::instructions::{Q16Stage, RescaleParams};
use qmote_kernels::int16::{Q16Operation, Q16Pair};
use qmote_kernels::quantized::Multiplier;

use super::rows::exponentials;
use super::{Merge, QTensor, multiplier};
use crate::error::Result;
use crate::graph::{Binary, Bounds, Graph, Id, Op, Weights, Window};

/// Each stands for the instruction that it names, which says what its constants mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Op16 {
    Conv {
        layer: Arc<Layer16>,
        window: Arc<Window>,
    },
    Depthwise {
        layer: Arc<Layer16>,
        window: Arc<Window>,
    },
    /// Of `[.., rows, depth]` and `[.., columns, depth]`. Leading axes broadcast.
    MatMul(Multiplier),
    /// Of `[batch, rows, depth]` and `[rows, depth]`.
    Dot,
    Pool {
        merge: Merge,
        window: Arc<Window>,
    },
    /// With broadcasting.
    Binary(Q16Operation, Q16Pair),
    /// Of `i32`.
    Rescale(RescaleParams),
    Quantize {
        scale: f32,
        zero: i32,
    },
    Curve {
        is_tanh: bool,
        factor: u32,
        shift: u32,
    },
    Rsqrt(Multiplier),
    Table(Arc<[i16]>),
    Softmax(Multiplier, Arc<[i16]>),
    /// Of 8-bit values, with these exponentials.
    SoftmaxOfBytes(Arc<[i32]>),
}

impl Op16 {
    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Conv { window, .. }
            | Self::Depthwise { window, .. }
            | Self::Pool { window, .. } => Some(window),
            _ => None,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Conv { .. } => "Q16Conv",
            Self::Depthwise { .. } => "Q16Depthwise",
            Self::MatMul(_) => "Q16MatMul",
            Self::Dot => "Q16Dot",
            Self::Pool { .. } => "Q16Pool",
            Self::Binary(..) => "Q16Binary",
            Self::Rescale(_) => "Rescale",
            Self::Quantize { .. } => "Q16Quantize",
            Self::Curve { is_tanh: false, .. } => "Q16Sigmoid",
            Self::Curve { is_tanh: true, .. } => "Q16Tanh",
            Self::Rsqrt(_) => "Q16Rsqrt",
            Self::Table(_) => "Q16Table",
            Self::Softmax(..) => "Q16Softmax",
            Self::SoftmaxOfBytes(_) => "QSoftmaxTo16",
        }
    }
}

/// The constants of a layer, with a value for each column. The weights are symmetric.
#[derive(Debug, PartialEq)]
pub struct Layer16 {
    pub weights: Weights,
    pub bias: Vec<i64>,
    pub multipliers: Vec<Multiplier>,
    pub stage: Q16Stage,
}

impl Layer16 {
    /// The bias, and the multipliers with 15 bits in their fractions, if 32 bits hold each accumulator
    /// and one rounding of such a multiplier gives the layer's bits.
    pub fn in_32_bits(&self) -> Option<(Vec<i32>, Vec<Multiplier>)> {
        let column = |(at, (&bias, by)): (usize, (&i64, &Multiplier))| {
            let reach = 32768 * self.weights.column(at).map(|it| i64::from(it.abs())).sum::<i64>();
            let fraction = (((by.fraction >> 15) + 1) >> 1).min(0x7fff) << 16;
            let right = if fraction == 0 { 2 } else { by.right };
            let fits = i32::try_from(bias.abs() + reach).is_ok() || fraction == 0;
            (fits && right >= 2).then_some((bias as i32, Multiplier { fraction, left: 0, right }))
        };
        let columns = self.bias.iter().zip(&self.multipliers).enumerate();
        columns.map(column).collect::<Option<_>>().filter(|_| self.stage.rounds_twice == 0)
    }
}

/// From integers with one scale and zero point to those with another.
pub struct Rescaling {
    pub factor: f64,
    pub zeros: [i32; 2],
    pub to: DType,
}

/// [`gain`](super::gain) for results of 16 bits.
pub fn gain_16(real: f64) -> Result<Multiplier> {
    multiplier(if real > 65536.0 { 65536.0 } else { real })
}

/// The values of this scale that stand for `bounds`.
pub fn clamp_16(scale: f32, bounds: Bounds) -> [i16; 2] {
    bounds.map(|end| (end / scale).round() as i16)
}

impl Graph {
    /// An operation on each element, or on each pair of elements.
    pub fn each_16<const N: usize>(
        &mut self,
        op: Op16,
        inputs: [Id; N],
        element: DType,
    ) -> Result<Id> {
        self.each(inputs, |graph, inputs, shape| graph.add(Op::Int16(op), &inputs, element, shape))
    }

    /// Quantizes floats, with halves rounded away from 0.
    pub fn encode_16(&mut self, x: Id, scale: f32, zero: i32) -> Result<Id> {
        self.expect(x, &[F32])?;
        self.each_16(Op16::Quantize { scale, zero }, [x], I16)
    }

    pub fn decode_16(&mut self, x: Id, scale: f32, zero: i32) -> Result<Id> {
        let mut steps = self.cast(x, F32)?;
        if zero != 0 {
            steps = self.with_float(Binary::Sub, steps, zero as f32)?;
        }
        self.with_float(Binary::Mul, steps, scale)
    }

    /// It saturates at the ends of the new type.
    pub fn rescale(&mut self, x: Id, Rescaling { factor, zeros, to }: Rescaling) -> Result<Id> {
        let clamp = match to {
            I8 => [i8::MIN.into(), i8::MAX.into()],
            U8 => [0, u8::MAX.into()],
            I16 => [i16::MIN.into(), i16::MAX.into()],
            I32 | I64 | F32 | F16 | Bool => [i32::MIN, i32::MAX],
        };
        let by = if to == I32 { multiplier(factor)? } else { gain_16(factor)? };
        if (self[x].element, to, zeros) == (I16, I16, [0; 2]) {
            return self.rescale_sides(x, [factor; 2], [i16::MIN, i16::MAX]);
        }
        let (op, x) =
            (Op16::Rescale(RescaleParams { zeros, multiplier: by, clamp }), self.cast(x, I32)?);
        self.each_16(op, [x], I32).and_then(|y| self.cast(y, to))
    }

    /// Of 16-bit values, with one factor for those that are not negative, and one for the others.
    pub fn rescale_sides(&mut self, x: Id, factors: [f64; 2], clamp: [i16; 2]) -> Result<Id> {
        if factors == [1.0; 2] && clamp == [i16::MIN, i16::MAX] {
            return Ok(x);
        }
        let multipliers = [gain_16(factors[0])?, Multiplier::default(), gain_16(factors[1].abs())?];
        let op = Op16::Binary(Q16Operation::PRelu, Q16Pair { multipliers, clamp });
        let sign = self.scalar(factors[1].signum() as i16)?;
        self.each_16(op, [x, sign], I16)
    }

    /// The softmax of 8-bit values, in steps of 2^-16 from the lowest 16-bit one.
    pub fn softmax_to_16(&mut self, x: QTensor, beta: f32) -> Result<Id> {
        let (table, _) = exponentials(f64::from(beta) * f64::from(x.scale))?;
        self.add(Op::Int16(Op16::SoftmaxOfBytes(table)), &[x.id], I16, self[x.id].shape.clone())
    }
}
