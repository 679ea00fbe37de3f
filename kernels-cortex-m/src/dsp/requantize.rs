//! From accumulators to outputs, in seven instructions each.
//!
//! A multiplier's fraction is nearly always a half or more, and its shift to the right. Doubled,
//! such a fraction reads as itself less 1, so `smmlar` adds the sum back and has the first
//! rounding. The second takes 1 off what is negative, shifts all but one bit out, and adds half a
//! step together with the zero point; `ssat` drops the last bit and clamps.

use core::arch::asm;
use core::slice;

use qmote_kernels::quantized::{Multiplier, OutputStage, Requantization};

use crate::quantized::{Block, PITCH, ROWS};

/// Stores the output of the sum in `$sum` at `$place`.
macro_rules! output {
    ($sum:literal, $place:literal) => {
        concat!(
            concat!("add ", $sum, ", r3\n"),
            concat!("smmlar ", $sum, ", ", $sum, ", r4, ", $sum, "\n"),
            concat!("add ", $sum, ", ", $sum, ", ", $sum, ", asr #31\n"),
            concat!("asrs ", $sum, ", r5\n"),
            concat!("qadd ", $sum, ", ", $sum, ", r7\n"),
            concat!("ssat ", $sum, ", #8, ", $sum, ", asr #1\n"),
            concat!("strb ", $sum, ", ", $place, "\n"),
        )
    };
}

/// Takes the columns of `$block` up to the first with an unusual multiplier, and gives the number
/// that are left.
///
/// ```text
/// r0, r1  accs being worked on   r3-r5    a column's bias, fraction and shift
/// r2      accs                   r8-r10   biases, fractions and shifts
/// r6      the stride of int8     r11      int8
/// r7      2 * zero + 1           r12      columns left
/// ```
macro_rules! usual_columns {
    ($block:ident, $by:ident, $($rows:expr),*) => {{
        let left: usize;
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
            $($rows,)*
            "subs r12, #1",
            "bne 2b",
            "3: pop {{r6, r7}}",
            inout("r0") $block.stride => _,
            inout("r1") 2 * i32::from($by.output_stage().zero) + 1 => _,
            inout("r2") $block.acc => _,
            out("r3") _, out("r4") _, out("r5") _,
            inout("r8") $by.bias().as_ptr().add($block.first) => _,
            inout("r9") $by.fractions().as_ptr().add($block.first) => _,
            inout("r10") $by.shifts().as_ptr().add($block.first) => _,
            inout("r11") $block.outputs => _,
            inout("r12") $block.columns => left,
        );
        left
    }};
}

/// See [`QPieces::requantize_block`](crate::quantized::QPieces::requantize_block),
/// also for what makes it safe.
#[inline(always)]
pub unsafe fn requantize(block: Block, by: &Requantization) {
    let Block { acc, rows, outputs, stride, .. } = block;
    // SAFETY: each part lies within the block.
    unsafe {
        if rows == ROWS {
            saturated(block, by);
        } else {
            for row in 0..rows {
                let (acc, outputs) = (acc.add(row * PITCH), outputs.add(row * stride));
                saturated(Block { acc, outputs, rows: 1, ..block }, by);
            }
        }
        let OutputStage { low, high, .. } = by.output_stage();
        if low > i8::MIN || high < i8::MAX {
            for row in 0..rows {
                clamp(
                    slice::from_raw_parts_mut(outputs.add(row * stride), block.columns),
                    low,
                    high,
                );
            }
        }
    }
}

/// Most activations clamp at the ends of the outputs' range, and do not need this.
#[inline(never)]
fn clamp(outputs: &mut [i8], low: i8, high: i8) {
    outputs.iter_mut().for_each(|output| *output = (*output).max(low).min(high));
}

/// # Safety
///
/// The block has one row or three. Its accumulators are readable, its outputs writable, and `by`
/// covers its columns.
#[inline(never)]
unsafe fn saturated(mut block: Block, by: &Requantization) {
    const { assert!(PITCH == 64) };
    // SAFETY: the loops stay within the block's columns, and save r6 and r7 themselves.
    unsafe {
        while block.columns > 0 {
            let left = match block.rows {
                1 => usual_columns!(block, by, "ldr r0, [r2], #4", output!("r0", "[r11], #1")),
                _ => usual_columns!(
                    block,
                    by,
                    "ldr r0, [r2, #512]; ldr r1, [r2, #256]",
                    output!("r0", "[r11, r6, lsl #1]"),
                    "ldr r0, [r2], #4",
                    output!("r1", "[r11, r6]"),
                    output!("r0", "[r11], #1")
                ),
            };
            if left == 0 {
                return;
            }
            let at = block.columns - left;
            let (column, output_stage) = (block.first + at, by.output_stage());
            let (bias, fraction) =
                (by.bias().get_unchecked(column), by.fractions().get_unchecked(column));
            let multiplier = Multiplier::new(*fraction, *by.shifts().get_unchecked(column));
            for row in 0..block.rows {
                let sum = bias.wrapping_add_unsigned(*block.acc.add(row * PITCH + at));
                *block.outputs.add(row * block.stride + at) =
                    output_stage.apply(multiplier.apply(sum));
            }
            let (acc, outputs) = (block.acc.add(at + 1), block.outputs.add(at + 1));
            block = Block { acc, outputs, first: column + 1, columns: left - 1, ..block };
        }
    }
}
