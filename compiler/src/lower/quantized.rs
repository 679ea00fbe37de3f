//! Statically quantized operations.

use qmote::format::parameters::Count;
use qmote::format::quantized::{
    Encode, QBinary, QDepthwise, QGemm, QL2Norm, QLogSoftmax, QPool, QSoftmax, Requantize,
};
use qmote::operators::Operator;
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{COLUMN_BLOCK, Layout};

use super::product::{pack_int8, per_column};
use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::quantized::{Merge, QOp, Sums};
use crate::graph::{Id, Node, Window, volume};

/// A host keeps about this many sums at a time, in its level 1 cache.
const HOST_SUMS: usize = 3 * 1024;
/// It takes rows in multiples of this, which are whole tiles for every kernel.
const ROW_BLOCK: usize = 24;

impl Lowering<'_> {
    pub(super) fn fixed(&mut self, id: Id, node: &Node, fixed: &QOp) -> Result<Call> {
        let (mut inputs, last_axis) = (self.places(node), node.shape.len().saturating_sub(1));
        Ok(match *fixed {
            QOp::Product { ref sums, ref window } => self.qgemm(node, sums, window.as_deref())?,
            QOp::Depthwise { ref sums, ref window } => {
                let (by, window) = (&sums.requantization, self.window(node, window)?);
                inputs.extend(requantization(&by.bias, &by.multipliers));
                inputs.push(Place::constant(&sums.weights.values));
                let record =
                    QDepthwise { window, zero: sums.zero.into(), output_stage: by.output_stage };
                Call::new(Operator::QDepthwise, record, inputs)
            }
            QOp::Requantize(ref by) => {
                inputs.extend(requantization(&by.bias, &by.multipliers));
                let shape = self.rows(&node.shape, last_axis)?;
                Call::new(
                    Operator::Requantize,
                    Requantize { shape, output_stage: by.output_stage },
                    inputs,
                )
            }
            QOp::Pool { merge, output_stage, ref window } => {
                let (kind, bias, multiplier) = match merge {
                    Merge::Maximum => (QPool::MAXIMUM, 0, Multiplier::default()),
                    Merge::Mean => (QPool::MEAN, 0, Multiplier::default()),
                    Merge::Sum(bias, multiplier) => (QPool::SUM, bias, multiplier),
                    Merge::ScaledMean(bias, by) => (QPool::SCALED_MEAN, bias, by),
                };
                let window = self.window(node, window)?;
                let record = QPool { window, kind, bias, multiplier, output_stage };
                Call::new(Operator::QPool, record, inputs)
            }
            QOp::Add(mut pair) => {
                let swap = self.gains_by_swapping(id, node);
                if swap {
                    pair.zeros.reverse();
                    pair.inputs.reverse();
                }
                self.on_pairs(node, Call::new(Operator::QAdd, pair, inputs), swap)?
            }
            QOp::Binary(operation, pair) => {
                let record = QBinary { operation: operation as u32, pair };
                self.on_pairs(node, Call::new(Operator::QBinary, record, inputs), false)?
            }
            QOp::Softmax(ref exponentials) => {
                inputs.push(Place::constant(exponentials));
                let record = QSoftmax { shape: self.rows(&node.shape, last_axis)? };
                Call::new(Operator::QSoftmax, record, inputs).in_place()
            }
            QOp::LogSoftmax(ref exponentials, to_fixed) => {
                inputs.push(Place::constant(exponentials));
                let record = QLogSoftmax { shape: self.rows(&node.shape, last_axis)?, to_fixed };
                Call::new(Operator::QLogSoftmax, record, inputs).in_place()
            }
            QOp::L2Norm(zero) => {
                let record =
                    QL2Norm { shape: self.rows(&node.shape, last_axis)?, zero: zero.into() };
                Call::new(Operator::QL2Norm, record, inputs).in_place()
            }
            QOp::Table(ref table) => {
                inputs.push(Place::constant(&table[..]));
                let record = Count { length: self.count(&node.shape)? };
                Call::new(Operator::Table, record, inputs).in_place()
            }
            QOp::Lstm(ref lstm) => self.qlstm(node, lstm)?,
            QOp::Encode(by) => {
                let length = self.count(&node.shape)?;
                let record = Encode { length, scale: by.scale, zero: by.zero.into() };
                Call::new(Operator::Encode, record, inputs)
            }
        })
    }

    fn qgemm(&mut self, node: &Node, sums: &Sums, window: Option<&Window>) -> Result<Call> {
        let (&Sums { zero, ref weights, requantization: ref by }, layout) = (sums, self.layout());
        let rows = volume(&node.shape[..node.shape.len() - 1]);
        let [packed, mut column_sums, _] = pack_int8(weights, layout);

        // The kernels of phones and hosts need the sums and the true zero point. For a board the
        // bias takes both in, which saves flash and time.
        let (mut bias, is_folded) = (by.bias.clone(), layout != Layout::Nr16Kr4);
        if is_folded {
            column_sums = Place::ABSENT;
            for (column, bias) in bias.iter_mut().enumerate() {
                let sum = weights.column(column).fold(0, i32::wrapping_add);
                *bias = bias.wrapping_sub(sum.wrapping_mul(zero.into()));
            }
        }
        let spare = match self.target.is_board() {
            // Cores without vectors widen three rows at a time to 16 bits.
            true if layout == Layout::Nr4Kr4 && rows.largest() >= 3 => {
                (6 * weights.depth.div_ceil(4)).max(COLUMN_BLOCK)
            }
            true => COLUMN_BLOCK,
            false => {
                let height = (HOST_SUMS / weights.columns / ROW_BLOCK).max(1) * ROW_BLOCK;
                (height.min(rows.largest()) * weights.columns).max(COLUMN_BLOCK)
            }
        };
        let record = QGemm {
            rows: self.size(&rows)?,
            depth: weights.depth as u32,
            columns: weights.columns as u32,
            layout: layout as u16,
            bounds: weights.bounds(),
            zero: if is_folded { 0 } else { zero.into() },
            padding: zero.into(),
            output_stage: by.output_stage,
            spare: spare as u32,
        };
        let mut inputs = self.places(node);
        inputs.extend(requantization(&bias, &by.multipliers));
        inputs.extend([packed, column_sums]);

        let image = &self.graph[node.inputs[0]].shape;
        let (call, unfolded) = match window.filter(|window| !window.is_pointwise(image)) {
            None => (Call::new(Operator::QGemm, record, inputs), 0),
            Some(window) => {
                let call = Call::new(Operator::QConv, self.window(node, window)?, inputs);
                (call.then(&[record]), self.unfolded_bytes(node, window))
            }
        };
        Ok(Call { second: self.workspace(unfolded.saturating_add(4 * spare))?, ..call })
    }
}

/// The biases, the fractions and the shifts.
fn requantization(bias: &[i32], multipliers: &[Multiplier]) -> [Place; 3] {
    let (columns, each) = (bias.len(), || multipliers.iter());
    [
        per_column(bias.iter().copied(), columns),
        per_column(each().map(|it| it.fraction), columns),
        per_column(each().map(|it| it.left as i8 - it.right as i8), columns),
    ]
}
