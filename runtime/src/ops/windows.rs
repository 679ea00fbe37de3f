//! Cuts a line of windows into runs that lose the same taps to the padding, so that a kernel never
//! meets an edge.

use core::ops::Range;

use qmote_kernels::{Window, WindowRun};

use super::Outcome;

/// Some consecutive pixels of one line of the output.
pub struct Stretch {
    /// Where they are in the line.
    pub pixels: Range<usize>,
    /// The taps that they reach.
    pub windows: WindowRun,
    /// Where the first of those lies in the images.
    pub corner: usize,
    /// Which tap of a window that is.
    pub first_tap: usize,
}

/// Visits each run of `line`, which is counted through the batch.
#[inline(always)]
pub fn each_stretch(
    window: &Window,
    line: usize,
    mut visit: impl FnMut(Stretch) -> Outcome,
) -> Outcome {
    let Window { down, across, .. } = window;
    let (item, rows) = (line / down.output.max(1), down.reach(line % down.output.max(1)));
    for (pixels, columns) in across.runs() {
        visit(Stretch {
            windows: WindowRun::new(window, pixels.len(), [rows.taps.len(), columns.taps.len()]),
            corner: window.offset(item, rows.position, columns.position),
            first_tap: rows.taps.start.wrapping_mul(across.taps).wrapping_add(columns.taps.start),
            pixels,
        })?;
    }
    Ok(())
}
