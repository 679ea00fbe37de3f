//! Whole depthwise windows of 3 by 3, a channel at a time. Its weights and its multiplier stay in
//! registers, and each value is loaded once for each line of results.
//!
//! A *slice* is the three taps of a window that lie across the line. With a stride of 1, each slice
//! ends one window, goes on with the next, and starts a third:
//!
//! ```text
//! slices    0  1  2  3  4
//! window 0  w0 w1 w2
//! window 1     w0 w1 w2
//! window 2        w0 w1 w2
//! ```
//!
//! ```text
//! s2-s10   the weights, slice by slice          a0-a2    the values of the next slice
//! s11      the bias                             a3       the distance between slices
//! s1, s0   the windows that have one slice,     a4-a6    the result, its stride, the line's end
//!          and two                              t5, t6   the multiplier
//! t0-t2    a slice's values                     a7, ra   the lower bound, and the zero point
//! t3, t4   the sum that ends, and a product
//! ```

use core::mem::offset_of;

use qmote_kernels::board::{Rectangle, Tap};
use qmote_kernels::quantized::{OutputStage, QDepthwise};

use super::registers::asm_with_all_registers;
use super::requantize::{Shrink, Stage, clamps, rectified, signed};

/// Shorter lines do not pay for the two slices that start each.
const SHORTEST: usize = 4;
/// Fewer windows do not pay for filling the registers for each channel.
const FEWEST: usize = 16;

/// Computes the rectangle if it suits, and says whether it did.
///
/// # Safety
///
/// Its windows and results have all the layer's channels, whose weights have no zero points.
#[inline(never)]
pub unsafe fn slide(layer: &QDepthwise, rectangle: &Rectangle) -> bool {
    let (by, channels) = (layer.requantization(), layer.window().channels);
    let &[a, b, c, d, e, f, g, h, i] = rectangle.taps.list else { return false };
    let mut multipliers = by.fractions().iter().zip(by.shifts()).take(channels);
    if rectangle.inner.length < SHORTEST
        || rectangle.inner.length * rectangle.outer.length < FEWEST
        || (layer.window().down.taps, layer.window().across.taps) != (3, 3)
        || !multipliers.all(|(&fraction, &shift)| Shrink::new(fraction, -i32::from(shift)).is_some())
    {
        return false;
    }
    // The line runs across or down, and windows are one or two slices apart.
    let stride = rectangle.inner.input_stride;
    let slices = match stride == b.input || stride == 2 * b.input {
        true => [a, d, g, b, e, h, c, f, i],
        false => [a, b, c, d, e, f, g, h, i],
    };
    let step = slices[3].input;
    let lines = match (stride == step, stride == 2 * step, Stage::is_rectified(by.output_stage())) {
        (true, _, true) => dense_rectified,
        (true, _, false) => dense_signed,
        (_, true, true) => strided_rectified,
        (_, true, false) => strided_signed,
        _ => return false,
    };
    // SAFETY: `lines` is for windows that lie as far apart as these, and for this stage.
    unsafe { each_channel(layer, rectangle, &slices, lines) };
    true
}

/// What the loops take for one channel. They move the last three from line to line.
#[repr(C)]
#[derive(Default)]
struct Frame {
    /// In the order of their registers: s2 to s11, t5, t6, a3, a5, a7 and ra.
    weights: [i32; 9],
    bias: i32,
    multiplier: [u32; 2],
    strides: [usize; 2],
    stage: [i32; 2],
    high: i32,
    /// From the first value of a slice to the other two, and from a line's first result to its end.
    offsets: [usize; 3],
    /// From line to line, in the input and in the output.
    outer: [usize; 2],
    input: *const i8,
    output: *mut i8,
    lines: usize,
}

/// # Safety
///
/// As [`slide`]. `slices` are the rectangle's taps in their order, and `lines` suits it.
#[inline(always)]
unsafe fn each_channel(
    layer: &QDepthwise,
    rectangle: &Rectangle,
    slices: &[Tap; 9],
    lines: unsafe fn(&mut Frame),
) {
    let (by, &Rectangle { taps, inner, outer, .. }) = (layer.requantization(), rectangle);
    let stage @ OutputStage { zero, low, high } = by.output_stage();
    let mut frame = Frame {
        strides: [slices[3].input, inner.output_stride],
        stage: [low.into(), 2 * i32::from(zero) + 1],
        high: high.into(),
        offsets: [slices[1].input, slices[2].input, inner.length * inner.output_stride],
        outer: [outer.input_stride, outer.output_stride],
        ..Frame::default()
    };
    for channel in 0..layer.window().channels {
        // SAFETY: each tap has a weight for this channel, and `by` a column.
        unsafe {
            let mut sum = 0;
            // It is written out, since a build for size unrolls no loop.
            macro_rules! take {
                ($($tap:literal)*) => {$(
                    frame.weights[$tap] = (*taps.weights.add(slices[$tap].weight + channel)).into();
                    sum += frame.weights[$tap];
                )*};
            }
            take!(0 1 2 3 4 5 6 7 8);
            frame.bias = by.bias().get_unchecked(channel).wrapping_sub(sum * taps.zero);
            let right = -i32::from(*by.shifts().get_unchecked(channel));
            let Some(shrink) = Shrink::new(*by.fractions().get_unchecked(channel), right) else { return };
            frame.multiplier = [shrink.doubled, shrink.shift + u32::from(Stage::is_rectified(stage))];
            ((frame.input, frame.output), frame.lines) = (rectangle.line(0, channel), outer.length);
            lines(&mut frame);
        }
    }
}

macro_rules! next_slice {
    () => {
        "lb t0, (a0); lb t1, (a1); lb t2, (a2); add a0, a0, a3; add a1, a1, a3; add a2, a2, a3"
    };
}

/// `$to` becomes `$from` plus the slice times these weights. `$spare` is overwritten.
macro_rules! dot {
    ($to:literal = $from:literal + [$a:literal $b:literal $c:literal], $spare:literal) => {
        concat!(
            concat!("mul ", $to, ", t0, ", $a, "; mul t4, t1, ", $b, "; add ", $to, ", ", $to, ", ", $from, "\n"),
            concat!("mul ", $spare, ", t2, ", $c, "; add ", $to, ", ", $to, ", t4; add ", $to, ", ", $to, ", ", $spare),
        )
    };
}

/// The three things that a slice can do for a window. `starts` comes last, and uses the slice up.
macro_rules! slice {
    (starts) => { dot!("s1" = "s11" + ["s2" "s3" "s4"], "t2") };
    (goes_on) => { dot!("s0" = "s1" + ["s5" "s6" "s7"], "s1") };
    (ends) => { dot!("t3" = "s0" + ["s8" "s9" "s10"], "s0") };
}

/// A function for all lines of one channel. Each list has what the slices before a line's first
/// window do, or those of one window.
macro_rules! lines {
    ($name:ident, $result:ident, [$([$($before:ident)*])*], [$([$($each:ident)*])*]) => {
        /// # Safety
        ///
        /// The frame has a line and a window, and describes readable slices and writable results.
        #[inline(never)]
        unsafe fn $name(frame: &mut Frame) {
            // SAFETY: the loops take exactly the slices that the windows of a line have.
            unsafe {
                asm_with_all_registers!(
                    [
                        ".set .Lat, 0",
                        ".irp to, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, t5, t6, a3, a5, a7, ra, t0",
                        "lw \\to, .Lat(a0); .set .Lat, .Lat + 4",
                        ".endr",
                        "sw t0, 0(sp); sw a0, 4(sp); mv t3, a0",
                        "6: lw a0, {input}(t3); lw a4, {output}(t3); lw t0, {outer}(t3); lw t1, {outer} + 4(t3)",
                        "lw a1, {offsets}(t3); lw a2, {offsets} + 4(t3); lw a6, {offsets} + 8(t3)",
                        "add t0, t0, a0; add t1, t1, a4; sw t0, {input}(t3); sw t1, {output}(t3)",
                        "add a1, a1, a0; add a2, a2, a0; add a6, a6, a4",
                        $(next_slice!(), $(slice!($before),)*)*
                        "7:",
                        $(next_slice!(), $(slice!($each),)*)*
                        "lw t0, 0(sp)",
                        $result!(0, ["t3", "t4"], ["t5", "t6"], ["a7", "t0", "ra"], "a4"),
                        "add a4, a4, a5; bne a4, a6, 7b",
                        "lw t3, 4(sp); lw t0, {lines}(t3); addi t0, t0, -1; sw t0, {lines}(t3)",
                        "bnez t0, 6b; j 9f",
                        clamps!("t3", "a7", "t0", 0),
                        "9:",
                    ],
                    [frame, 0, 0, 0, 0],
                    input = offset_of!(Frame, input),
                    output = offset_of!(Frame, output),
                    outer = offset_of!(Frame, outer),
                    offsets = offset_of!(Frame, offsets),
                    lines = offset_of!(Frame, lines)
                )
            }
        }
    };
}

lines!(dense_rectified, rectified, [[starts] [goes_on starts]], [[ends goes_on starts]]);
lines!(dense_signed, signed, [[starts] [goes_on starts]], [[ends goes_on starts]]);
lines!(strided_rectified, rectified, [[starts]], [[goes_on] [ends starts]]);
lines!(strided_signed, signed, [[starts]], [[goes_on] [ends starts]]);
