//! Layers that relate the elements of a sequence: attention and recurrence.

use qmote::format::parameters::{Attention, Heads, Masking, Recurrent};
use qmote::format::quantized::QLstm;
use qmote::operators::{Operator, QUERY_BLOCK};
use qmote_kernels::COLUMN_BLOCK;

use super::product::{Right, pack_int8};
use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::quantized::Lstm;
use crate::graph::{self, Cell, Dim, Epilogue, Matrix, Node, Recurrence};

impl Lowering<'_> {
    pub(super) fn attention(&mut self, node: &Node, attention: &graph::Attention) -> Result<Call> {
        let graph::Attention { keys, depth, scale, views, mask_replaces, zeroes_nan } = attention;
        let [batch, queries, heads, width] = [0, 1, 2, 3].map(|axis| &node.shape[axis]);
        let mut operands = [bytemuck::Zeroable::zeroed(); 4];
        for (operand, view) in operands.iter_mut().zip(views) {
            let [batch, head, row] = [0, 1, 2].map(|axis| self.size(&view.strides[axis]));
            *operand = Heads { offset: self.size(&view.offset)?, strides: [batch?, head?, row?] };
        }
        let record = Attention {
            batch: self.size(batch)?,
            heads: self.size(heads)?,
            queries: self.size(queries)?,
            keys: self.size(keys)?,
            depth: self.size(depth)?,
            width: self.size(width)?,
            scale: *scale,
            operands,
        };
        let block = queries.largest().min(if self.target.is_board() { 1 } else { QUERY_BLOCK });
        let each_key = (depth.largest() + width.largest() + block) * size_of::<f32>();
        let second =
            self.workspace(keys.largest().next_multiple_of(COLUMN_BLOCK).saturating_mul(each_key))?;
        let call = Call { second, ..Call::new(Operator::Attention, record, self.places(node)) };
        if !mask_replaces && !zeroes_nan {
            return Ok(call);
        }
        let masking =
            Masking { replaces: (*mask_replaces).into(), zeroes_nan: (*zeroes_nan).into() };
        Ok(Call { operator: Operator::MaskedAttention, ..call.then(&[masking]) })
    }

    pub(super) fn recurrent(&mut self, node: &Node, recurrence: &Recurrence) -> Result<Call> {
        let &Recurrence { cell, hidden, reverse, per_row, cell_clip, ref matrices, ref bias } =
            recurrence;
        let (batch, is_int8) = (&node.shape[1], matches!(matrices[0], Matrix::Int8(..)));
        let record = Recurrent {
            steps: self.size(&node.shape[0])?,
            batch: self.size(batch)?,
            hidden: hidden as u32,
            reverse: reverse.into(),
            reset_after: (cell == Cell::Gru { reset_after: true }).into(),
            per_row: per_row.into(),
            cell_clip,
        };
        let operator = match (cell, is_int8) {
            (Cell::Lstm, false) => Operator::Lstm,
            (Cell::Lstm, true) => Operator::LstmInt8,
            (Cell::Gru { .. }, false) => Operator::Gru,
            (Cell::Gru { .. }, true) => Operator::GruInt8,
        };
        let mut call = Call::new(operator, record, self.places(node));
        call.inputs.resize(3, Place::ABSENT);
        for (index, matrix) in matrices.iter().enumerate() {
            let bias = bias.clone().filter(|_| index + 1 == matrices.len());
            let epilogue = Epilogue { bias, ..Epilogue::NONE };
            let product = match matrix {
                Matrix::Float(values) => {
                    let sizes = [batch, &hidden.into(), &Dim::from(values.len() / hidden)];
                    self.float_layer(sizes, Right::Constant(values), &epilogue)?
                }
                Matrix::Int8(weights, scales) => {
                    let groups = if per_row { batch.clone() } else { 1.into() };
                    self.int8_layer([batch, &groups], weights, Some(scales), &epilogue)?
                }
            };
            call.inputs.extend(product.inputs);
            call = call.then(&product.parameters);
        }

        // The state and the gates; then codes, with a scale and a zero point for each row.
        let floats =
            hidden * (cell.states() + 4) + if is_int8 { (hidden + 1).div_ceil(4) + 1 } else { 0 };
        Ok(Call { second: self.workspace(batch.largest() * floats * size_of::<f32>())?, ..call })
    }

    pub(super) fn qlstm(&mut self, node: &Node, lstm: &Lstm) -> Result<Call> {
        let (layout, [kept, added, shown]) = (self.layout(), lstm.products);
        let [steps, batch] =
            [!lstm.time_major, lstm.time_major].map(|at| &node.shape[usize::from(at)]);
        let [depth, hidden] = lstm.weights.each_ref().map(|weights| weights.depth);
        let record = QLstm {
            steps: self.size(steps)?,
            batch: self.size(batch)?,
            depth: depth as u32,
            hidden: hidden as u32,
            time_major: lstm.time_major.into(),
            layout: layout as u32,
            bounds: lstm.weights.each_ref().map(|weights| weights.bounds()),
            zero: lstm.zero.into(),
            gates: lstm.gates,
            kept,
            added,
            shown,
            clip: lstm.clip,
            cell_shifts: lstm.cell_shifts,
            output_stage: lstm.output_stage,
        };
        let mut inputs = self.places(node);
        inputs.extend([Place::constant(&lstm.bias), Place::constant(&Lstm::curve())]);
        inputs.extend(lstm.weights.iter().flat_map(|it| pack_int8(it, layout).into_iter().take(2)));
        // The state, then two sums for each gate.
        let units = batch.largest() * hidden;
        let second =
            self.workspace((3 * units).next_multiple_of(4) + 8 * units * size_of::<i32>())?;
        Ok(Call { second, ..Call::new(Operator::QLstm, record, inputs) })
    }
}
