//! Cuts statically quantized layers into strips of eight columns or channels, for vector kernels.
//!
//! A strip is plain pointers and byte strides, so that assembly can load it. It is valid only in
//! the call that it is passed to. Layers with fewer than eight go to the portable kernels.

use crate::quantized::{OutputStage, QDepthwise, Requantization};
use crate::{Matrix, MatrixMut, portable};

/// Eight columns of a [`Requantization`], and where the outputs of a strip go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish<'a> {
    /// See [`Requantization::bias`].
    pub bias: &'a [i32; 8],
    /// See [`Requantization::fractions`].
    pub fractions: &'a [i32; 8],
    /// See [`Requantization::shifts`].
    pub shifts: &'a [i8; 8],
    /// The last step.
    pub output_stage: OutputStage,
    /// The number of rows or pixels, which is not 0.
    pub count: usize,
    /// The outputs of the first.
    pub output: *mut [i8; 8],
    /// From one's outputs to the next one's.
    pub stride: usize,
}

/// Rows of eight accumulators.
#[repr(C)]
pub struct Acc<'a> {
    /// What becomes of them.
    pub finish: Finish<'a>,
    /// The first row.
    pub acc: *const [i32; 8],
    /// From one row to the next.
    pub stride: usize,
}

/// Pixels of a depthwise convolution whose windows have the same taps on the image.
#[repr(C)]
pub struct Run<'a> {
    /// What becomes of their accumulators. Its stride is also that between the weights of two taps.
    pub finish: Finish<'a>,
    /// The zero point of the input.
    pub zero: isize,
    /// The first tap of the first pixel.
    pub input: *const [i8; 8],
    /// The weights of that tap.
    pub weights: *const [i8; 8],
    /// The number of taps, down and across. Either may be 0.
    pub taps: [usize; 2],
    /// In the input: from tap to tap down, from tap to tap across, and from pixel to pixel.
    pub strides: [usize; 3],
    /// In the weights, from tap to tap down.
    pub weight_line: usize,
}

impl<'a> Finish<'a> {
    #[inline(always)]
    fn new(by: &Requantization<'a>, first: usize, output: &mut MatrixMut<i8>) -> Option<Self> {
        let columns = first..first.wrapping_add(8);
        Some(Self {
            bias: by.bias().get(columns.clone())?.as_array()?,
            fractions: by.fractions().get(columns.clone())?.as_array()?,
            shifts: by.shifts().get(columns)?.as_array()?,
            output_stage: by.output_stage(),
            count: Some(output.rows()).filter(|&rows| rows > 0)?,
            output: output.as_mut_ptr().wrapping_add(first).cast(),
            stride: output.stride(),
        })
    }
}

/// Where each eight of `length >= 8` lanes start. The last overlaps the one before it.
#[inline(always)]
fn starts(length: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(8)).map(move |index| (8 * index).min(length - 8))
}

/// [`Kernels::requantize`](crate::Kernels::requantize), with `kernel` for each strip.
#[inline(always)]
pub fn requantize(
    acc: Matrix<u32>,
    by: &Requantization,
    mut output: MatrixMut<i8>,
    kernel: impl Fn(&Acc),
) {
    let width = acc.columns().min(output.columns()).min(by.bias().len());
    if width < 8 {
        return portable::requantize(acc, by, output);
    }
    let (mut output, stride) =
        (output.slice(0..acc.rows()), acc.stride().wrapping_mul(size_of::<u32>()));
    for first in starts(width) {
        let Some(finish) = Finish::new(by, first, &mut output) else { return };
        kernel(&Acc { finish, acc: acc.as_ptr().wrapping_add(first).cast(), stride });
    }
}

/// [`Kernels::qdepthwise`](crate::Kernels::qdepthwise), with `kernel` for each strip of
/// each run. So no kernel meets an edge.
#[inline(always)]
pub fn depthwise(convolution: &QDepthwise, output: &mut [i8], kernel: impl Fn(&Run)) {
    let (window, [input, weights]) = (convolution.window(), convolution.operands());
    let (channels, down, across) = (window.channels, window.down, window.across);
    if channels < 8 {
        return portable::qdepthwise::<crate::quantized::Symmetric>(convolution, output);
    }
    let strides = [[down.dilation, 0], [0, across.dilation], [0, across.stride]];
    let strides = strides.map(|[y, x]| window.offset(0, y, x));
    for ([item, y], line) in convolution.lines(output) {
        let Some(mut line) = MatrixMut::new(line, across.output, channels, channels) else {
            return;
        };
        let rows = down.reach(y);
        for (pixels, reach) in across.runs() {
            let tap = (rows.taps.start * across.taps + reach.taps.start).wrapping_mul(channels);
            let corner = window.offset(item, rows.position, reach.position);
            for first in starts(channels) {
                let by = convolution.requantization();
                let Some(finish) = Finish::new(by, first, &mut line.slice(pixels.clone())) else {
                    return;
                };
                kernel(&Run {
                    finish,
                    zero: convolution.zero().into(),
                    input: input.as_ptr().wrapping_add(corner).wrapping_add(first).cast(),
                    weights: weights.as_ptr().wrapping_add(tap).wrapping_add(first).cast(),
                    taps: [rows.taps.len(), reach.taps.len()],
                    strides,
                    weight_line: across.taps * channels,
                });
            }
        }
    }
}
