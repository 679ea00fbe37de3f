//! LSTM in int8, with 16-bit gates and cells.

use qmote_format::instructions::{QLstm, QLstmParams};
use qmote_kernels::{Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};
use crate::sizes::volume;

fn saturate(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), i16::MAX.into())
}

/// The sigmoid of `index / 24` with 16 bits after the point.
#[derive(Clone, Copy)]
pub struct Curve<'a>(pub &'a [u16; 256]);

impl Curve<'_> {
    /// The curve at `|x| / 2^BITS`, times `2^BITS`; `None` past its end.
    #[inline(always)]
    fn at<const BITS: u32>(self, x: i32) -> Option<i32> {
        let (index, rest) = (x.unsigned_abs() >> BITS, x.unsigned_abs() % (1 << BITS));
        let [low, high] = self.0.get(index as usize..)?.first_chunk()?.map(i32::from);
        Some((low << BITS) + rest as i32 * (high - low))
    }

    /// From three times a number with 12 bits after the point to 15, like the next.
    #[inline(always)]
    pub fn sigmoid(self, tripled: i32) -> i32 {
        let upper = (self.at::<9>(tripled).unwrap_or(0x7fff << 10) + (1 << 9)) >> 10;
        if tripled < 0 { (1 << 15) - upper } else { upper }
    }

    #[inline(always)]
    pub fn tanh(self, tripled: i32) -> i32 {
        let upper = (self.at::<8>(tripled).unwrap_or(0xffff << 8) - (1 << 23) + (1 << 7)) >> 8;
        if tripled < 0 { -upper } else { upper }
    }
}

/// Advances one unit, from what the input and the hidden state add to each of its gates.
#[inline(always)]
fn advance(lstm: &QLstmParams, curve: Curve, sums: [[i32; 2]; 4], cell: &mut i16) -> i8 {
    let [input, forget, candidate, output] = core::array::from_fn(|gate| {
        let side = |side: usize| saturate(lstm.gates[gate][side].apply(sums[gate][side]));
        saturate(side(0) + side(1))
    });
    let kept = saturate(lstm.kept.apply(curve.sigmoid(3 * forget) * i32::from(*cell)));
    let added = saturate(lstm.added.apply(curve.sigmoid(3 * input) * curve.tanh(3 * candidate)));
    *cell = (kept + added).min(lstm.clip[1].into()).max(lstm.clip[0].into()) as i16;

    let [left, right] = lstm.cell_shifts.map(|shift| u32::from(shift % 14));
    let tripled = (((3 * i32::from(*cell)) << left) + (1 << right >> 1)) >> right;
    lstm.output_stage.apply(lstm.shown.apply(curve.tanh(tripled) * curve.sigmoid(3 * output)))
}

/// Side 0 is the GEMM of the input, and side 1 that of the hidden state.
fn multiply(
    op: Op<QLstm>,
    context: &Context,
    side: usize,
    values: Matrix<i8>,
    sums: &mut [u32],
) -> Outcome {
    let (lstm, rhs) = (&op.lstm, op.rhs().each()[side]);
    let columns = volume(&[4, lstm.hidden as usize])?;
    let weights = Weights {
        layout: Layout::from_code(lstm.layout).ok_or(Damaged)?,
        columns,
        values: context.whole(rhs.weights())?,
        lowest: lstm.bounds[side][0],
        highest: lstm.bounds[side][1],
        column_sums: context.whole(rhs.column_sums())?,
        zeros: None,
    };
    let zero = [[lstm.zero, lstm.output_stage.zero.into()][side] as i8];
    let gemm = Int8Gemm::new(values, PerRow(&zero), weights, None).ok_or(Damaged)?;
    let sums = MatrixMut::new(sums, values.rows(), columns, columns).ok_or(Damaged)?;
    context.kernels.gemm(&gemm, sums);
    Ok(())
}

impl Run for QLstm {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, mut workspace: Output) -> Outcome {
        let lstm = &op.lstm;
        let (steps, batch) = (context.sizes.get(lstm.time_steps)?, context.sizes.get(lstm.batch)?);
        let (depth, size) = (lstm.depth as usize, lstm.hidden as usize);
        let (input, output) =
            (context.input(op.x(), &[steps, batch, depth])?, output.shaped(&[steps, batch, size])?);
        let (bias, curve) =
            (context.input(op.bias(), &[4, size])?, context.whole(op.curve())?.first_chunk());
        let (curve, units) = (Curve(curve.ok_or(Damaged)?), volume(&[batch, size])?);

        let state = workspace.take::<u32>(&[volume(&[3, units])?.div_ceil(4)])?;
        let state: &mut [i8] = bytemuck::cast_slice_mut(state);
        slices::copy(context.input(op.state(), &[3, units])?, state);
        let (cells, hidden) = state.split_at_mut_checked(2 * units).ok_or(Damaged)?;
        let cells: &mut [i16] = bytemuck::try_cast_slice_mut(cells).map_err(|_| Damaged)?;
        // What the input adds to the gates in one time step, and what the hidden state does.
        let (fresh, recalled) = (workspace.take(&[4, units])?, workspace.take(&[4, units])?);

        // In rows, from one time step to the next and from one sequence to the next.
        let [time, item] = if lstm.time_major != 0 { [batch, 1] } else { [1, steps] };
        for step in 0..output.len() / units.max(1) {
            let values = input.get(step * time * depth..).ok_or(Damaged)?;
            let values = Matrix::new(values, batch, depth, item * depth).ok_or(Damaged)?;
            multiply(op, context, 0, values, fresh)?;
            let previous = Matrix::new(hidden, batch, size, size).ok_or(Damaged)?;
            multiply(op, context, 1, previous, recalled)?;
            let states = rows_mut(cells, size).zip(rows_mut(hidden, size));
            let sums = rows(fresh, 4 * size).zip(rows(recalled, 4 * size));
            for (row, ((cells, hidden), (fresh, recalled))) in states.zip(sums).enumerate() {
                let gates = fresh.as_chunks::<4>().0.iter().zip(recalled.as_chunks::<4>().0);
                let units =
                    cells.iter_mut().zip(&mut *hidden).zip(gates.zip(bias.as_chunks::<4>().0));
                for ((cell, value), ((fresh, recalled), bias)) in units {
                    let sums = |gate: usize| {
                        [bias[gate].wrapping_add_unsigned(fresh[gate]), recalled[gate] as i32]
                    };
                    *value = advance(lstm, curve, core::array::from_fn(sums), cell);
                }
                slices::copy(
                    hidden,
                    output.get_mut((step * time + row * item) * size..).ok_or(Damaged)?,
                );
            }
        }
        Ok(())
    }
}
