//! The geometry of convolutions.

use qmote_kernels::{Window, WindowAxis};

use crate::Draw;

/// Windows of 3 by 3 or 5 by 5 if `is_common`, and else of any kind.
pub fn axes(draw: &mut Draw, is_common: bool) -> [WindowAxis; 2] {
    // Some images are too large for a kernel to take in one piece.
    let is_large = draw.budget >= 1 << 20 && draw.one_in(5);
    let largest = if is_large { draw.pick(&[[19, 40], [2, 400]]) } else { [6, 13] };
    let side = draw.pick(&[3, 3, 5]);
    largest.map(|most| {
        let (input, stride) = (draw.usize(1..=most), draw.usize(1..4));
        let (taps, dilation) =
            if is_common { (side, 1) } else { (draw.usize(1..8), draw.pick(&[1, 1, 2, 3])) };
        let padding = [0; 2].map(|_| draw.usize(..if is_common { side / 2 + 1 } else { 5 }));
        let output = (input + padding[0] + padding[1])
            .saturating_sub((taps - 1) * dilation)
            .div_ceil(stride);
        WindowAxis { input, output, taps, stride, dilation, padding }
    })
}

/// Windows of 3 by 3 on a larger image, with a stride of 1 or 2.
pub fn three_by_three(draw: &mut Draw) -> [WindowAxis; 2] {
    let stride = draw.usize(1..3);
    [(); 2].map(|()| {
        let (input, padding) = (draw.usize(9..17), [draw.usize(..2), draw.usize(..2)]);
        let output = (input + padding[0] + padding[1] - 2).div_ceil(stride);
        WindowAxis { input, output, taps: 3, stride, dilation: 1, padding }
    })
}

/// Where a tap of an output pixel falls in the images, unless that is in the padding.
pub fn source(
    &Window { down, across, channels, .. }: &Window,
    pixel: usize,
    tap: usize,
) -> Option<usize> {
    let place = |axis: WindowAxis, index: usize, tap: usize| {
        let padded = index * axis.stride + tap * axis.dilation;
        padded.checked_sub(axis.padding[0]).filter(|&at| at < axis.input)
    };
    let (line, x) = (pixel / across.output, pixel % across.output);
    let row = line / down.output * down.input + place(down, line % down.output, tap / across.taps)?;
    Some((row * across.input + place(across, x, tap % across.taps)?) * channels)
}
