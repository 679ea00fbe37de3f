//! Convolutions as GEMMs: a few windows at a time are laid out as the rows of a matrix.

use bytemuck::Pod;
use qmote_kernels::{Reach, Window};

use crate::ops::slices::{self, rows_mut};
use crate::ops::{Damaged, Outcome, Output};
use crate::thread_pool::ThreadPool;

/// A line of a window with at most this many values is copied with what follows it.
const SHORT: usize = 16;

/// Some consecutive pixels of one image's output.
pub struct Block<'a, T, O> {
    pub item: usize,
    /// Their windows, as rows.
    pub windows: &'a [T],
    pub output: &'a mut [O],
    /// Where that is in the whole output.
    pub start: usize,
    /// The kernel's own part of the workspace.
    pub workspace: &'a mut [u32],
}

/// A convolution whose windows hold `T`.
pub struct Im2col<'a, T> {
    pub window: Window,
    pub input: &'a [T],
    pub columns: usize,
    /// The value of the padding, for each image or for all.
    pub padding: &'a [T],
    /// That of one multiply-add, in int8 ones.
    pub cost: usize,
    /// The length of [`Block::workspace`].
    pub kernel_words: usize,
}

impl<T: Pod + Send + Sync> Im2col<'_, T> {
    /// Writes the windows of an image's pixels, from `first` on, as rows.
    fn gather_rows(&self, item: usize, first: usize, mut rows: &mut [T]) -> Outcome {
        let Window { down, across, .. } = self.window;
        let (depth, step) =
            (self.window.depth().ok_or(Damaged)?, self.window.offset(0, 0, across.stride));
        let (mut y, mut x) = (first / across.output, first % across.output);
        while rows.len() >= depth.max(1) {
            let (lines, (pixels, columns)) = (down.reach(y), across.run(x));
            let is_whole = lines.taps.len() == down.taps && columns.taps.len() == across.taps;
            let mut corner = self.window.offset(item, lines.position, columns.position);
            for _ in 0..pixels.len() {
                if rows.len() < depth {
                    break;
                } else if is_whole && across.dilation == 1 {
                    self.copy_whole(corner, rows)?;
                } else {
                    self.copy_taps(item, corner, [&lines, &columns], &mut rows[..depth])?;
                }
                (rows, corner) = (&mut rows[depth..], corner.wrapping_add(step));
            }
            (y, x) = if pixels.end < across.output { (y, pixels.end) } else { (y + 1, 0) };
        }
        Ok(())
    }

    /// Copies a window whose lines lie whole in the image to the start of `rows`. It may spoil
    /// what follows that, which lets a short line go as one vector and not through `memcpy`.
    #[inline(always)]
    fn copy_whole(&self, corner: usize, rows: &mut [T]) -> Outcome {
        let Window { down, across, channels, .. } = self.window;
        let (length, step) = (across.taps * channels, self.window.offset(0, down.dilation, 0));
        for line in 0..down.taps {
            let source =
                self.input.get(corner.wrapping_add(line.wrapping_mul(step))..).ok_or(Damaged)?;
            let target = rows.get_mut(line * length..).ok_or(Damaged)?;
            match (source.first_chunk::<SHORT>(), target.first_chunk_mut()) {
                (Some(source), Some(target))
                    if length <= SHORT && cfg!(not(target_os = "none")) =>
                {
                    *target = *source
                }
                _ => slices::copy(slices::part(source, 0, length)?, target),
            }
        }
        Ok(())
    }

    /// Copies the taps of a window that fall on the image, and pads the rest of its row.
    fn copy_taps(
        &self,
        item: usize,
        corner: usize,
        [lines, columns]: [&Reach; 2],
        row: &mut [T],
    ) -> Outcome {
        let Window { down, across, channels, .. } = self.window;
        row.fill(*self.padding.get(item).or(self.padding.first()).ok_or(Damaged)?);
        // Without dilation, the taps of a line are one run.
        let (runs, taps) =
            if across.dilation == 1 { (1, columns.taps.len()) } else { (columns.taps.len(), 1) };
        for (y, line) in lines.taps.clone().enumerate().filter(|_| taps > 0) {
            for x in 0..runs {
                let offset = self.window.offset(0, y * down.dilation, x * across.dilation);
                let at = corner.wrapping_add(offset);
                let target =
                    row.get_mut((line * across.taps + columns.taps.start + x) * channels..);
                slices::copy(
                    slices::part(self.input, at, taps * channels)?,
                    target.ok_or(Damaged)?,
                );
            }
        }
        Ok(())
    }

    /// Calls `multiply` with each block of each image.
    pub fn run<O: Pod + Send>(
        &self,
        pool: ThreadPool,
        output: Output<O>,
        workspace: Output,
        multiply: impl Fn(ThreadPool, Block<T, O>) -> Outcome + Sync,
    ) -> Outcome {
        let (depth, columns) = (self.window.depth().ok_or(Damaged)?, self.columns);
        let workspace = workspace.cast::<u32>().whole()?;
        let output = output.shaped(&self.window.output_shape(columns))?;
        if output.is_empty() {
            return Ok(());
        }
        let pixels = self.window.down.output * self.window.across.output;
        let capacity =
            workspace.len().checked_sub(self.kernel_words).ok_or(Damaged)? * 4 / size_of::<T>();
        let block = (capacity / depth.max(1)).clamp(1, pixels);

        // Threads take a block each, or share each GEMM if there are too few.
        let threads =
            pool.threads_for(output.len().saturating_mul(depth).saturating_mul(self.cost));
        let has_enough = self.window.batch * pixels.div_ceil(block) >= 2 * threads;
        let (threads, inner) = if has_enough { (threads, ThreadPool::SERIAL) } else { (1, pool) };
        let parts = rows_mut(output, pixels * columns).enumerate().flat_map(|(item, image)| {
            let blocks = image.chunks_mut(block * columns).enumerate();
            blocks.map(move |(index, output)| (item, index * block, output))
        });
        pool.share(threads, workspace, parts, |workspace, (item, first, output)| {
            let length = (output.len() / columns).checked_mul(depth).ok_or(Damaged)?;
            let (workspace, windows) =
                workspace.split_at_mut_checked(self.kernel_words).ok_or(Damaged)?;
            let windows = bytemuck::cast_slice_mut(windows).get_mut(..length).ok_or(Damaged)?;
            self.gather_rows(item, first, windows)?;
            let start = (item * pixels + first) * columns;
            multiply(inner, Block { item, windows, output, start, workspace })
        })
    }
}
