//! The geometry of windows that slide over images, whose channels are their last axis.

use core::ops::Range;

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug)]
pub struct WindowAxis {
    /// The length of the image.
    pub input: usize,
    /// The number of windows.
    pub output: usize,
    /// The number of taps in a window.
    pub taps: usize,
    /// The distance between two windows.
    pub stride: usize,
    /// The distance between two taps.
    pub dilation: usize,
    /// Before and after the image.
    pub padding: [usize; 2],
}

/// The taps of one window that fall on the image.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    /// Which they are.
    pub taps: Range<usize>,
    /// Where the first of them falls.
    pub position: usize,
}

impl WindowAxis {
    /// Whether it moves, and no position on the padded image can overflow. The other methods
    /// expect that.
    pub fn is_sound(&self) -> bool {
        let &Self { input, output, taps, stride, dilation, padding: [before, after] } = self;
        let spans = output.saturating_mul(stride) | taps.saturating_mul(dilation);
        taps > 0 && stride > 0 && dilation > 0 && (spans | input | before | after) < 1 << 30
    }

    /// The taps of window `index` that fall within `range` of the padded image.
    #[inline]
    pub fn taps_within(&self, index: usize, range: Range<usize>) -> Range<usize> {
        let tap = |position: usize| {
            let distance = position.saturating_sub(index * self.stride);
            // Few windows are dilated, and dividing is slow.
            let tap = if self.dilation <= 1 { distance } else { distance.div_ceil(self.dilation) };
            tap.min(self.taps)
        };
        tap(range.start)..tap(range.end)
    }

    /// The taps of window `index` that fall on the image.
    #[inline]
    pub fn reach(&self, index: usize) -> Reach {
        let taps = self.taps_within(index, self.padding[0]..self.padding[0] + self.input);
        let padded = index * self.stride + taps.start * self.dilation;
        let position = if taps.is_empty() { 0 } else { padded - self.padding[0] };
        Reach { taps, position }
    }

    /// The windows from `index` on that lose the same taps to the padding, and the reach of the
    /// first. That is all those that lose none, or else one.
    #[inline]
    pub fn run(&self, index: usize) -> (Range<usize>, Reach) {
        let (reach, span) = (self.reach(index), (self.taps - 1) * self.dilation + 1);
        let more = match reach.taps.len() == self.taps {
            true => (self.input - reach.position - span) / self.stride.max(1),
            false => 0,
        };
        (index..self.output.min(index + 1 + more), reach)
    }

    /// Every [`run`](Self::run).
    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = (Range<usize>, Reach)> {
        let mut next = 0;
        core::iter::from_fn(move || {
            let run = (next < self.output).then(|| self.run(next))?;
            next = run.0.end;
            Some(run)
        })
    }
}

/// Windows over a batch of images.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The number of images.
    pub batch: usize,
    /// From line to line.
    pub down: WindowAxis,
    /// Along a line.
    pub across: WindowAxis,
    /// The number of values in a pixel.
    pub channels: usize,
}

impl Window {
    /// Whether it is sound and has a channel, and its images take at most `length` values.
    #[inline]
    pub fn fits(&self, length: usize) -> bool {
        let values = self.input_shape().into_iter().try_fold(1, usize::checked_mul);
        self.down.is_sound()
            && self.across.is_sound()
            && self.channels > 0
            && values.is_some_and(|values| values <= length)
    }

    /// That of the images.
    #[inline]
    pub fn input_shape(&self) -> [usize; 4] {
        [self.batch, self.down.input, self.across.input, self.channels]
    }

    /// That of a result with this many values for each window.
    #[inline]
    pub fn output_shape(&self, channels: usize) -> [usize; 4] {
        [self.batch, self.down.output, self.across.output, channels]
    }

    /// The number of values in one window, if that is a number.
    #[inline]
    pub fn depth(&self) -> Option<usize> {
        self.down.taps.checked_mul(self.across.taps)?.checked_mul(self.channels)
    }

    /// Where a pixel of an image starts. For one that does not exist it may have wrapped.
    #[inline]
    pub fn offset(&self, item: usize, y: usize, x: usize) -> usize {
        let line = item.wrapping_mul(self.down.input).wrapping_add(y);
        line.wrapping_mul(self.across.input).wrapping_add(x).wrapping_mul(self.channels)
    }
}
