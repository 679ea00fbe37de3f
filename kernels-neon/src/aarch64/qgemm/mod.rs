//! The microkernels of static layers, and what they share.

mod dotprod;
mod i8mm;
mod requantize;
mod widening;

use core::arch::aarch64::int32x4_t;

use qmote_kernels::driver::pointers::{self, Scratch, Table};
use qmote_kernels::driver::{Accumulators, Block, Microkernel, Panels, Rows, Strip, Tile};
use qmote_kernels::quantized::QGemm;
use qmote_kernels::{COLUMN_BLOCK, Layout};

use self::requantize::Requantize;
use crate::qgemm::{Job, QKernel, Work};

/// Offers a job to each microkernel, best first.
#[inline(always)]
pub fn run(job: &mut Job) -> bool {
    job.offer::<Kernel<i8mm::I8mm>>()
        || job.offer::<Kernel<dotprod::Dotprod>>()
        || job.offer::<Kernel<widening::Widening>>()
}

/// The accumulators of eight columns.
type Eight = [int32x4_t; 2];
/// The weights of four steps of the depth, for all columns of a panel.
const GROUP_BYTES: usize = 4 * COLUMN_BLOCK;

/// An inner loop. See [`QKernel`] and [`Microkernel`] for the items of the same names.
trait Loop: Copy {
    type Extra;
    const GROUP: usize;
    const HEIGHTS: &[usize];
    /// In vectors of eight columns: 2 and 1, or only 1.
    const WIDTHS: &[usize];

    fn new(work: Work) -> Option<Self>;
    fn enter(self, body: impl FnOnce());

    /// # Safety
    ///
    /// See [`Microkernel::pack_strip`].
    #[inline(always)]
    unsafe fn pack_strip(self, _: Table, _: Strip) {}

    /// `bias` plus the products of each row.
    ///
    /// # Safety
    ///
    /// See [`Microkernel::tile`].
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        bias: [Eight; NV],
    ) -> [[Eight; NV]; MR];
}

#[derive(Clone, Copy)]
struct Kernel<'a, L>(L, &'a QGemm<'a>);

impl<'a, L: Loop> QKernel<'a> for Kernel<'a, L> {
    type Extra = L::Extra;
    type Epilogue = Requantize<'a>;
    const GROUP: usize = L::GROUP;

    #[inline(always)]
    fn new(work: Work<'a>) -> Option<(Self, Requantize<'a>)> {
        Some((Self(L::new(work)?, work.layer), Requantize(work.layer)))
    }
}

impl<L: Loop> Microkernel for Kernel<'_, L> {
    type Input = i8;
    type Scratch = Scratch<L::Extra>;
    type Packed = Table;
    type Seed = Eight;
    type Vector = Eight;

    const HEIGHTS: &'static [usize] = L::HEIGHTS;
    const WIDTHS: &'static [usize] = L::WIDTHS;
    const LANES: usize = 8;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.1.gemm().weights(), Layout::Nr16Kr4, self.1.gemm().lhs().columns())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        pointers::max_rows::<Self>(depth)
    }

    /// GEMMs and convolutions share this function.
    #[inline(always)]
    fn enter_strip(self, body: impl FnOnce()) {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, scratch: *mut Self::Scratch) -> (Table, usize) {
        // SAFETY: the block is within `max_rows`, and `Job::offer` saw that its depth suits.
        (unsafe { pointers::pack_rows::<Self, _>(rows, L::GROUP, scratch) }, rows.count)
    }

    #[inline(always)]
    unsafe fn pack_strip(self, table: Table, weights: Strip) {
        // SAFETY: the promises are the same.
        unsafe { self.0.pack_strip(table, weights) }
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        bias: [Eight; NV],
        accumulators: &mut Accumulators<Eight, MR, NV>,
    ) {
        // SAFETY: the promises are the same.
        let rows = unsafe { self.0.tile::<MR, NV>(tile, bias) };
        for (accumulators, row) in accumulators.iter_mut().zip(rows) {
            accumulators.write(row);
        }
    }
}
