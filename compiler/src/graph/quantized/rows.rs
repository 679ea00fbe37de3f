//! Operations along the last axis. Each gives values of a quantization of its own.

use std::sync::Arc;

use qmote_format::DType::I8;
use qmote_kernels::Quantization;
use qmote_kernels::quantized::Multiplier;

use super::functions::{exp_of_negative, radius};
use super::{QOp, QTensor, multiplier};
use crate::error::{Result, ensure};
use crate::graph::{Graph, Op};

/// For each number of steps below a row's largest value, its exponential; and what takes a step to
/// an exponent with 26 bits after the point.
pub(super) fn exponentials(step: f64) -> Result<(Arc<[i32]>, Multiplier)> {
    const INTEGER_BITS: u32 = 5;
    // With a larger factor too, only the largest values count.
    let factor = (step * f64::from(1 << (31 - INTEGER_BITS))).min(f64::from((1 << 30) - 1));
    let to_fixed = multiplier(factor)?;
    let differences = 0..=radius(INTEGER_BITS, to_fixed).min(255);
    let exponential = |steps: i32| exp_of_negative(to_fixed.apply(-steps), INTEGER_BITS);
    Ok((differences.map(exponential).collect(), to_fixed))
}

impl Graph {
    /// What the quantized values of a softmax stand for.
    pub const SOFTMAX: Quantization = Quantization { scale: 1.0 / 256.0, zero: i8::MIN };

    /// Softmax of `beta * x`.
    pub fn qsoftmax(&mut self, x: QTensor, beta: f32) -> Result<QTensor> {
        let (table, _) = exponentials(f64::from(beta) * f64::from(x.scale))?;
        self.along_rows(QOp::Softmax(table), x, Self::SOFTMAX)
    }

    pub fn qlog_softmax(&mut self, x: QTensor) -> Result<QTensor> {
        let (table, to_fixed) = exponentials(x.scale.into())?;
        let gives = Quantization { scale: 1.0 / 16.0, zero: i8::MAX };
        self.along_rows(QOp::LogSoftmax(table, to_fixed), x, gives)
    }

    /// Each row over its length.
    pub fn ql2_norm(&mut self, x: QTensor) -> Result<QTensor> {
        self.along_rows(QOp::L2Norm(x.zero), x, Quantization { scale: 1.0 / 128.0, zero: 0 })
    }

    fn along_rows(&mut self, op: QOp, x: QTensor, gives: Quantization) -> Result<QTensor> {
        ensure!(self.rank(x.id) > 0, "it needs an axis");
        Ok(QTensor::new(self.add(Op::Quantized(op), &[x.id], I8, self[x.id].shape.clone())?, gives))
    }
}
