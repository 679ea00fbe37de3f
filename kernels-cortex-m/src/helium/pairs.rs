//! Operations on each pair of quantized values.
//!
//! ```text
//! q0  left input, then accs    q2  right input    q3-q5   each multiplier's right shift, negated
//! q1  scratch                                     q6, q7  the lowest and the highest step
//! ```

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, QOperation, QPair};

use super::quantized::away_from_zero;

/// Applies to `$x` the multiplier whose left shift and fraction are the words at `$offset`.
macro_rules! multiply {
    ($x:literal, $offset:literal, $right:literal) => {
        concat!(
            concat!("ldrd r2, r3, [{words}, #", $offset, "]\n"),
            concat!("vshl.s32 ", $x, ", r2\n"),
            concat!("vqrdmulh.s32 ", $x, ", ", $x, ", r3\n"),
            away_from_zero!($x, $right),
            concat!("vrshl.s32 ", $x, ", ", $x, ", ", $right, "\n"),
        )
    };
}

/// Replaces each left value by the steps that `$body` leaves in q0.
macro_rules! each_pair {
    ($pair:ident, $left:ident, $right:ident, $($body:expr),*) => {
        vector_asm!(
            "ldr r2, [{words}, #8]; vdup.32 q3, r2",
            "ldr r2, [{words}, #20]; vdup.32 q4, r2",
            "ldr r2, [{words}, #32]; vdup.32 q5, r2",
            "ldrd r2, r3, [{words}, #36]; vdup.32 q6, r2; vdup.32 q7, r3",
            "wlstp.32 lr, {length}, 3f",
            "2: vldrb.s32 q0, [r0]",
            "vsub.i32 q0, q0, {left_zero}",
            "vldrb.s32 q2, [r1], #4",
            "vsub.i32 q2, q2, {right_zero}",
            $($body,)*
            "vmax.s32 q0, q0, q6; vmin.s32 q0, q0, q7",
            "vadd.i32 q0, q0, {zero}",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            words = in(reg) &words($pair),
            length = in(reg) $left.len().min($right.len()),
            left_zero = in(reg) i32::from($pair.zeros[0]),
            right_zero = in(reg) i32::from($pair.zeros[1]),
            zero = in(reg) i32::from($pair.output_stage.zero),
            inout("r0") $left.as_mut_ptr() => _,
            inout("r1") $right.as_ptr() => _,
            out("r2") _, out("r3") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        )
    };
}

/// Brings both sides to their common scale, and requantizes what `$combine` makes of them.
macro_rules! scaled {
    ($combine:literal) => {
        concat!(
            multiply!("q0", 0, "q3"),
            multiply!("q2", 12, "q4"),
            concat!($combine, " q0, q0, q2\n"),
            multiply!("q0", 24, "q5"),
        )
    };
}

/// Replaces each left value by the result of `$pick` on it and the right one.
macro_rules! extreme {
    ($left:ident, $right:ident, $pick:literal) => {
        vector_asm!(
            "wlstp.8 lr, {length}, 3f",
            "2: vldrb.8 q0, [{right}], #16",
            "vldrb.8 q1, [{left}]",
            concat!($pick, " q0, q0, q1"),
            "vstrb.8 q0, [{left}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) $left.len().min($right.len()),
            left = inout(reg) $left.as_mut_ptr() => _,
            right = inout(reg) $right.as_ptr() => _,
        )
    };
}

#[inline(always)]
fn words(pair: &QPair) -> [[i32; 3]; 4] {
    let words = |by: Multiplier| [i32::from(by.left % 32), by.fraction, -i32::from(by.right % 32)];
    [words(pair.inputs[0]), words(pair.inputs[1]), words(pair.output), pair.output_stage.steps()]
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe { each_pair!(pair, left, right, scaled!("vadd.i32")) }
}

/// See [`Kernels::qbinary`](qmote_kernels::Kernels::qbinary).
pub fn binary(operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
    // SAFETY: predication stops each loop at the end of the shorter slice.
    unsafe {
        match operation {
            QOperation::Sub => each_pair!(pair, left, right, scaled!("vsub.i32")),
            QOperation::Mul => {
                each_pair!(pair, left, right, "vmul.i32 q0, q0, q2", multiply!("q0", 24, "q5"))
            }
            // Both multipliers leave 0 as it is, so the two sides of it can be added.
            QOperation::PRelu => each_pair!(
                pair,
                left,
                right,
                "vmov.i32 q4, #0; vmin.s32 q1, q0, q4; vmax.s32 q0, q0, q4",
                "vmul.i32 q2, q2, q1",
                multiply!("q0", 0, "q3"),
                multiply!("q2", 24, "q5"),
                "vadd.i32 q0, q0, q2"
            ),
            QOperation::Min => extreme!(left, right, "vmin.s8"),
            QOperation::Max => extreme!(left, right, "vmax.s8"),
            QOperation::SquaredDifference | QOperation::Div => {
                portable::qbinary(operation, pair, left, right)
            }
        }
    }
}
