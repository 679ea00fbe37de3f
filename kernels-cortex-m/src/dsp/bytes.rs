//! Kernels that make one pass over quantized values.

use core::arch::asm;

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, OutputStage};

/// What `sxtab16` adds, to take a zero point off two values as it widens them.
#[inline(always)]
pub fn minus_twice(zero: i16) -> u32 {
    u32::from(zero.wrapping_neg() as u16) * 0x1_0001
}

/// A value in each byte.
#[inline(always)]
pub fn four_times(value: i8) -> u32 {
    u32::from(value as u8) * 0x0101_0101
}

/// Most activations clamp at the ends of the outputs' range, and do not need this.
#[inline(never)]
pub fn clamp(values: &mut [i8], OutputStage { low, high, .. }: OutputStage) {
    let (words, rest) = values.as_chunks_mut::<4>();
    rest.iter_mut().for_each(|value| *value = (*value).max(low).min(high));
    if words.is_empty() {
        return;
    }
    // SAFETY: the loop reads and writes each word; `ldr` and `str` take any alignment.
    unsafe {
        asm!(
            "2: ldr {word}, [{words}]",
            "ssub8 {difference}, {word}, {low}; sel {word}, {word}, {low}",
            "ssub8 {difference}, {word}, {high}; sel {word}, {high}, {word}",
            "str {word}, [{words}], #4",
            "subs {count}, #1",
            "bne 2b",
            words = inout(reg) words.as_mut_ptr() => _,
            count = inout(reg) words.len() => _,
            low = in(reg) four_times(low),
            high = in(reg) four_times(high),
            word = out(reg) _,
            difference = out(reg) _,
            options(nostack),
        );
    }
}

/// See [`Kernels::look_up`](qmote_kernels::Kernels::look_up). Neighbouring loads share a cycle
/// unless one gives the address of the next, so they come in fours.
pub fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    let (blocks, rest) = bytes.as_chunks_mut::<16>();
    portable::look_up(table, rest);
    if blocks.is_empty() {
        return;
    }
    // SAFETY: the loop reads and writes each block, and the table has an entry for any byte.
    unsafe {
        asm!(
            "2:",
            ".irp at, 0, 4, 8, 12",
            r"ldrb r0, [r4, #\at]; ldrb r1, [r4, #\at + 1]",
            r"ldrb r2, [r4, #\at + 2]; ldrb r3, [r4, #\at + 3]",
            "ldrb r0, [r5, r0]; ldrb r1, [r5, r1]; ldrb r2, [r5, r2]; ldrb r3, [r5, r3]",
            r"strb r0, [r4, #\at]; strb r1, [r4, #\at + 1]",
            r"strb r2, [r4, #\at + 2]; strb r3, [r4, #\at + 3]",
            ".endr",
            "adds r4, #16",
            "subs {count}, #1",
            "bne 2b",
            count = inout(reg) blocks.len() => _,
            inout("r4") blocks.as_mut_ptr() => _,
            in("r5") table,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _,
            options(nostack),
        );
    }
}

/// See [`Kernels::rescale`](qmote_kernels::Kernels::rescale). A mean's multiplier can have any
/// fraction and no shift, so this takes the whole product.
pub fn rescale(acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
    let Some(outputs) = outputs.get_mut(..acc.len()).filter(|it| by.left == 0 && !it.is_empty())
    else {
        return portable::rescale(acc, by, stage, outputs);
    };
    // SAFETY: the loop reads each accumulator, and there are as many outputs.
    unsafe {
        asm!(
            "2: ldr {x}, [{acc}], #4",
            "mov {low}, #1 << 30; movs {high}, #0",
            "smlal {low}, {high}, {x}, {fraction}",
            "lsls {low}, #1; adc {x}, {high}, {high}",
            // Without a shift this adds 0, and so clears the carry that `asrs` then leaves alone.
            "and {low}, {is_shifted}, {x}, asr #31; adds {x}, {low}",
            "asrs {x}, {right}; adc {x}, {x}, #0",
            "qadd {x}, {x}, {zero}; ssat {x}, #8, {x}",
            "strb {x}, [{outputs}], #1",
            "subs {count}, #1",
            "bne 2b",
            acc = inout(reg) acc.as_ptr() => _,
            outputs = inout(reg) outputs.as_mut_ptr() => _,
            count = inout(reg) acc.len() => _,
            fraction = in(reg) by.fraction,
            right = in(reg) u32::from(by.right % 32),
            is_shifted = in(reg) -i32::from(!by.right.is_multiple_of(32)),
            zero = in(reg) i32::from(stage.zero),
            x = out(reg) _,
            low = out(reg) _,
            high = out(reg) _,
            options(nostack),
        );
    }
    if stage.clamps() {
        clamp(outputs, stage);
    }
}

/// The sum of the values, modulo 2^32. `usada8` adds four bytes, once they have no sign.
#[inline(always)]
pub fn sum(values: &[i8]) -> i32 {
    let (blocks, rest) = values.as_chunks::<8>();
    let mut sum = rest.iter().map(|&value| i32::from(value)).sum::<i32>();
    if !blocks.is_empty() {
        // SAFETY: the loop reads each block; `ldr` takes any alignment.
        unsafe {
            asm!(
                "sub {sum}, {sum}, {count}, lsl #10",
                "2: ldr {b}, [{blocks}, #4]; ldr {a}, [{blocks}], #8",
                "eor {b}, #0x80808080; usada8 {sum}, {b}, {zero}, {sum}",
                "eor {a}, #0x80808080; usada8 {sum}, {a}, {zero}, {sum}",
                "subs {count}, #1",
                "bne 2b",
                blocks = inout(reg) blocks.as_ptr() => _,
                count = inout(reg) blocks.len() => _,
                sum = inout(reg) sum,
                zero = in(reg) 0,
                a = out(reg) _,
                b = out(reg) _,
                options(nostack, readonly),
            );
        }
    }
    sum
}
