//! Recurrent layers.

use qmote_format::instructions::{
    CellOperands, DynamicGemmParams, DynamicGru, DynamicLstm, DynamicRhs, FloatGemmParams,
    FloatRhs, Gru, Lstm, QLstm, QLstmCell, QLstmParams, Recurrence, Sequences,
};

use super::gemm::Right;
use super::weights::pack_int8;
use super::{Call, Encoder, Lowering, Place};
use crate::error::{Result, bail};
use crate::graph::{self, Cell, Dim, Epilogue, Matrix, Node, Weights, quantized};

impl Lowering<'_> {
    pub(super) fn recurrent(&mut self, node: &Node, op: &graph::Recurrence) -> Result<Call> {
        let batch = &node.shape[1];
        let recurrence = Recurrence {
            time_steps: self.size(&node.shape[0])?,
            batch: self.size(batch)?,
            hidden: op.hidden as u32,
            reverse: op.reverse.into(),
            reset_after: (op.cell == Cell::Gru { reset_after: true }).into(),
            per_row: op.per_row.into(),
            cell_clip: op.cell_clip,
        };
        let [gates, state, lengths] = self.inputs_of(node);
        let sequences = Sequences { gates, state, lengths: Some(lengths) };
        // The bias belongs to the last GEMM.
        let (plain, biased) =
            (Epilogue::NONE, Epilogue { bias: op.bias.clone(), ..Epilogue::NONE });
        Ok(match (op.cell, &op.matrices[..]) {
            (Cell::Lstm, [Matrix::Float(values)]) => {
                let (gemm, rhs) = self.float_gates(op, batch, values, &biased)?;
                Call::Lstm(Lstm { recurrence, gemm, sequences, rhs })
            }
            (Cell::Lstm, [Matrix::Int8(weights, scales)]) => {
                let (gemm, rhs) = self.int8_gates(op, batch, weights, scales, &biased)?;
                Call::DynamicLstm(DynamicLstm { recurrence, gemm, sequences, rhs })
            }
            (Cell::Gru { .. }, [Matrix::Float(gates), Matrix::Float(candidate)]) => {
                let first = self.float_gates(op, batch, gates, &plain)?;
                let second = self.float_gates(op, batch, candidate, &biased)?;
                let (gemms, rhs) = ([first.0, second.0], [first.1, second.1]);
                Call::Gru(Gru { recurrence, gemms, sequences, rhs })
            }
            (Cell::Gru { .. }, [Matrix::Int8(gates, by), Matrix::Int8(candidate, scales)]) => {
                let first = self.int8_gates(op, batch, gates, by, &plain)?;
                let second = self.int8_gates(op, batch, candidate, scales, &biased)?;
                let (gemms, rhs) = ([first.0, second.0], [first.1, second.1]);
                Call::DynamicGru(DynamicGru { recurrence, gemms, sequences, rhs })
            }
            _ => bail!("its weights do not fit its cell"),
        })
    }

    fn float_gates(
        &mut self,
        op: &graph::Recurrence,
        batch: &Dim,
        values: &[f32],
        epilogue: &Epilogue,
    ) -> Result<(FloatGemmParams, FloatRhs<Encoder>)> {
        let sizes = [batch, &op.hidden.into(), &Dim::from(values.len() / op.hidden)];
        self.float_layer(sizes, Right::Constant(values), epilogue)
    }

    fn int8_gates(
        &mut self,
        op: &graph::Recurrence,
        batch: &Dim,
        weights: &Weights,
        scales: &[f32],
        epilogue: &Epilogue,
    ) -> Result<(DynamicGemmParams, DynamicRhs<Encoder>)> {
        let groups = if op.per_row { batch.clone() } else { 1.into() };
        self.dynamic_layer([batch, &groups], weights, Some(scales), epilogue)
    }

    pub(super) fn qlstm_cell(&mut self, node: &Node, op: &quantized::Cell) -> Result<Call> {
        let &quantized::Cell { ref layers, gemms, sums, products, tables } = op;
        let (layout, [rows, hidden]) = (self.layout(), [1, 2].map(|at| &node.shape[at]));
        let depth = gemms[0].depth.max(gemms[1].depth) as usize;
        let [_, _, cell, bias] = self.inputs_of(node);
        Ok(Call::QLstmCell(QLstmCell {
            rows: self.size(rows)?,
            hidden: hidden.largest() as u32,
            layout: layout as u32,
            kernel_words: (self.target.kernel_words)([rows.largest(), depth, 4 * hidden.largest()])
                as u32,
            gemms,
            sums,
            products,
            tables,
            operands: [0, 1].map(|side| CellOperands {
                lhs: self.input(node, side),
                rhs: pack_int8(&layers[side].weights, layout),
                scales: layers[side]
                    .scales
                    .as_ref()
                    .map_or(Place::ABSENT, |it| Place::constant(&it.weights)),
            }),
            cell,
            bias: Some(bias),
        }))
    }

    pub(super) fn qlstm(&mut self, node: &Node, op: &quantized::Lstm) -> Result<Call> {
        let (layout, [kept, added, shown]) = (self.layout(), op.products);
        let [time_steps, batch] =
            [!op.time_major, op.time_major].map(|at| &node.shape[usize::from(at)]);
        let [depth, hidden] = op.weights.each_ref().map(|weights| weights.depth as u32);
        let lstm = QLstmParams {
            time_steps: self.size(time_steps)?,
            batch: self.size(batch)?,
            depth,
            hidden,
            time_major: op.time_major.into(),
            layout: layout as u32,
            bounds: op.weights.each_ref().map(|weights| weights.bounds()),
            zero: op.zero.into(),
            gates: op.gates,
            kept,
            added,
            shown,
            clip: op.clip,
            cell_shifts: op.cell_shifts,
            output_stage: op.output_stage,
        };
        let [x, state] = self.inputs_of(node);
        Ok(Call::QLstm(QLstm {
            lstm,
            x,
            state,
            bias: Place::constant(&op.bias),
            curve: Place::constant(&quantized::Lstm::curve()),
            rhs: op.weights.each_ref().map(|weights| pack_int8(weights, layout)),
        }))
    }
}
