//! Pooling: the taps of each window that fall on the image become one, channel by channel.

use qmote_kernels::quantized::{Multiplier, OutputStage};

use super::{Rows, Window};
use crate::bands::fixed;
use crate::description::product;
use crate::{Bounds, Cost, Unit};

pub(super) fn cost(mut window: Window, bounds: Bounds) -> Cost {
    for axis in &mut window.axes {
        // Those that fall on the padding are skipped.
        axis.taps = axis.taps.min(bounds.of(axis.input) as u32);
    }
    Cost::new(Unit::Reads, window.sizes(bounds))
}

instructions! {
    /// By `kind`: 0, the maximum; 1, the taps added in order, over their number; 2, that total over
    /// the number of taps on the padded image.
    Pool = 67 => {
        parameters { window: Window, kind: u32 }
        inputs { images: f32 }
        output: f32,
        cost: |op, bounds| cost(op.window, bounds),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// `Pool` of `kind` 1 or 2, with the taps added as a cascade.
    LongPool = 72 => {
        parameters { window: Window, kind: u32 }
        inputs { images: f32 }
        output: f32,
        /// Two pixels of workspace.
        second: |op, bounds, _| product([2, bounds.of(op.window.channels), size_of::<f32>()]),
        cost: |op, bounds| cost(op.window, bounds),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// By `kind`: 0, the maximum; 1, the mean; 2, the sum, requantized; 3, the mean, requantized.
    QPool = 99 => {
        parameters {
            window: Window,
            kind: u32,
            bias: i32,
            multiplier: Multiplier,
            output_stage: OutputStage,
        }
        inputs { images: i8 }
        output: i8,
        cost: |op, bounds| cost(op.window, bounds),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// A part of a `QPool` of `kind` 1 to 3 whose one window is the whole image. It adds the rows
    /// of `x` to the sums, and the part that completes them writes `y`.
    QPoolPart = 85 => {
        parameters {
            /// Its pixels, and their channels.
            shape: Rows,
            /// The pixels that are in the sums already.
            earlier: u32,
            /// The pixels of all parts.
            total: u32,
            kind: u32,
            bias: i32,
            multiplier: Multiplier,
            output_stage: OutputStage,
        }
        inputs { x: i8 }
        output: i8,
        /// The sums, an `i32` for each channel. All parts have the same.
        second: |op, bounds, _| product([bounds.of(op.shape.columns), size_of::<i32>()]),
        bands: |op, band, _, cut| {
            (band.earlier, cut.keeps_second) = (cut.earlier as u32, true);
            cut.along(&mut band.shape.rows)?;
            cut.reads(op.x(), fixed(op.shape.columns)?)
        },
    }
}

impl Pool {
    pub const MAXIMUM: u32 = 0;
    /// Of the taps that fall on the image.
    pub const MEAN: u32 = 1;
    pub const MEAN_WITH_PADDING: u32 = 2;
}

impl QPool {
    pub const MAXIMUM: u32 = 0;
    /// With halves rounded away from 0.
    pub const MEAN: u32 = 1;
    /// The sum plus `bias`, times `multiplier`.
    pub const SUM: u32 = 2;
    /// The mean plus `bias`, times 256, times `multiplier`.
    pub const SCALED_MEAN: u32 = 3;
}
