//! The checks of pooling, resizing and transposition.

use alloc::vec;
use alloc::vec::Vec;

use bytemuck::Pod;
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{Kernels, Matrix, MatrixMut, Pooled, Taps, WindowRun};

use crate::gemm::extent;
use crate::{Draw, same};

/// Checks the four kernels for pooling, also with windows that have no taps.
pub fn pooling_merges_the_taps_in_order(kernels: impl Kernels, draw: &mut Draw) {
    let (pixels, any) = (draw.usize(1..12), draw.usize(1..40));
    let channels = draw.pick(&[1, 1, 3, 16, any, any, any, 80]);
    let (across, down) = (draw.usize(1..3) * channels, draw.usize(1..9) * channels);
    let wide = if channels == 1 && draw.bool() { 70 } else { 5 };
    let taps = [(down, 4), (across, wide)].map(|(input_stride, most)| Taps {
        count: draw.usize(..most),
        input_stride,
        weight_stride: 0,
    });
    let run = WindowRun { pixels, pixel_stride: draw.usize(1..4) * channels, channels, taps };
    let offsets = Vec::from_iter(
        (0..taps[0].count * taps[1].count)
            .map(|tap| tap / taps[1].count * down + tap % taps[1].count * across),
    );
    let length =
        offsets.iter().max().map_or(0, |last| last + (pixels - 1) * run.pixel_stride + channels);
    let rarely = draw.pick(&[8, 1000]);
    let bytes = draw.many(length, |draw| draw.i8(..));
    let floats = draw.many(length, |draw| match draw.one_in(rarely) {
        true => draw.pick(&[f32::NAN, -0.0, f32::INFINITY, f32::NEG_INFINITY]),
        false => draw.f32() - 0.8,
    });
    let (bytes, floats, count) = (draw.guard(&bytes), draw.guard(&floats), pixels * channels);
    let (bounds, bias) = (draw.pick(&[[-128, 127], [-20, 90]]), draw.i32(-9999..9999));

    let [mut largest, mut sums] = [0; 2].map(|_| draw.guard(&vec![1.0; count]));
    let (mut largest_i8, mut sums_i8) = (draw.guard(&vec![1; count]), draw.guard(&vec![1; count]));
    kernels.max_pool(&Pooled::new(run, &floats).unwrap(), &mut largest);
    kernels.sum_pool(&Pooled::new(run, &floats).unwrap(), &mut sums);
    kernels.max_pool_i8(&Pooled::new(run, &bytes).unwrap(), bounds, &mut largest_i8);
    kernels.sum_pool_i8(&Pooled::new(run, &bytes).unwrap(), bias, &mut sums_i8);
    for at in 0..count {
        let places =
            || offsets.iter().map(|tap| at / channels * run.pixel_stride + at % channels + tap);
        let (floats, bytes) = (|| places().map(|at| floats[at]), || places().map(|at| bytes[at]));
        let top = floats().fold(f32::NEG_INFINITY, f32::max) + 0.0;
        let top = if floats().any(f32::is_nan) { f32::NAN } else { top };
        assert!(same(largest[at], top), "{run:?} at {at}");
        assert!(same(sums[at], floats().fold(0.0, |sum, value| sum + value)), "{run:?} at {at}");
        assert_eq!(
            largest_i8[at],
            bytes().fold(bounds[0], i8::max).min(bounds[1]),
            "{run:?} at {at}"
        );
        assert_eq!(sums_i8[at], bias + bytes().map(i32::from).sum::<i32>(), "{run:?} at {at}");
    }
}

/// Resizes two lines and blends them, and gives `check` each result with its four values and the
/// weights across and down.
fn resize<T: Blend>(
    kernels: impl Kernels,
    draw: &mut Draw,
    value: impl Fn(&mut Draw) -> T,
    weights: impl Fn(&mut Draw) -> [T::Wide; 2],
    check: impl Fn(T, [[T; 2]; 2], [[T::Wide; 2]; 2]),
) {
    let (from, to, any) = (draw.u32(1..9), draw.usize(1..14), draw.usize(1..40));
    let channels = draw.pick(&[1, 3, 4, any, any]);
    let pixels = draw.many(to, |draw| [0; 2].map(|_| draw.u32(..from)));
    let (across, down) = (draw.many(to, &weights), weights(draw));
    let lines =
        [0; 2].map(|_| draw.many(from as usize * channels, &value)).map(|it| draw.guard(&it));
    let resized = lines.each_ref().map(|line| {
        let mut resized = draw.guard(&vec![down[0]; to * channels]);
        kernels.interpolate(&Samples::new(line, channels, &pixels, &across).unwrap(), &mut resized);
        resized
    });
    let mut results = draw.guard(&vec![T::zeroed(); to * channels]);
    kernels.blend([&resized[0], &resized[1]], down, &mut results);
    for (at, &got) in results.iter().enumerate() {
        let places = pixels[at / channels].map(|pixel| pixel as usize * channels + at % channels);
        check(
            got,
            lines.each_ref().map(|line| places.map(|at| line[at])),
            [across[at / channels], down],
        );
    }
}

/// Checks [`Kernels::interpolate`] and [`Kernels::blend`].
pub fn resizing_blends_four_values(kernels: impl Kernels, draw: &mut Draw) {
    let shares = |draw: &mut Draw| [draw.f32(), draw.f32()];
    resize(
        kernels,
        draw,
        |draw| draw.f32() - 0.5,
        shares,
        |got: f32, values, [across, down]| {
            let [top, bottom] = values.map(|line| line[0] * across[0] + line[1] * across[1]);
            assert_eq!(got.to_bits(), (top * down[0] + bottom * down[1]).to_bits());
        },
    );
    let shares = |draw: &mut Draw| {
        let any = draw.i32(0..=1024);
        let share = draw.pick(&[any, any, 0, 512, 512, 1024]);
        [1024 - share, share]
    };
    resize(
        kernels,
        draw,
        |draw| draw.i8(..),
        shares,
        |got: i8, values, [across, down]| {
            let term =
                |at: usize| i32::from(values[at / 2][at % 2]) * down[at / 2] * across[at % 2];
            let exact = f64::from((0..4).map(term).sum::<i32>()) / f64::from(1 << 20);
            assert_eq!(got, libm::round(exact) as i8);
        },
    );
}

/// Checks [`Kernels::transpose`], on matrices with and without gaps.
pub fn transposing_leaves_the_gaps_alone(kernels: impl Kernels, draw: &mut Draw) {
    fn check<T: Pod + PartialEq>(
        kernels: impl Kernels,
        draw: &mut Draw,
        value: impl Fn(&mut Draw) -> T,
    ) {
        let most = if draw.budget >= 1 << 20 { 90 } else { 20 };
        let [rows, columns] =
            [0; 2].map(|_| if draw.bool() { draw.usize(1..6) } else { draw.size(most) });
        let [from_stride, to_stride] = [columns, rows].map(|it| it + draw.pick(&[0, 0, 0, 1, 3]));
        let from = draw.many(extent(rows, columns, from_stride), &value);
        let old = draw.many(extent(columns, rows, to_stride), &value);
        let (from, mut to) = (draw.guard(&from), draw.guard(&old));
        kernels.transpose(
            Matrix::new(&from, rows, columns, from_stride).unwrap(),
            MatrixMut::new(&mut to, columns, rows, to_stride).unwrap(),
        );
        for (at, &got) in to.iter().enumerate() {
            let (column, row) = (at / to_stride, at % to_stride);
            let want = if row < rows { from[row * from_stride + column] } else { old[at] };
            assert!(got == want, "row {row} of {rows}, column {column} of {columns}");
        }
    }
    check(kernels, draw, |draw| draw.u8(..));
    check(kernels, draw, |draw| draw.u32(..));
}
