//! The ways in which instructions see the shape of a tensor.

use crate::bands::fixed;
use crate::description::product;
use crate::{Blocking, Bounds, Cut, Size, Slot};

records! {
    /// One loop over two operands. In a list, the outermost comes first.
    Axis {
        length: Size,
        /// In elements. They may be negative.
        strides: [Size; 2],
    }

    /// A tensor as a matrix.
    Rows {
        rows: Size,
        columns: Size,
    }

    /// A tensor as the sizes before an axis, that axis, and the sizes after it.
    AxisSplit {
        outer: Size,
        length: Size,
        inner: Size,
    }

    /// How a window moves along one axis of an image.
    WindowAxis {
        input: Size,
        output: Size,
        taps: u32,
        stride: u32,
        dilation: u32,
        /// Before and after the image.
        padding: [Size; 2],
    }

    /// Windows over images of `[batch, height, width, channels]`.
    Window {
        batch: Size,
        /// Down, then across.
        axes: [WindowAxis; 2],
        channels: Size,
    }
}

impl AxisSplit {
    /// Cuts an instruction that treats each element by its place on the axis.
    pub(super) fn cut_each<T>(&mut self, cut: &mut Cut, x: Slot<T>) -> Option<()> {
        match [fixed(self.outer)?, fixed(self.length)?] {
            [1, 1] => cut.each(&mut self.inner, x),
            [_, length] => cut.matrix(&mut self.outer, x, [length * fixed(self.inner)?; 2]),
        }
    }

    /// Cuts an instruction that merges the elements along the axis.
    pub(super) fn cut_reduction<T>(&mut self, cut: &mut Cut, x: Slot<T>) -> Option<()> {
        let inner = fixed(self.inner)?;
        cut.matrix(&mut self.outer, x, [fixed(self.length)? * inner, inner])
    }
}

impl Window {
    fn pixels(&self, bounds: Bounds) -> usize {
        product(self.axes.map(|axis| bounds.of(axis.output)))
    }

    /// The number of windows, of taps in each, and of channels.
    pub(super) fn sizes(&self, bounds: Bounds) -> [usize; 3] {
        let windows = product([bounds.of(self.batch), self.pixels(bounds)]);
        [windows, product(self.axes.map(|axis| axis.taps as usize)), bounds.of(self.channels)]
    }

    /// The size of an im2col buffer of `T`, in whole words.
    pub(super) fn im2col_bytes<T>(&self, bounds: Bounds, blocking: &Blocking) -> usize {
        let ([_, taps, channels], [fewest, most]) = (self.sizes(bounds), blocking.im2col_rows);
        let row = product([taps, channels, size_of::<T>()]);
        let rows = (blocking.im2col_bytes / row.max(1) / fewest * fewest).clamp(fewest, most);
        product([row, rows.min(self.pixels(bounds))]).saturating_add(3) & !3
    }
}
