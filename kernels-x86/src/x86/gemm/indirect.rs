//! The microkernel of static layers, which reads its rows through a table of offsets.
//!
//! Their GEMMs are often only a few groups deep, so what counts is all that is not the inner loop.
//! Values are packed in one flat pass, a convolution's windows are read where they lie, and the
//! accumulators reach the epilogue in registers.
//!
//! Registers: `ROWS × VECTORS` accumulators, one group of weights for each vector, and a broadcast
//! group of a row.

use bytemuck::Zeroable;
use qmote_kernels::driver::indirect::{self, CHUNK, Indirection, Scratch};
use qmote_kernels::driver::{Accumulators, Block, Microkernel, Panels, Rows, Tile};
use qmote_kernels::vector::Vector;

use super::dot::{Dot, Ints};
use super::*;

#[derive(Clone, Copy)]
pub struct Indirect<'a, D, const ROWS: usize, const VECTORS: usize> {
    dot: D,
    gemm: &'a Int8Gemm<'a>,
}

impl<'a, D: Dot, const ROWS: usize, const VECTORS: usize> Int8Kernel<'a, D::Simd>
    for Indirect<'a, D, ROWS, VECTORS>
{
    type Token = D;
    const DYNAMIC: bool = false;
    const STATIC: bool = true;
    const ASYMMETRIC: bool = true;

    #[inline(always)]
    fn new(dot: D, gemm: &'a Int8Gemm<'a>, lhs: Lhs) -> Option<Self> {
        let depth = gemm.lhs().columns();
        let fits = match lhs {
            Lhs::Rows(rows) => {
                gemm.lhs().stride() == depth
                    && indirect::max_rows::<Self>(depth) >= rows.clamp(1, ROWS)
            }
            Lhs::Windows => true,
        };
        fits.then_some(Self { dot, gemm })
    }

    #[inline(always)]
    fn centre(self, _: i8) -> i32 {
        D::CENTRE
    }

    /// They are the products with a column of ones.
    #[inline(always)]
    unsafe fn row_sums(self, packed: Indirection, rows: usize, sums: *mut i32) {
        const TOGETHER: usize = 8;
        let (dot, depth) = (self.dot, self.gemm.lhs().columns());
        let last = [0x0101_0101_u32 >> (8 * (depth.wrapping_neg() % GROUP_DEPTH)); PANEL_COLUMNS];
        // SAFETY: each array is a group of a panel. Each group of each segment of the rows is
        // packed, and `sums` has a place for these.
        dot.enter_apart(
            #[inline(always)]
            move || unsafe {
                let (ones, last) =
                    (dot.factors([1_u8; GROUP_BYTES].as_ptr()), dot.factors(last.as_ptr().cast()));
                for first in (0..rows).step_by(TOGETHER) {
                    let (mut acc, mut starts) =
                        ([D::Acc::zeroed(); TOGETHER], [packed.values; TOGETHER]);
                    for (row, start) in starts.iter_mut().enumerate() {
                        *start = start.add(
                            usize::from(*packed.starts.add((first + row).min(rows - 1)))
                                * D::VALUE_BYTES,
                        );
                    }
                    for &segment in &*packed.segments {
                        for group in 0..packed.groups {
                            let at = (usize::from(segment) + GROUP_DEPTH * group) * D::VALUE_BYTES;
                            let factors = if group + 1 < packed.groups { ones } else { last };
                            for (acc, start) in acc.iter_mut().zip(starts) {
                                *acc = dot.accumulate(*acc, start.add(at), factors);
                            }
                        }
                    }
                    for (row, acc) in acc.into_iter().enumerate() {
                        let sum: i32 = bytemuck::cast_slice(&[dot.totals(acc)])[0];
                        sums.add(first + row).write(sum);
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn convolve(
        self,
        epilogue: impl Epilogue<Self, Output = i8>,
        convolution: &QConv,
        output: &mut [i8],
    ) -> bool {
        // SAFETY: the microkernel and the epilogue are of this convolution's layer.
        unsafe { indirect::convolve(self, epilogue, convolution, output) }
    }
}

impl<D: Dot, const ROWS: usize, const VECTORS: usize> indirect::Indirect
    for Indirect<'_, D, ROWS, VECTORS>
{
    const VALUE_BYTES: usize = D::VALUE_BYTES;

    #[inline(always)]
    unsafe fn pack_chunk(self, values: [i8; CHUNK], target: *mut u8) {
        const { assert!(D::KEEPS_ORDER, "a window may start at any value") };
        // SAFETY: `target` is writable for a chunk of values of this size.
        unsafe { self.dot.pack(values, target) }
    }
}

impl<D: Dot, const ROWS: usize, const VECTORS: usize> Microkernel
    for Indirect<'_, D, ROWS, VECTORS>
{
    type Input = i8;
    type Scratch = Scratch;
    type Packed = Indirection;
    type Seed = Ints<D>;
    type Vector = Ints<D>;

    const HEIGHTS: &'static [usize] = &[ROWS, ROWS / 2, 1];
    const WIDTHS: &'static [usize] = [4, 3, 2, 1].split_at(4 - VECTORS).1;
    const LANES: usize = <D::Simd>::LANES;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.gemm.weights(), LAYOUT, self.gemm.lhs().columns())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        indirect::max_rows::<Self>(depth)
    }

    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        self.dot.enter(body)
    }

    /// GEMMs and convolutions share this function.
    #[inline(always)]
    fn enter_strip(self, body: impl FnOnce()) {
        self.dot.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, scratch: *mut Scratch) -> (Indirection, usize) {
        // SAFETY: `new` saw that the rows have no gaps, and a block is within `max_rows`.
        (unsafe { indirect::pack_rows(self, rows, scratch) }, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed, row, weights, .. }: Tile<Indirection>,
        seeds: [Ints<D>; NV],
        accumulators: &mut Accumulators<Ints<D>, MR, NV>,
    ) {
        let (dot, mut start, mut rows) = (self.dot, [D::Acc::zeroed(); NV], [packed.values; MR]);
        for (acc, seed) in start.iter_mut().zip(seeds) {
            *acc = dot.start(seed);
        }
        for (index, values) in rows.iter_mut().enumerate() {
            // SAFETY: the lowest height is 1, so tiles are whole, and each row has an entry.
            let start = unsafe { *packed.starts.add(row + index) };
            *values = values.wrapping_add(usize::from(start) * D::VALUE_BYTES);
        }
        let (mut acc, mut depth) = ([start; MR], 0);
        // SAFETY: the table of segments lives as long as the block.
        for &segment in unsafe { &*packed.segments } {
            for group in 0..packed.groups {
                let at = usize::from(segment) + GROUP_DEPTH * group;
                // SAFETY: each group of each segment is packed, and together they are no more than
                // the groups of a panel.
                unsafe { dot.add_group(&mut acc, |row| rows[row], weights, [at, depth]) };
                depth += GROUP_BYTES;
            }
        }
        dot.write_totals(acc, accumulators);
    }
}
