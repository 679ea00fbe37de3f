//! One row by four columns: dense layers, dynamic GEMMs, and the rows that fill no tile.

use core::arch::asm;
use core::slice;

use qmote_kernels::Layout;
use qmote_kernels::board::gemm::{self, Operands, Quad};

/// See [`Pieces::accumulate_row`](gemm::Pieces::accumulate_row), also for what makes it safe.
#[inline(never)]
pub unsafe fn accumulate(operands: Operands, acc: &mut [Quad]) {
    let layout = operands.weights.layout;
    if layout == Layout::Nr4Kr16 {
        return gemm::accumulate_any(operands, acc);
    }
    let ((words, last), stride) = (operands.words(), 4 * layout.panel_columns());
    for (index, quad) in acc.iter_mut().enumerate() {
        let weights = operands.quad(index);
        *quad = [0; 4];
        // SAFETY: the depth is padded, so the quad has a group for each word, whole or not.
        unsafe {
            add_groups(quad, words, weights, stride);
            if let Some(last) = &last {
                add_groups(quad, slice::from_ref(last), weights.add(words.len() * stride), stride);
            }
        }
    }
}

/// Adds the four products of the column whose weights are at `$offset`.
macro_rules! column {
    ($sum:literal, $offset:literal) => {
        concat!(
            concat!("lb t0, ", $offset, "({weights}); lb t1, ", $offset, " + 1({weights})\n"),
            concat!("lb t2, ", $offset, " + 2({weights}); lb t3, ", $offset, " + 3({weights})\n"),
            "mul t0, t0, a4; mul t1, t1, a5; mul t2, t2, a6; mul t3, t3, a7\n",
            concat!(".irp term, t0, t1, t2, t3; add ", $sum, ", ", $sum, ", \\term; .endr\n"),
        )
    };
}

/// Adds the products of `words` with as many groups.
///
/// # Safety
///
/// There are 16 readable weights every `stride` for each of `words`.
#[inline(never)]
unsafe fn add_groups([a, b, c, d]: &mut Quad, words: &[[i8; 4]], weights: *const i8, stride: usize) {
    let inputs = words.as_ptr_range();
    // SAFETY: the loop reads `words`, and a group for each.
    unsafe {
        asm!(
            "beq {inputs}, {end}, 2f",
            "1: lb a4, 0({inputs}); lb a5, 1({inputs}); lb a6, 2({inputs}); lb a7, 3({inputs})",
            column!("{a}", 0),
            column!("{b}", 4),
            column!("{c}", 8),
            column!("{d}", 12),
            "addi {inputs}, {inputs}, 4; add {weights}, {weights}, {stride}; bne {inputs}, {end}, 1b",
            "2:",
            a = inout(reg) *a, b = inout(reg) *b, c = inout(reg) *c, d = inout(reg) *d,
            inputs = inout(reg) inputs.start => _,
            end = in(reg) inputs.end,
            weights = inout(reg) weights => _,
            stride = in(reg) stride,
            out("a4") _, out("a5") _, out("a6") _, out("a7") _,
            out("t0") _, out("t1") _, out("t2") _, out("t3") _,
            options(nostack, readonly),
        );
    }
}
