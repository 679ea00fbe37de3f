//! Depthwise convolutions: four channels and two taps at a time, requantized in registers.
//!
//! The constants of four channels are laid out once as a [`Program`], in the order in which the
//! loop loads them, and then serve a whole rectangle. Eight multiply-adds take 13 instructions. A band
//! of a few lines has small rectangles, so the loop over the channels is in assembly too.
//!
//! ```text
//! r0-r3   the accs of four channels        r11  the window
//! r4-r7   two weights of each channel      r12  minus the zero point, twice
//! r8-r10  input                            lr   the program
//! ```

use core::arch::asm;
use core::mem::{MaybeUninit, offset_of};
use core::slice;

use qmote_kernels::board::{MOST_TAPS, Rectangle, Tap, Taps};
use qmote_kernels::quantized::{QDepthwise, Requantization, Symmetry};

use super::{bytes, requantize};

const PAIRS: usize = MOST_TAPS / 2;

/// Two taps.
#[repr(C)]
struct Pair {
    /// For each channel, both weights in 16 bits.
    weights: [u32; 4],
    inputs: [usize; 2],
}

/// What the loop loads after the last pair, in three parts.
#[repr(C)]
struct Tail {
    /// Doubled, as the [`requantize`] module has them.
    fractions: [u32; 4],
    zero: i32,

    /// In the low bytes.
    shifts: [u32; 4],
    output: *mut i8,
    output_stride: usize,

    bias: [i32; 4],
    input_stride: usize,
    output_end: *mut i8,
    /// The address of the code for the first pair.
    entry: usize,
    first_pair: *mut Pair,
}

/// What each four channels start from, in three parts. The pointers are those of channel 0.
#[repr(C)]
struct Source {
    bias: *const i32,
    fractions: *const i32,
    shifts: *const i8,

    pairs: [*const [Tap; 2]; 2],
    weights: *const i8,

    lines: usize,
    /// From the first result of a line to its end.
    length: usize,
    output: *mut i8,
    /// A pixel before the first window, since the window moves before each pixel.
    inputs: *const i8,
    minus_zero: u32,
    weight_zeros: *const i8,
}

/// A window with fewer pairs has only the last ones. An odd tap comes first, as half a pair.
#[repr(C)]
struct Program {
    pairs: [MaybeUninit<Pair>; PAIRS],
    tail: Tail,
    source: Source,
}

/// See [`QPieces::depthwise`](qmote_kernels::board::QPieces::depthwise), also for what makes it safe.
#[inline(never)]
pub unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
    let (channels, by) = (layer.window().channels, layer.requantization());
    let Rectangle { taps, pairs, output, outer, inner } = *rectangle;
    let mut program = MaybeUninit::<Program>::uninit();
    let program = program.as_mut_ptr();
    // SAFETY: a list has at most `PAIRS` pairs, so the first lies in the program. The groups of
    // four lie within the channels, and `run` writes the rest of the program.
    unsafe {
        let tail = &raw mut (*program).tail;
        (*tail).zero = 2 * i32::from(by.output_stage().zero) + 1;
        (*tail).output_stride = inner.output_stride;
        (*tail).input_stride = inner.input_stride;
        (*tail).first_pair = tail.cast::<Pair>().sub(pairs.len());
        (*program).source = Source {
            bias: by.bias().as_ptr(),
            fractions: by.fractions().as_ptr(),
            shifts: by.shifts().as_ptr(),
            pairs: [pairs.as_ptr(), pairs.as_ptr_range().end],
            weights: taps.weights,
            lines: outer.length,
            length: inner.length.wrapping_mul(inner.output_stride),
            output,
            inputs: taps.inputs.wrapping_sub(inner.input_stride),
            minus_zero: bytes::minus_twice(taps.zero as i16),
            weight_zeros: taps.weight_zeros,
        };
        // Channels that are not a multiple of four have two groups that overlap.
        let is_fast = channels >= 4 && !pairs.is_empty();
        let (mut first, mut is_set) = (channels as isize - 4, false);
        while first > -4 {
            first = first.max(0);
            if is_fast {
                first = run::<S>(tail, rectangle, first, is_set);
            }
            is_set = is_fast && first >= 0 && set_dead_channels(tail, by, first as usize);
            if first >= 0 && !is_set {
                slowly::<S>(rectangle, by, first as usize, channels.min(4));
                first -= 4;
            }
        }
        if by.output_stage().clamps() {
            each_pixel(rectangle, 0, &mut |_, outputs| {
                bytes::clamp(slice::from_raw_parts_mut(outputs, channels), by.output_stage())
            });
        }
    }
}

/// Lets the channels whose multiplier is 0 shift all their bits out. Returns `false` if another
/// multiplier is unusual.
///
/// # Safety
///
/// `tail` is writable, and `by` has four columns from `first` on.
#[cold]
#[inline(never)]
unsafe fn set_dead_channels(tail: *mut Tail, by: &Requantization, first: usize) -> bool {
    let columns = by.fractions().iter().zip(by.shifts()).skip(first);
    (0..4).zip(columns).all(|(lane, (&fraction, &shift))| {
        if fraction == 0 {
            // SAFETY: the tail is writable.
            unsafe { (*tail).shifts[lane] = 31 };
        }
        fraction == 0 || fraction >= 1 << 30 && shift < 0
    })
}

/// Sets the bias, the fractions and the shifts of the channels from r4 on. It clears the Z flag if a
/// multiplier is unusual: every doubled fraction and every shift should have its top bit set.
macro_rules! set_multipliers {
    () => {
        "add r10, lr, #{source}; ldm r10, {{r8-r10}}
        add r8, r8, r4, lsl #2; ldm r8, {{r0-r3}}; stm lr, {{r0-r3}}
        add r9, r9, r4, lsl #2; ldm r9, {{r0-r3}}
        lsls r0, #1; lsls r1, #1; lsls r2, #1; lsls r3, #1
        strd r0, r1, [lr, #-{tail}]; strd r2, r3, [lr, #8 - {tail}]
        ands r0, r1; ands r2, r3; and r8, r0, r2
        ldr r0, [r10, r4]; mvns r0, r0; lsrs r1, r0, #8; lsrs r2, r0, #16; lsrs r3, r0, #24
        strd r0, r1, [lr, #-{shifts}]; strd r2, r3, [lr, #8 - {shifts}]
        orn r8, r0, r8, asr #31; tst r8, #0x80808080"
    };
}

/// Writes the pairs of those channels, from the tail down. It leaves the first pair in r6, and the
/// last part of the [`Source`] in r7.
macro_rules! set_weights {
    () => {
        "sub r6, lr, #{tail}; add r7, lr, #{source} + 12
        ldm r7!, {{r10-r12}}; add r12, r4
        2: ldm r10!, {{r4, r5, r8, r9}}
        ldr r5, [r12, r5]; ldr r9, [r12, r9]
        pkhbt r1, r5, r9, lsl #16; pkhtb r3, r9, r5, asr #16
        sxtb16 r0, r1; sxtb16 r1, r1, ror #8; sxtb16 r2, r3; sxtb16 r3, r3, ror #8
        stmdb r6!, {{r0-r4, r8}}
        cmp r10, r11
        bne 2b"
    };
}

/// Takes the zero point of each channel off its weights in those pairs.
macro_rules! centre_weights {
    () => {
        "ldr r9, [r7, #20]; ldr r9, [r9, r4]; sub r12, lr, #{tail}
        pkhbt r11, r9, r9, lsl #16; pkhtb r9, r9, r9, asr #16
        sxtb16 r10, r11; sxtb16 r11, r11, ror #8; sxtb16 r8, r9; sxtb16 r9, r9, ror #8
        2: ldm r6, {{r0-r3}}
        ssub16 r0, r0, r10; ssub16 r1, r1, r11; ssub16 r2, r2, r8; ssub16 r3, r3, r9
        stm r6, {{r0-r3}}
        adds r6, #{pair}
        cmp r6, r12
        bne 2b"
    };
}

/// Computes all of the rectangle for four channels from `first` on, then for the four before those,
/// and so on. It stops at a group with an unusual multiplier, unless that is the first and `is_set`.
/// Returns the channel that it has reached, which is negative if no whole group is left.
///
/// ```text
/// [sp]  the lines that are left, the three steps between lines, the channel, the tail's bias,
///       and the code for the first whole pair
/// ```
///
/// # Safety
///
/// The tail is that of a program with its source, its strides, its zero point and its first pair.
/// The layer has those channels, and the rectangle a tap.
#[inline(always)]
unsafe fn run<S: Symmetry>(
    tail: *mut Tail,
    rectangle: &Rectangle,
    mut first: isize,
    is_set: bool,
) -> isize {
    /// Each instruction of a pair, and of half a pair, has 4 bytes.
    const PAIR_BYTES: usize = 13 * 4;
    const HALF_BYTES: usize = 9 * 4;
    const BIAS: usize = offset_of!(Tail, bias);
    const { assert!(offset_of!(Program, tail) == PAIRS * size_of::<Pair>()) };
    let (&Rectangle { outer, inner, .. }, taps) = (rectangle, rectangle.taps.list.len());
    let whole_pairs = taps / 2 * PAIR_BYTES;
    // SAFETY: it reads a word of the weights and of the values at each tap, at any alignment, and
    // writes four results for each window. r6 and r7 cannot be declared, so it saves them itself.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            ".p2align 2", // `adr` rounds its own address down to a word.
            "adr.w r6, 3f + 1",
            "sub r9, r6, r9; str r9, [lr, #{entry}]",
            "subs r6, r6, r5; push {{r6}}",
            "push {{r0-r4, lr}}",
            "cmp r0, #0",
            "bne 8f",
            "7:", set_multipliers!(),
            "bne 9f",
            "8:", set_weights!(),
            "ldrd r4, lr, [sp, #16]",
            ".if {has_zeros}", centre_weights!(), ".endif",
            "ldm r7, {{r0, r5, r9, r11, r12}}",
            "add r9, r4; add r11, r4; add r5, r9",
            "b 5f",

            "ldm lr!, {{r4-r9}}",
            "ldr r8, [r11, r8]",
            "sxtab16 r9, r12, r8; smlabb r0, r9, r4, r0; smlatb r2, r9, r6, r2",
            "sxtab16 r9, r12, r8, ror #8; smlabb r1, r9, r5, r1; smlatb r3, r9, r7, r3",
            "ldr pc, [sp, #24]",
            ".rept {pairs}",
            "ldm lr!, {{r4-r9}}",
            "ldr r8, [r11, r8]; ldr r9, [r11, r9]",
            "pkhbt r10, r8, r9, lsl #16; pkhtb r9, r9, r8, asr #16",
            "sxtab16 r8, r12, r10; smlad r0, r8, r4, r0",
            "sxtab16 r8, r12, r10, ror #8; smlad r1, r8, r5, r1",
            "sxtab16 r8, r12, r9; smlad r2, r8, r6, r2",
            "sxtab16 r8, r12, r9, ror #8; smlad r3, r8, r7, r3",
            ".endr",

            "3: ldm lr!, {{r4-r8}}",
            requantize::multiply!("r0", "r4"), requantize::multiply!("r1", "r5"),
            requantize::multiply!("r2", "r6"), requantize::multiply!("r3", "r7"),
            "ldm lr!, {{r4-r7, r9, r10}}",
            requantize::narrow!("r0", "r4", "r8"), requantize::narrow!("r1", "r5", "r8"),
            requantize::narrow!("r2", "r6", "r8"), requantize::narrow!("r3", "r7", "r8"),
            "strb r0, [r9]; strb r1, [r9, #1]; strb r2, [r9, #2]; strb r3, [r9, #3]",
            "add r9, r10",
            "4: str r9, [lr, #-8]",
            "ldm lr, {{r0-r6, lr}}",
            "add r11, r4",
            "cmp r9, r5",
            "it ne",
            "bxne r6",

            // On to the next line, or the next channels.
            "ldm sp, {{r0-r4, lr}}",
            "subs r0, #1",
            "beq 6f",
            "add r11, r1; add r9, r2; add r5, r3",
            "5: str r0, [sp]; str r5, [lr, #{end}]",
            "b 4b",
            "6: subs r4, #4; str r4, [sp, #16]",
            "bpl 7b",
            "9: add sp, #28",
            "pop {{r6, r7}}",
            pairs = const PAIRS,
            pair = const size_of::<Pair>(),
            has_zeros = const S::HAS_ZEROS as u8,
            tail = const BIAS,
            shifts = const BIAS - offset_of!(Tail, shifts),
            entry = const offset_of!(Tail, entry) - BIAS,
            end = const offset_of!(Tail, output_end) - BIAS,
            source = const size_of::<Tail>() - BIAS,
            inout("r0") usize::from(is_set) => _,
            // The window moves before each pixel, and once more after the last.
            inout("r1") outer.input_stride
                .wrapping_sub((inner.length + 1).wrapping_mul(inner.input_stride)) => _,
            inout("r2") outer.output_stride.wrapping_sub(inner.length.wrapping_mul(inner.output_stride)) => _,
            inout("r3") outer.output_stride => _,
            inout("r4") first,
            inout("r5") whole_pairs => _,
            inout("r9") if taps % 2 == 1 { PAIRS * PAIR_BYTES + HALF_BYTES } else { whole_pairs } => _,
            inout("lr") &raw mut (*tail).bias => _,
            out("r8") _, out("r10") _, out("r11") _, out("r12") _,
        );
    }
    first
}

/// Computes `columns` channels from `first` on, at most four, with any multipliers.
///
/// # Safety
///
/// The rectangle and `by` have those channels.
#[cold]
#[inline(never)]
unsafe fn slowly<S: Symmetry>(
    rectangle: &Rectangle,
    by: &Requantization,
    first: usize,
    columns: usize,
) {
    each_pixel(rectangle, first, &mut |inputs, outputs| {
        let (taps, mut acc) = (Taps { inputs, ..rectangle.taps.skip(first) }, [0; 4]);
        // SAFETY: this window and its pixel have those channels, and `acc` a place for each.
        unsafe {
            taps.one_by_one::<S>(acc.as_mut_ptr(), 0..columns);
            requantize::requantize_row(acc.as_ptr(), first..first + columns, outputs, by);
        }
    })
}

/// Visits each window with its results, from `channel` on.
#[inline(never)]
fn each_pixel(rectangle: &Rectangle, channel: usize, visit: &mut dyn FnMut(*const i8, *mut i8)) {
    for line in 0..rectangle.outer.length {
        let (mut inputs, mut outputs) = rectangle.line(line, channel);
        for _ in 0..rectangle.inner.length {
            visit(inputs, outputs);
            inputs = inputs.wrapping_add(rectangle.inner.input_stride);
            outputs = outputs.wrapping_add(rectangle.inner.output_stride);
        }
    }
}
