//! The int8 product.

use super::{soft_float, soft_scale};
use crate::{Clamp, Int8Gemm, Layout, MatrixMut, Weights};

/// See [`Kernels::product`](crate::Kernels::product).
pub fn gemm(product: &Int8Gemm, mut output: MatrixMut<u32>) {
    let (codes, weights) = (product.codes(), product.weights());
    macro_rules! sums_in {
        ($layout:expr) => {
            row_sums::<{ $layout.panel_columns() }, { $layout.group_depth() }>
        };
    }
    let row_sums = match weights.layout {
        Layout::Nr16Kr4 => sums_in!(Layout::Nr16Kr4),
        Layout::Nr4Kr4 => sums_in!(Layout::Nr4Kr4),
        Layout::Nr4Kr16 => sums_in!(Layout::Nr4Kr16),
    };
    let columns = weights.columns.min(output.columns());
    for row in 0..codes.rows() {
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        row_sums(codes.row(row), weights, outputs);
        finish(product, row, outputs);
    }
}

/// `sum(code * weight)` of one row with as many columns as there are `outputs`.
fn row_sums<const COLUMNS: usize, const DEPTH: usize>(
    codes: &[i8],
    weights: &Weights,
    outputs: &mut [u32],
) {
    let groups = weights.values.as_chunks::<DEPTH>().0.as_chunks::<COLUMNS>().0;
    let panel_groups = weights.layout.padded_depth(codes.len()) / DEPTH;
    for (panel, outputs) in outputs.chunks_mut(COLUMNS).enumerate() {
        let sums = dot_products(codes, groups.get(panel * panel_groups..).unwrap_or_default());
        for (output, sum) in outputs.iter_mut().zip(sums) {
            *output = sum as u32;
        }
    }
}

/// `sum(code * weight)` of one row with each column of a panel.
#[inline(always)]
fn dot_products<const COLUMNS: usize, const DEPTH: usize>(
    codes: &[i8],
    groups: &[[[i8; DEPTH]; COLUMNS]],
) -> [i32; COLUMNS] {
    let mut sums = [0_i32; COLUMNS];
    let mut add = |codes: &[i8], group: &[[i8; DEPTH]; COLUMNS]| {
        for (sum, weights) in sums.iter_mut().zip(group) {
            for (&code, &weight) in codes.iter().zip(weights) {
                *sum = sum.wrapping_add(i32::from(code) * i32::from(weight));
            }
        }
    };
    let (whole, rest) = codes.as_chunks::<DEPTH>();
    whole.iter().zip(groups).for_each(|(codes, group)| add(codes, group));
    if let Some(group) = groups.get(whole.len()) {
        add(rest, group);
    }
    sums
}

/// The epilogue: turns `sum(code * weight)` for each column of `row` into the product's result.
pub fn finish(product: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    let columns = outputs.len().min(product.weights().columns);
    let outputs = &mut outputs[..columns];
    remove_column_zeros(product, row, outputs);
    remove_row_zero(product, row, outputs);

    let Some(scaling) = product.scaling() else { return };
    let row_scale = scaling.row_scales.get(row);
    for ((output, scale), bias) in outputs.iter_mut().zip(scaling.column_scales).zip(scaling.bias) {
        let sum = *output as i32;
        // Without an FPU, integers give the same bits for all but unusual values.
        let value = soft_float::IN_USE.then(|| soft_scale::scale(sum, row_scale, *scale, *bias));
        let value = value.flatten().unwrap_or_else(|| sum as f32 * (row_scale * scale) + bias);
        let clamp = if soft_float::IN_USE { soft_float::clamp } else { Clamp::apply };
        *output = clamp(scaling.clamp, value).to_bits();
    }
}

/// The part of [`finish`] that subtracts `row_zero * sums[column]`.
pub fn remove_row_zero(product: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    subtract(outputs, product.zeros().get(row).into(), product.weights().sums);
}

/// The part of [`finish`] that subtracts `column_zero * sum(code)`.
pub fn remove_column_zeros(product: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    if let Some(zeros) = product.weights().zeros {
        let codes = product.codes().row(row).iter();
        subtract(outputs, codes.fold(0, |sum: i32, &code| sum.wrapping_add(code.into())), zeros);
    }
}

fn subtract(outputs: &mut [u32], factor: i32, per_column: &[i32]) {
    for (output, value) in outputs.iter_mut().zip(per_column) {
        *output = output.wrapping_sub(factor.wrapping_mul(*value) as u32);
    }
}
