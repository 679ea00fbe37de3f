//! The depthwise convolution, in tiles of pixels that share each weight. It needs VFPv4.
//!
//! ```text
//! r1  input    r2  weights    r3  the distance between pixels    r12  a pixel's input
//! r4..r6  the walk across a window, counted in lr    r7, r8, r10  the walk down
//! q0, q1  weights    q2..q7  values    q8..q15  chains, two registers to a pixel
//! ```

use qmote_kernels::{Clamp, Depthwise, MatrixMut};

use super::routine::{clear, each, routine, splat, times};
use crate::assembly::{lines, op};

/// The taps along one axis, and the bytes to advance after each.
#[repr(C)]
struct Walk {
    count: usize,
    input: usize,
    weights: usize,
}

/// The operands of one tile, in the order that it loads them. Strides are in bytes.
#[repr(C)]
struct Tile {
    input: *const f32,
    weights: *const f32,
    pixel_stride: usize,
    across: Walk,
    /// It goes on from where `across` ends.
    down: Walk,
    bias: *const f32,
    output: *mut f32,
    output_stride: usize,
    low: f32,
    high: f32,
}

/// See [`Kernels::depthwise`](qmote_kernels::Kernels::depthwise).
///
/// # Safety
///
/// The CPU must have NEON and VFPv4.
pub unsafe fn depthwise(convolution: &Depthwise, mut output: MatrixMut<f32>) {
    let pixels = convolution.windows().pixels.min(output.rows());
    let whole = pixels - pixels % 4;
    // SAFETY: this runs only with NEON and VFPv4, and the pixels exist on both sides.
    unsafe {
        (0..whole).step_by(4).for_each(|first| band::<4>(convolution, first, &mut output));
        (whole..pixels).for_each(|first| band::<1>(convolution, first, &mut output));
    }
}

/// All channels of `PIXELS` pixels from `first` on, in tiles of 8, then 4, then 1.
///
/// # Safety
///
/// The CPU must have NEON and VFPv4. The pixels must exist in `convolution` and in `output`.
unsafe fn band<const PIXELS: usize>(
    convolution: &Depthwise,
    first: usize,
    output: &mut MatrixMut<f32>,
) {
    let (windows, [input, weights, bias]) = (convolution.windows(), convolution.operands());
    let ([down, across], Clamp { low, high }) = (windows.taps, convolution.clamp());
    let bytes = |values: usize| values.wrapping_mul(size_of::<f32>());
    let to_next_row =
        |down: usize, tap: usize| bytes(down.wrapping_sub(tap.wrapping_mul(across.count)));
    let mut tile = Tile {
        input: input.as_ptr().wrapping_add(first.wrapping_mul(windows.pixel_stride)),
        weights: weights.as_ptr(),
        pixel_stride: bytes(windows.pixel_stride),
        across: Walk {
            count: across.count,
            input: bytes(across.input_stride),
            weights: bytes(across.weight_stride),
        },
        down: Walk {
            count: down.count,
            input: to_next_row(down.input_stride, across.input_stride),
            weights: to_next_row(down.weight_stride, across.weight_stride),
        },
        bias: bias.as_ptr(),
        output: output.as_mut_ptr().wrapping_add(first * output.stride()),
        output_stride: bytes(output.stride()),
        low,
        high,
    };
    let mut rest = windows.channels.min(output.columns());
    while rest > 0 {
        let (width, routine): (_, unsafe extern "C" fn(&Tile)) = match rest {
            8.. => (8, convolve::<PIXELS, 8>),
            4.. => (4, convolve::<PIXELS, 4>),
            _ => (1, convolve::<PIXELS, 1>),
        };
        // SAFETY: the tile's pixels and channels exist, and `Depthwise::new` saw their taps.
        unsafe { routine(&tile) };
        for pointer in [&mut tile.input, &mut tile.weights, &mut tile.bias] {
            *pointer = pointer.wrapping_add(width);
        }
        tile.output = tile.output.wrapping_add(width);
        rest -= width;
    }
}

/// Loads or stores the channels of one pixel at `$pointer`, and advances that by `$stride`. The
/// registers are the first, the second and the fourth d register of the pixel.
macro_rules! transfer {
    ($op:literal, $pointer:literal += $stride:literal, $a:literal $b:literal $d:literal) => {
        lines!(
            ".if {channels} == 1",
            op!($op, "1.32 {{d", $a, "[0]}}, [", $pointer, "], ", $stride),
            ".elseif {channels} == 4",
            op!($op, "1.32 {{d", $a, ", d", $b, "}}, [", $pointer, "], ", $stride),
            ".else",
            op!($op, "1.32 {{d", $a, "-d", $d, "}}, [", $pointer, "], ", $stride),
            ".endif",
        )
    };
}

/// Adds one tap to the chains of a pixel.
macro_rules! multiply_add {
    ($first:literal $second:literal += $low:literal $high:literal) => {
        lines!(
            op!("vfma.f32 q", $first, ", q", $low, ", q0"),
            ".if {channels} == 8",
            op!("vfma.f32 q", $second, ", q", $high, ", q1"),
            ".endif",
        )
    };
}

/// `$op` on every chain, with one register for the first four channels and one for the others.
macro_rules! on_chains {
    ($op:literal, $low:literal $high:literal) => {
        lines!(
            on_chains!($op, [8], $low, [9], $high),
            ".if {pixels} == 4",
            on_chains!($op, [10 12 14], $low, [11 13 15], $high),
            ".endif",
        )
    };
    ($op:literal, $first:tt, $low:literal, $second:tt, $high:literal) => {
        lines!(each!($op, $first, $low), ".if {channels} == 8", each!($op, $second, $high), ".endif")
    };
}

#[unsafe(naked)]
unsafe extern "C" fn convolve<const PIXELS: usize, const CHANNELS: usize>(tile: &Tile) {
    routine!("neon-vfpv4", pixels = PIXELS, channels = CHANNELS;
        "push {{r4-r8, r10, lr}}",
        "vpush {{d8-d15}}",
        "ldm r0!, {{r1-r8, r10}}",
        clear!(8 9 10 11 12 13 14 15),
        "cmp r7, #0",
        "beq 7f",
        "6:",
        "mov lr, r4",
        times!("lr",
            "mov r12, r1",
            "add r1, r1, r5",
            transfer!("vld", "r2" += "r6", 0 1 3),
            transfer!("vld", "r12" += "r3", 4 5 7),
            ".if {pixels} == 4",
            transfer!("vld", "r12" += "r3", 8 9 11),
            transfer!("vld", "r12" += "r3", 12 13 15),
            ".endif",
            multiply_add!(8 9 += 2 3),
            ".if {pixels} == 4",
            transfer!("vld", "r12" += "r3", 4 5 7),
            multiply_add!(10 11 += 4 5),
            multiply_add!(12 13 += 6 7),
            multiply_add!(14 15 += 2 3),
            ".endif",
        ),
        "add r1, r1, r8",
        "add r2, r2, r10",
        "subs r7, r7, #1",
        "bne 6b",
        "7:",
        // r1 is the bias, r2 the output and r3 its stride.
        "ldm r0!, {{r1-r3}}",
        transfer!("vld", "r1" += "r3", 0 1 3),
        splat!("r0" => 4 5, 6 7),
        on_chains!("vadd.f32", "q0" "q1"),
        on_chains!("vmax.f32", "q2" "q2"),
        on_chains!("vmin.f32", "q3" "q3"),
        transfer!("vst", "r2" += "r3", 16 17 19),
        ".if {pixels} == 4",
        transfer!("vst", "r2" += "r3", 20 21 23),
        transfer!("vst", "r2" += "r3", 24 25 27),
        transfer!("vst", "r2" += "r3", 28 29 31),
        ".endif",
        "vpop {{d8-d15}}",
        "pop {{r4-r8, r10, lr}}",
    )
}
