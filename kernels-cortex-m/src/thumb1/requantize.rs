//! From accumulators to outputs, on a core whose products have only 32 bits.

use core::arch::asm;
use core::mem::offset_of;

use qmote_kernels::board::{Block, PITCH};
use qmote_kernels::quantized::Requantization;

/// A number as `2^16 high + low`, where both have a sign.
#[inline(always)]
fn halves(x: i32) -> [i32; 2] {
    [((x >> 15) + 1) >> 1, i32::from(x as i16)]
}

/// [`fraction_product`](qmote_kernels::quantized::fraction_product) from four products of halves. With
/// signed halves and a fraction that is not negative, the middle terms add up within 32 bits.
#[inline(always)]
pub fn fraction_product(x: i32, fraction: i32) -> i32 {
    let ([high, low], [upper, lower]) = (halves(x), halves(fraction));
    let middle = (low * upper + ((low * lower) >> 16)).wrapping_add(high * lower);
    ((high * upper) << 1).wrapping_add(((middle >> 14) + 1) >> 1)
}

/// What the loop keeps in memory. The first six fields are loaded at once.
#[repr(C)]
struct Plan {
    column: usize,
    bias: *const i32,
    fractions: *const i32,
    shifts: *const i8,
    acc: *const u32,
    outputs: *mut i8,
    columns: usize,
    /// The bytes from a column's first sum to past its last.
    height: usize,
    /// The lowest and the highest output less the zero point, and that.
    steps: [i32; 3],
}

/// See [`QPieces::requantize_block`](qmote_kernels::board::QPieces::requantize_block),
/// also for what makes it safe.
///
/// ```text
/// r0-r2   a sum on its way         r6  accs      r8   the bias         r11  the right shift
/// r3      the plan                 r7  int8      r9   the left shift   r12  the end of the accs
/// r4, r5  the fraction's halves                  r10  half a step      lr   the stride of int8
/// ```
#[inline(never)]
pub unsafe fn requantize(block: Block, by: &Requantization) {
    const { assert!(4 * PITCH == 2 * 128) };
    let mut plan = Plan {
        column: 0,
        bias: by.bias().as_ptr().wrapping_add(block.first),
        fractions: by.fractions().as_ptr().wrapping_add(block.first),
        shifts: by.shifts().as_ptr().wrapping_add(block.first),
        acc: block.acc,
        outputs: block.outputs,
        columns: block.columns,
        height: 4 * PITCH * block.rows,
        steps: by.output_stage().steps(),
    };
    // SAFETY: the loops stay within the block. The high registers cannot be operands, nor can r6
    // and r7 be declared, so it saves those two itself.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            "mov lr, r0",
            "2: ldm r3!, {{r0-r2, r4, r6, r7}}",
            "subs r3, #24",
            "adds r7, r0",
            "ldrsb r4, [r4, r0]",
            "lsls r0, #2",
            "adds r6, r0",
            "ldr r1, [r1, r0]; mov r8, r1",
            "ldr r5, [r2, r0]",
            "ldr r0, [r3, #{height}]; adds r0, r6; mov r12, r0",
            "asrs r0, r4, #31; ands r0, r4",
            "subs r4, r0; mov r9, r4",
            "rsbs r0, r0, #0; mov r11, r0",
            "movs r1, #1; lsls r1, r0; lsrs r1, #1; mov r10, r1",
            "sxth r4, r5; asrs r5, #15; adds r5, #1; asrs r5, #1",

            "3: ldr r0, [r6]; add r0, r8",
            "mov r1, r9; lsls r0, r1",
            // As `fraction_product`.
            "asrs r1, r0, #15; adds r1, #1; asrs r1, #1; sxth r0, r0",
            "movs r2, r0; muls r2, r4, r2; asrs r2, #16",
            "muls r0, r5, r0; adds r0, r2",
            "movs r2, r1; muls r2, r4, r2; adds r0, r2",
            "muls r1, r5, r1; lsls r1, #1",
            "mov r2, r11",
            "asrs r0, #15; adcs r0, r1",
            // The second rounding is that of the magnitude.
            "bpl 4f",
            "rsbs r0, r0, #0; add r0, r10; lsrs r0, r2; rsbs r0, r0, #0",
            "b 5f",
            "4: add r0, r10; lsrs r0, r2",
            "5: ldr r1, [r3, #{steps}]; cmp r0, r1; ble 6f",
            "ldr r1, [r3, #{steps} + 4]; cmp r0, r1; bge 6f",
            "movs r1, r0",
            "6: ldr r0, [r3, #{steps} + 8]; adds r0, r1",
            "strb r0, [r7]",
            "add r7, lr; adds r6, #128; adds r6, #128",
            "cmp r6, r12",
            "bne 3b",

            "ldr r0, [r3]; adds r0, #1; str r0, [r3]",
            "ldr r1, [r3, #{columns}]",
            "cmp r0, r1",
            "bne 2b",
            "pop {{r6, r7}}",
            columns = const offset_of!(Plan, columns),
            height = const offset_of!(Plan, height),
            steps = const offset_of!(Plan, steps),
            inout("r0") block.stride => _,
            in("r3") &raw mut plan,
            out("r1") _, out("r2") _, out("r4") _, out("r5") _,
            out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
        );
    }
}
