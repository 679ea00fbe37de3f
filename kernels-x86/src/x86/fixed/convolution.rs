//! A convolution, a band of lines at a time.

use qmote_kernels::fixed::FixedConvolution;
use qmote_kernels::{MatrixMut, Window};

use super::super::product::Buffer;
use super::bands::{Band, Bands, Room};
use super::tile::{Block, MOST_ROWS};
use super::{SLACK, STAGE_BYTES, Step, capacity, stage, suits};

/// See [`Kernels::fixed_convolution`](qmote_kernels::Kernels::fixed_convolution).
#[inline(never)]
pub fn convolution<S: Step>(step: S, convolution: &FixedConvolution, output: &mut [i8]) -> bool {
    let (&Window { batch, down, across, channels }, layer) =
        (convolution.window(), convolution.layer());
    let (columns, pixels) =
        (layer.sums().weights().columns, down.output.saturating_mul(across.output));
    // Without dilation, the taps of a line are one segment.
    let [pieces, taps] = if across.dilation == 1 { [1, across.taps] } else { [across.taps, 1] };
    // A group must not span two segments. If it would, the windows are copied to a second stage.
    let (length, depth) = (taps * channels, layer.sums().codes().columns());
    let is_joined = !length.is_multiple_of(4);
    let windows = if is_joined { capacity::<S>() / depth } else { MOST_ROWS };
    let room = Room { elements: capacity::<S>(), pixel: channels, windows };
    let bands = &Bands::new(convolution.window(), pieces, room);
    let output = MatrixMut::new(output, batch.saturating_mul(pixels), columns, columns);
    let (Some(bands), Some(mut output), true) = (bands, output, suits(layer)) else {
        return false;
    };
    let mut joined_starts = [0; MOST_ROWS];
    if is_joined {
        joined_starts
            .iter_mut()
            .zip(0..windows)
            .for_each(|(start, row)| *start = (row * depth) as u16);
    }

    let mut buffer = Buffer::<STAGE_BYTES>::NEW;
    let mut joined = Buffer::<STAGE_BYTES>::NEW;
    let (stage, segments, line) = (buffer.start(), bands.segments(), bands.line);
    for item in 0..batch {
        for Band { lines, starts } in bands.iter() {
            let mut block = Block { layer, stage, starts, segments, groups: length / 4 };
            let output = output.take_rows(starts.len());
            // SAFETY: a band has at most the lines that fit the stage, and they hold its windows.
            // Joined, those fit the second stage, and codes past a row meet weights of zero.
            step.enter(
                #[inline(always)]
                || unsafe {
                    for (index, y) in lines.enumerate() {
                        let place = index * line..(index + 1) * line;
                        stage_line(step, convolution, [item, y], stage, place);
                    }
                    if is_joined {
                        join(step, &block, length, joined.start());
                        (block.stage, block.starts) =
                            (joined.start(), &joined_starts[..starts.len()]);
                        (block.segments, block.groups) = (&[0], depth.div_ceil(4));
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

/// Copies the pieces of each row of `block`, of `length` codes each, one after the other.
///
/// # Safety
///
/// Both stages have room for [`SLACK`] codes after the rows.
#[inline(always)]
unsafe fn join<S: Step>(step: S, block: &Block, length: usize, mut target: *mut u8) {
    let (chunk, bytes) = (SLACK / 2 * S::CODE_BYTES, length * S::CODE_BYTES);
    let &Block { stage: source, starts, segments, .. } = block;
    // SAFETY: the caller's promise. Each copy mends what the one before has spoiled.
    unsafe {
        for &start in starts {
            for &segment in segments {
                let piece = source.add((usize::from(start) + usize::from(segment)) * S::CODE_BYTES);
                target.copy_from_nonoverlapping(piece, chunk);
                let mut at = chunk;
                while at < bytes {
                    target.add(at).copy_from_nonoverlapping(piece.add(at), chunk);
                    at += chunk;
                }
                target = target.add(bytes);
            }
        }
        stage(step, &[], target, 0);
    }
}
