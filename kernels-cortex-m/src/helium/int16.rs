//! Kernels on 16-bit values. Weights are widened as they are loaded.

use qmote_kernels::Layout;
use qmote_kernels::board::Quads;
use qmote_kernels::int16::{Merge16, Q16Operation, Q16Pair, Requantization16};

use super::Helium;
use crate::quantized::int16::Pieces16;

/// Multiplies the 16 values in two vectors by a group of each of four columns.
macro_rules! group {
    ($first:literal, $second:literal) => {
        concat!(
            ".irp sum, r0, r2, r4, r8\n",
            concat!(r"vldrb.s16 q1, [r1], #8; vmladava.s16 \sum, q1, ", $first, "\n"),
            concat!(r"vldrb.s16 q1, [r1], #8; vmladava.s16 \sum, q1, ", $second, "\n"),
            ".endr\n",
        )
    };
}

impl Pieces16 for Helium {
    const LAYOUT: Layout = Layout::Nr4Kr16;

    #[inline(always)]
    fn prepare(_: &[i16], _: usize, _: &mut [u32]) -> usize {
        1
    }

    /// The row's last group stays in registers, filled up with zeros.
    ///
    /// ```text
    /// r0, r2, r4, r8  accs      q0, q2  input      q1  weights      q3, q4  the last group
    /// r1  the next weights: a widening load takes only a low register
    /// ```
    #[inline(never)]
    unsafe fn accumulate((row, _): (&[i16], usize), _: &[u32], weights: *const i8, quads: Quads) {
        let ((acc, quads), whole) = (quads, row.len().saturating_sub(1) / 16);
        let rest = row.len() - 16 * whole;
        // SAFETY: predication stops the loads of the last group at the row's end, a panel is padded
        // to whole groups, and each turn writes one quad. The function is never inlined because it
        // overwrites the predicate register.
        unsafe {
            vector_asm!(
                "vctp.16 r0; vpst; vldrht.16 q3, [{inputs}]",
                "vctp.16 r2; vpst; vldrht.16 q4, [{inputs}, #16]",
                "2: mov {inputs}, {row}",
                "movs r0, #0; movs r2, #0; movs r4, #0; mov r8, r0",
                "wls lr, {whole}, 4f",
                "3: vldrh.16 q0, [{inputs}], #16",
                "vldrh.16 q2, [{inputs}], #16",
                group!("q0", "q2"),
                "le lr, 3b",
                "4:",
                group!("q3", "q4"),
                "stmia {acc}!, {{r0, r2, r4, r8}}",
                "cmp {acc}, {end}",
                "bne 2b",
                inputs = inout(reg) row.as_ptr().add(16 * whole) => _,
                row = in(reg) row.as_ptr(),
                whole = in(reg) whole,
                acc = inout(reg) acc => _,
                end = in(reg) acc.add(4 * quads),
                inout("r0") rest => _,
                inout("r1") weights => _,
                inout("r2") rest.saturating_sub(8) => _,
                out("r4") _, out("r8") _, out("d8") _, out("d9") _,
            );
        }
    }
}

/// See [`requantize_row_i16`](qmote_kernels::portable::requantize_row_i16).
///
/// ```text
/// q0  accs      q1  each column's constant      q2, q3  the lowest and the highest value
/// ```
#[inline(always)]
pub fn requantize_row(acc: &[i32], by: &Requantization16, output: &mut [i16]) {
    let ((bias, fractions, shifts), [low, high]) = (by.parts(), by.clamp().map(i32::from));
    // SAFETY: predication stops each load and store at the last column that all slices have.
    unsafe {
        vector_asm!(
            "vdup.32 q2, {low}; vdup.32 q3, {high}",
            "wlstp.32 lr, {columns}, 3f",
            "2: vldrw.u32 q0, [{acc}], #16",
            "vldrw.u32 q1, [{bias}], #16; vadd.i32 q0, q0, q1",
            "vldrw.u32 q1, [{fractions}], #16; vqdmulh.s32 q0, q0, q1",
            "vldrb.s32 q1, [r0], #4; vrshl.s32 q0, q0, q1",
            "vmax.s32 q0, q0, q2; vmin.s32 q0, q0, q3",
            "vstrh.32 q0, [r1], #8",
            "letp lr, 2b",
            "3:",
            columns = in(reg) bias.len().min(acc.len()).min(output.len()),
            acc = inout(reg) acc.as_ptr() => _,
            bias = inout(reg) bias.as_ptr() => _,
            fractions = inout(reg) fractions.as_ptr() => _,
            low = in(reg) low,
            high = in(reg) high,
            inout("r0") shifts.as_ptr() => _,
            inout("r1") output.as_mut_ptr() => _,
        );
    }
}

/// See [`tap_i16`](qmote_kernels::portable::tap_i16).
#[inline(always)]
pub fn tap(merge: Merge16, acc: &mut [i32], values: &[i16]) {
    let count = acc.len().min(values.len());
    macro_rules! each {
        ($count:expr, $weights:expr, $merge:literal) => {
            vector_asm!(
                "wlstp.32 lr, {count}, 3f",
                "2: vldrw.u32 q0, [{acc}]",
                "vldrh.s32 q1, [r0], #8",
                $merge,
                "vstrw.32 q0, [{acc}], #16",
                "letp lr, 2b",
                "3:",
                count = in(reg) $count,
                acc = inout(reg) acc.as_mut_ptr() => _,
                inout("r0") values.as_ptr() => _,
                inout("r1") $weights => _,
            )
        };
    }
    // SAFETY: predication stops each load and store at the last channel that all slices have.
    unsafe {
        match merge {
            Merge16::Weighted(weights) => each!(
                count.min(weights.len()),
                weights.as_ptr(),
                "vldrb.s32 q2, [r1], #4; vmul.i32 q1, q1, q2; vadd.i32 q0, q0, q1"
            ),
            Merge16::Sum => each!(count, 0, "vadd.i32 q0, q0, q1"),
            Merge16::Max => each!(count, 0, "vmax.s32 q0, q0, q1"),
        }
    }
}

/// Applies the multiplier at this offset of `{by}` to a vector. Overwrites q2, r2 to r5.
macro_rules! scale {
    ($x:literal, $offset:literal) => {
        concat!(
            concat!(
                "ldrd r2, r3, [{by}, #",
                $offset,
                "]; ldrd r4, r5, [{by}, #",
                $offset,
                " + 8]\n"
            ),
            concat!("vqshl.s32 ", $x, ", r2; vqrdmulh.s32 ", $x, ", ", $x, ", r3\n"),
            concat!("vshr.s32 q2, ", $x, ", #31; vmla.s32 ", $x, ", q2, r4\n"),
            concat!("vrshl.s32 ", $x, ", r5\n"),
        )
    };
}

/// See [`Kernels::q16_binary`](qmote_kernels::Kernels::q16_binary). It takes every operation.
///
/// ```text
/// q0, q1  left and right      q2  scratch      q3, q4  the lowest and the highest value
/// ```
pub fn binary(operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) -> bool {
    // The third word takes 1 off what is negative, so that `vrshl` rounds halves away from 0.
    let by = pair
        .multipliers
        .map(|it| [it.left.into(), it.fraction, (it.right > 0).into(), -i32::from(it.right)]);
    macro_rules! each {
        ($($body:expr),*) => {
            vector_asm!(
                "vdup.32 q3, r2; vdup.32 q4, r3",
                "/* {by} */ wlstp.32 lr, {count}, 3f",
                "2: vldrh.s32 q0, [r0]",
                "vldrh.s32 q1, [r1], #8",
                $($body,)*
                "vmax.s32 q0, q0, q3; vmin.s32 q0, q0, q4",
                "vstrh.32 q0, [r0], #8",
                "letp lr, 2b",
                "3:",
                count = in(reg) left.len().min(right.len()),
                by = in(reg) by.as_ptr(),
                inout("r0") left.as_mut_ptr() => _,
                inout("r1") right.as_ptr() => _,
                inout("r2") i32::from(pair.clamp[0]) => _,
                inout("r3") i32::from(pair.clamp[1]) => _,
                out("r4") _, out("r5") _, out("d8") _, out("d9") _,
            )
        };
    }
    macro_rules! at_one_scale {
        ($merge:literal) => {
            each!(scale!("q0", 0), scale!("q1", 16), $merge, scale!("q0", 32))
        };
    }
    // SAFETY: predication stops each load and store at the end of the shorter slice.
    unsafe {
        match operation {
            Q16Operation::Add => at_one_scale!("vadd.i32 q0, q0, q1"),
            Q16Operation::Sub => at_one_scale!("vsub.i32 q0, q0, q1"),
            Q16Operation::SquaredDifference => {
                at_one_scale!("vsub.i32 q0, q0, q1; vmul.i32 q0, q0, q0")
            }
            Q16Operation::Mul => each!("vmul.i32 q0, q0, q1", scale!("q0", 32)),
            // Of the two sides of 0, one gives 0.
            Q16Operation::PRelu => each!(
                "vshr.s32 q2, q0, #31; vand q2, q2, q0; vsub.i32 q0, q0, q2; vmul.i32 q1, q1, q2",
                scale!("q0", 0),
                scale!("q1", 32),
                "vorr q0, q0, q1"
            ),
            Q16Operation::Min => each!("vmin.s32 q0, q0, q1"),
            Q16Operation::Max => each!("vmax.s32 q0, q0, q1"),
        }
    }
    true
}

/// See [`Kernels::dot_i16`](qmote_kernels::Kernels::dot_i16).
#[inline(always)]
pub fn dot(a: &[i16], b: &[i16]) -> i64 {
    let mut sum = [0_u32; 2];
    // SAFETY: predication stops the loads at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "wlstp.16 lr, {count}, 3f",
            "2: vldrh.16 q0, [{a}], #16; vldrh.16 q1, [{b}], #16",
            "vmlaldava.s16 r0, r1, q0, q1",
            "letp lr, 2b",
            "3:",
            count = in(reg) a.len().min(b.len()),
            a = inout(reg) a.as_ptr() => _,
            b = inout(reg) b.as_ptr() => _,
            inout("r0") sum[0],
            inout("r1") sum[1],
        );
    }
    bytemuck::cast(sum)
}
