//! LSTM on 8-bit values, with 16-bit gates and cells.

use qmote_format::DType::I8;
use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{Layer, OutputQuantization, QOp, QTensor, multiplier};
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Id, Op, State, Weights, to_bytes};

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

/// The two kinds of state.
pub struct Memory {
    pub hidden: OutputQuantization,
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
    ///
    /// `layers` are those of the input and of the hidden state, with the gates of each unit side by
    /// side, and one factor for each gate.
    pub fn qlstm(
        &mut self,
        x: QTensor,
        time_major: bool,
        layers: [Layer; 2],
        memory: Memory,
    ) -> Result<Id> {
        let (output_stage, [fresh, recalled]) = (memory.hidden.output_stage, layers);
        let fresh = fresh.checked(x.zero, memory.hidden)?;
        let recalled = recalled.checked(output_stage.zero as i8, memory.hidden)?;
        ensure!(
            fresh.weights.zeros.is_none() && recalled.weights.zeros.is_none(),
            "its weights must be symmetric"
        );
        let sides =
            [&fresh, &recalled].map(|accumulators| &accumulators.requantization.multipliers);
        let gates = [0, 1, 2, 3].map(|gate| sides.map(|multipliers| multipliers[gate]));

        let (scale, unit) = (f64::from(memory.cell_scale), 0.5_f64.powi(15));
        let shift = scale.log2().round() as i32 + 12;
        ensure!(
            (scale.log2() + 12.0 - f64::from(shift)).abs() < 1e-3 && shift.abs() < 14,
            "the scale of its cell must be a power of two near 2^-12, not {scale}"
        );
        let factors = [unit, unit * unit / scale, unit * unit / f64::from(memory.hidden.scale)];
        let limit = (f64::from(memory.cell_clip) / scale) as i16;

        let mut shape = self.gemm_shape(x.id, &fresh.weights, None)?;
        let (batch, hidden) = (&shape[usize::from(time_major)], recalled.weights.depth);
        let batch =
            batch.fixed().ok_or_else(|| error!("its state needs a fixed batch, not {batch}"))?;
        shape[2] = hidden.into();
        let lstm = Lstm {
            time_major,
            zero: x.zero,
            gates,
            weights: [fresh.weights, recalled.weights],
            bias: fresh.requantization.bias,
            products: [multiplier(factors[0])?, multiplier(factors[1])?, multiplier(factors[2])?],
            clip: if memory.cell_clip > 0.0 { [-limit, limit] } else { [i16::MIN, i16::MAX] },
            cell_shifts: [shift, -shift].map(|shift| shift.max(0) as u16),
            output_stage,
        };
        let bytes = vec![3.into(), batch.into(), hidden.into()];
        let current = self.add(Op::Input, &[], I8, bytes.clone())?;
        let all = self.add(Op::Quantized(QOp::Lstm(lstm.into())), &[x.id, current], I8, shape)?;
        let initial =
            [0, 0, output_stage.zero as i8].map(|byte| vec![byte; batch * hidden]).concat();
        let next = self.add(Op::Second, &[all], I8, bytes)?;
        self.states.push(State { current, next, initial: to_bytes(&initial) });
        Ok(all)
    }
}
