//! Depthwise convolutions. The output is cut into rectangles whose windows lose the same taps to
//! the padding. Each has a list of the other taps, so no inner loop knows the window's shape.

use core::ops::Range;

use crate::quantized::{QDepthwise, Symmetry};
use crate::{Window, portable};

use super::QPieces;

/// Windows beyond 7 by 7 are left to the portable kernel. The number is even, for the loops that
/// take two taps at a time.
pub const MOST_TAPS: usize = 50;

/// How far a tap's value lies from the first tap's, and where its weight is.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tap {
    /// The offset of the value.
    pub input: usize,
    /// The offset of the weight.
    pub weight: usize,
}

/// One window, from some channel on.
#[derive(Clone, Copy)]
pub struct Taps<'a> {
    /// The taps that fall on the image.
    pub list: &'a [Tap],
    /// The value of the first tap.
    pub inputs: *const i8,
    /// The first weight of the layer.
    pub weights: *const i8,
    /// The zero point of each channel's weights. Only a layer that has them may read it.
    pub weight_zeros: *const i8,
    /// The zero point of the values.
    pub zero: i32,
}

impl Taps<'_> {
    /// The same from a later channel on.
    #[inline(always)]
    pub fn skip(self, channels: usize) -> Self {
        let (inputs, weights) =
            (self.inputs.wrapping_add(channels), self.weights.wrapping_add(channels));
        Self { inputs, weights, weight_zeros: self.weight_zeros.wrapping_add(channels), ..self }
    }

    /// Writes the accumulators of some channels, without vectors.
    ///
    /// # Safety
    ///
    /// Each tap has a value and a weight for these channels, and `acc` a place for each.
    #[cold]
    #[inline(never)]
    pub unsafe fn one_by_one<S: Symmetry>(self, acc: *mut u32, channels: Range<usize>) {
        for channel in channels {
            // SAFETY: each tap has a value and a weight for this channel, and `acc` a place.
            unsafe {
                let zero =
                    if S::HAS_ZEROS { i32::from(*self.weight_zeros.add(channel)) } else { 0 };
                let term = |tap: &Tap| {
                    let input = i32::from(*self.inputs.add(tap.input + channel));
                    (input - self.zero)
                        * (i32::from(*self.weights.add(tap.weight + channel)) - zero)
                };
                acc.add(channel).write(self.list.iter().map(term).sum::<i32>() as u32);
            }
        }
    }
}

/// One side of a [`Rectangle`].
#[derive(Clone, Copy)]
pub struct Side {
    /// The number of windows, which is not 0.
    pub length: usize,
    /// The distance between the values of two.
    pub input_stride: usize,
    /// The distance between their results.
    pub output_stride: usize,
}

/// Windows of one image that all have the same taps on it.
pub struct Rectangle<'a> {
    /// The first window.
    pub taps: Taps<'a>,
    /// The list of its taps, where an odd last one has the first as its partner. It is empty
    /// without [`QPieces::PAIRS_TAPS`].
    pub pairs: &'a [[Tap; 2]],
    /// The result of the first window.
    pub output: *mut i8,
    /// From line to line.
    pub outer: Side,
    /// Along a line. It is the longer side.
    pub inner: Side,
}

impl Rectangle<'_> {
    /// The first value and the first result of a line, from `channel` on.
    #[inline(always)]
    pub fn line(&self, line: usize, channel: usize) -> (*const i8, *mut i8) {
        let Side { input_stride, output_stride, .. } = self.outer;
        let inputs = self.taps.inputs.wrapping_add(line.wrapping_mul(input_stride));
        (inputs.wrapping_add(channel), self.output.wrapping_add(line * output_stride + channel))
    }
}

/// See [`Kernels::qdepthwise`](crate::Kernels::qdepthwise).
pub fn depthwise<P: QPieces, S: Symmetry>(layer: &QDepthwise, output: &mut [i8]) {
    let (window, [input, weights]) = (layer.window(), layer.operands());
    let &Window { batch, down, across, channels } = window;
    let length = window.output_shape(channels).into_iter().try_fold(1, usize::checked_mul);
    let is_whole = length.is_some_and(|length| (1..=output.len()).contains(&length));
    let zeros = if S::HAS_ZEROS { layer.weight_zeros() } else { Some(&[][..]) };
    let Some(zeros) = zeros.filter(|_| is_whole && down.taps * across.taps <= MOST_TAPS) else {
        return portable::qdepthwise::<S>(layer, output);
    };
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
            if P::PAIRS_TAPS && count < MOST_TAPS {
                list[count] = list[0];
            }
            let tall = Side {
                length: lines.len(),
                input_stride: window.offset(0, down.stride, 0),
                output_stride: across.output * channels,
            };
            let wide = Side {
                length: pixels.len(),
                input_stride: window.offset(0, 0, across.stride),
                output_stride: channels,
            };
            let (outer, inner) =
                if tall.length > wide.length { (wide, tall) } else { (tall, wide) };
            for item in 0..batch {
                let corner = window.offset(item, vertical.position, horizontal.position);
                let first = (item * down.output + lines.start) * across.output + pixels.start;
                let rectangle = Rectangle {
                    taps: Taps {
                        list: list.get(..count).unwrap_or_default(),
                        inputs: input.as_ptr().wrapping_add(corner),
                        weights: weights.as_ptr(),
                        weight_zeros: zeros.as_ptr(),
                        zero: layer.zero().into(),
                    },
                    pairs: match P::PAIRS_TAPS {
                        true => list.as_chunks().0.get(..count.div_ceil(2)).unwrap_or_default(),
                        false => &[],
                    },
                    output: output.as_mut_ptr().wrapping_add(first * channels),
                    outer,
                    inner,
                };
                // SAFETY: these are the taps that the rectangle's windows reach, and the output
                // is whole.
                unsafe { P::depthwise::<S>(layer, &rectangle) };
            }
        }
    }
}
