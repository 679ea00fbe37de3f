//! The GEMM on AVX2: `vpmaddubsw` on the values that [`screening`] finds safe.
//!
//! Per 32 multiply-adds, widening to 16 bits takes 4½ instructions, a [`Pairing::Single`] 3, a
//! [`Pairing::Double`] 2½ and a [`Pairing::Octuple`] 2⅛. A GEMM takes whichever is cheapest on a
//! sample of its values. The result is the same.

use bytemuck::cast;
use qmote_kernels::driver::{Accumulators, Block, Microkernel, Panels, Rows, Tile};

use super::super::arch::*;
use super::super::simd::{Avx2, Enter};
use super::paired_tile::{Operands, Outlier, ROWS};
use super::screening::{Pairing, Screen};
use super::*;

/// Enough for every group of one tile, so that a block always has a tile.
const MAX_OUTLIERS: usize = ROWS * SLAB_DEPTH / GROUP_DEPTH;

#[derive(Clone, Copy)]
pub struct Paired<'a> {
    avx2: Avx2,
    screen: Screen,
    pairing: Pairing,
    gemm: &'a Int8Gemm<'a>,
}

#[repr(C)]
pub struct Scratch {
    rows: PackedRows,
    /// A panel, with the lift added to each weight.
    lifted: [u8; SLAB_DEPTH * PANEL_COLUMNS],
    /// Those of a block, tile by tile.
    outliers: [Outlier; MAX_OUTLIERS],
    /// Where each tile's outliers start, and where the last tile's end.
    starts: [u16; BLOCK_ROWS / ROWS + 1],
    /// See [`Int8Kernel::total`].
    totals: [i32; BLOCK_ROWS],
}

#[derive(Clone, Copy)]
pub struct Packed {
    scratch: *mut Scratch,
    rows: usize,
    depth: usize,
}

/// The bytes of a packed row.
#[inline(always)]
fn stride(depth: usize) -> usize {
    depth.max(1).next_multiple_of(32)
}

impl<'a> Int8Kernel<'a, Avx2> for Paired<'a> {
    type Token = Avx2;
    const DYNAMIC: bool = true;
    const STATIC: bool = false;

    #[inline(always)]
    fn new(avx2: Avx2, gemm: &'a Int8Gemm<'a>, _: Lhs) -> Option<Self> {
        let screen = Screen::new(avx2, gemm.weights());
        let pairing = avx2.enter(
            #[inline(always)]
            || screen.choose(gemm),
        )?;
        Some(Self { avx2, screen, pairing, gemm })
    }

    #[inline(always)]
    fn centre(self, zero: i8) -> i32 {
        self.screen.centre(zero, self.pairing).into()
    }

    #[inline(always)]
    fn lift(self) -> i32 {
        self.screen.lift.into()
    }

    #[inline(always)]
    unsafe fn total(packed: Packed, row: usize) -> Option<i32> {
        // SAFETY: `pack` has written the total of each row that it took.
        Some(unsafe { (*packed.scratch).totals[row] })
    }
}

impl Paired<'_> {
    /// Packs as many whole tiles as there is capacity for their outliers, and returns their rows.
    ///
    /// # Safety
    ///
    /// The rows are readable and within `max_rows`, and `scratch` is writable.
    #[inline(always)]
    unsafe fn screen_rows(self, rows: Rows<i8>, first_row: usize, scratch: *mut Scratch) -> usize {
        let (stride, mut count) = (stride(rows.depth), 0);
        for row in 0..rows.count {
            // SAFETY: the row is below the count.
            let inputs = unsafe { rows.row(row) };
            let centre = self.screen.centre(self.gemm.zeros().get(first_row + row), self.pairing);
            let mut totals: __m256i = cast([0_u64; 4]);
            for (index, chunk) in inputs.chunks(32).enumerate() {
                let mut screened = self.screen.apply(chunk, centre, self.pairing);
                // SAFETY: the packed rows come first in the scratch memory, where this many of this
                // stride fit, and `self` holds the proof of AVX2.
                unsafe {
                    scratch
                        .byte_add(row * stride)
                        .cast::<__m256i>()
                        .add(index)
                        .write(screened.kept);
                    totals = _mm256_add_epi64(totals, screened.totals);
                }
                while screened.taken != 0 {
                    let group = screened.taken.trailing_zeros() as usize;
                    screened.taken &= screened.taken - 1;
                    let input = |k| {
                        i16::from(*chunk.get(group * GROUP_DEPTH + k).unwrap_or(&centre))
                            - i16::from(centre)
                    };
                    if count >= MAX_OUTLIERS {
                        return row - row % ROWS;
                    }
                    let outlier = Outlier {
                        inputs: [[input(0), input(2)], [input(1), input(3)]],
                        offset: ((index * 8 + group) * GROUP_BYTES) as u16,
                        row: (row % ROWS) as u16,
                    };
                    // SAFETY: the scratch memory is writable, and this reads none of it.
                    unsafe { (*scratch).outliers[count] = outlier };
                    count += 1;
                }
            }
            let total = cast::<_, [u64; 4]>(totals).iter().sum::<u64>() as i32
                - (i32::from(centre) + 128) * inputs.len().next_multiple_of(32) as i32;
            // SAFETY: the scratch memory is writable, and this reads none of it.
            unsafe {
                ((*scratch).totals[row], (*scratch).starts[row / ROWS + 1]) = (total, count as u16)
            };
        }
        rows.count
    }
}

impl Microkernel for Paired<'_> {
    type Input = i8;
    type Scratch = Scratch;
    type Packed = Packed;
    type Seed = __m256i;
    type Vector = __m256i;

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = &[2];
    const LANES: usize = 8;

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
        BLOCK_ROWS.min(size_of::<PackedRows>() / stride(depth))
    }

    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        self.avx2.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, block: Block, scratch: *mut Scratch) -> (Packed, usize) {
        // SAFETY: the driver lends the scratch memory, and keeps a block within `max_rows`.
        let taken = unsafe {
            (*scratch).starts[0] = 0;
            self.screen_rows(rows, block.first_row, scratch)
        };
        (Packed { scratch, rows: taken, depth: rows.depth }, taken)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed: Packed { scratch, rows, depth }, row, weights, .. }: Tile<Packed>,
        _: [__m256i; NV],
        accumulators: &mut Accumulators<__m256i, MR, NV>,
    ) {
        // SAFETY: these rows are packed, with their outliers between two starts. The accumulators
        // are `ROWS` by two vectors. The strip is a panel, and its tiles run in order.
        unsafe {
            let (stride, acc) = (stride(depth), &mut *accumulators.as_mut_ptr().cast());
            let operands = Operands {
                avx2: self.avx2,
                inputs: scratch.byte_add(row * stride).cast(),
                stride,
                weights: weights.start,
                lift: self.screen.lift,
                lifted: (&raw mut (*scratch).lifted).cast(),
                groups: LAYOUT.padded_depth(depth) / GROUP_DEPTH,
            };
            match self.pairing {
                Pairing::Single => operands.dispatch::<1>(row, rows, acc),
                Pairing::Double => operands.dispatch::<2>(row, rows, acc),
                Pairing::Octuple => operands.dispatch::<8>(row, rows, acc),
            }
            let starts = (&raw const (*scratch).starts).cast::<u16>().add(row / ROWS);
            let outliers = (&raw const (*scratch).outliers).cast::<Outlier>();
            for index in usize::from(*starts)..usize::from(*starts.add(1)) {
                operands.add(&*outliers.add(index), acc);
            }
        }
    }
}
