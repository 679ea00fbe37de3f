//! Instructions on each element, or on each pair of elements.
//!
//! Of a pair, `a = left[n]` and `b = right[at1]`, so only the right input is broadcast. The
//! innermost `strides[1]` is 0 or 1, and `strides[0]` is not used.

use half::f16;
pub use qmote_kernels::quantized::QOperation;
use qmote_kernels::quantized::QPair;

use super::{Axis, Rows};
use crate::{DType, Long, Size};

/// What is done to two elements where there is no instruction for it. The discriminant is what a
/// packed file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum Operation {
    Add = 0,
    Sub = 1,
    Mul = 2,
    /// Integers round toward zero, and give 0 when divided by 0.
    Div = 3,
    Min = 4,
    Max = 5,
    /// Integers round toward zero.
    Pow = 6,
    /// Comparisons give 1 or 0, in the type of their inputs.
    Equal = 7,
    Less = 8,
    LessOrEqual = 9,
}

instructions! {
    /// `x` in another element type.
    Cast = 3 => {
        parameters { length: Size, from: u32, to: u32 }
        inputs { x: u8 }
        output: u8,
        bands: |op, band, _, cut| {
            let [from, to] = [op.from, op.to].map(|code| Some(DType::from_code(code)?.bytes() as i64));
            cut.matrix(&mut band.length, op.x(), [from?, to?])
        },
    }

    /// `y[n] = chosen[at1]` if `condition[at0]` is not 0, else `otherwise[n]`.
    Select = 17 => {
        parameters {
            /// 1, 2, 4 or 8.
            element_bytes: u32,
        }
        list { axes: Axis }
        inputs { otherwise: u8, condition: u8, chosen: u8 }
        output: u8,
        in_place: true,
    }

    /// The instruction's function of each element.
    Unary = 11 => {
        parameters { length: Size, constants: [f32; 2] }
        inputs { x: f32 }
        output: f32,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// `Unary` in `f32`, then rounded to `f16`.
    UnaryF16 = 12 => {
        parameters { length: Size, constants: [f32; 2] }
        inputs { x: f16 }
        output: f16,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// `table[x]`, so the quantized value -1 takes entry 255.
    Table = 103 => {
        parameters { length: Size }
        inputs {
            x: u8,
            /// `[256]`
            table: u8,
        }
        output: u8,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// A `Table` for each column: `tables[choices[column], x]`.
    ChannelTable = 148 => {
        parameters { shape: Rows }
        inputs {
            x: u8,
            /// `[columns]`
            choices: u8,
            /// `[count, 256]`
            tables: u8,
        }
        output: u8,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// `a + b`.
    Add = 32,
    /// `a - b`.
    Sub = 33,
    /// `b - a`.
    SubFrom = 34,
    /// `a * b`.
    Mul = 35,
    /// `a / b`.
    Div = 36,
    /// `b / a`.
    DivInto = 37,
    /// `min(a, b) + 0`; NaN if either is.
    Min = 38,
    /// `max(a, b) + 0`; NaN if either is.
    Max = 39,
    /// `a * b` if `a` is negative, and else `a`.
    PRelu = 45,
    /// What is left of `a` after whole multiples of `b`, exactly, with the sign of `a`.
    Remainder = 46,
    /// `floor(a / b)`, computed in `f64`.
    FloorDiv = 43 => {
        parameters {}
        list { axes: Axis }
        inputs { left: f32, right: f32 }
        output: f32,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// `a^b`, by `pow` of the `libm` crate in `f64`, then toward zero and saturated.
    PowI64 = 44 => {
        parameters {}
        list { axes: Axis }
        inputs { left: Long, right: f32 }
        output: Long,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// An `Operation` of `a` and `b`.
    ArithmeticI32 = 40 => {
        parameters { operation: u32 }
        list { axes: Axis }
        inputs { left: i32, right: i32 }
        output: i32,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// An `Operation` of `a` and `b`.
    ArithmeticI64 = 41 => {
        parameters { operation: u32 }
        list { axes: Axis }
        inputs { left: Long, right: Long }
        output: Long,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// An `Operation` of `a` and `b`, from `Pow` on.
    ArithmeticF32 = 42 => {
        parameters { operation: u32 }
        list { axes: Axis }
        inputs { left: f32, right: f32 }
        output: f32,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// The sum of two quantized values.
    QAdd = 100 => {
        parameters { pair: QPair }
        list { axes: Axis }
        inputs { left: i8, right: i8 }
        output: i8,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// A `QOperation` of two quantized values.
    QBinary = 101 => {
        parameters { operation: u32, pair: QPair }
        list { axes: Axis }
        inputs { left: i8, right: i8 }
        output: i8,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }
}
