//! How an instruction is cut into bands of rows.
//!
//! A *row* is the least part of its output that an instruction can compute by itself: a line of an
//! image, a row of a GEMM, or one element. A *band* is some consecutive rows. It runs as an ordinary
//! instruction with smaller sizes, on parts of the operands, so the runtime knows nothing of it.

use core::ops::Range;

use crate::instructions::{Axis, Rows, Window, WindowAxis};
use crate::{Size, Slot, Term};

/// The bytes of an operand that each row touches. Those before its start and past its end are
/// padding. A row's output may lie over the input that only earlier rows touch.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The position among all operands, where the output is the first.
    pub operand: usize,
    /// The first byte of row 0.
    pub offset: i64,
    /// From one row to the next.
    pub stride: i64,
    /// The bytes from the first to the last of one row.
    pub extent: i64,
}

/// What the `bands` clause of a definition is given and fills in. The clause also narrows the
/// parameters to the band.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    /// The rows that are wanted, or `None` for all.
    band: Option<Range<i64>>,
    /// The number of rows that other bands compute before this one.
    pub(crate) earlier: i64,
    /// The size of an element of the output.
    pub(crate) element_bytes: i64,
    /// Those of the whole instruction.
    pub rows: i64,
    /// Each band takes the other operands whole.
    pub accesses: heapless::Vec<Access, 5>,
    /// Whether the second output carries a result from band to band. Else it is workspace.
    pub keeps_second: bool,
}

/// A size that is the same in every run.
pub(crate) fn fixed(size: Size) -> Option<i64> {
    match size.term() {
        Term::Literal(size) => Some(size.into()),
        Term::Formula(_) => None,
    }
}

fn literal(size: i64) -> Size {
    Size::literal(size as i32)
}

impl Cut {
    /// Asks for these rows, which run after so many `earlier` ones.
    pub fn band(rows: Range<i64>, earlier: i64) -> Self {
        Self { band: Some(rows), earlier, ..Self::default() }
    }

    /// Takes `size` as the number of rows, and narrows it. Gives the band.
    pub(crate) fn along(&mut self, size: &mut Size) -> Option<Range<i64>> {
        self.rows = fixed(*size).filter(|&rows| rows > 0)?;
        let band = self.band.clone().unwrap_or(0..self.rows);
        *size = literal(band.end - band.start);
        Some(band)
    }

    fn touches(&mut self, operand: usize, bytes: i64, elements: [i64; 3]) -> Option<()> {
        let [offset, stride, extent] = elements.map(|it| it.saturating_mul(bytes));
        self.accesses.push(Access { operand, offset, stride, extent }).ok()
    }

    /// The offset, the stride and the extent of an input, in elements of this size.
    fn strided<T>(&mut self, slot: Slot<T>, bytes: usize, elements: [i64; 3]) -> Option<()> {
        self.touches(2 + slot.index(), bytes as i64, elements)
    }

    /// Each row has so many elements of an input to itself.
    pub(crate) fn reads<T>(&mut self, slot: Slot<T>, length: i64) -> Option<()> {
        self.strided(slot, size_of::<T>(), [0, length, length])
    }

    /// The same for an input that may be absent.
    pub(crate) fn may_read<T>(&mut self, slot: Slot<Option<T>>, length: i64) -> Option<()> {
        self.strided(slot, size_of::<T>(), [0, length, length])
    }

    /// Each row is so many elements of the output.
    pub(crate) fn writes(&mut self, length: i64) -> Option<()> {
        self.touches(0, self.element_bytes, [0, length, length])
    }

    /// Rows of `x` become rows of the output, with these two lengths.
    pub(crate) fn matrix<T>(
        &mut self,
        rows: &mut Size,
        x: Slot<T>,
        [from, to]: [i64; 2],
    ) -> Option<()> {
        self.along(rows)?;
        self.reads(x, from)?;
        self.writes(to)
    }

    /// Each row of `x` becomes one that is as long.
    pub(crate) fn each_row<T>(&mut self, shape: &mut Rows, x: Slot<T>) -> Option<()> {
        self.matrix(&mut shape.rows, x, [fixed(shape.columns)?; 2])
    }

    /// Each element of `x` becomes one of the output.
    pub(crate) fn each<T>(&mut self, length: &mut Size, x: Slot<T>) -> Option<()> {
        self.matrix(length, x, [1; 2])
    }

    /// Narrows the outermost axis. Gives the stride and the extent of a row on both sides.
    fn outermost(&mut self, axes: &mut [Axis]) -> Option<[[i64; 2]; 2]> {
        let (outer, inner) = axes.split_first_mut()?;
        self.along(&mut outer.length)?;
        let side = |side: usize| {
            let stride = |axis: &Axis| fixed(axis.strides[side]).filter(|&it| it >= 0);
            let reach =
                |axis: &Axis| Some((fixed(axis.length).filter(|&it| it > 0)? - 1) * stride(axis)?);
            Some([stride(outer)?, 1 + inner.iter().map(reach).sum::<Option<i64>>()?])
        };
        Some([side(0)?, side(1)?])
    }

    /// An instruction on pairs, whose right side is broadcast.
    pub(crate) fn pairs<L, R>(
        &mut self,
        axes: &mut [Axis],
        left: Slot<L>,
        right: Slot<R>,
    ) -> Option<()> {
        let [[_, length], [stride, extent]] = self.outermost(axes)?;
        self.reads(left, length)?;
        self.strided(right, size_of::<R>(), [0, stride, extent])?;
        self.writes(length)
    }

    /// A copy of elements of this size. The offsets move into the operands.
    pub(crate) fn copy(
        &mut self,
        axes: &mut [Axis],
        offsets: &mut [Size; 2],
        x: Slot<u8>,
        bytes: u32,
    ) -> Option<()> {
        let ([from, to], [source, target]) = (self.outermost(axes)?, core::mem::take(offsets));
        self.strided(x, bytes as usize, [fixed(source)?, from[0], from[1]])?;
        self.touches(0, bytes.into(), [fixed(target)?, to[0], to[1]])
    }

    /// Windows that each give so many values. A row is an image of a batch, or else a line, or a
    /// pixel of the only line. Gives the windows in a row.
    pub(crate) fn windows<T>(
        &mut self,
        window: &mut Window,
        images: Slot<T>,
        columns: i64,
    ) -> Option<i64> {
        let Window { batch, axes: [down, across], channels } = window;
        let [height, width] = [fixed(down.input)?, fixed(across.input)?];
        let ([lines, pixels], channels) =
            ([fixed(down.output)?, fixed(across.output)?], fixed(*channels)?);
        let (unit, windows, [offset, stride, extent]) = if fixed(*batch)? != 1 {
            self.along(batch)?;
            (height * width * channels, lines * pixels, [0, 1, 1])
        } else if [height, lines] == [1, 1] {
            (channels, 1, self.slide(across)?)
        } else {
            (width * channels, pixels, self.slide(down)?)
        };
        self.strided(images, size_of::<T>(), [offset * unit, stride * unit, extent * unit])?;
        self.writes(windows * columns).map(|()| windows)
    }

    /// [`windows`](Self::windows) that give a value for each channel.
    pub(crate) fn each_channel<T>(&mut self, window: &mut Window, images: Slot<T>) -> Option<()> {
        self.windows(window, images, fixed(window.channels)?).map(drop)
    }

    /// [`windows`](Self::windows) that are the `rows` of a GEMM. Gives the values in a row.
    pub(crate) fn convolution<T>(
        &mut self,
        (window, rows): (&mut Window, &mut Size),
        images: Slot<T>,
        columns: i64,
    ) -> Option<i64> {
        let windows = self.windows(window, images, columns)?;
        *rows =
            literal(windows * self.band.as_ref().map_or(self.rows, |band| band.end - band.start));
        Some(windows * columns)
    }

    /// Narrows an axis to the part of the image that the band's windows reach, unless a window lies
    /// wholly in the padding. Gives the offset, the stride and the extent of a window.
    fn slide(&mut self, axis: &mut WindowAxis) -> Option<[i64; 3]> {
        let (input, before, stride) =
            (fixed(axis.input)?, fixed(axis.padding[0])?, i64::from(axis.stride));
        let (band, span) = (
            self.along(&mut axis.output)?,
            (i64::from(axis.taps) - 1) * i64::from(axis.dilation) + 1,
        );
        let start = |window: i64| window * stride - before;
        let (first, end) = (start(band.start), start(band.end - 1) + span);
        axis.input = literal(end.min(input) - first.max(0));
        axis.padding[0] = literal(-first.min(0));
        if end <= input {
            axis.padding[1] = literal(0);
        }
        (before < span && start(self.rows - 1) < input).then_some([-before, stride, span])
    }
}
