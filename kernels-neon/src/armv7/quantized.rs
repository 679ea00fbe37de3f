//! Statically quantized layers, eight columns or channels at a time.
//!
//! ```text
//! q0, q1  accs        q4        the output's zero point    q10, q11  fractions
//! q2, q3  operands    d10, d11  its two ends               q12, q13  shifts to the left
//! q8, q9  the bias    d12, d13  the inputs' zero points    q14, q15  those to the right, negated
//! ```

use qmote_kernels::quantized::{OutputStage, QDepthwise, QPair, Requantization};
use qmote_kernels::strips::{self, Acc, Run};
use qmote_kernels::{Matrix, MatrixMut, portable};

use super::Neon;
use super::routine::{clear, each, routine, splat, times};
use crate::assembly::{lines, op};

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
pub fn requantize(_: Neon, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
    // SAFETY: the token proves NEON, and a strip is valid during its call.
    strips::requantize(acc, by, output, |strip| unsafe { requantize_strip(strip) })
}

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise).
pub fn depthwise(_: Neon, convolution: &QDepthwise, output: &mut [i8]) {
    // SAFETY: the token proves NEON, and a run is valid during its call.
    strips::depthwise(convolution, output, |run| unsafe { convolve(run) })
}

/// A [`QPair`] in the order that it is loaded.
#[repr(C)]
struct Addition {
    output_stage: OutputStage,
    zeros: [i16; 2],
    /// For each input and the output: the fraction, the left shift, and the right one negated.
    multipliers: [[i32; 3]; 3],
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
pub fn add(_: Neon, pair: &QPair, left: &mut [i8], right: &[i8]) {
    let multipliers = [pair.inputs[0], pair.inputs[1], pair.output];
    let multipliers = multipliers.map(|it| [it.fraction, it.left.into(), -i32::from(it.right)]);
    let addition = Addition { output_stage: pair.output_stage, zeros: pair.zeros, multipliers };
    let length = left.len().min(right.len());
    let (left, left_rest) = left[..length].as_chunks_mut();
    let (right, right_rest) = right[..length].as_chunks();
    // SAFETY: the token proves NEON, and both sides have that many blocks.
    unsafe { add_blocks(&addition, left.as_mut_ptr(), right.as_ptr(), left.len()) };
    portable::qadd(pair, left_rest, right_rest);
}

/// Loads the `OutputStage` at r0, and advances r0.
macro_rules! output_stage {
    () => {
        lines!(
            "vld1.16 {{d8[], d9[]}}, [r0]!",
            "vld1.8 {{d10[]}}, [r0]!",
            "vld1.8 {{d11[]}}, [r0]!",
        )
    };
}

/// Loads the `Finish` at r0, and advances r0. r1 is then the count, r2 the output, r3 its stride.
macro_rules! finish {
    () => {
        lines!(
            "ldm r0!, {{r1-r3}}",
            "vld1.32 {{d16-d19}}, [r1]",
            "vld1.32 {{d20-d23}}, [r2]",
            "vld1.8 {{d0}}, [r3]",
            "vmovl.s8 q0, d0",
            "vmovl.s16 q14, d0",
            "vmovl.s16 q15, d1",
            clear!(0),
            each!("vmax.s32", [12 13], [14 15], "q0"),
            each!("vmin.s32", [14 15], "q0"),
            output_stage!(),
            "ldm r0!, {{r1-r3}}",
        )
    };
}

/// `Multiplier::apply` on two registers, with two others as scratch. `vrshl` rounds halves up, so 1
/// is first taken from what is negative and will be shifted.
macro_rules! scale {
    ([$a:literal $b:literal] scratch [$c:literal $d:literal], $fractions:tt, $left:tt, $right:tt) => {
        lines!(
            each!("vshl.s32", [$a $b], $left),
            each!("vqrdmulh.s32", [$a $b], $fractions),
            each!("vand", [$c $d], [$a $b], $right),
            op!("vsra.s32 q", $a, ", q", $c, ", #31"),
            op!("vsra.s32 q", $b, ", q", $d, ", #31"),
            each!("vrshl.s32", [$a $b], $right),
        )
    };
}

/// `OutputStage::apply` from q0 and q1 to d0.
macro_rules! narrow {
    () => {
        lines!(
            "vqmovn.s32 d0, q0",
            "vqmovn.s32 d1, q1",
            "vqadd.s16 q0, q0, q4",
            "vqmovn.s16 d0, q0",
            "vmax.s8 d0, d0, d10",
            "vmin.s8 d0, d0, d11",
        )
    };
}

/// Stores the values of the accumulators in q0 and q1, and advances the output.
macro_rules! store {
    () => {
        lines!(
            scale!([0 1] scratch [2 3], [10 11], [12 13], [14 15]),
            narrow!(),
            "vst1.8 {{d0}}, [r2], r3",
        )
    };
}

/// # Safety
///
/// The CPU has NEON. The rows of the strip are readable, and its outputs writable.
#[unsafe(naked)]
pub unsafe extern "C" fn requantize_strip(strip: &Acc) {
    routine!("neon";
        "vpush {{d8-d11}}",
        finish!(),
        "ldm r0, {{r0, r12}}",
        times!("r1", "vld1.32 {{d0-d3}}, [r0], r12", each!("vadd.i32", [0 1], [8 9]), store!()),
        "vpop {{d8-d11}}",
    )
}

/// r4 is the pixel's input, r5 and r6 those of the line of taps and its weights, and r7 counts the
/// lines. r8 and r10 are those of the tap, r12 counts taps, and lr is the distance between two.
#[unsafe(naked)]
unsafe extern "C" fn convolve(run: &Run) {
    routine!("neon";
        "push {{r4-r8, r10, lr}}",
        "vpush {{d8-d12}}",
        finish!(),
        // The rest of the run stays at r0: the zero point, the input, the weights, two counts of
        // taps, three strides, and the distance between lines of weights.
        "vld1.8 {{d12[]}}, [r0]",
        "ldr r4, [r0, #4]",
        "ldr lr, [r0, #24]",
        "6:",
        "vmov q0, q8",
        "vmov q1, q9",
        "mov r5, r4",
        "ldrd r6, r7, [r0, #8]",
        "cmp r7, #0",
        "beq 8f",
        "7:",
        "mov r8, r5",
        "mov r10, r6",
        "ldr r12, [r0, #16]",
        times!("r12",
            "vld1.8 {{d4}}, [r8], lr",
            "vld1.8 {{d6}}, [r10], r3",
            "vsubl.s8 q2, d4, d12",
            "vmovl.s8 q3, d6",
            "vmlal.s16 q0, d4, d6",
            "vmlal.s16 q1, d5, d7",
        ),
        "ldr r8, [r0, #20]",
        "ldr r10, [r0, #32]",
        "add r5, r5, r8",
        "add r6, r6, r10",
        "subs r7, r7, #1",
        "bne 7b",
        "8:",
        "ldr r8, [r0, #28]",
        store!(),
        "add r4, r4, r8",
        "subs r1, r1, #1",
        "bne 6b",
        "vpop {{d8-d12}}",
        "pop {{r4-r8, r10, lr}}",
    )
}

/// The three multipliers take q7..q15. So the left side is scaled in q0 and q1, and the right side
/// half by half in q2, with q3 as scratch.
#[unsafe(naked)]
unsafe extern "C" fn add_blocks(
    addition: &Addition,
    left: *mut [i8; 8],
    right: *const [i8; 8],
    count: usize,
) {
    macro_rules! add_right {
        ($sum:literal, $lanes:literal) => {
            lines!(
                "vld1.8 {{d4}}, [r2]",
                "vsubl.s8 q2, d4, d13",
                op!("vmovl.s16 q2, ", $lanes),
                "vshl.s32 q2, q2, q11",
                "vqrdmulh.s32 q2, q2, q10",
                "vand q3, q2, q12",
                "vsra.s32 q2, q3, #31",
                "vrshl.s32 q2, q2, q12",
                op!("vadd.i32 ", $sum, ", ", $sum, ", q2"),
            )
        };
    }
    routine!("neon";
        "vpush {{d8-d15}}",
        output_stage!(),
        "vld1.8 {{d12[]}}, [r0]",
        "add r0, r0, #2",
        "vld1.8 {{d13[]}}, [r0]",
        "add r0, r0, #2",
        splat!("r0" => 14 15, 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 31),
        times!("r3",
            "vld1.8 {{d2}}, [r1]",
            "vsubl.s8 q1, d2, d12",
            "vmovl.s16 q0, d2",
            "vmovl.s16 q1, d3",
            scale!([0 1] scratch [2 3], "q7", "q8", "q9"),
            add_right!("q0", "d4"),
            add_right!("q1", "d5"),
            "add r2, r2, #8",
            scale!([0 1] scratch [2 3], "q13", "q14", "q15"),
            narrow!(),
            "vst1.8 {{d0}}, [r1]!",
        ),
        "vpop {{d8-d15}}",
    )
}
