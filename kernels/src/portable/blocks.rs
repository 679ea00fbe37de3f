//! The GEMM with 4-bit weights, and the quantizer of its rows.

use bytemuck::{cast, cast_slice, cast_slice_mut};

use crate::blocks::{BlockGemm, GROUP_BYTES, block_words};
use crate::lanes::ROUNDER;
use crate::{COLUMN_BLOCK, MatrixMut};

/// A block that has nothing larger becomes zeros. Its reciprocal could overflow.
const TINY: f32 = 1e-30;

/// See [`Kernels::quantize_blocks`](crate::Kernels::quantize_blocks).
#[inline(always)]
pub fn quantize_blocks(values: &[f32], block: usize, row: &mut [u32]) {
    match block {
        32 => quantize_blocks_with(values, 32, row, largest_bits, scale_to_bytes),
        _ => quantize_blocks_with(values, block, row, largest_bits, scale_to_bytes),
    }
}

/// The same around two loops over one block, which do as `largest_bits` and `scale_to_bytes`.
#[inline(always)]
pub fn quantize_blocks_with(
    values: &[f32],
    block: usize,
    row: &mut [u32],
    largest: impl Fn(&[[f32; 16]]) -> u32,
    scale: impl Fn(&[[f32; 16]], f32, &mut [[i8; 16]]) -> i32,
) {
    let mut padded = [0.0; 64];
    let Some(padded @ [_, ..]) = padded.get_mut(..block) else { return };
    for (values, words) in values.chunks(block).zip(row.chunks_exact_mut(block_words(block))) {
        let values = values.get(..block).unwrap_or_else(|| {
            padded.iter_mut().zip(values).for_each(|(to, &value)| *to = value);
            padded
        });
        let (values, Some((bytes, terms))) = (values.as_chunks().0, words.split_last_chunk_mut())
        else {
            return;
        };
        let (step, factor) = match f32::from_bits(largest(values)) {
            ..TINY => (0.0, 0.0),
            top @ ..f32::INFINITY => (top * (1.0 / 127.0), 127.0 / top),
            _ => (f32::NAN, 0.0),
        };
        let sum = scale(values, factor, cast_slice_mut(bytes).as_chunks_mut().0);
        *terms = [step.to_bits(), sum.wrapping_neg() as u32];
    }
}

/// The bits of the largest magnitude. As integers, those of a NaN are above all others.
#[inline(always)]
fn largest_bits(values: &[[f32; 16]]) -> u32 {
    let magnitude = |value: &f32| value.to_bits() as i32 & i32::MAX;
    values.as_flattened().iter().map(magnitude).fold(0, i32::max) as u32
}

/// Rounds each value times `factor`, with ties to even. Gives the sum of the results.
#[inline(always)]
fn scale_to_bytes(values: &[[f32; 16]], factor: f32, bytes: &mut [[i8; 16]]) -> i32 {
    let mut sum = 0_i32;
    for (&value, byte) in values.as_flattened().iter().zip(bytes.as_flattened_mut()) {
        let rounded = (value * factor + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
        (*byte, sum) = (rounded as i8, sum.wrapping_add(rounded));
    }
    sum
}

/// See [`Kernels::block_gemm`](crate::Kernels::block_gemm).
pub fn block_gemm(gemm: &BlockGemm, mut output: MatrixMut<f32>) {
    let (rows, weights) = (gemm.rows(), gemm.weights());
    let columns = weights.columns.min(output.columns());
    for row in 0..rows.rows() {
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        for (panel, sums) in outputs.chunks_mut(COLUMN_BLOCK).enumerate() {
            sums.fill(0.0);
            for (index, words) in rows.row(row).chunks(block_words(weights.block)).enumerate() {
                let (Some((values, &[scale, negated_sum])), Some(block)) =
                    (words.split_last_chunk(), weights.panel_block(panel, index))
                else {
                    return;
                };
                let lanes = products(block.groups, cast_slice(values));
                let columns = lanes.iter().zip(block.zeros.iter().zip(block.scales));
                for (sum, (lanes, (&zero, own))) in sums.iter_mut().zip(columns) {
                    let start = i32::from(zero).wrapping_mul(negated_sum as i32);
                    let acc = lanes.iter().fold(start, |acc, &lane| acc.wrapping_add(lane.into()));
                    *sum += acc as f32 * (own * f32::from_bits(scale));
                }
            }
        }
        super::float_gemm::finish(outputs, gemm.bias(), gemm.clamp());
    }
}

/// Four partial sums for each column.
#[inline(always)]
fn products(groups: &[[u8; GROUP_BYTES]], values: &[i8]) -> [[i16; 4]; COLUMN_BLOCK] {
    let mut lanes = [0_i16; GROUP_BYTES];
    for (group, &[low, high]) in groups.iter().zip(values.as_chunks::<4>().0.as_chunks().0) {
        let [low, high]: [[i16; 8]; 2] = [low, high].map(|four| cast([four.map(i16::from); 2]));
        for (lanes, bytes) in lanes.as_chunks_mut::<8>().0.iter_mut().zip(group.as_chunks::<8>().0)
        {
            for at in 0..8 {
                let byte = i16::from(bytes[at]);
                lanes[at] += (byte & 15) * low[at] + (byte >> 4) * high[at];
            }
        }
    }
    cast(lanes)
}
