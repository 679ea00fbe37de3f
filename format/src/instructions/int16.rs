//! Instructions on statically quantized 16-bit values, whose zero point is 0.

use qmote_kernels::quantized::Multiplier;

use super::{Axis, Rows, SymmetricWeights, Window};
use crate::description::product;
use crate::{Cost, Long, Size, Unit};

records! {
    /// The last steps of a layer whose accumulators have 64 bits.
    Q16Stage {
        /// The lowest and the highest value.
        clamp: [i16; 2],
        /// A flag: a multiplier rounds twice, as for 32-bit accumulators. Else its fraction is
        /// rounded to 15 bits, and the product once.
        rounds_twice: u32,
    }

    /// `(x - zeros[0]) * multiplier + zeros[1]`, clamped.
    RescaleParams {
        zeros: [i32; 2],
        /// For a difference that is not negative, and for one that is.
        multipliers: [Multiplier; 2],
        /// What the latter product is multiplied by: 1 or -1.
        sign: i32,
        clamp: [i32; 2],
    }
}

groups! {
    /// How 64-bit accumulators become values. Each has one for each column.
    Q16Requantization {
        bias: Long,
        fractions: i32,
        /// From -31 to 14.
        shifts: i8,
    }
}

impl Q16Conv {
    /// The words that a block of rows needs beside its windows: the high and the low bytes of
    /// those, and the accumulators of both.
    pub const fn block_words(rows: usize, depth: usize, columns: usize) -> usize {
        rows.saturating_mul(depth.div_ceil(2).saturating_add(columns.saturating_mul(2)))
    }
}

instructions! {
    /// The windows times int8 weights, requantized. With `x = 256 * high + low + 128`, that is one
    /// int8 GEMM of twice the rows; the bias accounts for the 128.
    Q16Conv = 114 => {
        parameters {
            window: Window,
            columns: u32,
            layout: u32,
            /// The lowest and the highest weight, each an `i8`.
            bounds: [i16; 2],
            /// The number of windows that it takes at a time.
            block: u32,
            stage: Q16Stage,
        }
        inputs { images: i16, rhs: SymmetricWeights, requantization: Q16Requantization }
        output: i16,
        /// Workspace for a block: its bytes, its accumulators and its windows.
        second: |op, bounds, _| {
            let ([_, taps, channels], rows) = (op.window.sizes(bounds), op.block as usize);
            let depth = product([taps, channels]);
            let words = Q16Conv::block_words(rows, depth, op.columns as usize);
            product([words.saturating_add(product([rows, depth]).div_ceil(2)), size_of::<u32>()])
        },
        cost: |op, bounds| {
            let [windows, taps, channels] = op.window.sizes(bounds);
            Cost::new(Unit::IntegerMacs, [windows, product([taps, channels]), op.columns as usize])
        },
    }

    /// For each channel by itself, the total of `x * w` over the taps on the image, which fits 32
    /// bits, requantized.
    Q16Depthwise = 115 => {
        parameters { window: Window, stage: Q16Stage }
        inputs {
            images: i16,
            /// `[taps, channels]`
            weights: i8,
            requantization: Q16Requantization,
        }
        output: i16,
        /// A word of workspace for each channel.
        second: |op, bounds, _| product([bounds.of(op.window.channels), size_of::<i32>()]),
        cost: |op, bounds| Cost::new(Unit::IntegerMacs, op.window.sizes(bounds)),
    }

    /// At each position of the batch, the dot product of each row of `lhs` at `at0` with each row
    /// of `rhs` at `at1`, in 64 bits, times the multiplier.
    Q16MatMul = 116 => {
        parameters { rows: Size, depth: Size, columns: Size, multiplier: Multiplier }
        list { batch: Axis }
        inputs { lhs: i16, rhs: i16 }
        output: i16,
        cost: |op, bounds| {
            let sizes = op.batch().iter().map(|axis| axis.length).chain([op.rows, op.depth, op.columns]);
            Cost::new(Unit::IntegerMacs, sizes.map(|size| bounds.of(size)))
        },
    }

    /// `y[b, r]` is the dot product of `x[b, r]` and `weights[r]`, which wraps.
    Q16Dot = 117 => {
        parameters { batch: Size, shape: Rows }
        inputs { x: i16, weights: i16 }
        output: i32,
        cost: |op, bounds| {
            Cost::new(Unit::IntegerMacs, [op.batch, op.shape.rows, op.shape.columns].map(|it| bounds.of(it)))
        },
    }

    /// `QPool` of `kind` 0 to 2, with no bias.
    Q16Pool = 118 => {
        parameters { window: Window, kind: u32, multiplier: Multiplier }
        inputs { images: i16 }
        output: i16,
        /// A word of workspace for each channel.
        second: |op, bounds, _| product([bounds.of(op.window.channels), size_of::<i32>()]),
        cost: |op, bounds| super::pool::cost(op.window, bounds),
    }

    /// `QAdd`, or `QBinary` but for `Div`.
    Q16Binary = 119 => {
        parameters {
            /// A `QOperation`, or 255 for the sum.
            operation: u32,
            /// Of the left value, of the right one and of the result.
            multipliers: [Multiplier; 3],
            clamp: [i16; 2],
        }
        list { axes: Axis }
        inputs { left: i16, right: i16 }
        output: i16,
        in_place: true,
    }

    /// Each value at another scale.
    Rescale16 = 120 => {
        parameters { length: Size, by: RescaleParams }
        inputs { x: i16 }
        output: i16,
        in_place: true,
    }

    /// Each value at another scale.
    Rescale32 = 121 => {
        parameters { length: Size, by: RescaleParams }
        inputs { x: i32 }
        output: i32,
        in_place: true,
    }

    /// `QuantizeTiesAway` to 16 bits.
    Q16Quantize = 122 => {
        parameters { length: Size, scale: f32, zero: i32 }
        inputs { x: f32 }
        output: i16,
    }

    /// The sigmoid, with 15 bits after the point, as `QLstm` computes it.
    Q16Sigmoid = 123,
    /// The hyperbolic tangent, likewise.
    Q16Tanh = 124 => {
        parameters {
            length: Size,
            /// `x * factor / 2^shift`, rounded, is three times the value, with 12 bits after the point.
            factor: u32,
            shift: u32,
        }
        inputs {
            x: i16,
            /// As for `QLstm`.
            curve: u16,
        }
        output: i16,
        in_place: true,
    }

    /// `2^20 / sqrt(x)` times the multiplier; the highest value if `x` is not positive.
    Q16Rsqrt = 125 => {
        parameters { length: Size, multiplier: Multiplier }
        inputs { x: i16 }
        output: i16,
        in_place: true,
    }

    /// A function by straight lines between the entries of its table.
    Q16Table = 126 => {
        parameters { length: Size }
        inputs {
            x: i16,
            /// `[513]`: the results for -32768 to 32768, in steps of 128.
            table: i16,
        }
        output: i16,
        in_place: true,
    }

    /// The softmax of each row, with 15 bits after the point.
    Q16Softmax = 127 => {
        parameters {
            shape: Rows,
            /// What takes a difference of values to one on which 10 is 65535.
            multiplier: Multiplier,
        }
        inputs {
            x: i16,
            /// `[2, 513]`, as for `Q16Table`: `e^x` from -10 to 0, and `1 / x` from 1 to 2.
            tables: i16,
        }
        output: i16,
        in_place: true,
    }

    /// `QSoftmax` in steps of 2⁻¹⁶, with a zero point of -32768.
    QSoftmaxTo16 = 81 => {
        parameters { shape: Rows }
        inputs { x: i8, exponentials: i32 }
        output: i16,
    }
}

impl Q16Binary {
    pub const ADD: u32 = 255;
}
