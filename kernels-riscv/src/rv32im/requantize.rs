//! From accumulators to int8, a column at a time, so that its rows share its multiplier.

use core::arch::asm;

use qmote_kernels::board::{Block, PITCH, ROWS};
use qmote_kernels::quantized::{Multiplier, OutputStage, Requantization};

/// A [`Multiplier`] that shifts right by 2 or more, as nearly all do.
#[derive(Clone, Copy)]
pub struct Shrink {
    /// Twice the fraction, so that the high word of a product is the one that counts.
    doubled: u32,
    /// One less than the shift. The last bit goes after the rounding.
    shift: u32,
}

impl Shrink {
    #[inline(always)]
    pub fn new(fraction: i32, right: i32) -> Option<Self> {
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

/// Loads a row's sum into `{x}`.
macro_rules! sum {
    ($row:literal) => {
        concat!("lw {x}, ", $row, " * {pitch}({acc}); add {x}, {x}, {b}\n")
    };
}

/// One result after a ReLU. A sum that is not positive needs no arithmetic. One that is can be
/// doubled, and then the high word of its product has the bit to round by.
macro_rules! rectified {
    ($row:literal, $output:literal) => {
        concat!(
            sum!($row),
            concat!("sb {low}, (", $output, "); blez {x}, 3", $row, "f\n"),
            "slli {x}, {x}, 1; mulhu {x}, {x}, {f}; addi {x}, {x}, 1; srl {x}, {x}, {s}\n",
            concat!("add {x}, {x}, {offset}; srai {x}, {x}, 1; bgt {x}, {high}, 5", $row, "f\n"),
            concat!("2", $row, ": sb {x}, (", $output, "); 3", $row, ":\n"),
        )
    };
}

/// One result of any sign, as [`Shrink::halves`] and [`Stage::apply`] compute it.
macro_rules! signed {
    ($row:literal, $output:literal) => {
        concat!(
            sum!($row),
            "mul {t}, {x}, {f}; mulhsu {x}, {x}, {f}; srli {t}, {t}, 31; add {x}, {x}, {t}\n",
            "srai {t}, {x}, 31; add {x}, {x}, {t}; sra {x}, {x}, {s}\n",
            "add {x}, {x}, {offset}; srai {x}, {x}, 1\n",
            concat!("blt {x}, {low}, 4", $row, "f; bgt {x}, {high}, 5", $row, "f\n"),
            concat!("2", $row, ": sb {x}, (", $output, ")\n"),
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
                $result!(0, "{out0}"),
                $result!(1, "{out1}"),
                $result!(2, "{out2}"),
                $result!(3, "{out3}"),
                ".irp byte, {out0}, {out1}, {out2}, {out3}, {shifts}; addi \\byte, \\byte, 1; .endr",
                ".irp word, {acc}, {bias}, {fractions}; addi \\word, \\word, 4; .endr",
                "bne {acc}, {end}, 1b; j 9f",
                // Few results are past a bound, so the clamps lie out of the way.
                ".irp row, 0, 1, 2, 3",
                "4\\row: mv {x}, {low}; j 2\\row\\()b",
                "5\\row: mv {x}, {high}; j 2\\row\\()b",
                ".endr",
                "9: # {t}",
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
        if zero == i16::from(low) { columns!(rectified, "neg") } else { columns!(signed, "not") }
        reached.offset_from_unsigned(acc)
    }
}
