//! Fills a table of [`pointers`](super::pointers) with the windows of images. It works on bytes, so
//! one copy serves every element type.

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::Pod;

use super::pointers::{MAX_ROWS, POINTERS, Table, Windows};
use crate::{Reach, Window};

/// A short line is copied this many bytes at a time: one vector, or three words where the compiler
/// has no vectors.
const CHUNK: usize = if cfg!(target_arch = "arm") { 12 } else { 16 };
type Chunk = [u32; CHUNK / 4];

/// What a segment is.
#[derive(Clone, Copy, PartialEq)]
enum Segment {
    Tap,
    /// The taps of one line of a window. Those of a window that the left or right edge cuts are
    /// copied.
    Line,
    /// A copy of the whole window, where its lines are short or end within a group. First layers
    /// are of this kind.
    Window,
}

/// Distances count bytes.
pub struct Gather<'a> {
    /// With the bytes of a pixel for its channels.
    window: Window,
    input: &'a [u8],
    kind: Segment,
    /// A line of padding, and the copies after it.
    padding: *const u8,
    copies: *mut u8,
    workspace: PhantomData<&'a mut [u8]>,
    /// The length of a line of a window, and the distance between two copies of windows.
    line: usize,
    stride: usize,
    /// The table, but for its place.
    table: Table,
    tile: usize,
    /// The next window: its image, line and column.
    next: [usize; 3],
}

impl<'a> Gather<'a> {
    /// For `count` windows, in tiles of `tile` that are read `group` values at a time. `None` if
    /// there are not so many, or the workspace cannot hold the copies of one tile.
    #[inline(always)]
    pub fn new<T: Pod>(
        Windows { window, input, padding, first }: Windows<'a, T>,
        count: usize,
        [group, tile]: [usize; 2],
        workspace: &'a mut [T],
    ) -> Option<Self> {
        let window = &Window { channels: window.channels.checked_mul(size_of::<T>())?, ..*window };
        let images = (bytemuck::cast_slice(input), padding, first);
        let sizes = [group * size_of::<T>(), tile];
        let mut gather =
            Self::of_bytes(window, images, count, sizes, bytemuck::cast_slice_mut(workspace))?;
        gather.table.length /= size_of::<T>();
        Some(gather)
    }

    #[inline(never)]
    fn of_bytes(
        window: &Window,
        (input, padding, first): (&'a [u8], u8, usize),
        count: usize,
        [group, tile]: [usize; 2],
        workspace: &'a mut [u8],
    ) -> Option<Self> {
        let &Window { batch, down, across, channels: pixel } = window;
        let windows = batch.checked_mul(down.output)?.checked_mul(across.output)?;
        (count > 0 && first.checked_add(count)? <= windows).then_some(())?;
        let (depth, line) = (window.depth()?, across.taps * pixel);
        let fits = |segments: usize, length: usize| {
            length.is_multiple_of(group) && length >= CHUNK && segments <= POINTERS / (2 * tile)
        };
        let (by_taps, by_lines) =
            (fits(down.taps * across.taps, pixel), across.dilation == 1 && fits(down.taps, line));
        let (kind, segments, length) = match (by_taps, by_lines) {
            (true, _) if pixel >= 256 || !by_lines => {
                (Segment::Tap, down.taps * across.taps, pixel)
            }
            (_, true) => (Segment::Line, down.taps, line),
            _ => (Segment::Window, 1, depth),
        };
        let padded = (length.min(line) + CHUNK).next_multiple_of(16);
        let (line_of_padding, copies) = workspace.split_at_mut_checked(padded)?;
        line_of_padding.fill(padding);

        let stride = (depth + CHUNK).next_multiple_of(4);
        let (capacity, span) = (copies.len() / stride, (across.taps - 1) * across.dilation + 1);
        let rows = match kind {
            Segment::Tap => MAX_ROWS,
            Segment::Line => {
                // No more windows of a line than these are cut, and a block meets two more lines
                // than it fills.
                let past = ((across.output - 1) * across.stride + span)
                    .saturating_sub(across.padding[0] + across.input);
                let cut = across.padding[0].div_ceil(across.stride) + past.div_ceil(across.stride);
                let lines =
                    capacity.checked_div(cut).map_or(MAX_ROWS, |lines| lines.saturating_sub(2));
                capacity.max(lines.saturating_mul(across.output))
            }
            Segment::Window => capacity,
        };
        let pitch = Some(rows.min(MAX_ROWS).min(POINTERS / segments) / tile * tile)
            .filter(|&rows| rows > 0)?;
        let (null, line_index) = (core::ptr::null_mut(), first / across.output);
        Some(Self {
            window: *window,
            input,
            kind,
            padding: line_of_padding.as_ptr(),
            copies: copies.as_mut_ptr(),
            workspace: PhantomData,
            line,
            stride,
            table: Table { pointers: core::ptr::null(), pitch, segments, length, extra: null },
            tile,
            next: [line_index / down.output, line_index % down.output, first % across.output],
        })
    }

    /// The most rows in a block: some whole tiles.
    pub fn max_rows(&self) -> usize {
        self.table.pitch
    }

    /// The table of the next `rows` windows.
    ///
    /// # Safety
    ///
    /// So many are left, they are from 1 to [`max_rows`](Self::max_rows), and `pointers` has the
    /// entries of a table.
    #[inline(never)]
    pub unsafe fn next(&mut self, pointers: *mut *const u8, rows: usize) -> Table {
        let Window { down, across, .. } = self.window;
        let (mut row, mut copies) = (0, self.copies);
        while row < rows {
            let [item, y, x] = self.next;
            let (lines, (pixels, columns)) = (down.reach(y), across.run(x));
            let count = pixels.len().min(rows - row);
            let run = Run {
                corner: self.window.offset(item, lines.position, columns.position),
                lines,
                columns,
                count,
            };
            // SAFETY: these rows are within the pitch, which leaves a copy for each that needs one.
            unsafe {
                match self.kind {
                    Segment::Window => self.join(&run, pointers.add(row), &mut copies),
                    _ => self.point(&run, pointers.add(row), &mut copies),
                }
            }
            row += count;
            self.next = match x + count {
                x if x < across.output => [item, y, x],
                _ if y + 1 < down.output => [item, y + 1, 0],
                _ => [item + 1, 0, 0],
            };
        }
        for segment in 0..self.table.segments {
            // SAFETY: the pitch is whole tiles, and the last row has just been written.
            unsafe {
                let entries = pointers.add(segment * self.table.pitch);
                fill(
                    entries.add(rows),
                    rows.next_multiple_of(self.tile) - rows,
                    *entries.add(rows - 1),
                    0,
                );
            }
        }
        Table { pointers, ..self.table }
    }

    /// Where line `y` of the run's first window meets the image, if it does.
    #[inline(always)]
    fn line_start(&self, run: &Run, y: usize) -> Option<usize> {
        let start = || {
            run.corner
                + self.window.offset(0, (y - run.lines.taps.start) * self.window.down.dilation, 0)
        };
        (run.lines.taps.contains(&y) && !run.columns.taps.is_empty()).then(start)
    }

    /// Points to the lines or the taps of a run.
    ///
    /// # Safety
    ///
    /// `entries` has its rows in each segment, and `copies` can take a window if the run is cut.
    #[inline(always)]
    unsafe fn point(&self, run: &Run, mut entries: *mut *const u8, copies: &mut *mut u8) {
        let (Window { down, across, .. }, input) = (self.window, self.input.as_ptr());
        let (step, reach) = (self.window.offset(0, 0, across.stride), &run.columns.taps);
        let mut segment = |start: *const u8, step: usize| {
            // SAFETY: it is called once for each segment.
            unsafe { fill(entries, run.count, start, step) };
            entries = entries.wrapping_add(self.table.pitch);
        };
        for y in 0..down.taps {
            match (self.kind, self.line_start(run, y)) {
                (Segment::Tap, start) => (0..across.taps).for_each(|x| match start {
                    Some(start) if reach.contains(&x) => {
                        let tap = self.window.offset(0, 0, (x - reach.start) * across.dilation);
                        segment(input.wrapping_add(start + tap), step)
                    }
                    _ => segment(self.padding, 0),
                }),
                (_, None) => segment(self.padding, 0),
                (_, Some(start)) if reach.len() == across.taps => {
                    segment(input.wrapping_add(start), step)
                }
                (_, Some(start)) => {
                    // SAFETY: a run that is cut is one window, whose copy has this line.
                    unsafe { self.copy_line(start, reach, *copies) };
                    segment(*copies, 0);
                    *copies = copies.wrapping_add(self.line);
                }
            }
        }
    }

    /// Copies the windows of a run, a line of all of them at a time.
    ///
    /// # Safety
    ///
    /// `entries` has its rows, and `copies` can take its windows.
    #[inline(always)]
    unsafe fn join(&self, run: &Run, entries: *mut *const u8, copies: &mut *mut u8) {
        let (Window { down, across, channels: pixel, .. }, line) = (self.window, self.line);
        let (step, reach) = (self.window.offset(0, 0, across.stride), &run.columns.taps);
        let (is_whole, first) = (reach.len() == across.taps, *copies);
        *copies = first.wrapping_add(run.count * self.stride);
        // SAFETY: a chunk is read only where the input or the padding has one. It is written at
        // most a chunk past its line, which the next line mends or the stride leaves free.
        unsafe {
            fill(entries, run.count, first, self.stride);
            let is_short = across.dilation == 1 && line <= CHUNK;
            let kept = mask(reach.start * pixel..reach.end * pixel);
            for y in 0..down.taps {
                let (start, target) = (self.line_start(run, y), first.add(y * line));
                let Some(start) = start else {
                    copy_chunks([(self.padding, 0), (target, self.stride)], line, run.count);
                    continue;
                };
                let origin = start.wrapping_sub(reach.start * pixel);
                let read = (run.count - 1) * step + line.next_multiple_of(CHUNK);
                let source = self.input.get(origin..).filter(|rest| rest.len() >= read);
                match source.map(<[u8]>::as_ptr) {
                    Some(source) if is_whole && across.dilation == 1 => {
                        copy_chunks([(source, step), (target, self.stride)], line, run.count)
                    }
                    Some(source) if is_short => {
                        let [values, padding] =
                            [source, self.padding].map(|it| it.cast::<Chunk>().read_unaligned());
                        let chosen = core::array::from_fn(|at| {
                            values[at] & kept[at] | padding[at] & !kept[at]
                        });
                        target.cast::<Chunk>().write_unaligned(chosen);
                    }
                    _ => (0..run.count).for_each(|x| {
                        self.copy_line(start + x * step, reach, target.add(x * self.stride))
                    }),
                }
            }
        }
    }

    /// Copies a line of a window, whose `taps` fall on the image from `start` on.
    ///
    /// # Safety
    ///
    /// `target` is writable for a line.
    #[inline(never)]
    unsafe fn copy_line(&self, start: usize, taps: &Range<usize>, target: *mut u8) {
        let (pixel, dilation) = (self.window.channels, self.window.across.dilation);
        let (runs, length) =
            if dilation == 1 { (1, taps.len() * pixel) } else { (taps.len(), pixel) };
        // SAFETY: those taps lie in the input, and in the line. The padding is not empty.
        unsafe {
            if taps.len() * pixel < self.line {
                target.write_bytes(*self.padding, self.line);
            }
            for tap in 0..runs {
                let source = self.input.as_ptr().add(start + tap * dilation * pixel);
                target.add((taps.start + tap) * pixel).copy_from_nonoverlapping(source, length);
            }
        }
    }
}

/// Windows of one line that lose the same taps to the padding.
struct Run {
    lines: Reach,
    columns: Reach,
    /// Where the first tap on the image lies.
    corner: usize,
    count: usize,
}

/// A chunk in which those of `bytes` that it has are set.
#[inline(always)]
fn mask(bytes: Range<usize>) -> Chunk {
    static EDGE: [[u8; CHUNK]; 2] = [[0xff; CHUNK], [0; CHUNK]];
    let below = |end: usize| -> Chunk {
        bytemuck::pod_read_unaligned(&EDGE.as_flattened()[CHUNK - end.min(CHUNK)..][..CHUNK])
    };
    let (start, end) = (below(bytes.start), below(bytes.end));
    core::array::from_fn(|at| end[at] & !start[at])
}

/// # Safety
///
/// `entries` is writable for `count` pointers.
#[inline(always)]
unsafe fn fill(entries: *mut *const u8, count: usize, start: *const u8, step: usize) {
    for index in 0..count {
        // SAFETY: the entry is one of those. A volatile store keeps this short loop from being
        // vectorized, which would take longer to set up.
        unsafe { entries.add(index).write_volatile(start.wrapping_add(index * step)) };
    }
}

/// Copies `count` lines of `length` bytes in whole chunks. Each side is its start and its stride.
///
/// # Safety
///
/// Each line has whole chunks on both sides, and the target is writable.
#[inline(always)]
unsafe fn copy_chunks([from, to]: [(*const u8, usize); 2], length: usize, count: usize) {
    for at in (0..length).step_by(CHUNK) {
        for line in 0..count {
            // SAFETY: this chunk starts within the line.
            unsafe {
                let chunk = from.0.add(line * from.1 + at).cast::<Chunk>().read_unaligned();
                to.0.cast_mut().add(line * to.1 + at).cast::<Chunk>().write_unaligned(chunk);
            }
        }
    }
}
