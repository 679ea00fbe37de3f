//! The portable set on Cortex-M0, M0+ and M23, with an inner loop of its own.
//!
//! These cores multiply only in eight registers, and a compiler spills most of the loop. Here a
//! multiply-add takes four instructions, and weights come a word at a time:
//!
//! ```text
//! r0-r3   four input, sign-extended      r8-r11  the accs of a quad
//! r4      weights                        r12     input
//! r5      a word of weights              lr      the end of the input
//! r6      one weight, then its product   r7      the distance between groups
//! ```

mod add;
mod quantized;
mod requantize;
mod tile;

use core::arch::asm;
use core::slice;

use qmote_kernels::board::gemm::{self, Operands, Pieces, Quad};
use qmote_kernels::quantized::QPair;
use qmote_kernels::{Detect, Int8Gemm, Kernels, Layout, MatrixMut, Pooled, portable};

/// The `portable` kernel set of a core with only the 16-bit instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thumb1(());

impl Detect for Thumb1 {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Self(()).name(), Some(Self(())));
    }
}

impl Kernels for Thumb1 {
    fn name(self) -> &'static str {
        "portable"
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm::<Self>(gemm, output)
    }

    qmote_kernels::board_kernels!();

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        add::add(pair, left, right)
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
        portable::sum_pool_i8(windows, bias, output, add::accumulate)
    }
}

impl Pieces for Thumb1 {
    #[inline(never)]
    unsafe fn accumulate_row(operands: Operands, acc: &mut [Quad]) {
        let layout = operands.weights.layout;
        if layout == Layout::Nr4Kr16 || !operands.aligned() {
            return gemm::accumulate_any(operands, acc);
        }
        let ((words, last), stride) = (operands.words(), 4 * layout.panel_columns());
        for (index, quad) in acc.iter_mut().enumerate() {
            let weights = operands.quad(index);
            *quad = [0; 4];
            // SAFETY: the quad has an aligned group for each word of values, whole or not.
            unsafe {
                accumulate(quad, words, weights, stride);
                if let Some(last) = &last {
                    accumulate(
                        quad,
                        slice::from_ref(last),
                        weights.add(words.len() * stride),
                        stride,
                    );
                }
            }
        }
    }

    fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
        portable::finish(gemm, row, outputs)
    }
}

/// Adds the product of one value and the weight that `$extract` leaves in r6.
macro_rules! multiply_add {
    ($sum:literal, $input:literal, $extract:literal) => {
        concat!($extract, "\n muls r6, ", $input, ", r6\n add ", $sum, ", r6\n")
    };
}

/// Adds the four products of the column whose weights are at `$offset`. One instruction extracts
/// either outer byte of a word, and `rev16` makes the inner bytes the outer ones.
macro_rules! column {
    ($sum:literal, $offset:literal) => {
        concat!(
            concat!("ldr r5, [r4, #", $offset, "]\n"),
            multiply_add!($sum, "r0", "sxtb r6, r5"),
            multiply_add!($sum, "r3", "asrs r6, r5, #24"),
            "rev16 r5, r5\n",
            multiply_add!($sum, "r1", "sxtb r6, r5"),
            multiply_add!($sum, "r2", "asrs r6, r5, #24"),
        )
    };
}

/// Adds the products of `words` with as many groups.
///
/// # Safety
///
/// `weights` is 4-aligned, with 16 readable bytes every `stride` for each of `words`.
#[inline(never)]
unsafe fn accumulate(quad: &mut Quad, words: &[[i8; 4]], weights: *const i8, stride: usize) {
    if words.is_empty() {
        return;
    }
    let inputs = words.as_ptr_range();
    // SAFETY: the loop reads `words` and an aligned group for each, and updates
    // `quad`. The high registers cannot be operands on this architecture, nor can r6 and r7 be
    // declared, so it saves those two itself.
    unsafe {
        asm!(
            "push {{r0, r6, r7}}",
            "mov r12, r1",
            "mov lr, r2",
            "movs r7, r3",
            "ldm r0, {{r0-r3}}",
            "mov r8, r0; mov r9, r1; mov r10, r2; mov r11, r3",
            "2:",
            // A row may start at any address, so values come a byte at a time.
            "mov r5, r12",
            "movs r0, #0; ldrsb r0, [r5, r0]",
            "movs r1, #1; ldrsb r1, [r5, r1]",
            "movs r2, #2; ldrsb r2, [r5, r2]",
            "movs r3, #3; ldrsb r3, [r5, r3]",
            "adds r5, #4",
            "mov r12, r5",
            column!("r8", 0),
            column!("r9", 4),
            column!("r10", 8),
            column!("r11", 12),
            "adds r4, r4, r7",
            "cmp r12, lr",
            "bne 2b",
            "mov r0, r8; mov r1, r9; mov r2, r10; mov r3, r11",
            "pop {{r4, r6, r7}}",
            "stm r4!, {{r0-r3}}",
            inout("r0") quad.as_mut_ptr() => _,
            inout("r1") inputs.start => _,
            inout("r2") inputs.end => _,
            inout("r3") stride => _,
            inout("r4") weights => _,
            out("r5") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("r12") _, out("lr") _,
        );
    }
}
