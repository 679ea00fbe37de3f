//! Depthwise convolutions: four pixels of a line by four channels, which share their weights.
//!
//! ```text
//! s0-s11, t3-t6   the accumulators, pixel by pixel    a0, a1   the taps and their end
//! a6, a7, t0, t1  a tap's weights                     a2       the first pixel's values
//! t2, ra          two values, then their products     a3       the weights
//! a5              a tap's weights, then its values    a4       the distance between pixels
//! ```

use core::mem::MaybeUninit;

use qmote_kernels::board::{Block, PITCH, ROWS, Rectangle, Side, Taps, Tile};
use qmote_kernels::quantized::{QDepthwise, Symmetry};

use super::registers::{accumulators, asm_with_all_registers, store_row};
use super::requantize::requantize;

/// See [`QPieces::depthwise`](qmote_kernels::board::QPieces::depthwise), also for what makes it
/// safe.
#[inline(never)]
pub unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
    let (mut tile, mut folded) = (Tile::EMPTY, MaybeUninit::<[i32; PITCH]>::uninit());
    let (acc, folded) = (tile.start(), folded.as_mut_ptr().cast::<i32>());
    let (channels, by) = (layer.window().channels, layer.requantization());
    let Side { length, input_stride, output_stride: stride } = rectangle.inner;
    // The loop of four pixels has no register for zero points.
    let has_tiles = !S::HAS_ZEROS && length >= ROWS && !rectangle.taps.list.is_empty();
    let mut first = 0;
    while first < channels {
        let (left, mut taps) = (channels - first, rectangle.taps.skip(first));
        let columns = if left < 4 { left } else { PITCH.min(left & !3) };
        let has_tiles = has_tiles && columns >= 4;
        // SAFETY: the windows and their pixels lie in the rectangle, and have these channels. So
        // has the requantization.
        unsafe {
            let bias = by.bias().as_ptr().add(first);
            if has_tiles {
                fold_zero(taps, bias, folded, columns);
            }
            for line in 0..rectangle.outer.length {
                let (mut outputs, mut left);
                ((taps.inputs, outputs), left) = (rectangle.line(line, first), length);
                while left > 0 {
                    let rows = ROWS.min(left);
                    let block = Block { acc, rows, first, columns, outputs, stride };
                    if has_tiles && rows == ROWS {
                        four_pixels(taps, input_stride, acc, columns);
                        requantize(block, folded, by);
                    } else {
                        for row in 0..rows {
                            let inputs = taps.inputs.wrapping_add(row.wrapping_mul(input_stride));
                            one_pixel::<S>(Taps { inputs, ..taps }, acc.add(row * PITCH), columns);
                        }
                        requantize(block, bias, by);
                    }
                    taps.inputs = taps.inputs.wrapping_add(rows.wrapping_mul(input_stride));
                    (outputs, left) = (outputs.wrapping_add(rows * stride), left - rows);
                }
            }
        }
        first += columns;
    }
}

/// Evaluates `$term` for each of four channels.
macro_rules! add_to_each {
    ($sums:ident, |$lane:ident| $term:expr) => {
        add_to_each!($sums, $lane, $term, 0 1 2 3)
    };
    ($sums:ident, $lane:ident, $term:expr, $($index:literal)*) => {
        $({
            let $lane = $index;
            $sums[$lane] += $term;
        })*
    };
}

/// Writes each bias less what the zero point of the values adds to its sum.
///
/// # Safety
///
/// The taps, `bias` and `folded` have that many channels, a multiple of 4.
#[inline(always)]
unsafe fn fold_zero(taps: Taps, bias: *const i32, folded: *mut i32, channels: usize) {
    let mut first = 0;
    while first < channels {
        let mut sums = [0; 4];
        // SAFETY: these four channels are among them.
        unsafe {
            for tap in taps.list {
                let weights = taps.weights.add(first + tap.weight);
                add_to_each!(sums, |lane| i32::from(*weights.add(lane)));
            }
            let less = |lane: usize| (*bias.add(first + lane)).wrapping_sub(taps.zero * sums[lane]);
            folded.add(first).cast::<[i32; 4]>().write([less(0), less(1), less(2), less(3)]);
        }
        first += 4;
    }
}

/// The accumulators of one pixel, with its zero points.
///
/// # Safety
///
/// The taps and `acc` have that many channels: fewer than 4, or a multiple of it.
#[inline(never)]
unsafe fn one_pixel<S: Symmetry>(mut taps: Taps, mut acc: *mut u32, channels: usize) {
    // SAFETY: each turn takes four of those channels.
    unsafe {
        if channels < 4 {
            return taps.one_by_one::<S>(acc, 0..channels);
        }
        let end = acc.add(channels);
        while acc != end {
            let (mut sums, mut zeros) = ([0; 4], [0; 4]);
            if S::HAS_ZEROS {
                add_to_each!(zeros, |lane| i32::from(*taps.weight_zeros.add(lane)));
            }
            for tap in taps.list {
                let (inputs, weights) = (taps.inputs.add(tap.input), taps.weights.add(tap.weight));
                add_to_each!(sums, |lane| (i32::from(*inputs.add(lane)) - taps.zero)
                    * (i32::from(*weights.add(lane)) - zeros[lane]));
            }
            acc.cast::<[i32; 4]>().write(sums);
            (taps, acc) = (taps.skip(4), acc.add(4));
        }
    }
}

/// Adds one tap's products of one pixel, and moves on to the next.
macro_rules! pixel {
    ($pixel:literal, $a:literal, $b:literal, $c:literal, $d:literal) => {
        concat!(
            "lb t2, 0(a5); lb ra, 1(a5); mul t2, t2, a6; mul ra, ra, a7\n",
            concat!("add ", $a, ", ", $a, ", t2; add ", $b, ", ", $b, ", ra\n"),
            "lb t2, 2(a5); lb ra, 3(a5); mul t2, t2, t0; mul ra, ra, t1\n",
            concat!("add ", $c, ", ", $c, ", t2; add ", $d, ", ", $d, ", ra\n"),
            concat!(".if ", $pixel, " < 3; add a5, a5, a4; .endif\n"),
        )
    };
}

macro_rules! clear {
    ($pixel:literal, $($sum:literal),*) => { concat!($("li ", $sum, ", 0\n",)*) };
}

/// The accumulators of four pixels, as if the zero point of the values were 0.
///
/// # Safety
///
/// There is a tap. Those of four windows that lie `stride` apart have that many channels, a
/// multiple of 4 from 4 to the width of `tile`.
#[inline(never)]
unsafe fn four_pixels(taps: Taps, stride: usize, tile: *mut u32, channels: usize) {
    let list = taps.list.as_ptr_range();
    // What the loop over channels reads again, since it has no register for it.
    let frame = [list.start as usize, tile as usize, tile.wrapping_add(channels) as usize];
    // SAFETY: the loop reads four channels of each tap for each quad that it writes in the tile.
    unsafe {
        asm_with_all_registers!(
            [
                "lw a6, 0(a0); lw a7, 4(a0); lw t0, 8(a0); sw a6, 0(sp); sw a7, 4(sp); sw t0, 8(sp)",
                "2: lw a0, 0(sp)",
                accumulators!(clear),
                "3: lw a5, 4(a0); lw t2, 0(a0); add a5, a5, a3",
                "lb a6, 0(a5); lb a7, 1(a5); lb t0, 2(a5); lb t1, 3(a5); add a5, t2, a2",
                accumulators!(pixel),
                "addi a0, a0, 8; bne a0, a1, 3b",
                "lw a5, 4(sp); lw a6, 8(sp); addi a2, a2, 4; addi a3, a3, 4",
                accumulators!(store_row),
                "addi a5, a5, 16; sw a5, 4(sp); bne a5, a6, 2b",
            ],
            [&frame, list.end, taps.inputs, taps.weights, stride],
            pitch = 4 * PITCH
        );
    }
}
