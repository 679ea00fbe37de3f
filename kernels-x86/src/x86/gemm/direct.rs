//! The microkernel for any values, on rows that are packed one by one.
//!
//! Registers: `ROWS × VECTORS` accumulators, one group of weights for each vector, and a broadcast
//! group of a row. Fewer rows have loops of their own.

use bytemuck::Zeroable;
use qmote_kernels::Int8Gemm;
use qmote_kernels::driver::indirect::CHUNK;
use qmote_kernels::driver::{Accumulators, Block, Microkernel, Panels, Rows, Strip, Tile};
use qmote_kernels::vector::Vector;

use super::super::simd::padded;
use super::dot::{Dot, Ints};
use super::*;

#[derive(Clone, Copy)]
pub struct Direct<'a, D, const ROWS: usize, const VECTORS: usize> {
    dot: D,
    gemm: &'a Int8Gemm<'a>,
}

#[derive(Clone, Copy)]
pub struct Packed {
    values: *const u8,
    /// The bytes from row to row.
    stride: usize,
    /// With the layout's padding, so always even.
    groups: usize,
}

/// The bytes of a packed row.
#[inline(always)]
fn stride<D: Dot>(depth: usize) -> usize {
    depth.max(1).next_multiple_of(64) * D::VALUE_BYTES
}

impl<'a, D: Dot, const ROWS: usize, const VECTORS: usize> Int8Kernel<'a, D::Simd>
    for Direct<'a, D, ROWS, VECTORS>
{
    type Token = D;
    const DYNAMIC: bool = true;
    const STATIC: bool = false;

    #[inline(always)]
    fn new(dot: D, gemm: &'a Int8Gemm<'a>, _: Lhs) -> Option<Self> {
        Some(Self { dot, gemm })
    }

    #[inline(always)]
    fn centre(self, _: i8) -> i32 {
        D::CENTRE
    }
}

impl<D: Dot, const ROWS: usize, const VECTORS: usize> Microkernel for Direct<'_, D, ROWS, VECTORS> {
    type Input = i8;
    type Scratch = PackedRows;
    type Packed = Packed;
    type Seed = Ints<D>;
    type Vector = Ints<D>;

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = match VECTORS {
        _ if VECTORS * Self::LANES <= PANEL_COLUMNS => &[VECTORS],
        _ => [4, 3, 2, 1].split_at(4 - VECTORS).1,
    };
    const LANES: usize = <D::Simd>::LANES;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.gemm.weights(), LAYOUT, self.gemm.lhs().columns())
    }

    #[inline(always)]
    fn max_depth(self) -> Option<usize> {
        Some(SLAB_DEPTH)
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        BLOCK_ROWS.min(size_of::<PackedRows>() / stride::<D>(depth))
    }

    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        self.dot.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, scratch: *mut PackedRows) -> (Packed, usize) {
        let (values, stride) = (scratch.cast::<u8>(), stride::<D>(rows.depth));
        for row in 0..rows.count {
            // SAFETY: the row exists, `max_rows` of this stride fit the scratch memory, and the
            // stride covers the row in whole chunks.
            unsafe {
                let ((chunks, rest), mut target) =
                    (rows.row(row).as_chunks(), values.add(row * stride));
                for &chunk in chunks {
                    self.dot.pack(chunk, target);
                    target = target.add(CHUNK * D::VALUE_BYTES);
                }
                if !rest.is_empty() {
                    self.dot.pack(padded(rest), target);
                }
            }
        }
        (
            Packed { values, stride, groups: LAYOUT.padded_depth(rows.depth) / GROUP_DEPTH },
            rows.count,
        )
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Packed>,
        _: [Ints<D>; NV],
        accumulators: &mut Accumulators<Ints<D>, MR, NV>,
    ) {
        // While a strip is in use, its tiles fetch a panel each of the next one.
        let panels = (NV * Self::LANES).div_ceil(PANEL_COLUMNS);
        let ahead = (panels + (tile.row / ROWS).min(panels - 1)) * PANEL_COLUMNS;
        let operands = Operands {
            rows: Packed {
                values: tile.packed.values.wrapping_add(tile.row * tile.packed.stride),
                ..tile.packed
            },
            weights: tile.weights,
            ahead,
        };
        macro_rules! heights {
            ($($rows:literal)*) => {$(
                if const { $rows <= ROWS } && tile.rows == $rows {
                    // SAFETY: the tile's rows are packed, and each vector lies in a panel.
                    return unsafe { operands.multiply::<D, $rows, NV, ROWS>(self.dot, accumulators) };
                }
            )*};
        }
        heights!(8 7 6 5 4 3 2 1);
    }
}

/// Some packed rows, and the panels that they meet.
#[derive(Clone, Copy)]
struct Operands {
    rows: Packed,
    weights: Strip,
    /// The columns from there to the panel to prefetch, which need not exist.
    ahead: usize,
}

impl Operands {
    /// The loop has a function of its own, since it needs nearly every register of both kinds.
    ///
    /// # Safety
    ///
    /// `HEIGHT` rows are packed. Each vector of the strip lies in a panel that exists.
    #[inline(always)]
    unsafe fn multiply<D: Dot, const HEIGHT: usize, const NV: usize, const TALLEST: usize>(
        &self,
        dot: D,
        accumulators: &mut [core::mem::MaybeUninit<[Ints<D>; NV]>],
    ) {
        let accumulators = accumulators.first_chunk_mut::<HEIGHT>();
        let Some(accumulators) = accumulators else { return };
        dot.enter_apart(
            #[inline(always)]
            move || {
                let Self { rows: Packed { mut values, stride, groups }, mut weights, ahead } =
                    *self;
                let mut acc = [[D::Acc::zeroed(); NV]; HEIGHT];
                // The number of groups is even, and few rows have little else to hide a branch
                // behind.
                let unroll = if HEIGHT <= 2 { 2 } else { 1 };
                for _ in 0..groups / unroll {
                    for group in 0..unroll {
                        if HEIGHT == TALLEST {
                            prefetch_far(weights.column(ahead));
                        }
                        let start = |row: usize| values.wrapping_add(row * stride);
                        let offsets = [group * GROUP_DEPTH, group * GROUP_BYTES];
                        // SAFETY: rows are packed in whole chunks, which cover the padded depth,
                        // and the panels have as many groups.
                        unsafe { dot.add_group(&mut acc, start, weights, offsets) };
                    }
                    values = advanced(values, unroll * GROUP_DEPTH * D::VALUE_BYTES);
                    weights.start = advanced(weights.start, unroll * GROUP_BYTES);
                }
                dot.write_totals(acc, accumulators);
            },
        );
    }
}
