//! The int8 GEMM.

use super::{soft_float, soft_scale};
use crate::{Clamp, Int8Gemm, Layout, MatrixMut, Weights};

/// See [`Kernels::gemm`](crate::Kernels::gemm).
pub fn gemm(gemm: &Int8Gemm, mut output: MatrixMut<u32>) {
    let (inputs, weights) = (gemm.lhs(), gemm.weights());
    macro_rules! accumulate_in {
        ($layout:expr) => {
            accumulate_row::<{ $layout.panel_columns() }, { $layout.group_depth() }>
        };
    }
    let accumulate_row = match weights.layout {
        Layout::Nr16Kr4 => accumulate_in!(Layout::Nr16Kr4),
        Layout::Nr4Kr4 => accumulate_in!(Layout::Nr4Kr4),
        Layout::Nr4Kr16 => accumulate_in!(Layout::Nr4Kr16),
    };
    let columns = weights.columns.min(output.columns());
    for row in 0..inputs.rows() {
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        accumulate_row(inputs.row(row), weights, outputs);
        finish(gemm, row, outputs);
    }
}

/// `sum(input * weight)` of one row with as many columns as there are `outputs`.
fn accumulate_row<const COLUMNS: usize, const DEPTH: usize>(
    inputs: &[i8],
    weights: &Weights,
    outputs: &mut [u32],
) {
    let groups = weights.values.as_chunks::<DEPTH>().0.as_chunks::<COLUMNS>().0;
    let panel_groups = weights.layout.padded_depth(inputs.len()) / DEPTH;
    for (panel, outputs) in outputs.chunks_mut(COLUMNS).enumerate() {
        let acc = dot_products(inputs, groups.get(panel * panel_groups..).unwrap_or_default());
        for (output, sum) in outputs.iter_mut().zip(acc) {
            *output = sum as u32;
        }
    }
}

/// `sum(input * weight)` of one row with each column of a panel.
#[inline(always)]
fn dot_products<const COLUMNS: usize, const DEPTH: usize>(
    inputs: &[i8],
    groups: &[[[i8; DEPTH]; COLUMNS]],
) -> [i32; COLUMNS] {
    let mut acc = [0_i32; COLUMNS];
    let mut add = |inputs: &[i8], group: &[[i8; DEPTH]; COLUMNS]| {
        for (sum, weights) in acc.iter_mut().zip(group) {
            for (&input, &weight) in inputs.iter().zip(weights) {
                *sum = sum.wrapping_add(i32::from(input) * i32::from(weight));
            }
        }
    };
    let (whole, rest) = inputs.as_chunks::<DEPTH>();
    whole.iter().zip(groups).for_each(|(inputs, group)| add(inputs, group));
    if let Some(group) = groups.get(whole.len()) {
        add(rest, group);
    }
    acc
}

/// The epilogue: turns `sum(input * weight)` for each column of `row` into the GEMM's result.
pub fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    let columns = outputs.len().min(gemm.weights().columns);
    let outputs = &mut outputs[..columns];
    remove_column_zeros(gemm, row, outputs);
    remove_row_zero(gemm, row, outputs);

    let Some(scaling) = gemm.scaling() else { return };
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

/// The part of [`finish`] that subtracts `row_zero * column_sum`.
pub fn remove_row_zero(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    subtract(outputs, gemm.zeros().get(row).into(), gemm.weights().column_sums);
}

/// The part of [`finish`] that subtracts `column_zero * sum(input)`.
pub fn remove_column_zeros(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
    if let Some(zeros) = gemm.weights().zeros {
        let inputs = gemm.lhs().row(row).iter();
        subtract(outputs, inputs.fold(0, |sum: i32, &input| sum.wrapping_add(input.into())), zeros);
    }
}

fn subtract(outputs: &mut [u32], factor: i32, per_column: &[i32]) {
    for (output, value) in outputs.iter_mut().zip(per_column) {
        *output = output.wrapping_sub(factor.wrapping_mul(*value) as u32);
    }
}
