//! From floats to quantized values and back. Those are signed: ONNX's `u8` ones are stored less
//! 128.

use qmote_kernels::quantized::OutputStage;

use super::{AxisSplit, Requantization, Rows};
use crate::Size;

instructions! {
    /// `x xor 0x80`, which turns unsigned quantized values into signed ones, or back.
    FlipSign = 4 => {
        parameters { length: Size }
        inputs { x: u8 }
        output: u8,
        in_place: true,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// The dynamic scale of each row.
    ComputeQuantParams = 5 => {
        parameters { shape: Rows }
        inputs { x: f32 }
        output: f32,
        /// The `i8` zero point of each row.
        second: |op, bounds, _| bounds.of(op.shape.rows),
    }

    /// `round_ties_even(x / scale) + zero`, saturated. A NaN is a run error.
    Quantize = 6 => {
        parameters {
            shape: AxisSplit,
            /// A flag; 0 if an earlier instruction has ruled it out.
            may_hold_nan: u32,
        }
        inputs {
            x: f32,
            /// `[length]`
            scales: f32,
            /// `[length]`
            zeros: i8,
        }
        output: i8,
        bands: |op, band, _, cut| band.shape.cut_each(cut, op.x()),
    }

    /// `x / scale`, rounded with halves away from zero, plus `zero`, saturated. A NaN is a run
    /// error.
    QuantizeTiesAway = 104 => {
        parameters { length: Size, scale: f32, zero: i32 }
        inputs { x: f32 }
        output: i8,
        bands: |op, band, _, cut| cut.each(&mut band.length, op.x()),
    }

    /// `f32(x - zero) * scale`.
    Dequantize = 7 => {
        parameters { shape: AxisSplit }
        inputs {
            x: i8,
            /// `[length]`
            scales: f32,
            /// `[length]`
            zeros: i8,
        }
        output: f32,
        bands: |op, band, _, cut| band.shape.cut_each(cut, op.x()),
    }

    /// `requantize` of each accumulator.
    Requantize = 105 => {
        parameters { shape: Rows, output_stage: OutputStage }
        inputs { accumulators: i32, requantization: Requantization }
        output: i8,
        bands: |op, band, _, cut| cut.each_row(&mut band.shape, op.accumulators()),
    }
}
