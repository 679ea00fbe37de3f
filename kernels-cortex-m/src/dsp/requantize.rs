//! From accumulators to outputs, in seven instructions each.
//!
//! A multiplier's fraction is nearly always a half or more, and its shift to the right. Doubled,
//! such a fraction reads as itself less 1, so `smmlar` adds the sum back and has the first
//! rounding. The second takes 1 off what is negative, shifts all but one bit out, and adds half a
//! step together with the zero point; `ssat` drops the last bit and clamps.

use core::arch::asm;
use core::ops::Range;
use core::slice;

use qmote_kernels::board::{Block, PITCH, ROWS};
use qmote_kernels::quantized::{Multiplier, Requantization};

use super::bytes::clamp;

/// The first rounding of `$x`, by a doubled fraction, and 1 off if that is negative.
macro_rules! multiply {
    ($x:literal, $fraction:literal) => {
        concat!(
            concat!("smmlar ", $x, ", ", $x, ", ", $fraction, ", ", $x, "\n"),
            concat!("add ", $x, ", ", $x, ", ", $x, ", asr #31\n"),
        )
    };
}
pub(super) use multiply;

/// The rest, by the right shift less 1, and twice the zero point plus 1.
macro_rules! narrow {
    ($x:literal, $shift:literal, $zero:literal) => {
        concat!(
            concat!("asrs ", $x, ", ", $shift, "\n"),
            concat!("qadd ", $x, ", ", $x, ", ", $zero, "\n"),
            concat!("ssat ", $x, ", #8, ", $x, ", asr #1\n"),
        )
    };
}
pub(super) use narrow;

/// Stores the output of the sum in `$sum` at `$place`.
macro_rules! output {
    ($sum:literal, $place:literal) => {
        concat!(
            concat!("add ", $sum, ", r3\n"),
            multiply!($sum, "r4"),
            narrow!($sum, "r5", "r7"),
            concat!("strb ", $sum, ", ", $place, "\n"),
        )
    };
}

/// See [`QPieces::requantize_block`](qmote_kernels::board::QPieces::requantize_block),
/// also for what makes it safe.
#[inline(always)]
pub unsafe fn requantize(block: Block, by: &Requantization) {
    let Block { acc, rows, first, columns, outputs, stride } = block;
    // SAFETY: each row lies within the block.
    unsafe {
        if rows == ROWS {
            let left = three_rows(block, by);
            if left > 0 || by.output_stage().clamps() {
                finish_three_rows(&block, left, by);
            }
        } else {
            for row in 0..rows {
                let (acc, outputs) = (acc.add(row * PITCH), outputs.add(row * stride));
                requantize_row(acc, first..first + columns, outputs, by);
            }
        }
    }
}

/// Takes the columns up to the first with an unusual multiplier, and gives the number that are left.
///
/// ```text
/// r0, r1  accs being worked on   r3-r5    a column's bias, fraction and shift
/// r2      accs                   r8-r10   biases, fractions and shifts
/// r6      the stride of int8     r11      int8
/// r7      2 * zero + 1           r12      columns left
/// ```
///
/// # Safety
///
/// The block suits [`requantize`], and has three rows.
#[inline(always)]
unsafe fn three_rows(block: Block, by: &Requantization) -> usize {
    const { assert!(PITCH == 64) };
    let left;
    // SAFETY: the loop stays within the block's columns, and saves r6 and r7 itself.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            "mov r6, r0; mov r7, r1",
            "2: ldr r4, [r9], #4",
            "ldrsb r5, [r10], #1",
            "ldr r3, [r8], #4",
            "lsls r4, #1",
            "tst r4, r5",
            "bpl 3f",
            "mvns r5, r5",
            "ldr r0, [r2, #512]; ldr r1, [r2, #256]",
            output!("r0", "[r11, r6, lsl #1]"),
            "ldr r0, [r2], #4",
            output!("r1", "[r11, r6]"),
            output!("r0", "[r11], #1"),
            "subs r12, #1",
            "bne 2b",
            "3: pop {{r6, r7}}",
            inout("r0") block.stride => _,
            inout("r1") 2 * i32::from(by.output_stage().zero) + 1 => _,
            inout("r2") block.acc => _,
            out("r3") _, out("r4") _, out("r5") _,
            inout("r8") by.bias().as_ptr().add(block.first) => _,
            inout("r9") by.fractions().as_ptr().add(block.first) => _,
            inout("r10") by.shifts().as_ptr().add(block.first) => _,
            inout("r11") block.outputs => _,
            inout("r12") block.columns => left,
        );
    }
    left
}

/// Takes the columns that [`three_rows`] has left, and then clamps all.
///
/// # Safety
///
/// The block suits that function, and has that many columns.
#[cold]
#[inline(never)]
unsafe fn finish_three_rows(block: &Block, mut left: usize, by: &Requantization) {
    let Block { acc, first, columns, outputs, stride, .. } = *block;
    // SAFETY: each part lies within the block.
    unsafe {
        while left > 0 {
            let at = columns - left;
            for row in 0..ROWS {
                *outputs.add(row * stride + at) =
                    unusual(*acc.add(row * PITCH + at), by, first + at);
            }
            let (acc, outputs, first) = (acc.add(at + 1), outputs.add(at + 1), first + at + 1);
            left -= 1;
            if left > 0 {
                left = three_rows(Block { acc, outputs, first, columns: left, ..*block }, by);
            }
        }
        for row in (0..ROWS).filter(|_| by.output_stage().clamps()) {
            clamp(slice::from_raw_parts_mut(outputs.add(row * stride), columns), by.output_stage());
        }
    }
}

/// # Safety
///
/// There is an accumulator and an output for each of the columns, and `by` covers them.
#[inline]
pub unsafe fn requantize_row(
    acc: *const u32,
    columns: Range<usize>,
    outputs: *mut i8,
    by: &Requantization,
) {
    let count = columns.end - columns.start;
    // SAFETY: the row has these columns.
    unsafe {
        let left = quads(acc, columns.start, count, outputs, by);
        if left > 0 || by.output_stage().clamps() {
            finish_row(acc, columns, outputs, by, left);
        }
    }
}

/// Takes four columns at a time, while there are that many and their multipliers are usual. Gives
/// the number that are left.
///
/// ```text
/// r0-r3  accs      r4-r7  biases, then fractions, then shifts      r8-r12  the five arrays
/// ```
///
/// # Safety
///
/// As [`requantize_row`], for `count` columns from `first` on.
#[inline(always)]
unsafe fn quads(
    acc: *const u32,
    first: usize,
    count: usize,
    outputs: *mut i8,
    by: &Requantization,
) -> usize {
    let left;
    // SAFETY: each turn has four of the columns, and the loop saves r6 and r7 itself.
    unsafe {
        asm!(
            "push {{r0, r1, r6, r7}}",
            "b 3f",
            "2: ldm r8!, {{r0-r3}}; ldm r9!, {{r4-r7}}",
            "add r0, r4; add r1, r5; add r2, r6; add r3, r7",
            "ldm r10!, {{r4-r7}}",
            "lsls r4, #1; lsls r5, #1; lsls r6, #1; lsls r7, #1",
            multiply!("r0", "r4"), multiply!("r1", "r5"),
            multiply!("r2", "r6"), multiply!("r3", "r7"),
            // Every doubled fraction and every shift should have its top bit set.
            "ands r4, r5; ands r4, r6; ands r4, r7",
            "ldr r5, [r11], #4; ldr r7, [sp]",
            "mvns r5, r5; orn r4, r5, r4, asr #31",
            "tst r4, #0x80808080",
            "bne 4f",
            narrow!("r0", "r5", "r7"), "lsrs r5, #8", narrow!("r1", "r5", "r7"), "lsrs r5, #8",
            narrow!("r2", "r5", "r7"), "lsrs r5, #8", narrow!("r3", "r5", "r7"),
            "strb r1, [r12, #1]; strb r2, [r12, #2]; strb r3, [r12, #3]; strb r0, [r12], #4",
            "3: subs lr, #4",
            "bhs 2b",
            "4: add lr, #4",
            "pop {{r0, r1, r6, r7}}",
            inout("r0") 2 * i32::from(by.output_stage().zero) + 1 => _,
            out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            inout("r8") acc => _,
            inout("r9") by.bias().as_ptr().add(first) => _,
            inout("r10") by.fractions().as_ptr().add(first) => _,
            inout("r11") by.shifts().as_ptr().add(first) => _,
            inout("r12") outputs => _,
            inout("lr") count => left,
        );
    }
    left
}

/// Takes the columns that [`quads`] has left, and then clamps all.
///
/// # Safety
///
/// As [`requantize_row`], and there are that many columns.
#[inline(never)]
unsafe fn finish_row(
    acc: *const u32,
    columns: Range<usize>,
    outputs: *mut i8,
    by: &Requantization,
    mut left: usize,
) {
    let count = columns.end - columns.start;
    // SAFETY: each part lies within the row.
    unsafe {
        while left > 0 {
            let at = count - left;
            *outputs.add(at) = unusual(*acc.add(at), by, columns.start + at);
            left -= 1;
            if left >= 4 && at % 4 == 3 {
                left = quads(acc.add(at + 1), columns.end - left, left, outputs.add(at + 1), by);
            }
        }
        if by.output_stage().clamps() {
            clamp(slice::from_raw_parts_mut(outputs, count), by.output_stage());
        }
    }
}

/// # Safety
///
/// `by` covers the column.
#[cold]
#[inline(never)]
unsafe fn unusual(acc: u32, by: &Requantization, column: usize) -> i8 {
    // SAFETY: all three slices are as long.
    let (&bias, &fraction, &shift) = unsafe {
        let fraction = by.fractions().get_unchecked(column);
        (by.bias().get_unchecked(column), fraction, by.shifts().get_unchecked(column))
    };
    let sum = bias.wrapping_add_unsigned(acc);
    by.output_stage().apply(Multiplier::new(fraction, shift).apply(sum))
}
