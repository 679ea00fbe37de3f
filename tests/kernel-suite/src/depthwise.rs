//! The check of the depthwise convolution.

use alloc::vec;

use qmote_kernels::{Depthwise, Kernels, MatrixMut, Taps, WindowRun};

use crate::gemm::{clamp, extent};
use crate::{Draw, same};

const UNTOUCHED: f32 = -12345.0;

/// Checks [`Kernels::depthwise`] with strides, dilations and clipped windows.
pub fn depthwise_convolutions_chain_their_taps(kernels: impl Kernels, draw: &mut Draw) {
    let [pixels, channels] = [draw.size(21), draw.size(40)];
    let [height, width, stride] = [draw.size(3), draw.size(5), draw.usize(1..3)];
    let (tap, pixel_stride) = (channels * draw.usize(1..3), channels * stride);
    let line = pixels * pixel_stride + width * tap + draw.usize(..3);
    let weight_line = (width + draw.usize(..2)) * channels;
    let at_input = |p: usize, y: usize, x: usize| p * pixel_stride + y * line + x * tap;
    let at_weights = |y: usize, x: usize| y * weight_line + x * channels;
    let lengths = match pixels * height * width {
        0 => [0, 0],
        _ => [at_input(pixels - 1, height - 1, width - 1), at_weights(height - 1, width - 1)]
            .map(|last| last + channels),
    };
    let [input, weights, bias] = [lengths[0], lengths[1], channels].map(|length| {
        let values = draw.many(length, |draw| draw.bell() + 0.0);
        draw.guard(&values)
    });
    let (clamp, output_stride) = (clamp(draw), channels + draw.pick(&[0, 0, 5]));
    let mut output = draw.guard(&vec![UNTOUCHED; extent(pixels, channels, output_stride)]);

    let taps = [
        Taps { count: height, input_stride: line, weight_stride: weight_line },
        Taps { count: width, input_stride: tap, weight_stride: channels },
    ];
    let windows = WindowRun { pixels, pixel_stride, channels, taps };
    let convolution = Depthwise::new(windows, [&input, &weights, &bias], clamp).unwrap();
    let matrix = MatrixMut::new(&mut output, pixels, channels, output_stride).unwrap();
    kernels.depthwise(&convolution, matrix);

    for (index, &got) in output.iter().enumerate() {
        let (pixel, channel) = (index / output_stride, index % output_stride);
        if channel >= channels {
            assert_eq!(got, UNTOUCHED, "wrote between pixels");
            continue;
        }
        let chain = (0..height * width).fold(0.0, |chain, tap| {
            let (y, x) = (tap / width, tap % width);
            let value = input[at_input(pixel, y, x) + channel];
            libm::fmaf(value, weights[at_weights(y, x) + channel], chain)
        });
        let want = (chain + bias[channel]).max(clamp.low).min(clamp.high);
        assert!(same(got, want), "{windows:?} at {pixel}, {channel}: {got}, not {want}");
    }
}
