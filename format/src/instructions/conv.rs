//! Convolutions. A full one is a GEMM with a row of `[taps down, taps across, channels]` for each
//! window; the `rows` of its record are not used.

use qmote_kernels::quantized::OutputStage;

use super::{
    Activation, DynamicGemmParams, DynamicLhs, DynamicRhs, FloatGemmParams, FloatRhs, QGemmParams,
    QRhs, Requantization, Window,
};
use crate::bands::fixed;
use crate::{Cost, Epilogue, Unit};

instructions! {
    /// `MatMul` of the windows. A tap that is off the image holds +0.
    Conv = 64 => {
        parameters { window: Window, gemm: FloatGemmParams }
        inputs { images: f32, rhs: FloatRhs, residual: Option<f32> }
        output: f32,
        /// An im2col buffer of one row or more, in whole words.
        second: |op, bounds, blocking| op.window.im2col_bytes::<f32>(bounds, blocking),
        cost: |op, bounds| op.gemm.cost(Unit::FloatMacs, &[], bounds),
        epilogue: |op| Epilogue { activation: op.gemm.activation, residual: Some(op.residual()) },
        bands: |op, band, _, cut| {
            let (sizes, columns) = ((&mut band.window, &mut band.gemm.rows), fixed(op.gemm.columns)?);
            let length = cut.convolution(sizes, op.images(), columns)?;
            cut.may_read(op.residual(), length)
        },
    }

    /// `DynamicGemm` of the windows. A tap that is off the image holds the image's zero point, and
    /// `groups` is 1 or `batch`.
    DynamicConv = 65 => {
        parameters { window: Window, gemm: DynamicGemmParams }
        inputs { images: DynamicLhs, rhs: DynamicRhs, residual: Option<f32> }
        output: f32,
        /// An im2col buffer of one row or more, in whole words.
        second: |op, bounds, blocking| op.window.im2col_bytes::<i8>(bounds, blocking),
        cost: |op, bounds| op.gemm.cost(bounds),
        epilogue: |op| Epilogue { activation: op.gemm.activation, residual: Some(op.residual()) },
        bands: |op, band, _, cut| {
            let sizes = (&mut band.window, &mut band.gemm.rows);
            let length = cut.convolution(sizes, op.images().values(), op.gemm.columns.into())?;
            cut.may_read(op.residual(), length).filter(|()| fixed(op.gemm.groups) == Some(1))
        },
    }

    /// `QGemm` of the windows. A tap that is off the image holds `padding`.
    QConv = 97 => {
        parameters { window: Window, gemm: QGemmParams }
        inputs { images: i8, rhs: QRhs }
        output: i8,
        /// `kernel_words` words, then an im2col buffer of one row or more, in whole words.
        second: |op, bounds, blocking| {
            op.window.im2col_bytes::<i8>(bounds, blocking).saturating_add(op.gemm.kernel_bytes())
        },
        cost: |op, bounds| op.gemm.cost(bounds),
        bands: |op, band, _, cut| {
            let sizes = (&mut band.window, &mut band.gemm.rows);
            cut.convolution(sizes, op.images(), op.gemm.columns.into()).map(drop)
        },
    }

    /// `AsymmetricQGemm` of the windows. A tap that is off the image holds `padding`.
    AsymmetricQConv = 110 => {
        parameters { window: Window, gemm: QGemmParams }
        inputs {
            images: i8,
            rhs: QRhs,
            /// One for each column, padded.
            zeros: i32,
        }
        output: i8,
        /// As for `QConv`.
        second: |op, bounds, blocking| {
            op.window.im2col_bytes::<i8>(bounds, blocking).saturating_add(op.gemm.kernel_bytes())
        },
        cost: |op, bounds| op.gemm.cost(bounds),
        bands: |op, band, _, cut| {
            let sizes = (&mut band.window, &mut band.gemm.rows);
            cut.convolution(sizes, op.images(), op.gemm.columns.into()).map(drop)
        },
    }

    /// For each channel by itself, `finish` of the chain of `x * w` over the taps on the image.
    Depthwise = 66 => {
        parameters { window: Window, activation: Activation }
        inputs {
            images: f32,
            /// `[taps, channels]`
            weights: f32,
            /// `[channels]`
            bias: f32,
        }
        output: f32,
        cost: |op, bounds| Cost::new(Unit::FloatMacs, op.window.sizes(bounds)),
        epilogue: |op| Epilogue { activation: op.activation, residual: None },
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// For each channel by itself, `requantize` of the total of `(x - zero) * w` over the taps on
    /// the image.
    QDepthwise = 98 => {
        parameters { window: Window, zero: i32, output_stage: OutputStage }
        inputs {
            images: i8,
            requantization: Requantization,
            /// `[taps, channels]`, not padded.
            weights: i8,
        }
        output: i8,
        cost: |op, bounds| Cost::new(Unit::IntegerMacs, op.window.sizes(bounds)),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }

    /// `QDepthwise` with each weight less the zero point of its channel.
    AsymmetricQDepthwise = 111 => {
        parameters { window: Window, zero: i32, output_stage: OutputStage }
        inputs {
            images: i8,
            requantization: Requantization,
            /// `[taps, channels]`, not padded.
            weights: i8,
            /// One for each channel, padded.
            zeros: i8,
        }
        output: i8,
        cost: |op, bounds| Cost::new(Unit::IntegerMacs, op.window.sizes(bounds)),
        bands: |op, band, _, cut| cut.each_channel(&mut band.window, op.images()),
    }
}
