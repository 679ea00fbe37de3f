//! Statically quantized layers.

use crate::quantized::{
    Multiplier, OutputStage, QDepthwise, QGemm, QOperation, QPair, Requantization, Symmetry,
};
use crate::{COLUMN_BLOCK, Kernels, Matrix, MatrixMut};

/// See [`Kernels::requantize`].
pub fn requantize(acc: Matrix<u32>, by: &Requantization, mut output: MatrixMut<i8>) {
    for row in 0..acc.rows() {
        requantize_row(acc.row(row), by, output.row(row));
    }
}

#[inline]
fn requantize_row(acc: &[u32], by: &Requantization, outputs: &mut [i8]) {
    let columns = by.bias().iter().zip(by.fractions()).zip(by.shifts());
    for ((result, &sum), ((&bias, &fraction), &shift)) in outputs.iter_mut().zip(acc).zip(columns) {
        let sum = bias.wrapping_add_unsigned(sum);
        *result = by.output_stage().apply(Multiplier::new(fraction, shift).apply(sum));
    }
}

/// [`Kernels::qgemm`] from a set's other kernels, a block of accumulators at a time. `None`
/// only says that it stopped early, on a workspace that is too small.
pub fn qgemm(
    kernels: impl Kernels,
    layer: &QGemm,
    workspace: &mut [u32],
    mut output: MatrixMut<i8>,
) -> Option<()> {
    let rows = layer.gemm().lhs().rows().min(output.rows());
    let columns = layer.gemm().weights().columns.min(output.columns());
    // Whole rows if one fits, and else whole blocks of columns.
    let capacity = workspace.len();
    let width = if columns <= capacity { columns } else { capacity - capacity % COLUMN_BLOCK };
    let height = capacity.checked_div(width)?;
    for column in (0..columns).step_by(width) {
        let part = layer.gemm().skip_columns(column)?;
        let by = layer.requantization().skip_columns(column)?;
        let (width, mut output) = (width.min(columns - column), output.take_columns(width));
        for first in (0..rows).step_by(height) {
            let count = height.min(rows - first);
            let acc = MatrixMut::new(workspace, count, width, width)?;
            kernels.gemm(&part.slice(first..first + count), acc);
            let acc = Matrix::new(workspace, count, width, width)?;
            kernels.requantize(acc, &by, output.take_rows(count));
        }
    }
    Some(())
}

/// See [`Kernels::qdepthwise`].
pub fn qdepthwise<S: Symmetry>(convolution: &QDepthwise, output: &mut [i8]) {
    let (window, [input, weights]) = (convolution.window(), convolution.operands());
    let (down, across, zero) = (window.down, window.across, i32::from(convolution.zero()));
    let zeros = convolution.weight_zeros().filter(|_| S::HAS_ZEROS).unwrap_or_default();
    for ([item, y], line) in convolution.lines(output) {
        for (x, pixel) in line.chunks_mut(window.channels.max(1)).enumerate() {
            let (rows, columns) = (down.reach(y), across.reach(x));
            for (block, outputs) in pixel.chunks_mut(COLUMN_BLOCK).enumerate() {
                let (first, mut acc) = (block * COLUMN_BLOCK, [0_u32; COLUMN_BLOCK]);
                let zeros = zeros.get(first..).and_then(|zeros| zeros.first_chunk());
                let zeros: &[i8; COLUMN_BLOCK] = zeros.unwrap_or(&[0; _]);
                for (y, row) in rows.taps.clone().enumerate() {
                    for (x, column) in columns.taps.clone().enumerate() {
                        let y = rows.position + y * down.dilation;
                        let at = window.offset(item, y, columns.position + x * across.dilation);
                        let tap = (row * across.taps + column) * window.channels;
                        let [values, weights] =
                            [input.get(at + first..), weights.get(tap + first..)].map(|values| {
                                values.unwrap_or_default().iter().take(outputs.len())
                            });
                        let weights =
                            weights.zip(zeros).map(|(&it, &zero)| i32::from(it) - i32::from(zero));
                        for (sum, (&input, weight)) in acc.iter_mut().zip(values.zip(weights)) {
                            let term = (i32::from(input) - zero) * weight;
                            *sum = sum.wrapping_add_signed(term);
                        }
                    }
                }
                if let Some(by) = convolution.requantization().skip_columns(first) {
                    requantize_row(&acc, &by, outputs);
                }
            }
        }
    }
}

/// See [`Kernels::qadd`].
pub fn qadd(pair: &QPair, left: &mut [i8], right: &[i8]) {
    for (left, &right) in left.iter_mut().zip(right) {
        let [a, b] = pair.scaled(*left, right);
        *left = pair.requantize(a.wrapping_add(b));
    }
}

/// See [`Kernels::qbinary`].
pub fn qbinary(operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
    for (left, &right) in left.iter_mut().zip(right) {
        *left = pair.apply(operation, *left, right);
    }
}

/// See [`Kernels::rescale`].
pub fn rescale(acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
    for (output, &sum) in outputs.iter_mut().zip(acc) {
        *output = stage.apply(by.saturating(sum));
    }
}
