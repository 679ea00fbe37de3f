//! Cuts an image into bands of lines that fit a buffer, with their padding.

use core::ops::Range;

use crate::{Window, WindowAxis};

/// A band has at most this many windows.
pub const MAX_WINDOWS: usize = 384;
/// A window lies in at most this many pieces.
pub const MAX_SEGMENTS: usize = 64;

/// Where the windows of a band lie in a buffer. Positions count its elements.
pub struct Bands {
    down: WindowAxis,
    /// The number of windows along a line, and of such lines in a whole band.
    windows: [usize; 2],
    /// The length of a packed line.
    pub line: usize,
    starts: [u16; MAX_WINDOWS],
    segments: [u16; MAX_SEGMENTS],
    segment_count: usize,
}

/// Some lines of one image.
pub struct Band<'a> {
    /// Its lines of the padded image.
    pub lines: Range<usize>,
    /// Where each window starts.
    pub starts: &'a [u16],
}

/// What a buffer holds.
pub struct Capacity {
    /// The number of its elements.
    pub elements: usize,
    /// The number of those in a pixel.
    pub pixel: usize,
    /// A band has at most this many windows.
    pub windows: usize,
}

fn span(axis: WindowAxis) -> usize {
    (axis.taps - 1) * axis.dilation + 1
}

impl Bands {
    /// For windows whose lines are in so many `pieces`: one, or one for each tap. `None` if a
    /// single line of windows does not fit.
    pub fn new(
        &Window { down, across, .. }: &Window,
        pieces: usize,
        capacity: Capacity,
    ) -> Option<Self> {
        let width = across.output.checked_sub(1)? * across.stride + span(across);
        let line = width.checked_mul(capacity.pixel)?;
        let more_lines = (capacity.elements / line).checked_sub(span(down))?;
        let fitting =
            (more_lines / down.stride + 1).min(capacity.windows.min(MAX_WINDOWS) / across.output);
        let lines = Some(fitting.min(down.output)).filter(|&lines| lines > 0)?;

        let (mut starts, mut segments) = ([0; MAX_WINDOWS], [0; MAX_SEGMENTS]);
        for (y, starts) in starts.chunks_mut(across.output).take(lines).enumerate() {
            for (x, start) in starts.iter_mut().enumerate() {
                *start = (y * down.stride * line + x * across.stride * capacity.pixel) as u16;
            }
        }
        let segment_count = down.taps.checked_mul(pieces)?;
        for (y, segments) in segments.get_mut(..segment_count)?.chunks_mut(pieces).enumerate() {
            for (x, segment) in segments.iter_mut().enumerate() {
                *segment = (y * down.dilation * line + x * across.dilation * capacity.pixel) as u16;
            }
        }
        Some(Self { down, windows: [across.output, lines], line, starts, segments, segment_count })
    }

    /// Where each piece of a window starts, from the window's start.
    #[inline(always)]
    pub fn segments(&self) -> &[u16] {
        &self.segments[..self.segment_count]
    }

    /// The bands of one image, from the top.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = Band<'_>> {
        let (down, [across, most]) = (self.down, self.windows);
        (0..down.output).step_by(most).map(move |first| {
            let (count, top) = (most.min(down.output - first), first * down.stride);
            let lines = top..top + (count - 1) * down.stride + span(down);
            Band { lines, starts: &self.starts[..count * across] }
        })
    }
}
