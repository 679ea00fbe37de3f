//! Depthwise convolutions. The output is cut into rectangles whose windows lose the same taps to
//! the padding. Each has a list of the other taps, so no inner loop knows the window's shape.

use core::ops::Range;

use qmote_kernels::quantized::QDepthwise;
use qmote_kernels::{Window, portable};

use super::{Block, PITCH, QPieces, ROWS, Tile};

/// Windows beyond 7 by 7 are left to the portable kernel.
const MOST_TAPS: usize = 49;

/// How far a tap's value lies from the first tap's, and where its weight is.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tap {
    pub input: usize,
    pub weight: usize,
}

/// One window, from some channel on.
#[derive(Clone, Copy)]
pub struct Taps<'a> {
    pub list: &'a [Tap],
    pub inputs: *const i8,
    pub weights: *const i8,
    pub zero: i32,
}

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise).
pub fn depthwise<P: QPieces>(layer: &QDepthwise, output: &mut [i8]) {
    let (window, [input, weights]) = (layer.window(), layer.operands());
    let &Window { batch, down, across, channels } = window;
    let length = window.output_shape(channels).into_iter().try_fold(1, usize::checked_mul);
    let is_whole = length.is_some_and(|length| (1..=output.len()).contains(&length));
    if !is_whole || down.taps * across.taps > MOST_TAPS {
        return portable::qdepthwise::<qmote_kernels::quantized::Symmetric>(layer, output);
    }
    let mut list = [Tap::default(); MOST_TAPS];
    for (lines, vertical) in down.runs() {
        for (pixels, horizontal) in across.runs() {
            let mut count = 0;
            for (y, row) in vertical.taps.clone().enumerate() {
                for (x, column) in horizontal.taps.clone().enumerate() {
                    let input = window.offset(0, y * down.dilation, x * across.dilation);
                    if let Some(tap) = list.get_mut(count) {
                        *tap = Tap { input, weight: (row * across.taps + column) * channels };
                        count += 1;
                    }
                }
            }
            let list = list.get(..count).unwrap_or_default();
            for item in 0..batch {
                let corner = window.offset(item, vertical.position, horizontal.position);
                let inputs = input.as_ptr().wrapping_add(corner);
                let taps =
                    Taps { list, inputs, weights: weights.as_ptr(), zero: layer.zero().into() };
                let first = (item * down.output + lines.start) * across.output + pixels.start;
                let output = output.as_mut_ptr().wrapping_add(first * channels);
                // SAFETY: these are the taps that the rectangle's windows reach, and the output
                // is whole.
                unsafe { rectangle::<P>(layer, taps, [lines.len(), pixels.len()], output) };
            }
        }
    }
}

/// One side of a rectangle of windows.
struct Side {
    /// The number of windows.
    length: usize,
    /// The distance between the values of two.
    input_stride: usize,
    /// The distance between their results.
    output_stride: usize,
}

/// # Safety
///
/// `taps` is the first window of a rectangle of this size, whose first pixel is at `output`.
#[inline(never)]
unsafe fn rectangle<P: QPieces>(
    layer: &QDepthwise,
    taps: Taps,
    [height, width]: [usize; 2],
    output: *mut i8,
) {
    let (window, mut tile) = (layer.window(), Tile::EMPTY);
    let (channels, acc) = (window.channels, tile.start());
    let down = Side {
        length: height,
        input_stride: window.offset(0, window.down.stride, 0),
        output_stride: window.across.output * channels,
    };
    let across = Side {
        length: width,
        input_stride: window.offset(0, 0, window.across.stride),
        output_stride: channels,
    };
    // Tiles run along the longer side.
    let (outer, Side { length, input_stride, output_stride }) =
        if height > width { (across, down) } else { (down, across) };
    let mut first = 0;
    while first < channels {
        let columns = PITCH.min(channels - first);
        let whole = if taps.list.is_empty() { 0 } else { columns & !(P::LANES - 1) };
        for line in 0..outer.length {
            let inputs =
                taps.inputs.wrapping_add(line.wrapping_mul(outer.input_stride)).wrapping_add(first);
            let mut taps = Taps { inputs, weights: taps.weights.wrapping_add(first), ..taps };
            let (mut outputs, mut left) =
                (output.wrapping_add(line * outer.output_stride + first), length);
            while left > 0 {
                let rows = ROWS.min(left);
                // SAFETY: the windows and their pixels lie in the rectangle, and have these
                // channels.
                unsafe {
                    for row in 0..rows {
                        if whole > 0 {
                            P::accumulate_taps(taps, acc.add(row * PITCH), whole);
                        }
                        if whole < columns {
                            one_by_one(taps, acc.add(row * PITCH), whole..columns);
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

/// # Safety
///
/// Each tap has a value and a weight for these channels, and `acc` a place for each.
#[cold]
#[inline(never)]
unsafe fn one_by_one(taps: Taps, acc: *mut u32, channels: Range<usize>) {
    for channel in channels {
        // SAFETY: each tap has a value and a weight for this channel, and `acc` a place.
        unsafe {
            let term = |tap: &Tap| {
                let input = i32::from(*taps.inputs.add(tap.input + channel));
                (input - taps.zero) * i32::from(*taps.weights.add(tap.weight + channel))
            };
            acc.add(channel).write(taps.list.iter().map(term).sum::<i32>() as u32);
        }
    }
}
