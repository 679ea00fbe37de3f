//! An indirect convolution, a band of lines at a time. The band is packed once with its padding,
//! and the microkernel reads each window from there through a table of offsets.

use core::ops::Range;

use super::bands::{Band, Bands, Capacity, MAX_WINDOWS};
use super::{Block, Epilogue, Microkernel, Rows, Target, on_stack, tiles};
use crate::quantized::QConv;
use crate::{MatrixMut, Window};

/// The size of a buffer of packed values, which stays in the level 1 cache.
pub const BUFFER_BYTES: usize = 24 * 1024;
/// Values are packed this many at a time, so packing writes past their end.
pub const CHUNK: usize = 32;
/// Windows are joined this many values at a time.
const PIECE: usize = CHUNK / 2;

/// Packed values, starting on a cache line.
#[repr(C, align(64))]
pub struct Buffer([u8; BUFFER_BYTES]);

/// What rows of a matrix are packed into.
#[repr(C)]
pub struct Scratch {
    values: Buffer,
    starts: [u16; MAX_WINDOWS],
}

/// Packed rows that lie in segments. Offsets count values.
#[derive(Clone, Copy)]
pub struct Indirection {
    /// The first value.
    pub values: *const u8,
    /// Where each row starts.
    pub starts: *const u16,
    /// Where each segment of a row starts, from there.
    pub segments: *const [u16],
    /// The groups of four values in a segment. Values past the depth meet weights of zero.
    pub groups: usize,
}

/// A microkernel that reads an [`Indirection`].
pub trait Indirect: Microkernel<Input = i8, Packed = Indirection, Scratch = Scratch> {
    /// The size of a packed value.
    const VALUE_BYTES: usize;
    /// The number of values that can be packed at a time.
    const CAPACITY: usize = BUFFER_BYTES / Self::VALUE_BYTES - 2 * CHUNK;

    /// Packs each value by itself, in order.
    ///
    /// # Safety
    ///
    /// `target` is writable for as many packed values, at any alignment.
    unsafe fn pack_chunk(self, values: [i8; CHUNK], target: *mut u8);
}

/// [`Microkernel::max_rows`] for [`pack_rows`]; 0 if the rows are too deep or have no depth.
#[inline(always)]
pub fn max_rows<K: Indirect>(depth: usize) -> usize {
    (K::CAPACITY - 2 * CHUNK).checked_div(depth).unwrap_or(0).min(MAX_WINDOWS)
}

/// [`Microkernel::pack`] for rows of a matrix, in one flat pass.
///
/// # Safety
///
/// The rows have no gaps between them and are at most [`max_rows`]. `scratch` is writable.
#[inline(always)]
pub unsafe fn pack_rows<K: Indirect>(
    kernel: K,
    rows: Rows<i8>,
    scratch: *mut Scratch,
) -> Indirection {
    let length = rows.count * rows.depth;
    // SAFETY: rows without gaps are one slice. `max_rows` leaves two chunks after them in the
    // buffer, and an entry for each in the table.
    unsafe {
        let (values, starts) = ((&raw mut (*scratch).values).cast(), &raw mut (*scratch).starts);
        pack(kernel, core::slice::from_raw_parts(rows.start, length), values, 0);
        // The last group of the last row may read these.
        pack(kernel, &[], values, length);
        for row in 0..rows.count as u16 {
            starts.cast::<u16>().add(row.into()).write(row * rows.depth as u16);
        }
        Indirection {
            values,
            starts: starts.cast(),
            segments: ONE_SEGMENT,
            groups: rows.depth.div_ceil(4),
        }
    }
}

const ONE_SEGMENT: &[u16] = &[0];

/// Packs `values` from offset `at` on, and some arbitrary ones after them.
///
/// # Safety
///
/// The buffer has a [`CHUNK`] of values after these.
#[inline(always)]
unsafe fn pack<K: Indirect>(kernel: K, values: &[i8], buffer: *mut u8, at: usize) {
    let (chunks, rest) = values.as_chunks::<CHUNK>();
    let mut last = [0; CHUNK];
    if !rest.is_empty() {
        last[..rest.len()].copy_from_slice(rest);
    }
    // SAFETY: the last chunk starts within the values or at their end, so it ends in the buffer.
    unsafe {
        let start = buffer.add(at * K::VALUE_BYTES);
        for (index, &chunk) in chunks.iter().enumerate() {
            kernel.pack_chunk(chunk, start.add(index * CHUNK * K::VALUE_BYTES));
        }
        kernel.pack_chunk(last, start.add(chunks.len() * CHUNK * K::VALUE_BYTES));
    }
}

/// See [`Kernels::qconv`](crate::Kernels::qconv). It declines if one line of windows does not fit.
///
/// # Safety
///
/// `kernel` and `epilogue` are of the convolution's layer.
#[inline(always)]
pub unsafe fn convolve<K: Indirect, E: Epilogue<K, Output = i8>>(
    kernel: K,
    epilogue: E,
    convolution: &QConv,
    output: &mut [i8],
) -> bool {
    let &Window { batch, down, across, channels } = convolution.window();
    let (columns, pixels) = (kernel.panels().columns, down.output.saturating_mul(across.output));
    // Without dilation, the taps of a line are one segment.
    let [pieces, taps] = if across.dilation == 1 { [1, across.taps] } else { [across.taps, 1] };
    // A group must not span two segments. If it would, the windows are joined in a second buffer.
    let (length, depth) = (taps * channels, convolution.layer().gemm().lhs().columns());
    let (is_joined, joined_stride) = (!length.is_multiple_of(4), depth + PIECE + 3);
    let windows = if is_joined { K::CAPACITY / joined_stride } else { MAX_WINDOWS };
    let capacity = Capacity { elements: K::CAPACITY, pixel: channels, windows };
    let bands = &Bands::new(convolution.window(), pieces, capacity);
    let output = MatrixMut::new(output, batch.saturating_mul(pixels), columns, columns);
    let (Some(bands), Some(mut output)) = (bands, output) else { return false };
    let mut joined_starts = [0; MAX_WINDOWS];
    if is_joined {
        for (start, row) in joined_starts.iter_mut().zip(0..windows) {
            *start = (row * joined_stride) as u16;
        }
    }

    let (segments, line) = (bands.segments(), bands.line);
    on_stack(|buffers: *mut [Buffer; 2]| {
        let (values, joined) = (buffers.cast(), buffers.cast::<Buffer>().wrapping_add(1).cast());
        for item in 0..batch {
            for Band { lines, starts } in bands.iter() {
                let start = output.take_rows(starts.len()).as_mut_ptr();
                let target = Target { start, stride: columns, columns };
                kernel.enter_block(
                    #[inline(always)]
                    || {
                        let (end, block) = (lines.len() * line, Block::whole(starts.len(), depth));
                        for (index, y) in lines.enumerate() {
                            let place = index * line..(index + 1) * line;
                            // SAFETY: a band's lines are within the capacity, which leaves two
                            // chunks of the buffer free.
                            unsafe { pack_line(kernel, convolution, [item, y], values, place) };
                        }
                        let mut packed = Indirection {
                            values,
                            starts: starts.as_ptr(),
                            segments,
                            groups: length / 4,
                        };
                        if is_joined {
                            // SAFETY: a chunk follows the lines, and a band has no more windows
                            // than fit the second buffer at this stride.
                            unsafe {
                                pack(kernel, &[], values, end);
                                join::<K>(
                                    values,
                                    [starts, segments],
                                    length,
                                    joined,
                                    joined_stride,
                                );
                            }
                            packed = Indirection {
                                values: joined,
                                starts: joined_starts.as_ptr(),
                                segments: ONE_SEGMENT,
                                groups: depth.div_ceil(4),
                            };
                        }
                        // SAFETY: each window of the band is packed, and has a row of the output.
                        unsafe { tiles::multiply(kernel, epilogue, packed, block, target) };
                    },
                );
            }
        }
    });
    true
}

/// Packs as much of line `y` of a padded image as fills `place`.
///
/// # Safety
///
/// The buffer has a [`CHUNK`] of values after `place`.
#[inline(always)]
unsafe fn pack_line<K: Indirect>(
    kernel: K,
    convolution: &QConv,
    [item, y]: [usize; 2],
    buffer: *mut u8,
    place: Range<usize>,
) {
    let window = convolution.window();
    let row = y.checked_sub(window.down.padding[0]).filter(|&row| row < window.down.input);
    let before = window.across.padding[0].saturating_mul(window.channels).min(place.len());
    let length = window.offset(0, 0, window.across.input).min(place.len() - before);
    let values =
        row.map_or(&[][..], |row| &convolution.input()[window.offset(item, row, 0)..][..length]);
    let (start, padding) = (place.start + before, [convolution.padding(); CHUNK]);
    // SAFETY: each write starts within `place` or at its end. They go from left to right, so each
    // mends what the one before has spoiled.
    unsafe {
        for at in (place.start..start).step_by(CHUNK) {
            kernel.pack_chunk(padding, buffer.add(at * K::VALUE_BYTES));
        }
        pack(kernel, values, buffer, start);
        for at in (start + values.len()..place.end).step_by(CHUNK) {
            kernel.pack_chunk(padding, buffer.add(at * K::VALUE_BYTES));
        }
    }
}

/// Copies the segments of each row, of `length` values each, one after the other, and at least
/// three arbitrary values after them, which fill the last group.
///
/// # Safety
///
/// `values` has a [`CHUNK`] after its rows. In `target`, rows are `stride` values apart, which
/// leaves a [`PIECE`] and three after each.
#[inline(always)]
unsafe fn join<K: Indirect>(
    values: *const u8,
    [starts, segments]: [&[u16]; 2],
    length: usize,
    target: *mut u8,
    stride: usize,
) {
    for (index, &segment) in segments.iter().enumerate() {
        for at in (0..length + 3).step_by(PIECE) {
            let source = values.wrapping_add((usize::from(segment) + at) * K::VALUE_BYTES);
            let mut target = target.wrapping_add((index * length + at) * K::VALUE_BYTES);
            for &start in starts {
                // SAFETY: a piece ends at most `PIECE + 2` values past its segment, for which both
                // buffers have slack. Each piece mends what the one before has spoiled.
                unsafe {
                    let piece = source.add(usize::from(start) * K::VALUE_BYTES);
                    target.copy_from_nonoverlapping(piece, PIECE * K::VALUE_BYTES);
                }
                target = target.wrapping_add(stride * K::VALUE_BYTES);
            }
        }
    }
}
