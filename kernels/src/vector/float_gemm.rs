//! The float GEMM, in tiles of rows × vectors that stay in registers for the whole depth.
//!
//! Registers: `ROWS × VECTORS` chains, `VECTORS` of weights, and one broadcast value of a row.

use core::ops::Range;
use core::slice;

use super::Vector;
use crate::driver::{self, Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target, Tile};
use crate::lanes::Lanes;
use crate::{Clamp, FloatGemm, MatrixMut};

/// The rows in a block of float tiles: so many as stay in the level 2 cache while the weights pass.
#[inline(always)]
pub fn float_block_rows(tile_rows: usize, depth: usize) -> usize {
    const BLOCK_VALUES: usize = 32 * 1024;
    (BLOCK_VALUES / tile_rows / depth.max(1)).max(2) * tile_rows
}

/// See [`Kernels::float_gemm`](crate::Kernels::float_gemm).
///
/// The main tile is `ROWS × VECTORS`. Rows left over go two at a time, and a last row alone takes
/// eight vectors, which is what it needs to hide the latency of its chains.
#[inline(always)]
pub fn float_gemm<V: Vector, const ROWS: usize, const VECTORS: usize>(
    isa: V,
    gemm: &FloatGemm,
    mut output: MatrixMut<f32>,
) {
    let (lhs, output) = (&mut gemm.left(), &mut output);
    let epilogue = BiasAndClamp { isa, bias: gemm.bias(), clamp: gemm.clamp() };
    // SAFETY: all parts are of this GEMM, and none has terms for each row.
    unsafe {
        driver::whole_tiles(Fma::<V, ROWS, VECTORS> { isa, gemm }, epilogue, lhs, output);
        if const { ROWS > 2 } {
            driver::whole_tiles(Fma::<V, 2, 4> { isa, gemm }, epilogue, lhs, output);
        }
        driver::whole_tiles(Fma::<V, 1, 8> { isa, gemm }, epilogue, lhs, output);
    }
}

#[derive(Clone, Copy)]
struct Fma<'a, V, const ROWS: usize, const VECTORS: usize> {
    isa: V,
    gemm: &'a FloatGemm<'a>,
}

impl<V: Vector, const ROWS: usize, const VECTORS: usize> Microkernel for Fma<'_, V, ROWS, VECTORS> {
    type Input = f32;
    type Scratch = ();
    type Packed = Rows<f32>;
    type Seed = ();
    type Vector = V::Floats;

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = if VECTORS > 2 { &[VECTORS, 2, 1] } else { &[VECTORS, 1] };
    const LANES: usize = V::LANES;
    const PADDED: bool = false;
    const WHOLE_TILES: bool = true;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::float(self.gemm.weights())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        float_block_rows(ROWS, depth)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<f32>, _: Block, _: *mut ()) -> (Rows<f32>, usize) {
        (rows, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Rows<f32>>,
        _: [(); NV],
        accumulators: &mut Accumulators<V::Floats, MR, NV>,
    ) {
        let (isa, lhs, stride) = (self.isa, tile.packed, self.gemm.weights().row_stride);
        let lanes = tile.columns / NV;
        let mut chains = [[isa.splat(0.0); NV]; MR];
        for k in 0..lhs.depth {
            let mut factors = [isa.splat(0.0); NV];
            for (vector, factor) in factors.iter_mut().enumerate() {
                let start = tile.weights.column(vector * V::LANES);
                // SAFETY: these columns exist, a vector never spans two panels, and
                // `FloatGemm::new` saw that every weight lies within `values`.
                let row =
                    unsafe { slice::from_raw_parts(start.cast::<f32>().add(k * stride), lanes) };
                *factor = isa.load(row, 0.0);
            }
            for (row, chains) in chains.iter_mut().enumerate() {
                // SAFETY: tiles are whole, so the block has this row, and `k` is below its depth.
                let value = isa.splat(unsafe { *lhs.start.add((tile.row + row) * lhs.stride + k) });
                for (chain, factor) in chains.iter_mut().zip(factors) {
                    *chain = isa.mul_add(value, factor, *chain);
                }
            }
        }
        for (accumulators, chains) in accumulators.iter_mut().zip(chains) {
            accumulators.write(chains);
        }
    }
}

#[derive(Clone, Copy)]
struct BiasAndClamp<'a, V> {
    isa: V,
    bias: Option<&'a [f32]>,
    clamp: Clamp,
}

impl<'a, V: Vector, const ROWS: usize, const VECTORS: usize> Epilogue<Fma<'a, V, ROWS, VECTORS>>
    for BiasAndClamp<'_, V>
{
    type Output = f32;
    type Scratch = ();
    type Block = Self;
    /// The first column. The bias is loaded after the inner loop, which needs every register.
    type Columns = usize;

    #[inline(always)]
    unsafe fn block(self, _: Fma<V, ROWS, VECTORS>, _: Rows<f32>, _: Block, _: *mut ()) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn columns(_: &Self, column: usize, _: usize) -> usize {
        column
    }

    #[inline(always)]
    fn seeds<const NV: usize>(_: &Self, _: &[usize; NV], _: usize, _: Target<f32>) -> [(); NV] {
        [(); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &Self { isa, bias, clamp }: &Self,
        columns: &[usize; NV],
        _: Range<usize>,
        accumulators: &mut Accumulators<V::Floats, MR, NV>,
        target: Target<f32>,
    ) {
        let lanes = target.columns / NV;
        for (vector, &column) in columns.iter().enumerate() {
            let bias = match bias {
                // SAFETY: `FloatGemm::new` saw a bias for each column, and these exist.
                Some(bias) => isa.lanes(unsafe { bias.get_unchecked(column..column + lanes) }, 0.0),
                None => isa.all(0.0),
            };
            for (row, chains) in accumulators.iter().enumerate() {
                // SAFETY: tiles are whole, so each row is computed and has these outputs.
                let (chain, outputs) = unsafe {
                    let start = target.start.add(row * target.stride + vector * V::LANES);
                    (chains.assume_init_ref()[vector], slice::from_raw_parts_mut(start, lanes))
                };
                let result = Lanes::new(isa, chain) + bias;
                isa.store(result.at_least(clamp.low).at_most(clamp.high).raw, outputs);
            }
        }
    }
}
