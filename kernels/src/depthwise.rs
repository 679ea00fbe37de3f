//! The operands of a depthwise convolution.

use crate::{Clamp, Window};

/// The taps along one axis of a window. Strides count values.
#[derive(Clone, Copy, Debug)]
pub struct Taps {
    /// The number of taps.
    pub count: usize,
    /// The distance between two taps in the input.
    pub input_stride: usize,
    /// The distance between two taps in the weights.
    pub weight_stride: usize,
}

/// A run of pixels whose windows have the same taps inside the image.
#[derive(Clone, Copy, Debug)]
pub struct WindowRun {
    /// The number of pixels.
    pub pixels: usize,
    /// The distance between the windows of two pixels in the input.
    pub pixel_stride: usize,
    /// The number of values at each tap.
    pub channels: usize,
    /// Down, then across.
    pub taps: [Taps; 2],
}

impl WindowRun {
    /// That of `pixels` windows which reach these taps, down and across.
    #[inline]
    pub fn new(window: &Window, pixels: usize, taps: [usize; 2]) -> Self {
        let &Window { down, across, channels, .. } = window;
        let taps = [
            Taps {
                count: taps[0],
                input_stride: window.offset(0, down.dilation, 0),
                weight_stride: across.taps.wrapping_mul(channels),
            },
            Taps {
                count: taps[1],
                input_stride: window.offset(0, 0, across.dilation),
                weight_stride: channels,
            },
        ];
        Self { pixels, pixel_stride: window.offset(0, 0, across.stride), channels, taps }
    }

    /// Each tap's offset in the input and in the weights, row by row.
    #[inline]
    pub fn offsets(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let [down, across] = self.taps;
        (0..down.count).flat_map(move |y| {
            (0..across.count).map(move |x| {
                let input = y * down.input_stride + x * across.input_stride;
                [input, y * down.weight_stride + x * across.weight_stride]
            })
        })
    }

    /// The values from the first that is read to the last, for these distances between pixels,
    /// rows of taps and taps.
    pub(crate) fn extent(&self, strides: [usize; 3]) -> Option<usize> {
        let counts = [self.pixels, self.taps[0].count, self.taps[1].count];
        if counts.contains(&0) {
            return Some(0);
        }
        counts.into_iter().zip(strides).try_fold(self.channels, |extent, (count, stride)| {
            extent.checked_add((count - 1).checked_mul(stride)?)
        })
    }
}

/// `clamp(chain + bias)` for each pixel and channel, where `chain` starts at +0 and takes one fused
/// multiply-add for each tap, row by row.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct Depthwise<'a> {
    windows: WindowRun,
    input: &'a [f32],
    weights: &'a [f32],
    bias: &'a [f32],
    clamp: Clamp,
}

impl<'a> Depthwise<'a> {
    /// The convolution, or `None` if a slice is too short. `input` and `weights` start at the
    /// first tap. No value of `bias` is -0.
    #[inline]
    pub fn new(
        windows: WindowRun,
        [input, weights, bias]: [&'a [f32]; 3],
        clamp: Clamp,
    ) -> Option<Self> {
        let [down, across] = windows.taps;
        let read =
            windows.extent([windows.pixel_stride, down.input_stride, across.input_stride])?;
        let fits = input.len() >= read
            && weights.len() >= windows.extent([0, down.weight_stride, across.weight_stride])?
            && bias.len() >= windows.channels;
        fits.then_some(Self { windows, input, weights, bias, clamp })
    }

    /// The geometry.
    #[inline]
    pub fn windows(&self) -> &WindowRun {
        &self.windows
    }

    /// The input, the weights and the bias.
    #[inline]
    pub fn operands(&self) -> [&'a [f32]; 3] {
        [self.input, self.weights, self.bias]
    }

    /// The fused activation.
    #[inline]
    pub fn clamp(&self) -> Clamp {
        self.clamp
    }
}
