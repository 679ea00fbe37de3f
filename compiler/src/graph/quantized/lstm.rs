//! LSTM on 8-bit values, with 16-bit gates and cells.

use qmote_format::DType::I8;
use qmote_kernels::Quantization;
use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::QTensor;
use crate::error::{Result, error};
use crate::graph::{Graph, Id, Op, State, TensorType, Weights, to_bytes};

/// The constants of the runtime's `QLstm`, which says what they mean.
#[derive(Debug, PartialEq)]
pub struct Lstm {
    pub time_major: bool,
    pub zero: i8,
    pub weights: [Weights; 2],
    pub bias: Vec<i32>,
    pub gates: [[Multiplier; 2]; 4],
    /// For what is kept, added and shown.
    pub products: [Multiplier; 3],
    pub clip: [i16; 2],
    pub cell_shifts: [u16; 2],
    pub output_stage: OutputStage,
}

/// An LSTM as a model states it. The type of its node has the quantization of the hidden state.
#[derive(Debug, PartialEq)]
pub struct StaticLstm {
    pub time_major: bool,
    /// Those of the input and of the hidden state, with the gates of each unit side by side.
    pub weights: [Weights; 2],
    /// For each column of those. A gate has one for all its units.
    pub scales: [Vec<f32>; 2],
    /// Accumulators of the input.
    pub bias: Vec<i32>,
    /// A power of two.
    pub cell_scale: f32,
    /// The largest cell; 0 for no limit.
    pub cell_clip: f32,
}

impl Lstm {
    /// The scale of a gate before its activation.
    pub const GATE_SCALE: f32 = 1.0 / 4096.0;

    /// The knots of the sigmoid. Each is raised by half of what the straight line to the next
    /// falls short, and the last is the largest value.
    pub fn curve() -> [u16; 256] {
        let sigmoid = |at: f64| 65536.0 / (1.0 + libm::exp(-at / 24.0));
        std::array::from_fn(|index| {
            let [start, middle, end] = [0.0, 0.5, 1.0].map(|offset| sigmoid(index as f64 + offset));
            let knot = start + (middle - (start + end) / 2.0) / 2.0;
            if index == 255 { u16::MAX } else { knot.round() as u16 }
        })
    }
}

impl Graph {
    /// The hidden state of each time step. The state carries over from run to run.
    pub fn static_lstm(
        &mut self,
        x: QTensor,
        lstm: StaticLstm,
        hidden: Quantization,
    ) -> Result<Id> {
        let mut shape = self.gemm_shape(x.id, &lstm.weights[0], None)?;
        let (batch, units) = (&shape[usize::from(lstm.time_major)], lstm.weights[1].depth);
        let batch =
            batch.fixed().ok_or_else(|| error!("its state needs a fixed batch, not {batch}"))?;
        shape[2] = units.into();
        // The two bytes of each cell, and then the hidden state.
        let bytes = vec![3.into(), batch.into(), units.into()];
        let inputs = [self.typed(x)?, self.add(Op::Input, &[], I8, bytes.clone())?];
        let of = TensorType { element: I8, shape, quantization: Some([hidden].into()) };
        let all = self.add_typed(Op::StaticLstm(lstm.into()), &inputs, of)?;
        let initial = [0, 0, hidden.zero].map(|byte| vec![byte; batch * units]).concat();
        let next = self.add(Op::Second, &[all], I8, bytes)?;
        self.states.push(State { current: inputs[1], next, initial: to_bytes(&initial) });
        Ok(all)
    }
}
