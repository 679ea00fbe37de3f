//! The float GEMM, in tiles of rows × vectors that stay in registers for the whole depth.
//!
//! Registers: `ROWS × VECTORS` chains, `VECTORS` of weights, and the next values of each row.

use core::slice;

use super::Vector;
use super::float_epilogue::{BiasAndClamp, Biased};
use crate::driver::pointers::{self, Scratch, Table, Windows};
use crate::driver::{self, Accumulators, Block, Microkernel, Panels, Rows, Tile};
use crate::{COLUMN_BLOCK, Clamp, FloatConv, FloatGemm, MatrixMut};

/// Runs a function in which the instructions of a [`Vector`] may be used.
pub trait Apart: Vector {
    /// `body` and all that it calls are `#[inline(always)]`.
    fn apart(self, body: impl FnOnce());
}

/// See [`Kernels::float_gemm`](crate::Kernels::float_gemm).
///
/// The main tile is `ROWS × VECTORS`. At most `NARROW` vectors of columns take eight rows, and a row
/// alone takes eight vectors, which is what they need to hide the latency of their chains.
#[inline(always)]
pub fn float_gemm<V: Apart, const ROWS: usize, const VECTORS: usize, const NARROW: usize>(
    isa: V,
    gemm: &FloatGemm,
    mut output: MatrixMut<f32>,
) {
    let (lhs, mut columns) = (gemm.left(), gemm.weights().columns.min(output.columns()));
    if !gemm.has_weights_for(columns.next_multiple_of(V::LANES)) {
        columns -= columns % COLUMN_BLOCK;
        let whole = output.take_columns(columns);
        if let Some(gemm) = &gemm.skip_columns(columns) {
            // SAFETY: all three are of this GEMM.
            unsafe {
                driver::gemm(
                    Fma::<V, 6, 1, false> { isa, gemm },
                    BiasAndClamp::NEW,
                    lhs,
                    &mut output,
                )
            };
        }
        output = whole;
    }
    let output = &mut output;
    // SAFETY: all three are of this GEMM, and each vector of these columns can be read whole.
    unsafe {
        match lhs.rows().min(output.rows()) {
            _ if columns == 0 => true,
            1 => driver::gemm(Fma::<V, 1, 8, true> { isa, gemm }, BiasAndClamp::NEW, lhs, output),
            _ if const { NARROW > 0 } && columns <= NARROW * V::LANES => driver::gemm(
                Fma::<V, 8, NARROW, true> { isa, gemm },
                BiasAndClamp::NEW,
                lhs,
                output,
            ),
            _ => driver::gemm(
                Fma::<V, ROWS, VECTORS, true> { isa, gemm },
                BiasAndClamp::NEW,
                lhs,
                output,
            ),
        }
    };
}

/// See [`Kernels::float_conv`](crate::Kernels::float_conv), and [`float_gemm`] for the tiles.
#[inline(always)]
pub fn float_conv<V: Apart, const ROWS: usize, const VECTORS: usize, const NARROW: usize>(
    isa: V,
    convolution: &FloatConv,
    workspace: &mut [f32],
    mut output: MatrixMut<f32>,
) -> bool {
    let (gemm, window, input) = (convolution.gemm(), convolution.window(), convolution.input());
    let (windows, columns) =
        (Windows { window, input, padding: 0, first: convolution.first() }, gemm.weights().columns);
    // SAFETY: the GEMM is as deep as a window, and each of its vectors can be read whole.
    gemm.has_weights_for(columns.next_multiple_of(V::LANES))
        && unsafe {
            if const { NARROW > 0 } && columns <= NARROW * V::LANES {
                let kernel = Fma::<V, 8, NARROW, true> { isa, gemm };
                pointers::convolve((kernel, BiasAndClamp::NEW, 1), windows, workspace, &mut output)
            } else {
                let kernel = Fma::<V, ROWS, VECTORS, true> { isa, gemm };
                pointers::convolve((kernel, BiasAndClamp::NEW, 1), windows, workspace, &mut output)
            }
        }
}

/// With `WHOLE`, it reads whole vectors of weights, also past the last column.
#[derive(Clone, Copy)]
struct Fma<'a, V, const ROWS: usize, const VECTORS: usize, const WHOLE: bool> {
    isa: V,
    gemm: &'a FloatGemm<'a>,
}

impl<V: Apart, const ROWS: usize, const VECTORS: usize, const WHOLE: bool> Microkernel
    for Fma<'_, V, ROWS, VECTORS, WHOLE>
{
    type Input = f32;
    type Scratch = Scratch;
    type Packed = Table;
    type Seed = ();
    type Vector = V::Floats;

    const HEIGHTS: &'static [usize] = if ROWS > 2 { &[ROWS, ROWS / 2] } else { &[ROWS] };
    const WIDTHS: &'static [usize] = match VECTORS {
        0 | 1 => &[1],
        2..=4 => [4, 3, 2, 1].split_at(4 - VECTORS).1,
        _ => &[8, 4, 2, 1],
    };
    const LANES: usize = V::LANES;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::float(self.gemm.weights())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        pointers::max_rows::<Self>(depth)
    }

    /// GEMMs and convolutions share this function.
    #[inline(always)]
    fn enter_strip(self, body: impl FnOnce()) {
        self.isa.apart(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<f32>, _: Block, scratch: *mut Scratch) -> (Table, usize) {
        // SAFETY: the block is within `max_rows`, and every depth is whole groups of one.
        (unsafe { pointers::pack_rows::<Self, ()>(rows, 1, scratch) }, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        _: [(); NV],
        accumulators: &mut Accumulators<V::Floats, MR, NV>,
    ) {
        let (isa, table, stride) = (self.isa, tile.packed, self.gemm.weights().row_stride);
        let (mut chains, mut depth) = ([[isa.splat(0.0); NV]; MR], 0);
        // The weights of the next step of the depth.
        let mut next_weights = super::inlined(
            #[inline(always)]
            || {
                let weights = |vector: usize| {
                    tile.weights.column(vector * V::LANES).cast::<f32>().wrapping_add(depth)
                };
                let mut factors = [isa.splat(0.0); NV];
                // SAFETY: a vector never spans two panels, and the weights were seen to be there for
                // whole vectors, or else for the columns that exist.
                unsafe {
                    if !WHOLE {
                        factors[0] = isa.load(slice::from_raw_parts(weights(0), tile.columns), 0.0);
                    } else if NV * V::LANES <= COLUMN_BLOCK {
                        factors = isa.load_many(weights(0));
                    } else {
                        for (vector, factor) in factors.iter_mut().enumerate() {
                            [*factor] = isa.load_many(weights(vector));
                        }
                    }
                }
                depth += stride;
                factors
            },
        );
        for segment in 0..table.segments {
            // SAFETY: the table has these rows and segments, and `k` stays within their length.
            unsafe {
                let (rows, mut values) =
                    (table.tile::<f32, MR>(tile.row, segment), [isa.splat(0.0); MR]);
                let whole = if V::STEPS == 4 { table.length & !3 } else { 0 };
                for k in (0..whole / 4).map(|index| 4 * index) {
                    for (values, row) in values.iter_mut().zip(rows) {
                        [*values] = isa.load_many(row.add(k));
                    }
                    let mut step = super::inlined(
                        #[inline(always)]
                        |lane: usize| {
                            let factors = next_weights();
                            for (chains, values) in chains.iter_mut().zip(values) {
                                mul_add(isa, chains, isa.splat_lane(values, lane), factors);
                            }
                        },
                    );
                    step(0);
                    step(1);
                    step(2);
                    step(3);
                }
                for k in whole..table.length {
                    let factors = next_weights();
                    // Each value is loaded just before its use. All at once would spill.
                    for (chains, row) in chains.iter_mut().zip(rows) {
                        mul_add(isa, chains, isa.splat(*row.add(k)), factors);
                    }
                }
            }
        }
        for (accumulators, chains) in accumulators.iter_mut().zip(chains) {
            accumulators.write(chains);
        }
    }
}

#[inline(always)]
fn mul_add<V: Vector, const NV: usize>(
    isa: V,
    chains: &mut [V::Floats; NV],
    value: V::Floats,
    factors: [V::Floats; NV],
) {
    for (chain, factor) in chains.iter_mut().zip(factors) {
        *chain = isa.mul_add(value, factor, *chain);
    }
}

impl<'a, V: Apart, const ROWS: usize, const VECTORS: usize, const WHOLE: bool> Biased<'a>
    for Fma<'a, V, ROWS, VECTORS, WHOLE>
{
    type Isa = V;

    #[inline(always)]
    fn terms(self) -> (V, Option<&'a [f32]>, Clamp) {
        (self.isa, self.gemm.bias(), self.gemm.clamp())
    }
}
