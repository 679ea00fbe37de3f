//! LSTM on 8-bit codes, with 16-bit gates and cells.

use qmote_kernels::{Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use crate::format::quantized::QLstm;
use crate::operators::slices::{self, rows, rows_mut};
use crate::operators::{Context, Damaged, Outcome, Output};
use crate::sizes::volume;

fn saturate(x: i32) -> i32 {
    x.clamp(i16::MIN.into(), i16::MAX.into())
}

/// The sigmoid of `index / 24` with 16 bits after the point.
#[derive(Clone, Copy)]
struct Curve<'a>(&'a [u16; 256]);

impl Curve<'_> {
    /// The curve at `|x| / 2^BITS`, times `2^BITS`; `None` past its end.
    #[inline(always)]
    fn at<const BITS: u32>(self, x: i32) -> Option<i32> {
        let (index, rest) = (x.unsigned_abs() >> BITS, x.unsigned_abs() % (1 << BITS));
        let [low, high] = self.0.get(index as usize..)?.first_chunk()?.map(i32::from);
        Some((low << BITS) + rest as i32 * (high - low))
    }

    /// From 12 bits after the point to 15.
    #[inline(always)]
    fn sigmoid(self, x: i32) -> i32 {
        let upper = (self.at::<9>(3 * x).unwrap_or(0x7fff << 10) + (1 << 9)) >> 10;
        if x < 0 { (1 << 15) - upper } else { upper }
    }

    /// From three times a number with 12 bits after the point to 15.
    #[inline(always)]
    fn tanh(self, tripled: i32) -> i32 {
        let upper = (self.at::<8>(tripled).unwrap_or(0xffff << 8) - (1 << 23) + (1 << 7)) >> 8;
        if tripled < 0 { -upper } else { upper }
    }
}

impl QLstm {
    /// Advances one unit, from what the input and the hidden state add to each of its gates.
    #[inline(always)]
    fn advance(&self, curve: Curve, sums: [[i32; 2]; 4], cell: &mut i16) -> i8 {
        let [input, forget, candidate, output] = core::array::from_fn(|gate| {
            let side = |side: usize| saturate(self.gates[gate][side].apply(sums[gate][side]));
            saturate(side(0) + side(1))
        });
        let kept = saturate(self.kept.apply(curve.sigmoid(forget) * i32::from(*cell)));
        let added = saturate(self.added.apply(curve.sigmoid(input) * curve.tanh(3 * candidate)));
        *cell = (kept + added).min(self.clip[1].into()).max(self.clip[0].into()) as i16;

        let [left, right] = self.cell_shifts.map(|shift| u32::from(shift % 14));
        let tripled = (((3 * i32::from(*cell)) << left) + (1 << right >> 1)) >> right;
        self.output_stage.apply(self.shown.apply(curve.tanh(tripled) * curve.sigmoid(output)))
    }

    /// Side 0 is the product of the input, and side 1 that of the hidden state.
    fn multiply(
        &self,
        context: &Context,
        side: usize,
        codes: Matrix<i8>,
        sums: &mut [u32],
    ) -> Outcome {
        let columns = volume(&[4, self.hidden as usize])?;
        let weights = Weights {
            layout: Layout::from_code(self.layout).ok_or(Damaged)?,
            columns,
            values: context.whole(4 + 2 * side)?,
            lowest: self.bounds[side][0],
            highest: self.bounds[side][1],
            sums: context.whole(5 + 2 * side)?,
            zeros: None,
        };
        let zero = [[self.zero, self.output_stage.zero.into()][side] as i8];
        let product = Int8Gemm::new(codes, PerRow(&zero), weights, None).ok_or(Damaged)?;
        let sums = MatrixMut::new(sums, codes.rows(), columns, columns).ok_or(Damaged)?;
        context.kernels.gemm(&product, sums);
        Ok(())
    }
}

pub fn lstm(context: &Context, output: Output, mut workspace: Output) -> Outcome {
    let record = context.parameters::<QLstm>()?;
    let (steps, batch) = (context.sizes.get(record.steps)?, context.sizes.get(record.batch)?);
    let (depth, size) = (record.depth as usize, record.hidden as usize);
    let (input, output) =
        (context.input::<i8>(0, &[steps, batch, depth])?, output.shaped(&[steps, batch, size])?);
    let (bias, curve) = (context.input::<i32>(2, &[4, size])?, context.whole(3)?.first_chunk());
    let (curve, units) = (Curve(curve.ok_or(Damaged)?), volume(&[batch, size])?);

    let state = workspace.take::<u32>(&[volume(&[3, units])?.div_ceil(4)])?;
    let state: &mut [i8] = bytemuck::cast_slice_mut(state);
    slices::copy(context.input(1, &[3, units])?, state);
    let (cells, hidden) = state.split_at_mut_checked(2 * units).ok_or(Damaged)?;
    let cells: &mut [i16] = bytemuck::try_cast_slice_mut(cells).map_err(|_| Damaged)?;
    // What the input adds to the gates in one step, and what the hidden state does.
    let (fresh, recalled) = (workspace.take(&[4, units])?, workspace.take(&[4, units])?);

    // In rows, from one step to the next and from one sequence to the next.
    let [time, item] = if record.time_major != 0 { [batch, 1] } else { [1, steps] };
    for step in 0..output.len() / units.max(1) {
        let codes = input.get(step * time * depth..).ok_or(Damaged)?;
        let codes = Matrix::new(codes, batch, depth, item * depth).ok_or(Damaged)?;
        record.multiply(context, 0, codes, fresh)?;
        let previous = Matrix::new(hidden, batch, size, size).ok_or(Damaged)?;
        record.multiply(context, 1, previous, recalled)?;
        let states = rows_mut(cells, size).zip(rows_mut(hidden, size));
        let sums = rows(fresh, 4 * size).zip(rows(recalled, 4 * size));
        for (row, ((cells, hidden), (fresh, recalled))) in states.zip(sums).enumerate() {
            let gates = fresh.as_chunks::<4>().0.iter().zip(recalled.as_chunks::<4>().0);
            let units = cells.iter_mut().zip(&mut *hidden).zip(gates.zip(bias.as_chunks::<4>().0));
            for ((cell, code), ((fresh, recalled), bias)) in units {
                let sums = |gate: usize| {
                    [bias[gate].wrapping_add_unsigned(fresh[gate]), recalled[gate] as i32]
                };
                *code = record.advance(curve, core::array::from_fn(sums), cell);
            }
            slices::copy(
                hidden,
                output.get_mut((step * time + row * item) * size..).ok_or(Damaged)?,
            );
        }
    }
    Ok(())
}
