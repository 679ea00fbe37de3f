//! Recurrent layers. An instruction is one direction of one layer.

use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{DynamicGemmParams, DynamicRhs, FloatGemmParams, FloatRhs};
use crate::description::product;
use crate::{Bounds, Cost, Size, Unit};

records! {
    /// A recurrent layer whose state is floats.
    Recurrence {
        time_steps: Size,
        batch: Size,
        hidden: u32,
        /// A flag: from the last time step to the first.
        reverse: u32,
        /// A flag: a GRU's reset gate applies after its GEMM, and not before.
        reset_after: u32,
        /// A flag: with int8 weights, each row of the hidden state has its own range.
        per_row: u32,
        /// The largest magnitude of an LSTM's cell; 0 for no limit.
        cell_clip: f32,
    }

    /// An LSTM in int8, with 16-bit gates and cells.
    QLstmParams {
        time_steps: Size,
        batch: Size,
        depth: u32,
        hidden: u32,
        /// A flag: the first axis is time, and not the batch.
        time_major: u32,
        layout: u32,
        /// The lowest and the highest weight of each GEMM.
        bounds: [[i8; 2]; 2],
        /// That of the input.
        zero: i32,
        /// What takes each gate's two accumulators to 12 bits after the point.
        gates: [[Multiplier; 2]; 4],
        /// Of the forget gate times the cell.
        kept: Multiplier,
        /// Of the input gate times the candidate.
        added: Multiplier,
        /// Of the output gate times the tanh of the cell.
        shown: Multiplier,
        /// The lowest and the highest cell.
        clip: [i16; 2],
        /// To the left and to the right, below 14: what gives a cell 12 bits after the point.
        cell_shifts: [u16; 2],
        /// That of the hidden state.
        output_stage: OutputStage,
    }
}

groups! {
    /// What a recurrent layer runs over.
    Sequences {
        /// `[time_steps, batch, gates, hidden]`: what the layer's input adds, with its bias.
        gates: f32,
        /// `[states, batch, hidden]`
        state: f32,
        /// `[batch]`
        lengths: Option<i32>,
    }

    /// Int8 weights with no zero point.
    SymmetricWeights {
        weights: i8,
        column_sums: i32,
    }
}

impl Recurrence {
    /// The state and the gates; then quantized values, with a scale and a zero point for each row.
    fn second_bytes(&self, states: usize, is_int8: bool, bounds: Bounds) -> usize {
        let hidden = self.hidden as usize;
        let quantized = if is_int8 { hidden / 4 + 2 } else { 0 };
        let floats = product([hidden, states + 4]).saturating_add(quantized);
        product([bounds.of(self.batch), floats, size_of::<f32>()])
    }

    fn cost(&self, unit: Unit, gates: usize, bounds: Bounds) -> Cost {
        let ([time_steps, batch], hidden) =
            ([self.time_steps, self.batch].map(|size| bounds.of(size)), self.hidden as usize);
        Cost::new(unit, [time_steps, batch, hidden, product([gates, hidden])])
    }
}

instructions! {
    /// The gates are input, output, forget and candidate. The states are hidden and cell.
    Lstm = 68 => {
        parameters { recurrence: Recurrence, gemm: FloatGemmParams }
        inputs { sequences: Sequences, rhs: FloatRhs }
        output: f32,
        /// The last state, then `4 * hidden` floats of workspace for each sequence.
        second: |op, bounds, _| op.recurrence.second_bytes(2, false, bounds),
        cost: |op, bounds| op.recurrence.cost(Unit::FloatMacs, 4, bounds),
    }

    /// `Lstm` with int8 weights.
    DynamicLstm = 69 => {
        parameters { recurrence: Recurrence, gemm: DynamicGemmParams }
        inputs { sequences: Sequences, rhs: DynamicRhs }
        output: f32,
        /// As for `Lstm`, and `hidden + 5` more bytes for each sequence, in whole words.
        second: |op, bounds, _| op.recurrence.second_bytes(2, true, bounds),
        cost: |op, bounds| op.recurrence.cost(Unit::IntegerMacs, 4, bounds),
    }

    /// The first GEMM makes the update and reset gates, and the second the candidate.
    Gru = 70 => {
        parameters { recurrence: Recurrence, gemms: [FloatGemmParams; 2] }
        inputs { sequences: Sequences, rhs: [FloatRhs; 2] }
        output: f32,
        /// As for `Lstm`.
        second: |op, bounds, _| op.recurrence.second_bytes(1, false, bounds),
        cost: |op, bounds| op.recurrence.cost(Unit::FloatMacs, 3, bounds),
    }

    /// `Gru` with int8 weights.
    DynamicGru = 71 => {
        parameters { recurrence: Recurrence, gemms: [DynamicGemmParams; 2] }
        inputs { sequences: Sequences, rhs: [DynamicRhs; 2] }
        output: f32,
        /// As for `DynamicLstm`.
        second: |op, bounds, _| op.recurrence.second_bytes(1, true, bounds),
        cost: |op, bounds| op.recurrence.cost(Unit::IntegerMacs, 3, bounds),
    }

    /// Column `4 * j + g` of both GEMMs is gate `g` of unit `j`. The gates are input, forget,
    /// candidate and output.
    QLstm = 112 => {
        parameters { lstm: QLstmParams }
        inputs {
            /// The two axes, then `[depth]`.
            x: i8,
            /// The `i16` cells of `[batch, hidden]`, then the `i8` hidden state.
            state: i8,
            /// `[4 * hidden]`
            bias: i32,
            /// `[256]`: the sigmoid of `j / 24`, as a fraction of 2¹⁶.
            curve: u16,
            /// Of the input, and of the hidden state.
            rhs: [SymmetricWeights; 2],
        }
        output: i8,
        /// The last state, and from the next word on `32 * batch * hidden` bytes of workspace.
        second: |op, bounds, _| {
            let units = product([bounds.of(op.lstm.batch), op.lstm.hidden as usize]);
            product([35, units]).saturating_add(3) & !3
        },
        cost: |op, bounds| {
            let QLstmParams { time_steps, batch, depth, hidden, .. } = op.lstm;
            let [depth, columns] = [depth.saturating_add(hidden), hidden.saturating_mul(4)];
            let sizes = [bounds.of(time_steps), bounds.of(batch), depth as usize, columns as usize];
            Cost::new(Unit::IntegerMacs, sizes)
        },
    }
}
