//! Long sums of floats. Added from first to last, each term loses more of its digits as the total
//! grows, so these add in blocks, and then add the totals of the blocks.

use qmote_format::instructions::CASCADE_BLOCK;
use qmote_kernels::{Kernels, Operand, Pooled, Taps, WindowRun, pairwise};

use super::{Damaged, Output};
use crate::kernel_set::Sets;

/// What `sum`, a kernel with sixteen partial sums, gives for a row of any length.
#[inline(always)]
pub fn of_row(values: &[f32], sum: impl Fn(&[f32]) -> f32) -> f32 {
    const LARGE: usize = 1 << 16;
    const SMALL: usize = 1 << 12;
    #[cold]
    #[inline(never)]
    fn in_blocks(values: &[f32], sum: &dyn Fn(&[f32]) -> f32) -> f32 {
        let large = |block: &[f32]| block.chunks(SMALL).fold(0.0, |total, it| total + sum(it));
        values.chunks(LARGE).fold(0.0, |total, block| total + large(block))
    }
    if values.len() <= LARGE { sum(values) } else { in_blocks(values, &sum) }
}

/// The rows of a matrix as the taps of one window.
pub fn as_window<T>(matrix: &[T], channels: usize) -> Option<Pooled<'_, T>> {
    let one = Taps { count: 1, input_stride: 0, weight_stride: 0 };
    let rows = Taps { count: matrix.len() / channels.max(1), input_stride: channels, ..one };
    Pooled::new(WindowRun { pixels: 1, pixel_stride: 0, channels, taps: [one, rows] }, matrix)
}

/// The sum of each column of `matrix`, from the first row to the last.
pub fn of_columns(kernels: Sets, matrix: &[f32], sums: &mut [f32]) {
    if let Some(window) = as_window(matrix, sums.len()) {
        kernels.sum_pool(&window, sums);
    }
}

/// Adds rows, column by column, in three levels: a block of rows, a block of blocks, and the rest.
pub struct Cascade<'a> {
    kernels: Sets,
    /// The first two levels.
    partial: [&'a mut [f32]; 2],
    rows: usize,
}

impl<'a> Cascade<'a> {
    pub fn new(kernels: Sets, mut workspace: Output<'a>, columns: usize) -> Result<Self, Damaged> {
        let mut partial = [workspace.take(&[columns])?, workspace.take(&[columns])?];
        partial.iter_mut().for_each(|level| level.fill(0.0));
        Ok(Self { kernels, partial, rows: 0 })
    }

    /// `totals`, the third level, starts at zero.
    pub fn add(&mut self, row: &[f32], totals: &mut [f32]) {
        self.kernels.combine::<pairwise::Add>(self.partial[0], Operand::Each(row));
        self.rows += 1;
        if self.rows.is_multiple_of(CASCADE_BLOCK) {
            self.carry(self.rows.is_multiple_of(CASCADE_BLOCK * CASCADE_BLOCK).then_some(totals));
        }
    }

    /// [`add`](Self::add) for each row of `matrix`, and then [`finish`](Self::finish).
    pub fn add_all(&mut self, matrix: &[f32], totals: &mut [f32]) {
        let length = CASCADE_BLOCK.saturating_mul(totals.len().max(1));
        for (block, count) in matrix.chunks(length).zip(1_usize..) {
            of_columns(self.kernels, block, self.partial[0]);
            if block.len() == length {
                self.carry(count.is_multiple_of(CASCADE_BLOCK).then_some(totals));
            }
        }
        self.finish(totals);
    }

    /// Completes `totals`, and starts a new sum.
    pub fn finish(&mut self, totals: &mut [f32]) {
        self.carry(Some(totals));
        self.rows = 0;
    }

    /// Empties the first level into the second, and that into `totals` if they are given.
    fn carry(&mut self, totals: Option<&mut [f32]>) {
        let ([first, second], kernels) = (&mut self.partial, self.kernels);
        let pour = |from: &mut [f32], into: &mut [f32]| {
            kernels.combine::<pairwise::Add>(into, Operand::Each(from));
            from.fill(0.0);
        };
        pour(first, second);
        if let Some(totals) = totals {
            pour(second, totals);
        }
    }
}
