//! The float GEMM.

use super::soft_float;
use crate::{COLUMN_BLOCK, Clamp, FloatGemm, MatrixMut};

/// See [`Kernels::float_gemm`](crate::Kernels::float_gemm).
pub fn float_gemm(gemm: &FloatGemm, mut output: MatrixMut<f32>) {
    let (left, weights) = (gemm.left(), gemm.weights());
    let columns = weights.columns.min(output.columns());
    for row in 0..left.rows() {
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        for (panel, chains) in outputs.chunks_mut(COLUMN_BLOCK).enumerate() {
            chains.fill(0.0);
            for (k, &value) in left.row(row).iter().enumerate() {
                let start = weights.position(k, panel * COLUMN_BLOCK);
                let factors = weights.values.get(start..).unwrap_or_default();
                for (chain, &factor) in chains.iter_mut().zip(factors) {
                    *chain = soft_float::multiply_add(value, factor, *chain);
                }
            }
        }
        finish(outputs, gemm.bias(), gemm.clamp());
    }
}

/// Adds the bias to a row, and clamps it.
#[inline(always)]
pub(super) fn finish(outputs: &mut [f32], bias: Option<&[f32]>, clamp: Clamp) {
    let mut bias = bias.unwrap_or_default().iter();
    for output in outputs {
        *output = clamp.apply(*output + bias.next().unwrap_or(&0.0));
    }
}
