//! The product of two quantized tensors. Each right matrix is packed as weights are.

use qmote_format::instructions::QMatMul;
use qmote_kernels::quantized::{Asymmetric, QGemm};
use qmote_kernels::{COLUMN_BLOCK, Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights};

use super::quantized::requantization;
use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::walk::Walk;
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run, sum};
use crate::sizes::volume;

impl Run for QMatMul {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, mut workspace: Output) -> Outcome {
        let (gemm, walk) = (op.gemm, Walk::new(op.batch(), context.sizes)?);
        let (count, depth, columns) =
            (context.sizes.get(gemm.rows)?, gemm.depth as usize, gemm.columns as usize);
        let by = requantization(context, op.requantization(), columns, gemm.output_stage)?;
        let layout = Layout::from_code(gemm.layout.into()).ok_or(Damaged)?;
        let [sums, zeros] =
            [workspace.take::<i32>(&[by.bias().len()])?, workspace.take(&[by.bias().len()])?];
        let words = workspace.take::<u32>(&[gemm.kernel_words as usize])?;
        let packed = workspace.take::<i8>(&[layout.bytes(depth, columns).ok_or(Damaged)?])?;
        zeros.fill(op.zero);
        packed.fill(0);

        let (lefts, rights, zero) =
            (context.whole(op.lhs())?, context.whole(op.rhs())?, [gemm.zero as i8]);
        let (output, mut held) = (output.shaped(&[count, columns, walk.count()?])?, None);
        for (output, [at_left, at_right]) in
            rows_mut(output, count * columns).zip(walk.offsets([0; 2]))
        {
            if held.replace(at_right) != Some(at_right) {
                let right = slices::part(rights, at_right, volume(&[depth, columns])?)?;
                pack(layout, right, [depth, columns], packed);
                let bias = op.zero.wrapping_mul(depth as i32).wrapping_neg();
                context.kernels.sum_pool_i8(
                    &sum::as_window(right, columns).ok_or(Damaged)?,
                    bias,
                    sums,
                );
            }
            let (zeros, [lowest, highest]) =
                (Some(&*zeros).filter(|_| op.zero != 0), [i8::MIN, i8::MAX]);
            let weights = Weights {
                layout,
                columns,
                values: packed,
                lowest,
                highest,
                column_sums: sums,
                zeros,
            };
            let left = Matrix::new(lefts.get(at_left..).ok_or(Damaged)?, count, depth, depth);
            let sums = Int8Gemm::new(left.ok_or(Damaged)?, PerRow(&zero), weights, None);
            let layer = sums.and_then(|sums| QGemm::new(sums, by)).ok_or(Damaged)?;
            let output = MatrixMut::new(output, count, columns, columns).ok_or(Damaged)?;
            context.kernels.qgemm::<Asymmetric>(&layer, words, output);
        }
        Ok(())
    }
}

/// Puts a row-major matrix in the order of `layout`, and leaves the padding alone.
fn pack(layout: Layout, matrix: &[i8], [depth, columns]: [usize; 2], packed: &mut [i8]) {
    // Whole groups of a whole panel are an interleaving of four vectors.
    let is_wide = !IS_BOARD && layout == Layout::Nr16Kr4 && columns >= COLUMN_BLOCK;
    let whole = if is_wide { depth - depth % 4 } else { 0 };
    for k in (0..whole).step_by(4) {
        for first in (0..columns).step_by(COLUMN_BLOCK) {
            let line = |line: usize| -> [i8; COLUMN_BLOCK] {
                let rest = matrix.get((k + line) * columns + first..).unwrap_or_default();
                let padded = || core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
                rest.first_chunk().copied().unwrap_or_else(padded)
            };
            let (lines, group) =
                ([0, 1, 2, 3].map(line), packed.get_mut(layout.position(depth, k, first)..));
            let group =
                group.unwrap_or_default().as_chunks_mut::<4>().0.first_chunk_mut::<COLUMN_BLOCK>();
            // The columns past the last get the next row's values, whose results no one sees.
            for (column, weights) in group.into_iter().flatten().enumerate() {
                *weights = lines.map(|line| line[column]);
            }
        }
    }
    for (k, row) in rows(matrix, columns).enumerate().skip(whole) {
        for (column, &value) in row.iter().enumerate() {
            if let Some(weight) = packed.get_mut(layout.position(depth, k, column)) {
                *weight = value;
            }
        }
    }
}
