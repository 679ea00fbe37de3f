//! Kernels on 16-bit values, eight at a time. The portable ones take what is left of a slice.
//!
//! A GEMM stays on the int8 microkernel: `vmlal.s16` does half of what `vmlal.s8` does, so two rows
//! of bytes take as long as one row of 16-bit values would.

use qmote_kernels::int16::{Merge16, Q16Operation, Q16Pair, Requantization16};
use qmote_kernels::portable;

use super::Neon;
use super::requantize::Scales;
use super::routine::{each, routine, splat, times};

const WIDTH: usize = 8;

/// The number of whole vectors that all slices have, and of the values in those.
fn whole<const N: usize>(lengths: [usize; N]) -> (usize, usize) {
    let vectors = lengths.into_iter().min().unwrap_or(0) / WIDTH;
    (vectors, vectors * WIDTH)
}

fn rest<T>(values: &[T], done: usize) -> &[T] {
    values.get(done..).unwrap_or_default()
}

fn rest_mut<T>(values: &mut [T], done: usize) -> &mut [T] {
    values.get_mut(done..).unwrap_or_default()
}

/// See [`Kernels::split_i16`](qmote_kernels::Kernels::split_i16).
pub fn split(_: Neon, values: &[i16], [high, low]: [&mut [i8]; 2]) {
    #[unsafe(naked)]
    unsafe extern "C" fn run(values: *const i16, high: *mut i8, low: *mut i8, vectors: usize) {
        routine!("neon";
            "vmov.i8 d2, #0x80",
            times!("r3",
                "vld2.8 {{d0, d1}}, [r0]!",
                "veor d0, d0, d2",
                "vst1.8 {{d1}}, [r1]!",
                "vst1.8 {{d0}}, [r2]!",
            ),
        )
    }
    let (vectors, done) = whole([values.len(), high.len(), low.len()]);
    // SAFETY: the token proves NEON, and each slice has those vectors.
    unsafe { run(values.as_ptr(), high.as_mut_ptr(), low.as_mut_ptr(), vectors) };
    portable::split_i16(rest(values, done), [rest_mut(high, done), rest_mut(low, done)]);
}

/// See [`portable::join_bytes`].
pub fn join(_: Neon, high: &[i32], low: &mut [i32]) {
    #[unsafe(naked)]
    unsafe extern "C" fn run(high: *const i32, low: *mut i32, vectors: usize) {
        routine!("neon";
            times!("r2",
                "vld1.32 {{d0-d3}}, [r0]!",
                "vld1.32 {{d4-d7}}, [r1]",
                each!("vshl.i32", [0 1], "#8"),
                each!("vadd.i32", [0 1], [2 3]),
                "vst1.32 {{d0-d3}}, [r1]!",
            ),
        )
    }
    let (vectors, done) = whole([high.len(), low.len()]);
    // SAFETY: the token proves NEON, and both slices have those vectors.
    unsafe { run(high.as_ptr(), low.as_mut_ptr(), vectors) };
    portable::join_bytes(rest(high, done), rest_mut(low, done));
}

/// Narrows q0 and q1 to q0, and clamps that between q14 and q15.
macro_rules! clamp {
    () => {
        "vqmovn.s32 d0, q0\n vqmovn.s32 d1, q1\n vmax.s16 q0, q0, q14\n vmin.s16 q0, q0, q15"
    };
}

/// See [`portable::requantize_row_i16`].
pub fn requantize_row(_: Neon, acc: &[i32], by: &Requantization16, output: &mut [i16]) {
    /// The two ends, each twice, then the bias, the fractions and the shifts.
    #[repr(C)]
    struct Columns([[i16; 2]; 2], *const i32, *const i32, *const i8);

    #[unsafe(naked)]
    unsafe extern "C" fn run(by: &Columns, acc: *const i32, output: *mut i16, vectors: usize) {
        routine!("neon";
            "push {{r4}}",
            splat!("r0" => 28 29, 30 31),
            "ldm r0, {{r0, r4, r12}}",
            times!("r3",
                "vld1.32 {{d0-d3}}, [r1]!",
                "vld1.32 {{d4-d7}}, [r0]!",
                "vld1.8 {{d20}}, [r12]!",
                "vld1.32 {{d16-d19}}, [r4]!",
                "vmovl.s8 q10, d20",
                each!("vadd.i32", [0 1], [2 3]),
                "vmovl.s16 q2, d20",
                "vmovl.s16 q3, d21",
                each!("vqdmulh.s32", [0 1], [8 9]),
                each!("vrshl.s32", [0 1], [2 3]),
                clamp!(),
                "vst1.16 {{d0, d1}}, [r2]!",
            ),
            "pop {{r4}}",
        )
    }
    let (bias, fractions, shifts) = by.parts();
    let (vectors, done) = whole([acc.len(), bias.len(), output.len()]);
    let ends = by.clamp().map(|end| [end; 2]);
    let columns = Columns(ends, bias.as_ptr(), fractions.as_ptr(), shifts.as_ptr());
    // SAFETY: the token proves NEON, and each slice has those vectors.
    unsafe { run(&columns, acc.as_ptr(), output.as_mut_ptr(), vectors) };
    if let Some(by) = by.slice(done, bias.len() - done) {
        portable::requantize_row_i16(rest(acc, done), &by, rest_mut(output, done));
    }
}

/// See [`portable::tap_i16`].
#[inline(always)]
pub fn tap(_: Neon, merge: Merge16, acc: &mut [i32], values: &[i16]) {
    /// By `KIND`: 0, the maximum; 1, the sum; 2, that with weights.
    #[unsafe(naked)]
    unsafe extern "C" fn run<const KIND: u8>(_: *mut i32, _: *const i16, _: *const i8, _: usize) {
        routine!("neon", kind = KIND;
            times!("r3",
                "vld1.16 {{d4, d5}}, [r1]!",
                "vld1.32 {{d0-d3}}, [r0]",
                ".if {kind} == 0",
                "vmovl.s16 q8, d4",
                "vmovl.s16 q9, d5",
                each!("vmax.s32", [0 1], [8 9]),
                ".elseif {kind} == 1",
                "vaddw.s16 q0, q0, d4",
                "vaddw.s16 q1, q1, d5",
                ".else",
                "vld1.8 {{d6}}, [r2]!",
                "vmovl.s8 q3, d6",
                "vmlal.s16 q0, d4, d6",
                "vmlal.s16 q1, d5, d7",
                ".endif",
                "vst1.32 {{d0-d3}}, [r0]!",
            ),
        )
    }
    let (run, weights, length): (unsafe extern "C" fn(_, _, _, _), &[i8], _) = match merge {
        Merge16::Max => (run::<0>, &[], usize::MAX),
        Merge16::Sum => (run::<1>, &[], usize::MAX),
        Merge16::Weighted(weights) => (run::<2>, weights, weights.len()),
    };
    let (vectors, done) = whole([acc.len(), values.len(), length]);
    // SAFETY: the token proves NEON, and each slice that this kind reads has those vectors.
    unsafe { run(acc.as_mut_ptr(), values.as_ptr(), weights.as_ptr(), vectors) };
    if done < acc.len() {
        let later = Merge16::Weighted(rest(weights, done));
        let merge = if let Merge16::Weighted(_) = merge { later } else { merge };
        portable::tap_i16(merge, rest_mut(acc, done), rest(values, done));
    }
}

/// `Multiplier::saturating` on two q registers, with the [`Scales`] at this offset of r0.
/// Overwrites q8 to q12.
macro_rules! scale {
    ([$a:literal $b:literal], $offset:literal) => {
        $crate::assembly::lines!(
            concat!("add r12, r0, #", $offset),
            "vldm r12, {{d16-d21}}",
            each!("vqshl.s32", [$a $b], "q10"),
            each!("vqrdmulh.s32", [$a $b], "q8"),
            each!("vand", [11 12], [$a $b], "q9"),
            each!("vsra.s32", [$a $b], [11 12], "#31"),
            each!("vrshl.s32", [$a $b], "q9"),
        )
    };
}

/// See [`Kernels::q16_binary`](qmote_kernels::Kernels::q16_binary).
///
/// ```text
/// q0, q1  left      q2, q3  right      q14, q15  the lowest and the highest value
/// ```
pub fn binary(_: Neon, operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) {
    use Q16Operation::*;

    /// The two ends, each twice, then the multipliers.
    #[repr(C)]
    struct Pair([[i16; 2]; 2], [Scales<4>; 3]);

    #[unsafe(naked)]
    unsafe extern "C" fn run<const KIND: u32>(_: &Pair, _: *mut i16, _: *const i16, _: usize) {
        routine!("neon", kind = KIND, add = Add as u32, squared = SquaredDifference as u32,
                 mul = Mul as u32, prelu = PRelu as u32, min = Min as u32;
            splat!("r0" => 28 29, 30 31),
            times!("r3",
                "vld1.16 {{d2, d3}}, [r1]",
                "vld1.16 {{d6, d7}}, [r2]!",
                "vmovl.s16 q0, d2\n vmovl.s16 q1, d3",
                "vmovl.s16 q2, d6\n vmovl.s16 q3, d7",
                ".if {kind} <= {squared}",
                scale!([0 1], 0),
                scale!([2 3], 48),
                ".if {kind} == {add}",
                each!("vadd.i32", [0 1], [2 3]),
                ".else",
                each!("vsub.i32", [0 1], [2 3]),
                ".endif",
                ".if {kind} == {squared}",
                each!("vmul.i32", [0 1], [0 1]),
                ".endif",
                scale!([0 1], 96),
                ".elseif {kind} == {mul}",
                each!("vmul.i32", [0 1], [2 3]),
                scale!([0 1], 96),
                // Of the two sides of 0, one gives 0.
                ".elseif {kind} == {prelu}",
                "vmov.i32 q13, #0",
                each!("vmin.s32", [8 9], [0 1], "q13"),
                each!("vmax.s32", [0 1], "q13"),
                each!("vmul.i32", [2 3], [8 9]),
                scale!([0 1], 0),
                scale!([2 3], 96),
                each!("vorr", [0 1], [2 3]),
                ".elseif {kind} == {min}",
                each!("vmin.s32", [0 1], [2 3]),
                ".else",
                each!("vmax.s32", [0 1], [2 3]),
                ".endif",
                clamp!(),
                "vst1.16 {{d0, d1}}, [r1]!",
            ),
        )
    }
    let run = match operation {
        Add => run::<{ Add as u32 }>,
        Sub => run::<{ Sub as u32 }>,
        SquaredDifference => run::<{ SquaredDifference as u32 }>,
        Mul => run::<{ Mul as u32 }>,
        PRelu => run::<{ PRelu as u32 }>,
        Min => run::<{ Min as u32 }>,
        Max => run::<{ Max as u32 }>,
    };
    let by = Pair(pair.clamp.map(|end| [end; 2]), pair.multipliers.map(|it| Scales::new(|_| it)));
    let (vectors, done) = whole([left.len(), right.len()]);
    // SAFETY: the token proves NEON, and both slices have those vectors.
    unsafe { run(&by, left.as_mut_ptr(), right.as_ptr(), vectors) };
    portable::q16_binary(operation, pair, rest_mut(left, done), rest(right, done));
}

/// See [`Kernels::dot_i16`](qmote_kernels::Kernels::dot_i16).
pub fn dot(_: Neon, a: &[i16], b: &[i16]) -> i64 {
    #[unsafe(naked)]
    unsafe extern "C" fn run(a: *const i16, b: *const i16, vectors: usize) -> i64 {
        routine!("neon";
            "vmov.i32 q8, #0",
            times!("r2",
                "vld1.16 {{d0, d1}}, [r0]!",
                "vld1.16 {{d2, d3}}, [r1]!",
                "vmull.s16 q2, d0, d2",
                "vmull.s16 q3, d1, d3",
                "vpadal.s32 q8, q2",
                "vpadal.s32 q8, q3",
            ),
            "vadd.i64 d16, d16, d17",
            "vmov r0, r1, d16",
        )
    }
    let (vectors, done) = whole([a.len(), b.len()]);
    // SAFETY: the token proves NEON, and both slices have those vectors.
    let sum = unsafe { run(a.as_ptr(), b.as_ptr(), vectors) };
    sum + portable::dot_i16(rest(a, done), rest(b, done))
}
