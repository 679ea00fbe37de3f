//! The operands of pooling.

use crate::WindowRun;

/// A run of windows, each of which becomes one pixel of a dense output.
///
/// Kernels index it without checks, so it exists only once the input was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct Pooled<'a, T> {
    windows: WindowRun,
    input: &'a [T],
}

impl<'a, T> Pooled<'a, T> {
    /// `None` if `input`, which starts at the first tap, is too short.
    #[inline]
    pub fn new(mut windows: WindowRun, input: &'a [T]) -> Option<Self> {
        // Windows that are one pixel apart are one wide pixel, however few the channels are.
        if windows.pixel_stride == windows.channels && windows.pixels > 0 {
            windows.channels =
                windows.channels.checked_mul(core::mem::replace(&mut windows.pixels, 1))?;
        }
        let [down, across] = windows.taps;
        let read =
            windows.extent([windows.pixel_stride, down.input_stride, across.input_stride])?;
        (input.len() >= read && windows.channels > 0).then_some(Self { windows, input })
    }

    /// The geometry, which has a channel.
    #[inline(always)]
    pub fn windows(&self) -> &WindowRun {
        &self.windows
    }

    /// The input.
    #[inline(always)]
    pub fn input(&self) -> &'a [T] {
        self.input
    }

    /// The pixels that an output of this length holds, which is all of them or none.
    #[inline(always)]
    pub fn pixels_in(&self, length: usize) -> usize {
        let WindowRun { pixels, channels, .. } = self.windows;
        if pixels.saturating_mul(channels) <= length { pixels } else { 0 }
    }
}
