//! The float product, in tiles of rows × vectors that stay in registers for the whole depth.
//!
//! Registers: `ROWS × VECTORS` chains, `VECTORS` of weights, and one broadcast value of a row.

use core::slice;

use super::Vector;
use crate::lanes::Lanes;
use crate::{FloatGemm, MatrixMut};

/// Rows are taken in blocks of about this many values, which stay in the level 2 cache while
/// the weights pass by.
const BLOCK_VALUES: usize = 32 * 1024;

/// See [`Kernels::float_gemm`](crate::Kernels::float_gemm).
///
/// The main tile is `ROWS × VECTORS`. Rows left over go two at a time, and a last row alone takes
/// eight vectors, which is what it needs to hide the latency of its chains.
#[inline(always)]
pub fn float_gemm<V: Vector, const ROWS: usize, const VECTORS: usize>(
    isa: V,
    product: &FloatGemm,
    mut output: MatrixMut<f32>,
) {
    let rows = product.left().rows().min(output.rows());
    let block = (BLOCK_VALUES / ROWS / product.left().columns().max(1)).max(2) * ROWS;
    let (whole, pairs) = (rows - rows % ROWS, rows - rows % ROWS % 2);
    for first in (0..whole).step_by(block) {
        let rows = first..whole.min(first + block);
        band::<V, ROWS, VECTORS>(isa, &product.slice(rows.clone()), output.slice(rows));
    }
    band::<V, 2, 4>(isa, &product.slice(whole..pairs), output.slice(whole..pairs));
    band::<V, 1, 8>(isa, &product.slice(pairs..rows), output.slice(pairs..rows));
}

/// All columns of a multiple of `ROWS` rows.
#[inline(always)]
fn band<V: Vector, const ROWS: usize, const VECTORS: usize>(
    isa: V,
    product: &FloatGemm,
    mut output: MatrixMut<f32>,
) {
    let columns = product.weights().columns.min(output.columns());
    if product.left().rows() == 0 {
        return;
    }
    let mut column = 0;
    while column < columns {
        let vectors = (columns - column) / V::LANES;
        column += if vectors >= VECTORS {
            strip::<V, ROWS, VECTORS>(isa, product, &mut output, column, V::LANES)
        } else if VECTORS > 2 && vectors >= 2 {
            strip::<V, ROWS, 2>(isa, product, &mut output, column, V::LANES)
        } else {
            strip::<V, ROWS, 1>(isa, product, &mut output, column, V::LANES.min(columns - column))
        };
    }
}

/// `VECTORS` vectors of `lanes` columns each, from `column` on. Returns the number of columns.
#[inline(always)]
fn strip<V: Vector, const ROWS: usize, const VECTORS: usize>(
    isa: V,
    product: &FloatGemm,
    output: &mut MatrixMut<f32>,
    column: usize,
    lanes: usize,
) -> usize {
    let (left, weights, clamp) = (product.left(), product.weights(), product.clamp());
    let mut starts = [weights.values.as_ptr(); VECTORS];
    for (vector, start) in starts.iter_mut().enumerate() {
        *start = start.wrapping_add(weights.position(0, column + vector * V::LANES));
    }
    for first in (0..left.rows() / ROWS).map(|tile| tile * ROWS) {
        let mut chains = [[isa.splat(0.0); VECTORS]; ROWS];
        for k in 0..left.columns() {
            let mut factors = [isa.splat(0.0); VECTORS];
            for (factor, start) in factors.iter_mut().zip(starts) {
                // SAFETY: `band` passes only columns that exist, a vector never spans two panels,
                // and `FloatGemm::new` saw that every weight lies within `values`.
                let row =
                    unsafe { slice::from_raw_parts(start.add(k * weights.row_stride), lanes) };
                *factor = isa.load(row, 0.0);
            }
            for (row, chains) in chains.iter_mut().enumerate() {
                // SAFETY: the row and `k` are within the matrix.
                let value =
                    isa.splat(unsafe { *left.as_ptr().add((first + row) * left.stride() + k) });
                for (chain, factor) in chains.iter_mut().zip(factors) {
                    *chain = isa.mul_add(value, factor, *chain);
                }
            }
        }
        for vector in 0..VECTORS {
            let span = column + vector * V::LANES..column + vector * V::LANES + lanes;
            let bias = match product.bias().and_then(|bias| bias.get(span.clone())) {
                Some(bias) => isa.lanes(bias, 0.0),
                None => isa.all(0.0),
            };
            for (row, chains) in chains.iter().enumerate() {
                let result = Lanes::new(isa, chains[vector]) + bias;
                if let Some(outputs) = output.row(first + row).get_mut(span.clone()) {
                    isa.store(result.at_least(clamp.low).at_most(clamp.high).raw, outputs);
                }
            }
        }
    }
    VECTORS * lanes
}
