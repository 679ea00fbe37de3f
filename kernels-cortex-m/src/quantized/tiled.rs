//! A depthwise convolution through a [`Tile`]: three pixels' accumulators, and then the epilogue.

use qmote_kernels::board::{Block, PITCH, QPieces, ROWS, Rectangle, Side, Taps, Tile};
use qmote_kernels::quantized::{QDepthwise, Symmetry};

/// The inner loop of one instruction set.
pub trait TapPieces: QPieces {
    /// [`accumulate_taps`](Self::accumulate_taps) takes channels in multiples of this power of two.
    const LANES: usize;

    /// The accumulators of one pixel.
    ///
    /// # Safety
    ///
    /// There is a tap and a channel, and each tap has a value and a weight for each channel.
    unsafe fn accumulate_taps<S: Symmetry>(taps: Taps, acc: *mut u32, channels: usize);
}

/// See [`QPieces::depthwise`], also for what makes it safe.
#[inline(never)]
pub unsafe fn depthwise<P: TapPieces, S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
    let mut tile = Tile::EMPTY;
    let (channels, acc) = (layer.window().channels, tile.start());
    let Side { length, input_stride, output_stride } = rectangle.inner;
    let mut first = 0;
    while first < channels {
        let (columns, mut taps) = (PITCH.min(channels - first), rectangle.taps.skip(first));
        let whole = if taps.list.is_empty() { 0 } else { columns & !(P::LANES - 1) };
        for line in 0..rectangle.outer.length {
            let (mut outputs, mut left);
            ((taps.inputs, outputs), left) = (rectangle.line(line, first), length);
            while left > 0 {
                let rows = ROWS.min(left);
                // SAFETY: the windows and their pixels lie in the rectangle, and have these
                // channels.
                unsafe {
                    for row in 0..rows {
                        if whole > 0 {
                            P::accumulate_taps::<S>(taps, acc.add(row * PITCH), whole);
                        }
                        if whole < columns {
                            taps.one_by_one::<S>(acc.add(row * PITCH), whole..columns);
                        }
                        taps.inputs = taps.inputs.wrapping_add(input_stride);
                    }
                    let block = Block { acc, rows, first, columns, outputs, stride: output_stride };
                    P::requantize_block(block, layer.requantization());
                }
                (outputs, left) = (outputs.wrapping_add(rows * output_stride), left - rows);
            }
        }
        first += columns;
    }
}
