//! Depthwise accumulators, copies and pooling, four values at a time.

use core::arch::asm;

use qmote_kernels::driver::Rows;
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{Multiplier, Requantization};
use qmote_kernels::{Weights, portable};

use super::{Dsp, requantize, tile};
use crate::quantized::{Block, QPieces, Quads, Taps};

/// Takes the next tap. `sxtab16` subtracts the zero point as it widens.
///
/// ```text
/// r0-r3   the accs of four channels    r8   minus the zero point, twice
/// r4, r5  input 0, 2 and 1, 3          r9   input         r11  taps
/// r6, r7  weights 0, 2 and 1, 3        r10  weights       r12  the end of the taps
/// ```
macro_rules! tap {
    ($($products:literal),*) => {
        concat!(
            "ldrd r5, r7, [r11], #8\n",
            "ldr r5, [r9, r5]; ldr r7, [r10, r7]\n",
            "sxtab16 r4, r8, r5; sxtab16 r5, r8, r5, ror #8\n",
            "sxtb16 r6, r7; sxtb16 r7, r7, ror #8\n",
            $($products, "\n"),*
        )
    };
}

impl QPieces for Dsp {
    const LANES: usize = 4;

    #[inline(always)]
    unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
        // SAFETY: the three rows are readable, and it checks the size of the workspace itself.
        unsafe { tile::prepare(rows, weights, workspace) }
    }

    #[inline(always)]
    unsafe fn accumulate_tile(prepared: &[u32], depth: usize, weights: *const i8, quads: Quads) {
        // SAFETY: this core's `prepare` has filled the workspace, and the weights hold these quads.
        unsafe { tile::accumulate(prepared, depth, weights, quads) }
    }

    #[inline(always)]
    unsafe fn accumulate_taps(taps: Taps, acc: *mut u32, channels: usize) {
        /// Taps in a turn of the loop.
        const UNROLL: usize = 8;
        /// 11 instructions of 4 bytes.
        const TAP_BYTES: usize = 44;
        let list = taps.list.as_ptr_range();
        // SAFETY: the loop reads a word of each tap's channels, at any alignment, for each four
        // accumulators. r6 and r7 cannot be declared, so it saves them itself.
        unsafe {
            asm!(
                // The first tap starts the accumulators, and the loop is entered as in `tile`.
                "push {{r6, r7}}",
                ".p2align 2", // `adr` rounds its own address down to a word.
                "adr.w r6, 4f + 1",
                "sub r2, r6, r2",
                "push {{r0-r2}}",
                "mov r11, r1",
                "2:",
                tap!("smulbb r0, r4, r6; smulbb r1, r5, r7", "smultt r2, r4, r6; smultt r3, r5, r7"),
                "ldr pc, [sp, #8]",
                "3:",
                ".rept {unroll}",
                tap!(
                    "smlabb r0, r4, r6, r0; smlabb r1, r5, r7, r1",
                    "smlatt r2, r4, r6, r2; smlatt r3, r5, r7, r3"
                ),
                ".endr",
                "4: cmp r11, r12",
                "bne 3b",
                "stmia lr!, {{r0-r3}}",
                "add r9, #4; add r10, #4",
                "ldrd r0, r11, [sp]",
                "cmp lr, r0",
                "bne 2b",
                "add sp, #12",
                "pop {{r6, r7}}",
                unroll = const UNROLL,
                inout("r0") acc.add(channels) => _,
                inout("r1") list.start => _,
                inout("r2") entry(taps.list.len() - 1, UNROLL) * TAP_BYTES => _,
                in("r8") u32::from(-taps.zero as u16) * 0x1_0001,
                inout("r9") taps.inputs => _,
                inout("r10") taps.weights => _,
                in("r12") list.end,
                inout("lr") acc => _,
                out("r3") _, out("r4") _, out("r5") _, out("r11") _,
            );
        }
    }

    #[inline(always)]
    unsafe fn requantize_block(block: Block, by: &Requantization) {
        // SAFETY: the block's accumulators are readable, its outputs writable, and `by` covers its
        // columns.
        unsafe { requantize::requantize(block, by) }
    }

    #[inline(always)]
    unsafe fn copy(Lines { source, target, strides, length, count }: Lines) {
        // SAFETY: the loops copy `length` bytes of each line; `ldr` and `str` take any alignment.
        unsafe {
            asm!(
                // Backwards, eight bytes at a time, and then what is left at the start.
                "2: subs {at}, {length}, #8",
                "blo 4f",
                "3: ldr {a}, [{source}, {at}]; str {a}, [{target}, {at}]",
                "adds {at}, #4",
                "ldr {a}, [{source}, {at}]; str {a}, [{target}, {at}]",
                "subs {at}, #12",
                "bhs 3b",
                "4: adds {at}, #7",
                "bmi 6f",
                "5: ldrb {a}, [{source}, {at}]; strb {a}, [{target}, {at}]",
                "subs {at}, #1",
                "bpl 5b",
                "6: add {source}, {source_stride}; add {target}, {target_stride}",
                "subs {count}, #1",
                "bne 2b",
                source = inout(reg) source => _,
                target = inout(reg) target => _,
                source_stride = in(reg) strides[0],
                target_stride = in(reg) strides[1],
                length = in(reg) length,
                count = inout(reg) count => _,
                at = out(reg) _,
                a = out(reg) _,
                options(nostack),
            );
        }
    }
}

/// How many of `count` steps the first turn of a loop takes: all but whole turns, and a whole one
/// rather than none.
#[inline(always)]
fn entry(count: usize, turn: usize) -> usize {
    if count == 0 { 0 } else { (count - 1) % turn + 1 }
}

/// See [`add`](crate::quantized::scalar::add). Both roundings are an `smmulr`: the second one's factor
/// is a power of two, and what is negative first loses a quarter.
#[inline(always)]
pub fn small_multiplier(by: Multiplier) -> impl Fn(i32) -> i32 {
    let power = 1_i32 << 30 >> (by.right % 32);
    move |x| {
        let product;
        // SAFETY: arithmetic on registers.
        unsafe {
            asm!(
                "smmulr {x}, {x}, {fraction}",
                "lsls {x}, #2",
                "add {x}, {x}, {x}, asr #31",
                "smmulr {x}, {x}, {power}",
                x = inout(reg) x << 1 => product,
                fraction = in(reg) by.fraction,
                power = in(reg) power,
                options(pure, nomem, nostack),
            );
        }
        product
    }
}

/// See [`portable::accumulate_i8`](qmote_kernels::portable::accumulate_i8).
pub fn accumulate_i8(acc: &mut [i32], inputs: &[i8]) {
    let words = acc.len().min(inputs.len()) / 4;
    if words > 0 {
        // SAFETY: both slices have four values for each word.
        unsafe {
            asm!(
                "2: ldr {word}, [{inputs}], #4",
                "ldm {acc}, {{r0-r3}}",
                "sxtab r0, r0, {word}; sxtab r1, r1, {word}, ror #8",
                "sxtab r2, r2, {word}, ror #16; sxtab r3, r3, {word}, ror #24",
                "stm {acc}!, {{r0-r3}}",
                "subs {words}, #1",
                "bne 2b",
                inputs = inout(reg) inputs.as_ptr() => _,
                acc = inout(reg) acc.as_mut_ptr() => _,
                words = inout(reg) words => _,
                word = out(reg) _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
                options(nostack),
            );
        }
    }
    portable::accumulate_i8(&mut acc[4 * words..], &inputs[4 * words..]);
}

/// See [`portable::max_i8`](qmote_kernels::portable::max_i8).
pub fn max_i8(largest: &mut [i8], inputs: &[i8]) {
    let words = largest.len().min(inputs.len()) / 4;
    if words > 0 {
        // SAFETY: both slices have that many words; `ldr` and `str` take any alignment.
        unsafe {
            asm!(
                "2: ldr {new}, [{inputs}], #4",
                "ldr {old}, [{largest}]",
                "ssub8 {difference}, {new}, {old}",
                "sel {new}, {new}, {old}",
                "str {new}, [{largest}], #4",
                "subs {words}, #1",
                "bne 2b",
                inputs = inout(reg) inputs.as_ptr() => _,
                largest = inout(reg) largest.as_mut_ptr() => _,
                words = inout(reg) words => _,
                new = out(reg) _,
                old = out(reg) _,
                difference = out(reg) _,
                options(nostack),
            );
        }
    }
    portable::max_i8(&mut largest[4 * words..], &inputs[4 * words..]);
}
