//! From accumulators to int8, a column at a time, so that its rows share its multiplier.

use core::arch::asm;

use qmote_kernels::board::{Block, PITCH, ROWS};
use qmote_kernels::quantized::{Multiplier, OutputStage, Requantization};

/// A [`Multiplier`] that shifts right by 2 or more, as nearly all do.
#[derive(Clone, Copy)]
pub struct Shrink {
    /// Twice the fraction, so that the high word of a product is the one that counts.
    pub doubled: u32,
    /// One less than the shift. The last bit goes after the rounding.
    pub shift: u32,
}

impl Shrink {
    #[inline(always)]
    pub fn new(fraction: i32, right: i32) -> Option<Self> {
        // A dead channel has no fraction, and then no shift makes a difference.
        let right = if fraction == 0 { 2 } else { right };
        (right >= 2).then_some(Self { doubled: (fraction as u32) << 1, shift: right as u32 - 1 })
    }

    /// The product in half steps, rounded so that adding 1 and halving gives the whole steps.
    #[inline(always)]
    pub fn halves(self, x: i32) -> i32 {
        let wide = i64::from(x) * i64::from(self.doubled);
        let product = (wide >> 32) as i32 + (wide as u32 >> 31) as i32;
        (product + (product >> 31)).wrapping_shr(self.shift)
    }
}

/// An [`OutputStage`] that starts from half steps.
#[derive(Clone, Copy)]
pub struct Stage {
    /// Twice the zero point, and 1 to round by.
    offset: i32,
    low: i32,
    span: u32,
}

impl Stage {
    #[inline(always)]
    pub fn new(OutputStage { zero, low, high }: OutputStage) -> Self {
        let (low, high) = (i32::from(low), i32::from(high));
        Self { offset: 2 * (i32::from(zero) - low) + 1, low, span: (high - low) as u32 }
    }

    /// Whether it ends in a ReLU, so that its lowest value stands for 0.
    #[inline(always)]
    pub fn is_rectified(stage: OutputStage) -> bool {
        stage.zero == i16::from(stage.low)
    }

    /// One comparison serves both bounds, and few values are past either.
    #[inline(always)]
    pub fn apply(self, halves: i32) -> i8 {
        let mut above_low = (halves + self.offset) >> 1;
        if above_low as u32 > self.span {
            core::hint::cold_path();
            above_low = !(above_low >> 31) & self.span as i32;
        }
        (above_low + self.low) as i8
    }
}

/// Requantizes a block with the biases from `bias` on.
///
/// # Safety
///
/// The block's accumulators are readable and its outputs writable. `by` covers its columns, and
/// there is a bias for each.
#[inline(never)]
pub unsafe fn requantize(block: Block, bias: *const i32, by: &Requantization) {
    // SAFETY: the first takes only whole tiles, and the second the columns that it has left.
    unsafe {
        let done = if block.rows == ROWS { four_rows(block, bias, by) } else { 0 };
        if done < block.columns {
            any_rows(block, done, bias, by);
        }
    }
}

/// The columns from `start` on, with any multiplier.
#[inline(never)]
unsafe fn any_rows(block: Block, start: usize, bias: *const i32, by: &Requantization) {
    let Block { acc, rows, first, columns, outputs, stride } = block;
    let stage = Stage::new(by.output_stage());
    for column in start..columns {
        // SAFETY: the block and `by` have this column.
        unsafe {
            let fraction = *by.fractions().get_unchecked(first + column);
            let shift = *by.shifts().get_unchecked(first + column);
            let (bias, shrink) = (*bias.add(column), Shrink::new(fraction, -i32::from(shift)));
            for row in 0..rows {
                let sum = bias.wrapping_add_unsigned(*acc.add(row * PITCH + column));
                *outputs.add(row * stride + column) = match shrink {
                    Some(shrink) => stage.apply(shrink.halves(sum)),
                    None => by.output_stage().apply(Multiplier::new(fraction, shift).apply(sum)),
                };
            }
        }
    }
}

/// Stores the result for the sum in `$x`, after a ReLU. A sum that is not positive needs no
/// arithmetic. One that is can be doubled, and then the high word of its product has the bit to
/// round by.
///
/// The multiplier is twice the fraction and the whole shift. The stage is the two bounds, and twice
/// the zero point plus 1. `$label` is a digit that ties it to its [`clamps`].
macro_rules! rectified {
    ($label:literal, [$x:literal, $t:literal], [$f:literal, $s:literal], [$low:literal, $high:literal, $offset:literal], $to:literal) => {
        concat!(
            concat!("sb ", $low, ", (", $to, "); blez ", $x, ", 3", $label, "f\n"),
            concat!(".irp x, ", $x, "\n slli \\x, \\x, 1; mulhu \\x, \\x, ", $f, "; addi \\x, \\x, 1\n"),
            concat!("srl \\x, \\x, ", $s, "; add \\x, \\x, ", $offset, "; srai \\x, \\x, 1\n .endr\n"),
            concat!("bgt ", $x, ", ", $high, ", 5", $label, "f\n"),
            concat!("2", $label, ": sb ", $x, ", (", $to, "); 3", $label, ": # ", $t, "\n"),
        )
    };
}
pub(super) use rectified;

/// The same for a result of any sign, as [`Shrink::halves`] and [`Stage::apply`] compute it. Its
/// multiplier is a [`Shrink`].
macro_rules! signed {
    ($label:literal, [$x:literal, $t:literal], [$f:literal, $s:literal], [$low:literal, $high:literal, $offset:literal], $to:literal) => {
        concat!(
            concat!(".irp x, ", $x, "\n .irp t, ", $t, "\n"),
            concat!("mul \\t, \\x, ", $f, "; mulhsu \\x, \\x, ", $f, "; srli \\t, \\t, 31; add \\x, \\x, \\t\n"),
            concat!("srai \\t, \\x, 31; add \\x, \\x, \\t; sra \\x, \\x, ", $s, "\n"),
            concat!("add \\x, \\x, ", $offset, "; srai \\x, \\x, 1\n .endr\n .endr\n"),
            concat!("blt ", $x, ", ", $low, ", 4", $label, "f; bgt ", $x, ", ", $high, ", 5", $label, "f\n"),
            concat!("2", $label, ": sb ", $x, ", (", $to, ")\n"),
        )
    };
}
pub(super) use signed;

/// Where those go with a result that is past a bound. Few are, so this lies outside the loop.
macro_rules! clamps {
    ($x:literal, $low:literal, $high:literal, $($label:literal)*) => {
        concat!($(
            concat!("4", $label, ": mv ", $x, ", ", $low, "; j 2", $label, "b\n"),
            concat!("5", $label, ": mv ", $x, ", ", $high, "; j 2", $label, "b\n"),
        )*)
    };
}
pub(super) use clamps;

macro_rules! row {
    ($result:ident, $row:literal, $to:literal) => {
        concat!(
            concat!("lw {x}, ", $row, " * {pitch}({acc}); add {x}, {x}, {b}\n"),
            $result!($row, ["{x}", "{t}"], ["{f}", "{s}"], ["{low}", "{high}", "{offset}"], $to),
        )
    };
}

/// The columns of four rows up to the first whose multiplier is no [`Shrink`]. Returns their number.
#[inline(always)]
unsafe fn four_rows(block: Block, bias: *const i32, by: &Requantization) -> usize {
    let Block { acc, first, columns, outputs, stride, .. } = block;
    let OutputStage { zero, low, high } = by.output_stage();
    let mut reached = acc;
    macro_rules! columns {
        ($result:ident, $shift:literal) => {
            asm!(
                "1: lb {s}, ({shifts}); lw {f}, ({fractions}); lw {b}, ({bias})",
                concat!("bgt {s}, {most}, 9f; slli {f}, {f}, 1; ", $shift, " {s}, {s}"),
                row!($result, 0, "{out0}"),
                row!($result, 1, "{out1}"),
                row!($result, 2, "{out2}"),
                row!($result, 3, "{out3}"),
                ".irp byte, {out0}, {out1}, {out2}, {out3}, {shifts}; addi \\byte, \\byte, 1; .endr",
                ".irp word, {acc}, {bias}, {fractions}; addi \\word, \\word, 4; .endr",
                "bne {acc}, {end}, 1b; j 9f",
                clamps!("{x}", "{low}", "{high}", 0 1 2 3),
                "9:",
                acc = inout(reg) reached,
                end = in(reg) acc.add(columns),
                bias = inout(reg) bias => _,
                fractions = inout(reg) by.fractions().as_ptr().add(first) => _,
                shifts = inout(reg) by.shifts().as_ptr().add(first) => _,
                out0 = inout(reg) outputs => _,
                out1 = inout(reg) outputs.add(stride) => _,
                out2 = inout(reg) outputs.add(2 * stride) => _,
                out3 = inout(reg) outputs.add(3 * stride) => _,
                low = in(reg) i32::from(low),
                high = in(reg) i32::from(high),
                offset = in(reg) 2 * i32::from(zero) + 1,
                most = in(reg) -2,
                b = out(reg) _, f = out(reg) _, s = out(reg) _, x = out(reg) _, t = out(reg) _,
                pitch = const 4 * PITCH,
                options(nostack),
            )
        };
    }
    // SAFETY: the loop goes through the block's columns, in its four rows and in `by`.
    unsafe {
        if Stage::is_rectified(by.output_stage()) { columns!(rectified, "neg") } else { columns!(signed, "not") }
        reached.offset_from_unsigned(acc)
    }
}
