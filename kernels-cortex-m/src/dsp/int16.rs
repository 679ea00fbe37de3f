//! Kernels on 16-bit values. Two of those fill a register as they are, so a GEMM runs the inner
//! loop of int8, and takes as long.

use core::arch::asm;

use qmote_kernels::board::{Quads, ROWS};
use qmote_kernels::int16::{Merge16, Q16Operation, Q16Pair, Requantization16, clamped};
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{Layout, portable};

use super::{Dsp, tile};
use crate::quantized::int16::Pieces16;

impl Pieces16 for Dsp {
    const LAYOUT: Layout = Layout::Nr4Kr4;

    /// A group has values 0 and 2 of each row, then values 1 and 3.
    fn prepare(rows: &[i16], depth: usize, workspace: &mut [u32]) -> usize {
        let groups = depth.div_ceil(4);
        let is_tile = rows.len() / ROWS >= depth && workspace.len() / (2 * ROWS) >= groups;
        let count = if is_tile { ROWS } else { usize::from(workspace.len() / 2 >= groups) };
        for (index, row) in rows.chunks(depth.max(1)).take(count).enumerate() {
            let ((whole, rest), mut target) = (row.as_chunks(), workspace.as_mut_ptr());
            let mut put = |[a, b, c, d]: [i16; 4]| {
                // SAFETY: the workspace has two words of each row for each of these groups.
                unsafe {
                    *target.add(index) = bytemuck::cast([a, c]);
                    *target.add(index + count) = bytemuck::cast([b, d]);
                    target = target.add(2 * count);
                }
            };
            whole.iter().copied().for_each(&mut put);
            if !rest.is_empty() {
                put(core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
            }
        }
        count
    }

    #[inline(always)]
    unsafe fn accumulate(
        (rows, depth): (&[i16], usize),
        prepared: &[u32],
        weights: *const i8,
        quads: Quads,
    ) {
        // SAFETY: `prepare` has laid out one row or three, and the weights hold these quads.
        unsafe {
            match rows.len() == depth {
                true => one_row(prepared, depth, weights, quads),
                false => tile::accumulate(prepared, depth, weights, quads),
            }
        }
    }
}

/// ```text
/// r0-r3  accs      r4, r5  input      r8, r9  weights of two columns      r10  two of those
/// ```
///
/// # Safety
///
/// As [`Pieces16::accumulate`], for one row.
#[inline(always)]
unsafe fn one_row(prepared: &[u32], depth: usize, mut weights: *const i8, (acc, quads): Quads) {
    macro_rules! column {
        ($sum:literal, $weights:literal) => {
            concat!(
                concat!("sxtb16 r10, ", $weights, "; smlad ", $sum, ", r4, r10, ", $sum, "\n"),
                concat!("sxtb16 r10, ", $weights, ", ror #8\n"),
                concat!("smlad ", $sum, ", r5, r10, ", $sum, "\n"),
            )
        };
    }
    for quad in 0..quads {
        let mut sums = [0_u32; 4];
        // SAFETY: each turn reads a prepared group and one of this quad, which has its place.
        unsafe {
            asm!(
                "2: ldm lr!, {{r4, r5}}",
                "ldrd r8, r9, [r12], #8", column!("r0", "r8"), column!("r1", "r9"),
                "ldrd r8, r9, [r12], #8", column!("r2", "r8"), column!("r3", "r9"),
                "cmp lr, r11",
                "bne 2b",
                inout("r0") sums[0], inout("r1") sums[1], inout("r2") sums[2], inout("r3") sums[3],
                inout("lr") prepared.as_ptr() => _,
                in("r11") prepared.as_ptr().add(2 * depth.div_ceil(4)),
                inout("r12") weights,
                out("r4") _, out("r5") _, out("r8") _, out("r9") _, out("r10") _,
                options(nostack),
            );
            acc.cast::<[u32; 4]>().add(quad).write(sums);
        }
    }
}

/// See [`portable::requantize_row_i16`].
#[inline(always)]
pub fn requantize_row(acc: &[i32], by: &Requantization16, output: &mut [i16]) {
    let (bias, fractions, shifts) = by.parts();
    let Some(output) = output.get_mut(..bias.len()).filter(|_| acc.len() >= bias.len()) else {
        return;
    };
    let outputs = output.as_mut_ptr_range();
    macro_rules! requantize {
        ($saturate:literal) => {
            asm!(
                "2: ldr {x}, [{acc}], #4; ldr {t}, [{bias}], #4; add {x}, {t}",
                "ldr {t}, [{fractions}], #4; smmul {x}, {x}, {t}",
                "ldrsb {t}, [{shifts}], #1; sub {t}, {minus_two}, {t}; asr {x}, {t}",
                "adds {x}, #1",
                $saturate,
                "strh {x}, [{output}], #2",
                "cmp {output}, {end}",
                "bne 2b",
                acc = inout(reg) acc.as_ptr() => _,
                bias = inout(reg) bias.as_ptr() => _,
                fractions = inout(reg) fractions.as_ptr() => _,
                shifts = inout(reg) shifts.as_ptr() => _,
                output = inout(reg) outputs.start => _,
                end = in(reg) outputs.end,
                minus_two = in(reg) -2,
                x = out(reg) _,
                t = out(reg) _,
                options(nostack),
            )
        };
    }
    // SAFETY: there is a column, and each slice has them all.
    unsafe {
        match by.clamp()[0] {
            0 => requantize!("usat {x}, #15, {x}, asr #1"),
            _ => requantize!("ssat {x}, #16, {x}, asr #1"),
        }
    }
    if !matches!(by.clamp(), [0 | i16::MIN, i16::MAX]) {
        output.iter_mut().for_each(|value| *value = clamped((*value).into(), by.clamp()));
    }
}

/// See [`portable::tap_i16`].
///
/// ```text
/// r0-r3  accs      r4, r5  input      r8, r9  even and odd weights
/// ```
#[inline(always)]
pub fn tap(merge: Merge16, acc: &mut [i32], values: &[i16]) {
    let (weights, length) = match merge {
        Merge16::Weighted(weights) => (weights, weights.len()),
        Merge16::Sum | Merge16::Max => (&[][..], usize::MAX),
    };
    let whole = acc.len().min(values.len()).min(length) & !3;
    macro_rules! quads {
        ($($merge:literal),*) => {
            asm!(
                "2: ldm {acc}, {{r0-r3}}",
                "ldr r4, [{values}], #4; ldr r5, [{values}], #4",
                $($merge,)*
                "stm {acc}!, {{r0-r3}}",
                "cmp {acc}, {end}",
                "bne 2b",
                acc = inout(reg) acc.as_mut_ptr() => _,
                end = in(reg) acc.as_ptr().add(whole),
                values = inout(reg) values.as_ptr() => _,
                inout("r12") weights.as_ptr() => _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
                out("r4") _, out("r5") _, out("r8") _, out("r9") _,
                options(nostack),
            )
        };
    }
    // SAFETY: each turn takes four of each slice, values and weights at any alignment.
    unsafe {
        match merge {
            _ if whole == 0 => {}
            Merge16::Weighted(_) => quads!(
                "ldr r9, [r12], #4; sxtb16 r8, r9; sxtb16 r9, r9, ror #8",
                "smlabb r0, r4, r8, r0; smlatb r1, r4, r9, r1",
                "smlabt r2, r5, r8, r2; smlatt r3, r5, r9, r3"
            ),
            Merge16::Sum => quads!(
                "sxtah r0, r0, r4; add r1, r1, r4, asr #16",
                "sxtah r2, r2, r5; add r3, r3, r5, asr #16"
            ),
            Merge16::Max => quads!(
                "pkhbt r0, r0, r1, lsl #16; ssub16 r8, r0, r4; sel r1, r0, r4",
                "pkhbt r2, r2, r3, lsl #16; ssub16 r8, r2, r5; sel r3, r2, r5",
                "sxth r0, r1; asr r1, r1, #16; sxth r2, r3; asr r3, r3, #16"
            ),
        }
    }
    if whole < acc.len() {
        let rest = weights.get(whole..).unwrap_or_default();
        let merge = if let Merge16::Weighted(_) = merge { Merge16::Weighted(rest) } else { merge };
        portable::tap_i16(merge, &mut acc[whole..], values.get(whole..).unwrap_or_default());
    }
}

/// A [`Multiplier`] whose two roundings are one `smmlar` and a shift.
#[derive(Clone, Copy)]
struct Scale {
    /// Twice the fraction, less 2^32.
    doubled: i32,
    /// -1 if there is a second rounding.
    mask: i32,
    half: i32,
    left: u32,
    right: u32,
}

impl Scale {
    /// `None` for an unusual one, or one that shifts further left than `most_left`.
    fn new(by: Multiplier, most_left: u16) -> Option<Self> {
        // Nothing is left of a value that is halved 32 times.
        let (fraction, left, right) = match by {
            Multiplier { fraction: 0, .. } => (1 << 30, 0, 31),
            Multiplier { fraction: 0x4000_0000.., left, right: ..31 } if left <= most_left => {
                (by.fraction, left.into(), by.right.into())
            }
            _ => return None,
        };
        let (mask, half) = (-i32::from(right > 0), (1_u32 << right >> 1) as i32);
        Some(Self { doubled: fraction << 1, mask, half, left, right })
    }

    #[inline(always)]
    fn apply(self, x: i32) -> i32 {
        let x = x.wrapping_shl(self.left);
        let mut sum = x.wrapping_add(self.half).wrapping_add(self.mask & (x >> 31));
        // SAFETY: it only computes.
        unsafe {
            asm!(
                "smmlar {sum}, {x}, {doubled}, {sum}",
                sum = inout(reg) sum,
                x = in(reg) x,
                doubled = in(reg) self.doubled,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum.wrapping_shr(self.right)
    }
}

/// See [`Kernels::q16_binary`](qmote_kernels::Kernels::q16_binary). Returns `false` for what it
/// leaves to the portable kernel.
pub fn binary(operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) -> bool {
    let ([first, second, result], clamp) = (pair.multipliers, pair.clamp);
    let (Some(first), Some(second), Some(result)) =
        (Scale::new(first, 15), Scale::new(second, 15), Scale::new(result, 0))
    else {
        return false;
    };
    macro_rules! each {
        (|$a:ident, $b:ident| $value:expr) => {
            for (left, &right) in left.iter_mut().zip(right) {
                let ($a, $b) = (i32::from(*left), i32::from(right));
                *left = clamped($value, clamp);
            }
        };
    }
    match operation {
        Q16Operation::Add | Q16Operation::Sub => {
            let sign = if operation == Q16Operation::Add { 1 } else { -1 };
            each!(|a, b| result
                .apply(second.apply(b).wrapping_mul(sign).wrapping_add(first.apply(a))))
        }
        Q16Operation::Mul => each!(|a, b| result.apply(a * b)),
        Q16Operation::PRelu => {
            each!(|a, b| if a < 0 { result.apply(a * b) } else { first.apply(a) })
        }
        Q16Operation::SquaredDifference | Q16Operation::Min | Q16Operation::Max => return false,
    }
    true
}

/// See [`Kernels::dot_i16`](qmote_kernels::Kernels::dot_i16).
#[inline(always)]
pub fn dot(a: &[i16], b: &[i16]) -> i64 {
    let whole = a.len().min(b.len()) & !3;
    let rest = portable::dot_i16(&a[whole..], &b[whole..]);
    let [mut low, mut high]: [u32; 2] = bytemuck::cast(rest);
    if whole > 0 {
        // SAFETY: each turn reads four values of both slices, at any alignment.
        unsafe {
            asm!(
                "2: .rept 2",
                "ldr {x}, [{a}], #4; ldr {y}, [{b}], #4; smlald {low}, {high}, {x}, {y}",
                ".endr",
                "subs {count}, #4",
                "bne 2b",
                a = inout(reg) a.as_ptr() => _,
                b = inout(reg) b.as_ptr() => _,
                count = inout(reg) whole => _,
                low = inout(reg) low,
                high = inout(reg) high,
                x = out(reg) _,
                y = out(reg) _,
                options(nostack, readonly),
            );
        }
    }
    bytemuck::cast([low, high])
}
