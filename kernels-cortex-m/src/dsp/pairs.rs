//! Operations on each pair of quantized values, for the multipliers that models have. Any other
//! goes to the portable kernel.
//!
//! Each loop keeps all its constants in registers:
//!
//! ```text
//! r0-r8   its own         r9-r11  the result's fraction, shift and zero point
//! r12, lr values
//! ```

use core::arch::asm;

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, QOperation, QPair};

use super::bytes::{clamp, minus_twice};
use super::requantize::{multiply, narrow};

/// Runs a loop with nine words of its own in r0-r8, and the three of the result after them.
macro_rules! with_words {
    ([$($own:expr),*], $result:expr, $($body:expr),*) => {{
        let words: [usize; 12] = [$($own as usize,)* $result[0], $result[1], $result[2]];
        asm!(
            "push {{r6, r7}}",
            "ldm r0, {{r0-r11}}",
            $($body,)*
            "pop {{r6, r7}}",
            inout("r0") &words => _,
            out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _, out("r8") _,
            out("r9") _, out("r10") _, out("r11") _, out("r12") _, out("lr") _,
        )
    }};
}

/// Requantizes the result in `$x`.
macro_rules! finish {
    ($x:literal) => {
        concat!(multiply!($x, "r9"), narrow!($x, "r10", "r11"))
    };
}

/// The words for `finish!`, if the multiplier is a usual one.
#[inline(always)]
fn result_words(pair: &QPair) -> Option<[usize; 3]> {
    let Multiplier { fraction: fraction @ 0x4000_0000.., left: 0, right: right @ 1..32 } =
        pair.output
    else {
        return None;
    };
    let zero = 2 * isize::from(pair.output_stage.zero) + 1;
    Some([2 * fraction as usize, usize::from(right) - 1, zero as usize])
}

/// Gives `kernel` the ends of both sides at their common length, that length, which is not 0, and
/// the words of the result. Then it clamps.
#[inline(always)]
fn clamped(
    pair: &QPair,
    left: &mut [i8],
    right: &[i8],
    kernel: impl FnOnce([*mut i8; 2], usize, [usize; 3]) -> Option<()>,
) -> Option<()> {
    let length = left.len().min(right.len());
    let left = left.get_mut(..length).filter(|left| !left.is_empty())?;
    let ends = [left.as_mut_ptr(), right.as_ptr().cast_mut()].map(|it| it.wrapping_add(length));
    kernel(ends, length, result_words(pair)?)?;
    if pair.output_stage.clamps() {
        clamp(left, pair.output_stage);
    }
    Some(())
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    if sum::<false>(pair, left, right).is_none() {
        portable::qadd(pair, left, right)
    }
}

/// See [`Kernels::qbinary`](qmote_kernels::Kernels::qbinary).
pub fn binary(operation: QOperation, pair: &QPair, left: &mut [i8], right: &[i8]) {
    let in_words = left.len().min(right.len()) & !3;
    let words = left.get_mut(..in_words).unwrap_or_default();
    let done = match operation {
        QOperation::Mul => product(pair, words, right).map(|()| in_words),
        QOperation::Min => extreme::<false>(words, right).map(|()| in_words),
        QOperation::Max => extreme::<true>(words, right).map(|()| in_words),
        QOperation::Sub => sum::<true>(pair, left, right).map(|()| left.len()),
        QOperation::PRelu => prelu(pair, left, right).map(|()| left.len()),
        QOperation::SquaredDifference | QOperation::Div => None,
    };
    let rest = done.unwrap_or(0)..;
    if let (Some(left @ [_, ..]), Some(right)) = (left.get_mut(rest.clone()), right.get(rest)) {
        portable::qbinary(operation, pair, left, right)
    }
}

/// A sum or a difference. The common scale is twice the larger one, so that *coarse* side is only
/// shifted. The *fine* side is rounded twice, with the half for the second added in the first.
///
/// ```text
/// r0-r2  the ends of both sides and of the results     r4-r7  the fine side's zero point, half,
/// r3     the index, from below 0                              fraction and shift
///                                                      r8     the coarse side's zero point
/// ```
#[inline(always)]
fn sum<const SUBTRACTS: bool>(pair: &QPair, left: &mut [i8], right: &[i8]) -> Option<()> {
    const HALF: Multiplier = Multiplier { fraction: 1 << 30, left: 20, right: 0 };
    let is_left_coarse = pair.inputs[0] == HALF;
    let [coarse, fine] = if is_left_coarse { [0, 1] } else { [1, 0] };
    let (fraction, shift) = match (pair.inputs[coarse], pair.inputs[fine]) {
        // The loop needs a shift, and this fraction changes no value.
        (HALF, HALF) => (i32::MAX, 1),
        (HALF, Multiplier { fraction, left: 20, right: right @ 1..32 }) => (fraction, right),
        _ => return None,
    };
    clamped(pair, left, right, |ends, length, result| {
        macro_rules! each {
            ($combine:literal) => {
                with_words!(
                    [
                        ends[coarse],
                        ends[fine],
                        ends[0],
                        length.wrapping_neg(),
                        -i32::from(pair.zeros[fine]) << 21,
                        1_u32 << (shift - 1),
                        fraction,
                        shift,
                        pair.zeros[coarse]
                    ],
                    result,
                    "2: ldrsb r12, [r1, r3]",
                    "add r12, r4, r12, lsl #21",
                    "add lr, r5, r12, asr #31; smmlar r12, r12, r6, lr; asr r12, r7",
                    "ldrsb lr, [r0, r3]",
                    "sub lr, r8",
                    concat!($combine, " r12, r12, lr, lsl #19"),
                    finish!("r12"),
                    "strb r12, [r2, r3]",
                    "adds r3, #1",
                    "bne 2b"
                )
            };
        }
        // SAFETY: the index runs over the `length` values before each end. Only the left side is
        // written, and r6 and r7 are saved.
        unsafe {
            match (SUBTRACTS, is_left_coarse) {
                (false, _) => each!("add"),
                (true, true) => each!("rsb"),
                (true, false) => each!("sub"),
            }
        }
        Some(())
    })
}

/// A product, four values at a time. `left` is whole words.
///
/// ```text
/// r0, r1  both sides      r2  the end of the left      r3, r4  minus their zero points, twice
/// ```
#[inline(always)]
fn product(pair: &QPair, left: &mut [i8], right: &[i8]) -> Option<()> {
    clamped(pair, left, right, |ends, length, result| {
        let [left, right] = ends.map(|end| end.wrapping_sub(length));
        let zeros = pair.zeros.map(minus_twice);
        length.is_multiple_of(4).then_some(())?;
        // SAFETY: both sides have that many words, which `ldr` reads at any alignment. Only the
        // left one is written, and r6 and r7 are saved.
        unsafe {
            with_words!(
                [left, right, ends[0], zeros[0], zeros[1], 0, 0, 0, 0],
                result,
                "2: ldr r6, [r0]; ldr r8, [r1], #4",
                "sxtab16 r5, r3, r6; sxtab16 r6, r3, r6, ror #8",
                "sxtab16 r7, r4, r8; sxtab16 r8, r4, r8, ror #8",
                "smulbb r12, r5, r7; smulbb lr, r6, r8; smultt r5, r5, r7; smultt r6, r6, r8",
                finish!("r12"),
                finish!("lr"),
                finish!("r5"),
                finish!("r6"),
                "strb lr, [r0, #1]; strb r5, [r0, #2]; strb r6, [r0, #3]; strb r12, [r0], #4",
                "cmp r0, r2",
                "bne 2b"
            )
        };
        Some(())
    })
}

/// A value that is not negative needs no care for its sign, so one addend holds both the half to
/// round by and the zero point.
///
/// ```text
/// r0, r1  the ends of both sides     r3, r4  their zero points
/// r2      the index, from below 0    r5-r8   the left shift, fraction, addend and right shift
/// ```
#[inline(always)]
fn prelu(pair: &QPair, left: &mut [i8], right: &[i8]) -> Option<()> {
    let Multiplier { fraction, left: up @ ..16, right: down @ ..16 } = pair.inputs[0] else {
        return None;
    };
    let addend = (1 << down >> 1) + (i32::from(pair.output_stage.zero) << down);
    clamped(pair, left, right, |[left, right], length, result| {
        let index = length.wrapping_neg();
        // SAFETY: the index runs over the `length` values before each end. Only the left side is
        // written, and r6 and r7 are saved.
        unsafe {
            with_words!(
                [left, right, index, pair.zeros[0], pair.zeros[1], up + 1, fraction, addend, down],
                result,
                "2: ldrsb r12, [r0, r2]",
                "subs r12, r3",
                "bmi 3f",
                "lsl r12, r5; smmlar r12, r12, r6, r7; asr r12, r8; ssat r12, #8, r12",
                "strb r12, [r0, r2]",
                "adds r2, #1",
                "bne 2b",
                "b 4f",
                "3: ldrsb lr, [r1, r2]",
                "sub lr, r4; mul r12, r12, lr",
                finish!("r12"),
                "strb r12, [r0, r2]",
                "adds r2, #1",
                "bne 2b",
                "4:"
            )
        };
        Some(())
    })
}

/// The larger or the smaller of each pair in the whole words of `left`.
#[inline(always)]
fn extreme<const IS_MAX: bool>(left: &mut [i8], right: &[i8]) -> Option<()> {
    let words = Some(left.len().min(right.len()) / 4).filter(|&words| words > 0)?;
    // SAFETY: both slices have that many words; `ldr` and `str` take any alignment.
    unsafe {
        asm!(
            "2: ldr {b}, [{right}], #4; ldr {a}, [{left}]",
            "ssub8 {difference}, {a}, {b}",
            ".if {is_max}; sel {a}, {a}, {b}; .else; sel {a}, {b}, {a}; .endif",
            "str {a}, [{left}], #4",
            "subs {words}, #1",
            "bne 2b",
            is_max = const IS_MAX as u8,
            left = inout(reg) left.as_mut_ptr() => _,
            right = inout(reg) right.as_ptr() => _,
            words = inout(reg) words => _,
            a = out(reg) _,
            b = out(reg) _,
            difference = out(reg) _,
            options(nostack),
        );
    }
    Some(())
}
