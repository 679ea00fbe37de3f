//! One `sdot` takes four columns of a group by four values of a row.
//!
//! Registers: 4 × 4 accumulators, sixteen values of each row, and the weights of a group.

use core::arch::aarch64::*;

use bytemuck::cast;
use qmote_kernels::driver::Tile;
use qmote_kernels::driver::pointers::Table;

use super::super::sdot::Sdot;
use super::{Eight, GROUP_BYTES, Loop};
use crate::qgemm::Work;

#[derive(Clone, Copy)]
pub struct Dotprod(Sdot);

impl Loop for Dotprod {
    type Extra = ();
    const GROUP: usize = 4;
    const HEIGHTS: &[usize] = &[4, 1];
    const WIDTHS: &[usize] = &[2, 1];

    #[inline(always)]
    fn new(work: Work) -> Option<Self> {
        Sdot::new(work.cpu).map(Self)
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Table>,
        bias: [Eight; NV],
    ) -> [[Eight; NV]; MR] {
        let (table, mut weights, mut acc) = (tile.packed, tile.weights.start, [bias; MR]);
        let (whole, groups) = (table.length / 16, (table.length % 16).div_ceil(4));
        // SAFETY: each segment of these rows has whole groups to read, and together they have no more
        // than the strip. A table has a segment.
        unsafe {
            core::hint::assert_unchecked(table.segments > 0);
            for segment in 0..table.segments {
                let (mut rows, mut values) =
                    (table.tile::<i8, MR>(tile.row, segment), [vdupq_n_s8(0); MR]);
                for _ in 0..whole {
                    for (values, row) in values.iter_mut().zip(&mut rows) {
                        (*values, *row) = (vld1q_s8(*row), row.add(16));
                    }
                    self.group::<0, MR, NV>(&mut acc, &values, &mut weights);
                    self.group::<1, MR, NV>(&mut acc, &values, &mut weights);
                    self.group::<2, MR, NV>(&mut acc, &values, &mut weights);
                    self.group::<3, MR, NV>(&mut acc, &values, &mut weights);
                }
                for _ in 0..groups {
                    for (values, row) in values.iter_mut().zip(&mut rows) {
                        (*values, *row) =
                            (cast([row.cast::<f32>().read_unaligned(), 0.0, 0.0, 0.0]), row.add(4));
                    }
                    self.group::<0, MR, NV>(&mut acc, &values, &mut weights);
                }
            }
        }
        acc
    }
}

impl Dotprod {
    /// Adds the group of `weights` times one lane of each row's values, and moves on.
    ///
    /// # Safety
    ///
    /// The group has weights for `NV` vectors.
    #[inline(always)]
    unsafe fn group<const LANE: usize, const MR: usize, const NV: usize>(
        self,
        acc: &mut [[Eight; NV]; MR],
        values: &[int8x16_t; MR],
        weights: &mut *const u8,
    ) {
        // SAFETY: any bytes are weights.
        let factors = unsafe { weights.cast::<[[int8x16_t; 2]; NV]>().read_unaligned() };
        *weights = weights.wrapping_add(GROUP_BYTES);
        for (acc, &values) in acc.iter_mut().zip(values) {
            for (acc, [low, high]) in acc.iter_mut().zip(factors) {
                *acc = [
                    self.0.by_lane::<LANE>(acc[0], low, values),
                    self.0.by_lane::<LANE>(acc[1], high, values),
                ];
            }
        }
    }
}
