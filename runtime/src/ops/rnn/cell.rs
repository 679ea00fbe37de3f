//! One time step of an unrolled int8 LSTM.

use qmote_format::Slot;
use qmote_format::instructions::{CellGemm, CellOperands, QLstmCell};
use qmote_kernels::quantized::{QGemm, QOperation::Mul, Requantization, Symmetric};
use qmote_kernels::{COLUMN_BLOCK, Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use crate::ops::slices::{self, rows, rows_mut, take_mut};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run};

/// One of the two GEMMs, whose result is `[rows, columns]`.
fn multiply(
    (op, context): (Op<QLstmCell>, &Context),
    (gemm, operands): (&CellGemm, Slot<CellOperands>),
    mut workspace: Output,
    (output, [count, columns]): (&mut [i8], [usize; 2]),
) -> Outcome {
    let (depth, padded) = (gemm.depth as usize, columns.next_multiple_of(COLUMN_BLOCK));
    let column_sums = context.input(operands.rhs().column_sums(), &[padded])?;
    let scales = context.input(operands.scales(), &[columns])?;
    let (bias, fractions) = (workspace.take::<i32>(&[padded])?, workspace.take(&[padded])?);
    let (shifts, zero) = (workspace.take(&[padded])?, i32::from(gemm.zero));
    context.kernels.vectorized(
        #[inline(always)]
        || {
            for (bias, sum) in bias.iter_mut().zip(column_sums) {
                *bias = sum.wrapping_mul(-zero);
            }
            for ((fraction, shift), &scale) in fractions.iter_mut().zip(&mut *shifts).zip(scales) {
                (*fraction, *shift) = gemm.multiplier(scale);
            }
        },
    );
    let weights = Weights {
        layout: Layout::from_code(op.layout).ok_or(Damaged)?,
        columns,
        values: context.whole(operands.rhs().weights())?,
        lowest: gemm.bounds[0],
        highest: gemm.bounds[1],
        column_sums,
        zeros: None,
    };
    let lhs = Matrix::new(context.whole(operands.lhs())?, count, depth, depth).ok_or(Damaged)?;
    let sums = Int8Gemm::new(lhs, PerRow(&[0]), weights, None).ok_or(Damaged)?;
    let by = Requantization::new(columns, [bias, fractions], shifts, gemm.output_stage);
    let layer = by.and_then(|by| QGemm::new(sums, by)).ok_or(Damaged)?;
    let output = MatrixMut::new(output, count, columns, columns).ok_or(Damaged)?;
    context.kernels.qgemm::<Symmetric>(
        &layer,
        workspace.take(&[op.kernel_words as usize])?,
        output,
    );
    Ok(())
}

impl Run for QLstmCell {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, mut workspace: Output) -> Outcome {
        let (count, hidden, kernels) =
            (context.sizes.get(op.rows)?, op.hidden as usize, context.kernels);
        let (gates, addend) =
            (workspace.take(&[count, 4, hidden])?, workspace.take(&[count, 4, hidden])?);
        let (mut results, columns) = (output.shaped(&[2, count, hidden])?, hidden.wrapping_mul(4));
        if results.is_empty() {
            return Ok(());
        }
        let layers = op.gemms.iter().zip(op.operands().each());
        for (layer, product) in layers.zip([&mut *gates, &mut *addend]) {
            multiply((op, context), layer, workspace.reborrow(), (product, [count, columns]))?;
        }
        let ([of_gemms, of_bias, of_cell], [kept, added, shown]) = (&op.sums, &op.products);
        kernels.qadd(of_gemms, gates, addend);
        if let Some(bias) = context.optional(op.bias())? {
            rows_mut(gates, columns).for_each(|row| kernels.qadd(of_bias, row, bias));
        }

        let mut table = [0; 256];
        for (curve, is_tanh) in op.tables.iter().zip([false, true]) {
            curve.spell_out(&mut table);
            let all = rows_mut(bytemuck::cast_slice_mut(gates), hidden).enumerate();
            for (_, gate) in all.filter(|(at, _)| (at % 4 == 2) == is_tanh) {
                kernels.look_up(&table, gate);
            }
        }
        let (states, cells) = (take_mut(&mut results, count * hidden), results);
        let earlier = rows(context.input(op.cell(), &[count, hidden])?, hidden);
        op.tables[2].spell_out(&mut table);
        let units = rows_mut(states, hidden).zip(rows_mut(cells, hidden)).zip(earlier);
        for (mut row, ((state, cell), earlier)) in rows_mut(gates, columns).zip(units) {
            let [input, forget, candidate, output] = [(); 4].map(|()| take_mut(&mut row, hidden));
            kernels.qbinary(Mul, kept, forget, earlier);
            kernels.qbinary(Mul, added, input, candidate);
            kernels.qadd(of_cell, forget, input);
            slices::copy(forget, cell);
            slices::copy(forget, state);
            kernels.look_up(&table, bytemuck::cast_slice_mut(state));
            kernels.qbinary(Mul, shown, state, output);
        }
        Ok(())
    }
}
