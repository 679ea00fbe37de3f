//! Statically quantized layers.
//!
//! Their products are often only a few groups deep, so what counts is all that is not the inner
//! loop. Codes are staged once, in one flat pass; a convolution reads its windows straight from a
//! staged band of the padded image; and sums become codes without leaving their registers.

mod eights;
mod row;
mod step;
mod tile;

use qmote_kernels::fixed::{FixedConvolution, FixedProduct};
use qmote_kernels::{Layout, MatrixMut, Window};
pub use step::Step;

use self::tile::{Block, MOST_ROWS};
use super::product::Buffer;
use super::simd::padded;

/// The room for staged codes, which stay in the level 1 cache.
const STAGE_BYTES: usize = 24 * 1024;
/// Staging writes whole vectors, and the last group of a row may read past it.
const SLACK: usize = 32;
/// A window lies in at most this many pieces.
const MOST_SEGMENTS: usize = 64;

/// The number of codes that can be staged at a time.
const fn capacity<S: Step>() -> usize {
    STAGE_BYTES / S::CODE_BYTES - 2 * SLACK
}

/// Whether these kernels can take the layer.
fn suits(layer: &FixedProduct) -> bool {
    layer.sums().weights().layout == Layout::Wide
}

/// Stages `codes` from position `at` on, and some arbitrary ones after them.
///
/// # Safety
///
/// The stage has room for [`SLACK`] codes after these.
#[inline(always)]
unsafe fn stage<S: Step>(step: S, codes: &[i8], stage: *mut u8, at: usize) {
    let (chunks, rest) = codes.as_chunks::<SLACK>();
    // SAFETY: the caller's promise.
    unsafe {
        let start = stage.add(at * S::CODE_BYTES);
        for (index, &chunk) in chunks.iter().enumerate() {
            step.stage(chunk, start.add(index * SLACK * S::CODE_BYTES));
        }
        let last = if rest.is_empty() { [0; SLACK] } else { padded(rest) };
        step.stage(last, start.add(chunks.len() * SLACK * S::CODE_BYTES));
    }
}

/// See [`Kernels::fixed_product`](qmote_kernels::Kernels::fixed_product). Returns `false` and
/// leaves `output` alone if the layer is not one for these kernels.
pub fn product<S: Step>(step: S, layer: &FixedProduct, output: &mut MatrixMut<i8>) -> bool {
    match layer.sums().codes().rows().min(output.rows()) {
        _ if !suits(layer) => false,
        1 => {
            // SAFETY: there is a row, and the layer suits.
            step.enter(
                #[inline(always)]
                || unsafe { row::multiply(step, layer, output.row(0)) },
            );
            true
        }
        rows => blocks(step, layer, rows, output),
    }
}

/// The [`product`] of the first `rows` of a layer that suits.
#[inline(never)]
fn blocks<S: Step>(step: S, layer: &FixedProduct, rows: usize, output: &mut MatrixMut<i8>) -> bool {
    let (codes, depth) = (layer.sums().codes(), layer.sums().codes().columns());
    let fitting = (capacity::<S>() - 2 * SLACK).checked_div(depth).unwrap_or(0).min(MOST_ROWS);
    if codes.stride() != depth || fitting < rows.min(S::ROWS).max(1) {
        return false;
    }
    let height = if rows <= fitting { fitting } else { fitting - fitting % S::ROWS };
    let (mut buffer, mut starts) = (Buffer::<STAGE_BYTES>::NEW, [0; MOST_ROWS]);
    let starts = &mut starts[..height.min(rows)];
    starts.iter_mut().zip(0..).for_each(|(start, row)| *start = row * depth as u16);
    for first in (0..rows).step_by(height) {
        let (count, stage_start) = (height.min(rows - first), buffer.start());
        let block = Block {
            layer,
            stage: stage_start,
            starts: &starts[..count],
            segments: &[0],
            groups: depth.div_ceil(4),
        };
        // SAFETY: the rows have no gaps between them, and fit the stage with its slack. Their
        // last group may hold codes of the next row, or of the slack, whose weights are zero.
        step.enter(
            #[inline(always)]
            || unsafe {
                let values =
                    core::slice::from_raw_parts(codes.as_ptr().add(first * depth), count * depth);
                stage(step, values, stage_start, 0);
                stage(step, &[], stage_start, values.len());
                block.multiply(step, output.slice(first..first + count));
            },
        );
    }
    true
}

/// See [`Kernels::fixed_convolution`](qmote_kernels::Kernels::fixed_convolution).
#[inline(never)]
pub fn convolution<S: Step>(step: S, convolution: &FixedConvolution, output: &mut [i8]) -> bool {
    let (&Window { batch, down, across, channels }, layer) =
        (convolution.window(), convolution.layer());
    let (columns, pixels) =
        (layer.sums().weights().columns, down.output.saturating_mul(across.output));
    // Without dilation, the taps of a line are one segment. A group must not span two.
    let [pieces, taps] = if across.dilation == 1 { [1, across.taps] } else { [across.taps, 1] };
    let span = |taps: usize, dilation: usize| (taps - 1) * dilation + 1;
    let width =
        across.output.saturating_sub(1) * across.stride + span(across.taps, across.dilation);
    let (line, height) = (width.saturating_mul(channels), span(down.taps, down.dilation));
    let spare_lines = (capacity::<S>() / line).checked_sub(height);
    let fits = suits(layer)
        && (taps * channels).is_multiple_of(4)
        && down.taps * pieces <= MOST_SEGMENTS
        && (1..=MOST_ROWS).contains(&across.output);
    let output = MatrixMut::new(output, batch.saturating_mul(pixels), columns, columns);
    let (Some(spare_lines), Some(mut output), true) = (spare_lines, output, fits) else {
        return false;
    };

    let band =
        (spare_lines / down.stride + 1).min(MOST_ROWS / across.output).min(down.output.max(1));
    let (mut starts, mut segments) = ([0; MOST_ROWS], [0; MOST_SEGMENTS]);
    for (y, starts) in starts.chunks_mut(across.output).take(band).enumerate() {
        for (x, start) in starts.iter_mut().enumerate() {
            *start = (y * down.stride * line + x * across.stride * channels) as u16;
        }
    }
    let segments = &mut segments[..down.taps * pieces];
    for (y, segments) in segments.chunks_mut(pieces).enumerate() {
        for (x, segment) in segments.iter_mut().enumerate() {
            *segment = (y * down.dilation * line + x * across.dilation * channels) as u16;
        }
    }

    let mut buffer = Buffer::<STAGE_BYTES>::NEW;
    for item in (0..batch).filter(|_| pixels > 0) {
        for first in (0..down.output).step_by(band) {
            let (lines, stage) = (band.min(down.output - first), buffer.start());
            let starts = &starts[..lines * across.output];
            let block = Block { layer, stage, starts, segments, groups: taps * channels / 4 };
            let (top, output) = (first * down.stride, output.take_rows(starts.len()));
            // SAFETY: a band has at most the lines that fit the stage, and they hold its windows.
            step.enter(
                #[inline(always)]
                || unsafe {
                    for y in 0..(lines - 1) * down.stride + height {
                        stage_line(
                            step,
                            convolution,
                            [item, top + y],
                            stage,
                            y * line..(y + 1) * line,
                        );
                    }
                    block.multiply(step, output);
                },
            );
        }
    }
    true
}

/// Stages as much of line `y` of a padded image as fills `place`.
///
/// # Safety
///
/// The stage has room for [`SLACK`] codes after `place`.
#[inline(always)]
unsafe fn stage_line<S: Step>(
    step: S,
    convolution: &FixedConvolution,
    [item, y]: [usize; 2],
    target: *mut u8,
    place: core::ops::Range<usize>,
) {
    let window = convolution.window();
    let row = y.checked_sub(window.down.padding[0]).filter(|&row| row < window.down.input);
    let before = window.across.padding[0].saturating_mul(window.channels).min(place.len());
    let length = window.offset(0, 0, window.across.input).min(place.len() - before);
    let codes =
        row.map_or(&[][..], |row| &convolution.input()[window.offset(item, row, 0)..][..length]);
    let (start, padding) = (place.start + before, [convolution.padding(); SLACK]);
    // SAFETY: each write starts within `place` or at its end. They go from left to right, so each
    // mends what the one before has spoiled.
    unsafe {
        for at in (place.start..start).step_by(SLACK) {
            step.stage(padding, target.add(at * S::CODE_BYTES));
        }
        stage(step, codes, target, start);
        for at in (start + codes.len()..place.end).step_by(SLACK) {
            step.stage(padding, target.add(at * S::CODE_BYTES));
        }
    }
}
