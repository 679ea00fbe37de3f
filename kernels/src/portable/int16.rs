//! Kernels on 16-bit values. The loops have no branches, so that compilers vectorize them.

use crate::int16::{Merge16, Merged16, Q16Gemm, Q16Operation, Q16Pair, Requantization16, clamped};
use crate::{Int8Gemm, Kernels, Matrix, MatrixMut, PerRow, Weights};

/// [`gemm_by_bytes`] takes so many rows at most.
pub const MOST_ROWS_BY_BYTES: usize = 24;

/// See [`Kernels::split_i16`].
#[inline(always)]
pub fn split_i16(values: &[i16], [high, low]: [&mut [i8]; 2]) {
    for ((high, low), &value) in high.iter_mut().zip(low).zip(values) {
        (*high, *low) = ((value >> 8) as i8, value as i8 ^ i8::MIN);
    }
}

/// Multiplies 16-bit rows on the int8 microkernels, as one GEMM of twice the rows. Gives the
/// accumulators of the high bytes and those of the low ones, unless the workspace has less than
/// [`Q16Gemm::row_words`] for each row.
#[inline]
pub fn gemm_by_bytes<'a>(
    kernels: impl Kernels,
    (values, depth): (&[i16], usize),
    weights: &Weights,
    workspace: &'a mut [u32],
) -> Option<[&'a mut [i32]; 2]> {
    /// A low byte has no sign, which is a zero point of -128.
    static ZEROS: [[i8; MOST_ROWS_BY_BYTES]; 2] = [[0; _], [i8::MIN; _]];
    let (rows, columns) = (values.len().checked_div(depth)?, weights.columns);
    let zeros = ZEROS.as_flattened().get(MOST_ROWS_BY_BYTES.checked_sub(rows)?..)?;
    let (acc, bytes) = workspace.split_at_mut_checked(columns.checked_mul(2 * rows)?)?;
    let bytes: &mut [i8] = bytemuck::cast_slice_mut(bytes);
    kernels.split_i16(values, bytes.split_at_mut_checked(values.len())?.into());
    let lhs = Matrix::new(bytes, 2 * rows, depth, depth)?;
    let gemm = Int8Gemm::new(lhs, PerRow(zeros.get(..2 * rows)?), *weights, None)?;
    kernels.gemm(&gemm, MatrixMut::new(acc, 2 * rows, columns, columns)?);
    bytemuck::cast_slice_mut(acc).split_at_mut_checked(rows * columns).map(Into::into)
}

/// Adds 256 times each of `high` to each of `low`.
#[inline(always)]
pub fn join_bytes(high: &[i32], low: &mut [i32]) {
    low.iter_mut().zip(high).for_each(|(low, high)| *low = low.wrapping_add(high << 8));
}

/// See [`Kernels::q16_gemm`]. `join` is a [`join_bytes`].
#[inline]
pub fn q16_gemm(
    kernels: impl Kernels,
    layer: &Q16Gemm,
    (values, workspace, output): (&[i16], &mut [u32], &mut [i16]),
    join: impl Fn(&[i32], &mut [i32]),
) {
    let (depth, weights) = (layer.depth(), layer.weights());
    let rows = workspace.len() / Q16Gemm::row_words(depth, weights.columns).max(1);
    let [taken, given] = [depth, weights.columns]
        .map(|length| length.saturating_mul(rows.min(MOST_ROWS_BY_BYTES)).max(1));
    for (values, output) in values.chunks(taken).zip(output.chunks_mut(given)) {
        if let Some([high, low]) = gemm_by_bytes(kernels, (values, depth), weights, workspace) {
            join(high, low);
            kernels.requantize_i16(low, layer.requantization(), output);
        }
    }
}

/// The value of each accumulator of one row.
#[inline(always)]
pub fn requantize_row_i16(acc: &[i32], by: &Requantization16, output: &mut [i16]) {
    let ((bias, fractions, shifts), clamp) = (by.parts(), by.clamp());
    let columns = bias.iter().zip(fractions).zip(shifts);
    for ((value, sum), ((&bias, &fraction), &shift)) in output.iter_mut().zip(acc).zip(columns) {
        let high = ((i64::from(sum.wrapping_add(bias)) * i64::from(fraction)) >> 32) as i32;
        *value = clamped((high.wrapping_shr((-2 - i32::from(shift)) as u32) + 1) >> 1, clamp);
    }
}

/// See [`Kernels::requantize_i16`]. `row` is a [`requantize_row_i16`], and is given whole rows.
#[inline(always)]
pub fn requantize_i16(
    (acc, by, output): (&[i32], &Requantization16, &mut [i16]),
    row: impl Fn(&[i32], &Requantization16, &mut [i16]),
) {
    let columns = by.columns().max(1);
    for (acc, output) in acc.chunks_exact(columns).zip(output.chunks_exact_mut(columns)) {
        row(acc, by, output);
    }
}

/// Merges one tap into the accumulators of a pixel.
#[inline(always)]
pub fn tap_i16(merge: Merge16, acc: &mut [i32], values: &[i16]) {
    let pairs = acc.iter_mut().zip(values.iter().map(|&value| i32::from(value)));
    match merge {
        Merge16::Max => pairs.for_each(|(top, value)| *top = value.max(*top)),
        Merge16::Sum => pairs.for_each(|(sum, value)| *sum = sum.wrapping_add(value)),
        Merge16::Weighted(weights) => {
            for ((sum, value), &weight) in pairs.zip(weights) {
                *sum = sum.wrapping_add(value * i32::from(weight));
            }
        }
    }
}

/// See [`Kernels::merge_i16`]. `tap` is a [`tap_i16`].
#[inline(always)]
pub fn merge_i16(run: &Merged16, acc: &mut [i32], tap: impl Fn(Merge16, &mut [i32], &[i16])) {
    let &Merged16 { windows, input, merge } = run;
    let [down, across] = windows.taps;
    acc.fill(if let Merge16::Max = merge { i16::MIN.into() } else { 0 });
    for y in 0..down.count {
        for x in 0..across.count {
            let place = |[down, across]: [usize; 2]| {
                y.wrapping_mul(down).wrapping_add(x.wrapping_mul(across))
            };
            let merge = match merge {
                Merge16::Weighted(weights) => {
                    let at = place([down.weight_stride, across.weight_stride]);
                    Merge16::Weighted(weights.get(at..).unwrap_or_default())
                }
                plain => plain,
            };
            let mut at = place([down.input_stride, across.input_stride]);
            for acc in acc.chunks_mut(windows.channels.max(1)).take(windows.pixels) {
                tap(merge, acc, input.get(at..).unwrap_or_default());
                at = at.wrapping_add(windows.pixel_stride);
            }
        }
    }
}

/// See [`Kernels::q16_binary`].
#[inline(always)]
pub fn q16_binary(operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) {
    let Q16Pair { multipliers: [first, second, result], clamp } = *pair;
    macro_rules! each {
        (|$a:ident, $b:ident| $value:expr) => {
            for (left, &right) in left.iter_mut().zip(right) {
                let ($a, $b) = (i32::from(*left), i32::from(right));
                *left = clamped($value, clamp);
            }
        };
    }
    match operation {
        Q16Operation::Add | Q16Operation::Sub => {
            let sign = if operation == Q16Operation::Add { 1 } else { -1 };
            each!(|a, b| {
                result.saturating(first.apply(a).wrapping_add(second.apply(b).wrapping_mul(sign)))
            })
        }
        Q16Operation::SquaredDifference => each!(|a, b| {
            result.saturating(first.apply(a).wrapping_sub(second.apply(b)).wrapping_pow(2))
        }),
        Q16Operation::Mul => each!(|a, b| result.saturating(a * b)),
        Q16Operation::PRelu => {
            each!(|a, b| if a < 0 { result.saturating(a * b) } else { first.saturating(a) })
        }
        Q16Operation::Min => each!(|a, b| a.min(b)),
        Q16Operation::Max => each!(|a, b| a.max(b)),
    }
}

/// See [`Kernels::dot_i16`].
#[inline(always)]
pub fn dot_i16(a: &[i16], b: &[i16]) -> i64 {
    a.iter().zip(b).map(|(&a, &b)| i64::from(i32::from(a) * i32::from(b))).sum()
}
