//! Windows of too few channels to fill a vector, restated as wide pixels.

use bytemuck::Pod;
use qmote_kernels::{Pooled, Taps, WindowRun};

use crate::ops::slices::{self, rows, rows_mut};
use crate::ops::{Damaged, IS_BOARD, Outcome};

/// The values of a wide pixel.
const WIDE: usize = 512;

type Kernel<'a, T, R> = &'a dyn Fn(&Pooled<T>, &mut [R]);

/// Runs `kernel` on the windows. If they are only a few values apart, it computes one at every value,
/// and the others are dropped.
#[inline(always)]
pub fn strided<T, R: Pod>(
    windows: WindowRun,
    input: &[T],
    results: &mut [R],
    kernel: Kernel<T, R>,
) -> Outcome {
    let WindowRun { pixels, pixel_stride, channels, .. } = windows;
    if !IS_BOARD && pixels >= 8 && (channels + 1..=8).contains(&pixel_stride) && channels < 4 {
        return at_every_value(windows, input, results, kernel);
    }
    kernel(&Pooled::new(windows, input).ok_or(Damaged)?, results);
    Ok(())
}

#[inline(never)]
fn at_every_value<T, R: Pod>(
    windows: WindowRun,
    input: &[T],
    results: &mut [R],
    kernel: Kernel<T, R>,
) -> Outcome {
    let (WindowRun { pixel_stride: stride, channels, .. }, mut all) =
        (windows, [R::zeroed(); WIDE]);
    let most = WIDE / stride;
    for (index, results) in results.chunks_mut((most * channels).max(1)).enumerate() {
        let width = (results.len() / channels.max(1)).saturating_sub(1) * stride + channels;
        let wide = WindowRun { pixels: 1, pixel_stride: 0, channels: width, ..windows };
        let input = input.get(index * most * stride..).unwrap_or_default();
        kernel(&Pooled::new(wide, input).ok_or(Damaged)?, &mut all);
        match (channels, stride) {
            (1, 2) => {
                results.iter_mut().zip(all.as_chunks().0).for_each(|(to, &[from, _])| *to = from)
            }
            (1, _) => {
                results.iter_mut().zip(rows(&all, stride)).for_each(|(to, from)| *to = from[0])
            }
            _ => rows_mut(results, channels)
                .zip(rows(&all, stride))
                .for_each(|(to, from)| slices::copy(from, to)),
        }
    }
    Ok(())
}

/// [`strided`] for integers, whose taps may `merge` in any order. A long line of taps is folded, so
/// that many lie side by side. Each result starts from `start`; `neutral` adds nothing to that.
#[inline(always)]
pub fn folded<R: Pod>(
    windows: WindowRun,
    input: &[i8],
    results: &mut [R],
    [start, neutral]: [R; 2],
    (kernel, merge): (impl Fn(&Pooled<i8>, R, &mut [R]), impl Fn(R, R) -> R),
) -> Outcome {
    let WindowRun { channels, taps: [down, across], .. } = windows;
    let is_long = down.count == 1 && across.input_stride == channels && across.count >= 1024;
    if IS_BOARD || !is_long || !(2..16).contains(&channels) {
        return strided(windows, input, results, &|it, to| kernel(it, start, to));
    }
    let (abreast, mut partial) = (32, [R::zeroed(); WIDE]);
    let (width, turns) = (abreast * channels, across.count / abreast);
    let wide = Taps { count: turns, input_stride: width, ..across };
    let wide = WindowRun { pixels: 1, pixel_stride: 0, channels: width, taps: [down, wide] };
    let rest = WindowRun {
        channels,
        taps: [down, Taps { count: across.count % abreast, ..across }],
        ..wide
    };
    for (pixel, results) in rows_mut(results, channels).enumerate() {
        let input = input.get(pixel.wrapping_mul(windows.pixel_stride)..).unwrap_or_default();
        kernel(&Pooled::new(wide, input).ok_or(Damaged)?, neutral, &mut partial);
        kernel(
            &Pooled::new(rest, input.get(turns * width..).unwrap_or_default()).ok_or(Damaged)?,
            start,
            results,
        );
        for row in rows(&partial, channels).take(abreast) {
            results.iter_mut().zip(row).for_each(|(result, &it)| *result = merge(*result, it));
        }
    }
    Ok(())
}
