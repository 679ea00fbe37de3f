//! The inner loop of the int8 GEMM: one row against four columns, in every register there is.
//!
//! ```text
//! r0-r3   the accs of a quad                 r10  weights 0, 2 of a column
//! r4-r7   a group: four weights a column     r11  input
//! r8      input 0, 2 of a word               r12  weights
//! r9      input 1, 3                         lr   the end of this stretch of input
//! ```
//!
//! `sxtb16` widens two bytes and `smlad` adds two products, exactly, so a group of 16
//! multiply-adds takes 20 instructions.

use core::arch::asm;
use core::mem::offset_of;
use core::ops::Range;

use qmote_kernels::Layout;
use qmote_kernels::board::gemm::{self, Operands, Quad};

/// Groups in a turn of the main loop. A taken branch costs up to four cycles.
const UNROLL: usize = 4;

/// What the loop keeps on the stack. It takes a row in three stretches: whole turns of the main
/// loop, the words after those, and the values after the last whole word.
#[repr(C)]
struct Plan {
    row: *const [i8; 4],
    turns_end: *const [i8; 4],
    words_end: *const [i8; 4],
    /// The distance from the end of one group to the next, outside the main loop.
    skip: usize,
    /// A copy of the last values, filled up to a word. Without any, its end is `words_end`.
    last: *const [i8; 4],
    last_end: *const [i8; 4],
    acc: *mut Quad,
    acc_end: *mut Quad,
}

/// See [`Pieces::accumulate_row`](qmote_kernels::board::gemm::Pieces::accumulate_row),
/// also for what makes it safe.
#[inline(never)]
pub unsafe fn accumulate(operands: Operands, acc: &mut [Quad]) {
    let layout = operands.weights.layout;
    if layout == Layout::Nr4Kr16 || !operands.aligned() {
        return gemm::accumulate_any(operands, acc);
    }
    let (words, rest) = operands.inputs.as_chunks();
    // The second word keeps the end of the copy from coinciding with the end of the row.
    let mut copy = [0_u32; 2];
    for &value in rest.iter().rev() {
        copy[0] = copy[0] << 8 | u32::from(value as u8);
    }
    let (words_end, Range { start, end }) = (words.as_ptr_range().end, acc.as_mut_ptr_range());
    let mut plan = Plan {
        row: words.as_ptr(),
        turns_end: words.as_ptr().wrapping_add(words.len() / UNROLL * UNROLL),
        words_end,
        skip: 0,
        last: copy.as_ptr().cast(),
        last_end: if rest.is_empty() { words_end } else { (&raw const copy[1]).cast() },
        acc: start,
        acc_end: end,
    };
    // SAFETY: a quad has an aligned group for each word of values, whole or not.
    unsafe {
        if layout != Layout::Nr4Kr4 {
            quad_by_quad(&mut plan, &operands);
        } else if start != end {
            // These quads follow one another, so one pass takes them all.
            let first = Layout::Nr4Kr4.position(operands.inputs.len(), 0, 4 * operands.first_quad);
            follow(&plan, operands.weights.values.as_ptr().add(first));
        }
    }
}

/// Follows a plan with the `Nr16Kr4` layout, whose groups hold four quads.
///
/// # Safety
///
/// The weights are aligned, and hold the plan's quads.
#[cold]
#[inline(never)]
unsafe fn quad_by_quad(plan: &mut Plan, operands: &Operands) {
    const WIDE: Layout = Layout::Nr16Kr4;
    (plan.turns_end, plan.skip) = (plan.row, 4 * (WIDE.panel_columns() - 4));
    let (end, mut column) = (plan.acc_end, 4 * operands.first_quad);
    while plan.acc != end {
        plan.acc_end = plan.acc.wrapping_add(1);
        let first = WIDE.position(operands.inputs.len(), 0, column);
        // SAFETY: the quad has an aligned group for each word of values, whole or not.
        unsafe { follow(plan, operands.weights.values.as_ptr().add(first)) };
        (plan.acc, column) = (plan.acc_end, column + 4);
    }
}

/// Adds the four products of the column whose weights are in `$word`.
macro_rules! column {
    ($sum:literal, $word:literal) => {
        concat!(
            concat!("sxtb16 r10, ", $word, "\n"),
            concat!("sxtb16 ", $word, ", ", $word, ", ror #8\n"),
            concat!("smlad ", $sum, ", r10, r8, ", $sum, "\n"),
            concat!("smlad ", $sum, ", ", $word, ", r9, ", $sum, "\n"),
        )
    };
}

/// Adds the products of the next word of values and the next group.
macro_rules! group {
    () => {
        concat!(
            "ldr r9, [r11], #4\n",
            "ldmia r12!, {{r4-r7}}\n",
            "sxtb16 r8, r9\n",
            "sxtb16 r9, r9, ror #8\n",
            column!("r0", "r4"),
            column!("r1", "r5"),
            column!("r2", "r6"),
            column!("r3", "r7"),
        )
    };
}

/// # Safety
///
/// The plan has at least one quad, and `weights` has an aligned group for each of its words.
#[inline(never)]
unsafe fn follow(plan: &Plan, weights: *const i8) {
    const { assert!(size_of::<Plan>() == 8 * 4) };
    // SAFETY: the loop reads the values, which `ldr` may do at any alignment, and an aligned
    // group for each of their words. r6 and r7 cannot be declared, so it saves them itself.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            "ldm r0, {{r0-r7}}",
            "push {{r0-r7}}",

            "2: movs r0, #0; movs r1, #0; movs r2, #0; movs r3, #0",
            "ldrd r11, lr, [sp, #{row}]",
            "cmp r11, lr",
            "beq 4f",
            "3:",
            ".rept {unroll}",
            group!(),
            ".endr",
            "cmp r11, lr",
            "bne 3b",

            "4: ldr lr, [sp, #{words_end}]",
            "cmp r11, lr",
            "beq 6f",
            "5:",
            group!(),
            "ldr r10, [sp, #{skip}]",
            "add r12, r10",
            "cmp r11, lr",
            "bne 5b",

            // Go round once more for the last values, unless that was them.
            "6: mov r10, lr",
            "ldrd r11, lr, [sp, #{last}]",
            "cmp r10, lr",
            "bne 5b",

            "ldrd r4, r5, [sp, #{acc}]",
            "stmia r4!, {{r0-r3}}",
            "str r4, [sp, #{acc}]",
            "cmp r4, r5",
            "bne 2b",

            "add sp, #32",
            "pop {{r6, r7}}",
            unroll = const UNROLL,
            row = const offset_of!(Plan, row),
            words_end = const offset_of!(Plan, words_end),
            skip = const offset_of!(Plan, skip),
            last = const offset_of!(Plan, last),
            acc = const offset_of!(Plan, acc),
            inout("r0") plan => _,
            inout("r12") weights => _,
            out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("lr") _,
        );
    }
}
