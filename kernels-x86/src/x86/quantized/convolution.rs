//! A convolution, a band of lines at a time.

use qmote_kernels::quantized::QConv;
use qmote_kernels::{MatrixMut, Window};

use super::super::gemm::Buffer;
use super::bands::{Band, Bands, Room};
use super::tile::{Block, MOST_ROWS};
use super::{SLACK, STAGE_BYTES, Step, capacity, stage, suits};

/// Windows are joined this many codes at a time.
const CHUNK: usize = SLACK / 2;

/// See [`Kernels::qconv`](qmote_kernels::Kernels::qconv).
#[inline(never)]
pub fn convolution<S: Step>(step: S, convolution: &QConv, output: &mut [i8]) -> bool {
    let (&Window { batch, down, across, channels }, layer) =
        (convolution.window(), convolution.layer());
    let (columns, pixels) =
        (layer.gemm().weights().columns, down.output.saturating_mul(across.output));
    // Without dilation, the taps of a line are one segment.
    let [pieces, taps] = if across.dilation == 1 { [1, across.taps] } else { [across.taps, 1] };
    // A group must not span two segments. If it would, the windows are copied to a second stage.
    let (length, depth) = (taps * channels, layer.gemm().codes().columns());
    let is_joined = !length.is_multiple_of(4);
    let joined_stride = depth + CHUNK + 3;
    let windows = if is_joined { capacity::<S>() / joined_stride } else { MOST_ROWS };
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
            .for_each(|(start, row)| *start = (row * joined_stride) as u16);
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
                    let end = lines.len() * line;
                    for (index, y) in lines.enumerate() {
                        let place = index * line..(index + 1) * line;
                        stage_line(step, convolution, [item, y], stage, place);
                    }
                    if is_joined {
                        super::stage(step, &[], stage, end);
                        join::<S>(&block, length, joined.start(), joined_stride);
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
    convolution: &QConv,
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

/// Copies the pieces of each row of `block`, of `length` codes each, one after the other, and at
/// least three arbitrary codes after them, which fill the last group.
///
/// # Safety
///
/// The first stage has [`SLACK`] codes after its rows. In the second, rows are `stride` codes
/// apart, which leaves [`CHUNK`] and three after each.
#[inline(always)]
unsafe fn join<S: Step>(block: &Block, length: usize, target: *mut u8, stride: usize) {
    let &Block { stage, starts, segments, .. } = block;
    for (index, &segment) in segments.iter().enumerate() {
        for at in (0..length + 3).step_by(CHUNK) {
            let source = stage.wrapping_add((usize::from(segment) + at) * S::CODE_BYTES);
            let mut target = target.wrapping_add((index * length + at) * S::CODE_BYTES);
            for &start in starts {
                // SAFETY: the caller's promise. Each piece mends what the one before has spoiled.
                unsafe {
                    let piece = source.add(usize::from(start) * S::CODE_BYTES);
                    target.copy_from_nonoverlapping(piece, CHUNK * S::CODE_BYTES);
                }
                target = target.wrapping_add(stride * S::CODE_BYTES);
            }
        }
    }
}
