//! Depthwise accumulators and copies.

use core::arch::asm;

use qmote_kernels::Weights;
use qmote_kernels::board::{Block, QPieces, Quads, Rectangle, Taps};
use qmote_kernels::driver::Rows;
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{QDepthwise, Requantization, Symmetry};

use super::{Thumb1, requantize, tile};
use crate::quantized::tiled::{self, TapPieces};

impl QPieces for Thumb1 {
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
    unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
        // SAFETY: the rectangle's windows and results have all the layer's channels.
        unsafe { tiled::depthwise::<Self, S>(layer, rectangle) }
    }

    #[inline(always)]
    unsafe fn requantize_block(block: Block, by: &Requantization) {
        // SAFETY: the block's accumulators are readable, its outputs writable, and `by` covers its
        // columns.
        unsafe { requantize::requantize(block, by) }
    }

    #[inline(never)]
    unsafe fn copy(Lines { mut source, mut target, strides, length, count }: Lines) {
        let is_aligned =
            (source.addr() | target.addr() | strides[0] | strides[1] | length) % 4 == 0;
        macro_rules! backwards {
            ($load:literal, $store:literal, $size:literal) => {
                asm!(
                    concat!("2: ", $load, " {value}, [{source}, {at}]"),
                    concat!($store, " {value}, [{target}, {at}]"),
                    concat!("subs {at}, #", $size),
                    "bhs 2b",
                    source = in(reg) source,
                    target = in(reg) target,
                    at = inout(reg) length - $size => _,
                    value = out(reg) _,
                    options(nostack),
                )
            };
        }
        for _ in 0..count {
            // SAFETY: the line has a byte, is valid at both ends, and is copied in words only if
            // aligned.
            unsafe {
                if is_aligned { backwards!("ldr", "str", 4) } else { backwards!("ldrb", "strb", 1) }
            }
            (source, target) = (source.wrapping_add(strides[0]), target.wrapping_add(strides[1]));
        }
    }
}

impl TapPieces for Thumb1 {
    const LANES: usize = 2;

    /// Two channels at a time.
    ///
    /// ```text
    /// r0, r1  a tap's int8 and weight    r2  taps       r8, r9  the accs of two channels
    /// r6, r7  where they are             r3  input      r10     minus the zero point
    /// r5      the end of the taps        r4  weights    r11, r12, lr  taps, accs and their end
    /// ```
    #[inline(always)]
    unsafe fn accumulate_taps<S: Symmetry>(taps: Taps, acc: *mut u32, channels: usize) {
        if S::HAS_ZEROS {
            // SAFETY: each tap has these channels. The loop below has no register for zero points.
            return unsafe { taps.one_by_one::<S>(acc, 0..channels) };
        }
        let list = taps.list.as_ptr_range();
        // SAFETY: the loop reads two of each tap's channels for each two accumulators. The high
        // registers cannot be operands, nor can r6 and r7 be declared, so it saves those two
        // itself.
        unsafe {
            asm!(
                "push {{r6, r7}}",
                "mov r12, r0; mov r11, r2",
                // r1 has the number of accumulators above the low half, which is minus the zero
                // point.
                "sxth r0, r1; mov r10, r0",
                "lsrs r1, #16; lsls r1, #2; add r1, r12; mov lr, r1",
                "2: movs r0, #0; mov r8, r0; mov r9, r0; mov r2, r11",
                "3: ldm r2!, {{r6, r7}}",
                "ldrsb r0, [r3, r6]; ldrsb r1, [r4, r7]",
                "add r0, r10; muls r0, r1, r0; add r8, r0",
                "adds r6, #1; adds r7, #1",
                "ldrsb r0, [r3, r6]; ldrsb r1, [r4, r7]",
                "add r0, r10; muls r0, r1, r0; add r9, r0",
                "cmp r2, r5",
                "bne 3b",
                "mov r0, r8; mov r1, r9; mov r2, r12",
                "stm r2!, {{r0, r1}}",
                "mov r12, r2",
                "adds r3, #2; adds r4, #2",
                "cmp r2, lr",
                "bne 2b",
                "pop {{r6, r7}}",
                inout("r0") acc => _,
                inout("r1") channels << 16 | usize::from(-taps.zero as u16) => _,
                inout("r2") list.start => _,
                inout("r3") taps.inputs => _,
                inout("r4") taps.weights => _,
                in("r5") list.end,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
            );
        }
    }
}
