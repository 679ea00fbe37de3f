//! Instructions on statically quantized 16-bit values, whose zero point is 0.

use qmote_kernels::int16::{Q16Gemm, Q16Pair};
use qmote_kernels::quantized::Multiplier;

use super::{Axis, Requantization, Rows, SymmetricWeights, Window};
use crate::description::product;
use crate::{Blocking, Bounds, Cost, Long, Size, Unit};

records! {
    /// A GEMM of 16-bit windows and int8 weights.
    Q16GemmParams {
        columns: u32,
        layout: u16,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        /// The number of windows that it takes at a time; at most 24.
        block: u32,
    }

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
        multiplier: Multiplier,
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

/// The size of a workspace of some words, and then some windows.
fn with_windows(words: usize, window: &Window, rows: u32, bounds: Bounds) -> usize {
    let [_, taps, channels] = window.sizes(bounds);
    let windows = product([rows as usize, taps, channels]).div_ceil(2);
    product([words.saturating_add(windows), size_of::<u32>()])
}

fn gemm_cost(window: &Window, columns: u32, bounds: Bounds) -> Cost {
    let [windows, taps, channels] = window.sizes(bounds);
    Cost::new(Unit::IntegerMacs, [windows, product([taps, channels]), columns as usize])
}

/// The size of the accumulators of a few pixels.
fn accumulator_bytes(window: &Window, bounds: Bounds, blocking: &Blocking) -> usize {
    let channels = bounds.of(window.channels);
    let pixels =
        (32 * blocking.im2col_rows[0] / channels.max(1)).min(bounds.of(window.axes[1].output));
    product([pixels.max(1), channels, size_of::<i32>()])
}

instructions! {
    /// The windows times int8 weights. With the bias, each accumulator fits 32 bits. It is multiplied
    /// by `fraction / 2^(31 - shift)` and rounded once, with halves up. No shift is above -2.
    Q16Conv = 82 => {
        parameters {
            window: Window,
            gemm: Q16GemmParams,
            /// The words at the start of the workspace that are the kernel's.
            kernel_words: u32,
            clamp: [i16; 2],
        }
        inputs { images: i16, rhs: SymmetricWeights, requantization: Requantization }
        output: i16,
        /// `kernel_words` words, then a block of windows.
        second: |op, bounds, _| with_windows(op.kernel_words as usize, &op.window, op.gemm.block, bounds),
        cost: |op, bounds| gemm_cost(&op.window, op.gemm.columns, bounds),
        bands: |op, band, _, cut| cut.windows(&mut band.window, op.images(), op.gemm.columns.into()).map(drop),
    }

    /// `Q16Conv` with accumulators of 64 bits, and any multipliers.
    LongQ16Conv = 114 => {
        parameters { window: Window, gemm: Q16GemmParams, stage: Q16Stage }
        inputs { images: i16, rhs: SymmetricWeights, requantization: Q16Requantization }
        output: i16,
        /// For a block of windows: their bytes and accumulators, then the windows.
        second: |op, bounds, _| {
            let [_, taps, channels] = op.window.sizes(bounds);
            let each = Q16Gemm::row_words(product([taps, channels]), op.gemm.columns as usize);
            with_windows(product([each, op.gemm.block as usize]), &op.window, op.gemm.block, bounds)
        },
        cost: |op, bounds| gemm_cost(&op.window, op.gemm.columns, bounds),
        bands: |op, band, _, cut| cut.windows(&mut band.window, op.images(), op.gemm.columns.into()).map(drop),
    }

    /// For each channel by itself, the total of `x * w` over the taps on the image, requantized as in
    /// `Q16Conv`.
    Q16Depthwise = 83 => {
        parameters { window: Window, clamp: [i16; 2] }
        inputs {
            images: i16,
            /// `[taps, channels]`
            weights: i8,
            requantization: Requantization,
        }
        output: i16,
        /// A word of workspace for each channel of one pixel or more.
        second: |op, bounds, blocking| accumulator_bytes(&op.window, bounds, blocking),
        cost: |op, bounds| Cost::new(Unit::IntegerMacs, op.window.sizes(bounds)),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// `Q16Depthwise` with a bias of 64 bits, and any multipliers.
    LongQ16Depthwise = 115 => {
        parameters { window: Window, stage: Q16Stage }
        inputs { images: i16, weights: i8, requantization: Q16Requantization }
        output: i16,
        /// As for `Q16Depthwise`.
        second: |op, bounds, blocking| accumulator_bytes(&op.window, bounds, blocking),
        cost: |op, bounds| Cost::new(Unit::IntegerMacs, op.window.sizes(bounds)),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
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
        /// As for `Q16Depthwise`.
        second: |op, bounds, blocking| accumulator_bytes(&op.window, bounds, blocking),
        cost: |op, bounds| super::pool::cost(op.window, bounds),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// A `Q16Operation` of two values.
    Q16Binary = 119 => {
        parameters { operation: u32, pair: Q16Pair }
        list { axes: Axis }
        inputs { left: i16, right: i16 }
        output: i16,
        in_place: true,
        bands: |op, _, axes, cut| cut.pairs(axes, op.left(), op.right()),
    }

    /// Each value at another scale.
    Rescale32 = 121 => {
        parameters { length: Size, by: RescaleParams }
        inputs { x: i32 }
        output: i32,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// `QuantizeTiesAway` to 16 bits.
    Q16Quantize = 122 => {
        parameters { length: Size, scale: f32, zero: i32 }
        inputs { x: f32 }
        output: i16,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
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
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// `2^20 / sqrt(x)` times the multiplier; the highest value if `x` is not positive.
    Q16Rsqrt = 125 => {
        parameters { length: Size, multiplier: Multiplier }
        inputs { x: i16 }
        output: i16,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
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
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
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
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// `QSoftmax` in steps of 2⁻¹⁶, with a zero point of -32768.
    QSoftmaxTo16 = 81 => {
        parameters { shape: Rows }
        inputs { x: i8, exponentials: i32 }
        output: i16,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }
}
