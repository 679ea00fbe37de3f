//! Puts weights, and the constants of their columns, in the order that kernels read.

use qmote_format::instructions::{Requantization, SymmetricWeights};
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{COLUMN_BLOCK, FloatWeights, Layout};

use super::{Encoder, Place};
use crate::graph::Weights;

/// `values`, padded with zeros to whole blocks of columns.
pub fn per_column<T: bytemuck::Pod>(values: impl IntoIterator<Item = T>, columns: usize) -> Place {
    let mut padded = Vec::from_iter(values);
    padded.resize(columns.next_multiple_of(COLUMN_BLOCK), T::zeroed());
    Place::constant(&padded)
}

/// The sums of the columns are those of the weights less their zero points.
pub fn pack_int8(weights: &Weights, layout: Layout) -> SymmetricWeights<Encoder> {
    let &Weights { depth, columns, .. } = weights;
    let zeros = weights.zeros.iter().flatten().map(|&zero| i32::from(zero));
    let mut sums: Vec<i32> = zeros.map(|zero| zero.wrapping_mul(-(depth as i32))).collect();
    sums.resize(columns, 0);

    let mut packed = vec![0; layout.bytes(depth, columns).unwrap_or_default()];
    for (k, row) in weights.values.chunks(columns.max(1)).enumerate() {
        for (column, (&weight, sum)) in row.iter().zip(&mut sums).enumerate() {
            packed[layout.position(depth, k, column)] = weight;
            *sum = sum.wrapping_add(weight.into());
        }
    }
    SymmetricWeights { weights: Place::constant(&packed), column_sums: per_column(sums, columns) }
}

/// Float weights in panels, or `None` if they are one panel as they are.
pub fn pack_floats(floats: &[f32], columns: usize) -> Option<Place> {
    let depth = floats.len().checked_div(columns).filter(|_| columns > COLUMN_BLOCK)?;
    let order = FloatWeights {
        values: &[],
        columns,
        row_stride: COLUMN_BLOCK,
        panel_stride: COLUMN_BLOCK * depth,
    };
    let mut packed = vec![0.0; depth * columns.next_multiple_of(COLUMN_BLOCK)];
    for (k, row) in floats.chunks(columns).enumerate() {
        for (panel, values) in row.chunks(COLUMN_BLOCK).enumerate() {
            packed[order.position(k, panel * COLUMN_BLOCK)..][..values.len()]
                .copy_from_slice(values);
        }
    }
    Some(Place::constant(&packed))
}

pub fn requantization(bias: &[i32], multipliers: &[Multiplier]) -> Requantization<Encoder> {
    let (columns, each) = (bias.len(), || multipliers.iter());
    Requantization {
        bias: per_column(bias.iter().copied(), columns),
        fractions: per_column(each().map(|it| it.fraction), columns),
        shifts: per_column(each().map(|it| it.left as i8 - it.right as i8), columns),
    }
}
