//! Instructions that rescale each row of `x[rows, columns]` by its own statistics.

use qmote_kernels::quantized::Multiplier;

use super::Rows;

instructions! {
    /// The softmax of each row.
    Softmax = 13 => {
        parameters { shape: Rows }
        inputs { x: f32 }
        output: f32,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// Each row at a mean of 0 and a variance of 1, times `scale`, plus `bias`.
    LayerNorm = 22,
    /// `LayerNorm` with a mean that is taken to be 0.
    RmsNorm = 147 => {
        parameters { shape: Rows, epsilon: f32 }
        inputs {
            x: f32,
            /// `[columns]`
            scale: Option<f32>,
            /// `[columns]`
            bias: Option<f32>,
        }
        output: f32,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// The softmax of each row, with a scale of 1/256 and a zero point of -128.
    QSoftmax = 102 => {
        parameters { shape: Rows }
        inputs {
            x: i8,
            /// Entry `j` is that of a value `j` below the largest, as a fraction of 2³¹.
            exponentials: i32,
        }
        output: i8,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// The logarithm of `QSoftmax`, with a scale of 1/16 and a zero point of 127.
    QLogSoftmax = 106 => {
        parameters {
            shape: Rows,
            /// From the input's scale to 26 bits after the point.
            to_fixed: Multiplier,
        }
        inputs { x: i8, exponentials: i32 }
        output: i8,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }

    /// Each row over its length, with a scale of 1/128 and a zero point of 0.
    QL2Norm = 107 => {
        parameters {
            shape: Rows,
            /// That of the input.
            zero: i32,
        }
        inputs { x: i8 }
        output: i8,
        in_place: true,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.x()),
    }
}
