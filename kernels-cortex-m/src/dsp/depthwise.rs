//! Depthwise convolutions: four channels and two taps at a time, requantized in registers.
//!
//! The constants of four channels are laid out once as a [`Program`], in the order in which the
//! loop loads them, and then serve a whole rectangle. Eight multiply-adds take 13 instructions.
//!
//! ```text
//! r0-r3   the accs of four channels        r11  the window
//! r4-r7   two weights of each channel      r12  minus the zero point, twice
//! r8-r10  input                            lr   the program
//! ```

use core::arch::asm;
use core::mem::{MaybeUninit, offset_of};
use core::slice;

use qmote_kernels::quantized::{QDepthwise, Requantization, Symmetry};

use super::{bytes, requantize};
use crate::quantized::{MOST_TAPS, Rectangle, Taps};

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

/// A window with fewer pairs has only the last ones.
#[repr(C)]
struct Program {
    pairs: [MaybeUninit<Pair>; PAIRS],
    tail: Tail,
}

/// See [`QPieces::depthwise`](crate::quantized::QPieces::depthwise), also for what makes it safe.
#[inline(never)]
pub unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
    let (channels, by) = (layer.window().channels, layer.requantization());
    let mut program = MaybeUninit::<Program>::uninit();
    let program = program.as_mut_ptr();
    // SAFETY: a list has at most `PAIRS` pairs, so the first lies in the program. The groups of
    // four lie within the channels, and each runs once all of the program is written.
    unsafe {
        let tail = &raw mut (*program).tail;
        let first_pair = tail.cast::<Pair>().sub(rectangle.pairs.len());
        (*tail).zero = 2 * i32::from(by.output_stage().zero) + 1;
        (*tail).output_stride = rectangle.inner.output_stride;
        (*tail).input_stride = rectangle.inner.input_stride;
        (*tail).first_pair = first_pair;
        // Channels that are not a multiple of four have two groups that overlap.
        let mut first = channels;
        while first > 0 {
            first = first.saturating_sub(4);
            if channels >= 4 && set_multipliers(tail, by, first) {
                set_weights::<S>(rectangle, first, first_pair);
                run(tail, rectangle, first);
            } else {
                slowly::<S>(rectangle, by, first, channels.min(4));
            }
        }
        if by.output_stage().clamps() {
            each_pixel(rectangle, 0, &mut |_, outputs| {
                bytes::clamp(slice::from_raw_parts_mut(outputs, channels), by.output_stage())
            });
        }
    }
}

/// Sets the bias, the fractions and the shifts. Returns `false` if a multiplier is unusual.
///
/// # Safety
///
/// `tail` is writable, and `by` has four columns from `first` on.
#[inline(always)]
unsafe fn set_multipliers(tail: *mut Tail, by: &Requantization, first: usize) -> bool {
    let unusual: u32;
    // SAFETY: it reads those columns, and writes those fields.
    unsafe {
        asm!(
            "ldm {bias}, {{r0-r3}}",
            "strd r0, r1, [{tail}, #{at_bias}]; strd r2, r3, [{tail}, #{at_bias} + 8]",
            "ldm {fractions}, {{r0-r3}}",
            "lsls r0, #1; lsls r1, #1; lsls r2, #1; lsls r3, #1",
            "stm {tail}, {{r0-r3}}",
            "ands r0, r1; ands r2, r3; and {bias}, r0, r2",
            "mvn r0, {shifts}; lsrs r1, r0, #8; lsrs r2, r0, #16; lsrs r3, r0, #24",
            "strd r0, r1, [{tail}, #{at_shifts}]; strd r2, r3, [{tail}, #{at_shifts} + 8]",
            // Every doubled fraction and every shift should have had its top bit set.
            "orn {bias}, r0, {bias}, asr #31",
            at_bias = const offset_of!(Tail, bias),
            at_shifts = const offset_of!(Tail, shifts),
            tail = in(reg) tail,
            bias = inout(reg) by.bias().as_ptr().add(first) => unusual,
            fractions = in(reg) by.fractions().as_ptr().add(first),
            shifts = in(reg) by.shifts().as_ptr().add(first).cast::<u32>().read_unaligned(),
            out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            options(nostack),
        );
        unusual & 0x8080_8080 == 0 || set_dead_channels(tail, by, first)
    }
}

/// Lets the channels whose multiplier is 0 shift all their bits out. Returns `false` if another
/// multiplier is unusual.
///
/// # Safety
///
/// As [`set_multipliers`].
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

/// Writes the pairs of four channels from `first` on.
///
/// # Safety
///
/// The layer has those channels, and `target` a place for each of the rectangle's pairs.
#[inline(always)]
unsafe fn set_weights<S: Symmetry>(rectangle: &Rectangle, first: usize, target: *mut Pair) {
    let (taps, list) = (rectangle.taps.skip(first), rectangle.pairs.as_ptr_range());
    if list.is_empty() {
        return;
    }
    // SAFETY: each turn reads a pair of taps and a word of the weights of both, at any alignment,
    // and writes one pair. A layer with zero points has one for each channel.
    unsafe {
        let end: *mut Pair;
        asm!(
            "2: ldm {list}!, {{r4, r5, r8, r9}}",
            "ldr r5, [{weights}, r5]; ldr r9, [{weights}, r9]",
            "pkhbt r1, r5, r9, lsl #16; pkhtb r3, r9, r5, asr #16",
            "sxtb16 r0, r1; sxtb16 r1, r1, ror #8; sxtb16 r2, r3; sxtb16 r3, r3, ror #8",
            "stm {target}!, {{r0-r4, r8}}",
            "cmp {list}, {list_end}",
            "bne 2b",
            list = inout(reg) list.start => _,
            list_end = in(reg) list.end,
            weights = in(reg) taps.weights,
            target = inout(reg) target => end,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            out("r4") _, out("r5") _, out("r8") _, out("r9") _,
            options(nostack),
        );
        if S::HAS_ZEROS {
            asm!(
                "pkhbt r5, r9, r9, lsl #16; pkhtb r9, r9, r9, asr #16",
                "sxtb16 r4, r5; sxtb16 r5, r5, ror #8; sxtb16 r8, r9; sxtb16 r9, r9, ror #8",
                "2: ldm {target}, {{r0-r3}}",
                "ssub16 r0, r0, r4; ssub16 r1, r1, r5; ssub16 r2, r2, r8; ssub16 r3, r3, r9",
                "stm {target}, {{r0-r3}}",
                "add {target}, #{size}",
                "cmp {target}, {end}",
                "bne 2b",
                size = const size_of::<Pair>(),
                target = inout(reg) target => _,
                end = in(reg) end,
                inout("r9") taps.weight_zeros.cast::<u32>().read_unaligned() => _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
                out("r4") _, out("r5") _, out("r8") _,
                options(nostack),
            );
        }
        // The partner of an odd last tap has no weight.
        if taps.list.len() % 2 == 1 {
            let halves = end.sub(1).cast::<[u16; 8]>();
            ((*halves)[1], (*halves)[3], (*halves)[5], (*halves)[7]) = (0, 0, 0, 0);
        }
    }
}

/// Computes four channels from `first` on, in all of the rectangle.
///
/// # Safety
///
/// The program is theirs, and whole but for its `entry` and the ends of its output.
#[inline(never)]
unsafe fn run(tail: *mut Tail, rectangle: &Rectangle, first: usize) {
    /// 13 instructions of 4 bytes.
    const PAIR_BYTES: usize = 52;
    const { assert!(offset_of!(Program, tail) == PAIRS * size_of::<Pair>()) };
    let Rectangle { outer, inner, .. } = *rectangle;
    let (inputs, output) = rectangle.line(0, first);
    let length = inner.length.wrapping_mul(inner.output_stride);
    // SAFETY: the loop reads a word at each tap of each window, at any alignment, and writes four
    // results for it. r6 and r7 cannot be declared, so it saves them itself.
    unsafe {
        asm!(
            "push {{r0-r3, r6, r7}}",
            ".p2align 2", // `adr` rounds its own address down to a word.
            "adr.w r6, 3f + 1",
            "sub r6, r6, r4",
            "str r6, [lr, #{entry}]",
            "add r5, r9",
            "push {{lr}}",
            "b 5f",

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

            // On to the next line.
            "ldr lr, [sp]",
            "ldrd r0, r1, [sp, #4]; ldrd r2, r3, [sp, #12]",
            "subs r0, #1",
            "beq 6f",
            "str r0, [sp, #4]",
            "add r11, r1; add r9, r2; add r5, r3",
            "5: str r5, [lr, #{end}]",
            "b 4b",
            "6: add sp, #20",
            "pop {{r6, r7}}",
            pairs = const PAIRS,
            entry = const offset_of!(Tail, entry) - offset_of!(Tail, bias),
            end = const offset_of!(Tail, output_end) - offset_of!(Tail, bias),
            inout("r0") outer.length => _,
            // The window moves before each pixel, and once more after the last.
            inout("r1") outer.input_stride
                .wrapping_sub((inner.length + 1).wrapping_mul(inner.input_stride)) => _,
            inout("r2") outer.output_stride.wrapping_sub(length) => _,
            inout("r3") outer.output_stride => _,
            inout("r4") rectangle.pairs.len() * PAIR_BYTES => _,
            inout("r5") length => _,
            inout("r9") output => _,
            inout("r11") inputs.wrapping_sub(inner.input_stride) => _,
            in("r12") bytes::minus_twice(rectangle.taps.zero as i16),
            inout("lr") &raw mut (*tail).bias => _,
            out("r8") _, out("r10") _,
        );
    }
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
