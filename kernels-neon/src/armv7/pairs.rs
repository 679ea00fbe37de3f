//! Operations on each pair of quantized values, eight at a time.
//!
//! ```text
//! r1  left    r2  right    r3  blocks
//! q0, q1  results    q2, q3  scratch    q4  the output's zero point    d10, d11  its two ends
//! d12, d13  the inputs' zero points     q7..q15  the multipliers of both inputs and the output
//! ```

use qmote_kernels::portable;
use qmote_kernels::quantized::{QOperation, QPair};

use super::Neon;
use super::requantize::{narrow, scale};
use super::routine::{each, routine, splat, times};
use crate::assembly::{lines, op};

/// A [`QPair`] in the order that it is loaded.
#[repr(C)]
struct Terms {
    zero: [i16; 8],
    /// The lowest and the highest output, and the two zero points.
    bytes: [[i8; 8]; 4],
    /// For each input and the output: the fraction, the right shift negated, and the left shift.
    multipliers: [[i32; 3]; 3],
}

type Routine =
    unsafe extern "C" fn(terms: &Terms, left: *mut [i8; 8], right: *const [i8; 8], count: usize);

/// Runs `routine` on the whole blocks, and returns the rest of both sides.
fn in_blocks<'a>(
    _: Neon,
    routine: Routine,
    pair: &QPair,
    left: &'a mut [i8],
    right: &'a [i8],
) -> (&'a mut [i8], &'a [i8]) {
    let (QPair { zeros, inputs, output, output_stage: stage }, length) =
        (*pair, left.len().min(right.len()));
    let terms = Terms {
        zero: [stage.zero; 8],
        bytes: [stage.low, stage.high, zeros[0] as i8, zeros[1] as i8].map(|byte| [byte; 8]),
        multipliers: [inputs[0], inputs[1], output]
            .map(|it| [it.fraction, -i32::from(it.right), it.left.into()]),
    };
    let ((left, left_rest), (right, right_rest)) =
        (left[..length].as_chunks_mut(), right[..length].as_chunks());
    // SAFETY: the token proves NEON, and both sides have that many blocks.
    unsafe { routine(&terms, left.as_mut_ptr(), right.as_ptr(), left.len()) };
    (left_rest, right_rest)
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
pub fn add(neon: Neon, pair: &QPair, left: &mut [i8], right: &[i8]) {
    let (left, right) = in_blocks(neon, at_common_scale::<false, false>, pair, left, right);
    portable::qadd(pair, left, right);
}

/// See [`Kernels::qbinary`](qmote_kernels::Kernels::qbinary).
pub fn binary(neon: Neon, operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
    let routine: Routine = match operation {
        QOperation::Sub => at_common_scale::<true, false>,
        QOperation::SquaredDifference => at_common_scale::<true, true>,
        QOperation::Mul => multiply::<false>,
        QOperation::PRelu => multiply::<true>,
        QOperation::Min => extreme::<false>,
        QOperation::Max => extreme::<true>,
        QOperation::Div => return portable::qbinary(operation, pair, left, right),
    };
    let (left, right) = in_blocks(neon, routine, pair, left, right);
    portable::qbinary(operation, pair, left, right);
}

/// Loads the terms, and runs the body for each block, whose result it leaves in d0.
macro_rules! each_block {
    ($($body:expr),* $(,)?) => {
        lines!(
            "vpush {{d8-d15}}",
            "vldm r0!, {{d8-d13}}",
            splat!("r0" => 14 15, 16 17, 18 19, 20 21, 22 23, 24 25, 26 27, 28 29, 30 31),
            times!("r3", $($body,)* "vst1.8 {{d0}}, [r1]!"),
            "vpop {{d8-d15}}",
        )
    };
}

macro_rules! requantize {
    ($fraction:literal $right:literal $left:literal) => {
        lines!(
            scale!((0, 2, $fraction $right $left) (1, 3, $fraction $right $left)),
            narrow!([0 1] = [0 1], 4, 10 11),
        )
    };
}

/// The registers leave room to scale only half of the right side at a time, in q2.
macro_rules! merge_right {
    ($sum:literal, $lanes:literal) => {
        lines!(
            "vld1.8 {{d4}}, [r2]",
            "vsubl.s8 q2, d4, d13",
            op!("vmovl.s16 q2, ", $lanes),
            scale!((2, 3, 10 11 12)),
            ".if {subtracts}",
            op!("vsub.i32 ", $sum, ", ", $sum, ", q2"),
            ".else",
            op!("vadd.i32 ", $sum, ", ", $sum, ", q2"),
            ".endif",
        )
    };
}

#[unsafe(naked)]
unsafe extern "C" fn at_common_scale<const SUBTRACTS: bool, const SQUARES: bool>(
    terms: &Terms,
    left: *mut [i8; 8],
    right: *const [i8; 8],
    count: usize,
) {
    routine!("neon", subtracts = SUBTRACTS as u8, squares = SQUARES as u8;
        each_block!(
            "vld1.8 {{d2}}, [r1]",
            "vsubl.s8 q1, d2, d12",
            "vmovl.s16 q0, d2",
            "vmovl.s16 q1, d3",
            scale!((0, 2, 7 8 9) (1, 3, 7 8 9)),
            merge_right!("q0", "d4"),
            merge_right!("q1", "d5"),
            "add r2, r2, #8",
            ".if {squares}",
            each!("vmul.i32", [0 1], [0 1]),
            // The square is cut to what the shift to the left does not wrap.
            each!("vqshl.s32", [0 1], "q15"),
            "vneg.s32 q2, q15",
            each!("vshl.s32", [0 1], "q2"),
            ".endif",
            requantize!(13 14 15),
        ),
    )
}

/// The second multiplier is not used, so q10..q12 hold the left values, and both less their zeros.
#[unsafe(naked)]
unsafe extern "C" fn multiply<const PRELU: bool>(
    terms: &Terms,
    left: *mut [i8; 8],
    right: *const [i8; 8],
    count: usize,
) {
    routine!("neon", prelu = PRELU as u8;
        each_block!(
            "vld1.8 {{d20}}, [r1]",
            "vld1.8 {{d22}}, [r2]!",
            "vsubl.s8 q12, d20, d12",
            "vsubl.s8 q11, d22, d13",
            "vmull.s16 q0, d24, d22",
            "vmull.s16 q1, d25, d23",
            requantize!(13 14 15),
            ".if {prelu}",
            "vmov d21, d0",
            "vmovl.s16 q0, d24",
            "vmovl.s16 q1, d25",
            "vcgt.s8 d20, d12, d20",
            requantize!(7 8 9),
            "vbit d0, d21, d20",
            ".endif",
        ),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn extreme<const LARGEST: bool>(
    terms: &Terms,
    left: *mut [i8; 8],
    right: *const [i8; 8],
    count: usize,
) {
    routine!("neon", largest = LARGEST as u8;
        times!("r3",
            "vld1.8 {{d0}}, [r1]",
            "vld1.8 {{d1}}, [r2]!",
            ".if {largest}",
            "vmax.s8 d0, d0, d1",
            ".else",
            "vmin.s8 d0, d0, d1",
            ".endif",
            "vst1.8 {{d0}}, [r1]!",
        ),
    )
}
