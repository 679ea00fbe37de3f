//! Statically quantized operations, which go from `i8` values to `i8` values in integers.
//!
//! Their builders turn scales into the integer multipliers and tables that the runtime uses, with
//! the roundings of TensorFlow Lite Micro's reference kernels.

mod activations;
mod elementwise;
mod functions;
mod gemm;
mod int16;
mod lstm;
mod pool;
mod rows;

use std::sync::Arc;

pub use activations::Activation;
pub use elementwise::sum_resolution;
pub use gemm::Layer;
pub use int16::{Layer16, Op16, Rescaling, clamp_16, gain_16};
pub use lstm::{Lstm, StaticLstm};
use qmote_format::instructions::{CellGemm, QOperation, RisingTable};
use qmote_kernels::Quantization;
use qmote_kernels::quantized::{Multiplier, OutputStage, QPair};

use super::{Id, Weights, Window};
use crate::error::{Result, decline_unless};

#[derive(Clone, Debug, PartialEq)]
pub enum QOp {
    /// Of rows, or of the windows of images.
    Gemm {
        layer: Arc<QLayer>,
        window: Option<Arc<Window>>,
    },
    /// The weights have a row for each tap.
    Depthwise {
        layer: Arc<QLayer>,
        window: Arc<Window>,
    },
    /// Of two batches of matrices, with these zero points. Leading axes broadcast.
    MatMul([i8; 2], Arc<Requantization>),
    /// Of `i32` accumulators.
    Requantize(Arc<Requantization>),
    Pool {
        merge: Merge,
        output_stage: OutputStage,
        window: Arc<Window>,
    },
    /// With broadcasting, like the next.
    Add(QPair),
    Binary(QOperation, QPair),
    /// Along the last axis, with these exponentials.
    Softmax(Arc<[i32]>),
    /// Along the last axis, with these exponentials and what takes a step to their exponents.
    LogSoftmax(Arc<[i32]>, Multiplier),
    /// Along the last axis, of quantized values with this zero point.
    L2Norm(i8),
    /// What each byte becomes.
    Table(Arc<[u8; 256]>),
    /// The same by one of several tables, which each column chooses.
    #[cfg_attr(not(feature = "calibrate"), expect(dead_code))]
    ChannelTable {
        choices: Arc<[u8]>,
        tables: Arc<[u8]>,
    },
    /// Of floats, with halves rounded away from 0.
    QuantizeTiesAway(Quantization),
    /// Of quantized values and a state. The second result is the last state.
    Lstm(Arc<Lstm>),
    /// Of the rows of two GEMMs, a cell, and perhaps a bias. It stacks the hidden state on the cell.
    Cell(Arc<Cell>),
}

impl QOp {
    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Gemm { window, .. } => window.as_deref(),
            Self::Depthwise { window, .. } | Self::Pool { window, .. } => Some(window),
            _ => None,
        }
    }
}

/// The constants of a GEMM.
#[derive(Debug, PartialEq)]
pub struct QLayer {
    /// The zero point of the input.
    pub zero: i8,
    pub weights: Weights,
    pub requantization: Requantization,
    pub scales: Option<Scales>,
}

/// What the multipliers of a layer were made from.
#[derive(Debug, PartialEq)]
pub struct Scales {
    /// Of each column.
    pub weights: Vec<f32>,
    /// The scale of the input over that of the output.
    pub ratio: f64,
}

/// The constants of a `QLstmCell`.
#[derive(Debug, PartialEq)]
pub struct Cell {
    pub layers: [Arc<QLayer>; 2],
    pub gemms: [CellGemm; 2],
    pub sums: [QPair; 3],
    pub products: [QPair; 3],
    pub tables: [RisingTable; 3],
}

/// How each column's accumulator becomes a quantized value.
#[derive(Debug, PartialEq)]
pub struct Requantization {
    pub bias: Vec<i32>,
    pub multipliers: Vec<Multiplier>,
    pub output_stage: OutputStage,
}

/// How the taps of a window become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    Maximum,
    Mean,
    /// The sum plus a bias, times a multiplier.
    Sum(i32, Multiplier),
    /// The mean plus a bias, with 8 bits after the point, times a multiplier.
    ScaledMean(i32, Multiplier),
}

/// A tensor of `i8` values, and what they stand for.
#[derive(Clone, Copy)]
pub struct QTensor {
    pub id: Id,
    pub scale: f32,
    pub zero: i8,
}

impl QTensor {
    pub fn new(id: Id, Quantization { scale, zero }: Quantization) -> Self {
        Self { id, scale, zero }
    }

    pub fn quantization(self) -> Quantization {
        Quantization { scale: self.scale, zero: self.zero }
    }

    /// What takes the zero points out of a sum of `count` values.
    pub fn centring_bias(self, count: usize) -> i32 {
        (count as i32).wrapping_mul(-i32::from(self.zero))
    }
}

/// The quantized values that an operation must give.
#[derive(Clone, Copy)]
pub struct OutputQuantization {
    pub scale: f32,
    pub output_stage: OutputStage,
}

impl OutputQuantization {
    /// Those that stand for values from `low` to `high`.
    pub fn new(Quantization { scale, zero }: Quantization, [low, high]: [f32; 2]) -> Self {
        let value = |value: f32| (f32::from(zero) + (value / scale).round()) as i8;
        Self {
            scale,
            output_stage: OutputStage { zero: zero.into(), low: value(low), high: value(high) },
        }
    }
}

/// What takes an accumulator to the scale of the output.
pub fn factor([input, weights, output]: [f32; 3]) -> f64 {
    f64::from(input) * f64::from(weights) / f64::from(output)
}

/// The multiplier of whole numbers whose results become quantized values. Any factor above 256
/// takes all but 0 past every int8 value, so one that large is lowered, which keeps its shift from
/// wrapping.
pub fn gain(real: f64) -> Result<Multiplier> {
    multiplier(if real > 256.0 { 256.0 } else { real })
}

/// The multiplier nearest to `real`, which is not negative. One below 2^-32 is 0.
pub fn multiplier(real: f64) -> Result<Multiplier> {
    decline_unless!((0.0..2_f64.powi(30)).contains(&real), "its scales need a factor of {real:e}");
    let (fraction, exponent) = libm::frexp(real);
    let (fraction, exponent) = match (fraction * 2_f64.powi(31)).round() as i64 {
        0x8000_0000 => (1 << 30, exponent + 1),
        fraction => (fraction as i32, exponent),
    };
    Ok(if exponent < -31 {
        Multiplier::default()
    } else {
        Multiplier::new(fraction, exponent as i8)
    })
}
