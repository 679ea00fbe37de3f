//! Functions of one quantized value. Each becomes a table when the model is packed.

use qmote_kernels::quantized::rounding_shift;

use super::functions::{hard_swish, inverse_root, radius, sigmoid, tanh};
use super::{OutputQuantization, QTensor, gain, multiplier};
use crate::error::Result;
use crate::graph::{Graph, Id};

/// How a table is computed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// The same value at another scale.
    Rescale,
    /// The same as LiteRT's concatenation has it: the unsigned value and its zero point are scaled
    /// apart, in `f32`.
    RescaleInFloat,
    /// `Rescale`, with another slope below 0.
    Rectify {
        slope: f32,
    },
    Abs,
    Sigmoid,
    Tanh,
    HardSwish,
    /// With the subtraction in `f32`, which loses bits near 0.
    Elu,
    /// The result for a value that is not positive is the highest value.
    Rsqrt,
}

impl Graph {
    pub fn qunary(
        &mut self,
        activation: Activation,
        x: QTensor,
        output: OutputQuantization,
    ) -> Result<Id> {
        let ratio = f64::from(x.scale) / f64::from(output.scale);
        match activation {
            Activation::Rescale | Activation::Abs => {
                let (by, is_abs) = (gain(ratio)?, matches!(activation, Activation::Abs));
                self.map_steps(x, output, |steps| {
                    by.apply(if is_abs { steps.abs() } else { steps })
                })
            }
            Activation::RescaleInFloat => {
                let (scale, zero) = (x.scale * (1.0 / output.scale), i32::from(x.zero) + 128);
                let rescaled = |steps: i32| (steps + zero) as f32 * scale - zero as f32 * scale;
                self.map_steps(x, output, |steps| rescaled(steps).round() as i32)
            }
            Activation::Rectify { slope } => {
                let sloped = f64::from(x.scale) * f64::from(slope.abs()) / f64::from(output.scale);
                let (above, below) = (gain(ratio)?, gain(sloped)?);
                self.map_steps(x, output, |steps| match steps < 0 {
                    true => below.apply(steps) * slope.signum() as i32,
                    false => above.apply(steps),
                })
            }
            Activation::Sigmoid | Activation::Tanh => {
                // The reference kernels give steps of 2^-8 and of 2^-7, and no others.
                let (function, bits): (fn(i32) -> i32, _) = match activation {
                    Activation::Sigmoid => (sigmoid, 8),
                    _ => (tanh, 7),
                };
                let by = gain(1.0 / (f64::from(1 << bits) * f64::from(output.scale)))?;
                let to_fixed = multiplier(f64::from(x.scale.min(7.5)) * f64::from(1 << 27))?;
                let radius = radius(4, to_fixed);
                self.map_steps(x, output, |steps| {
                    let far = steps.abs() >= radius && steps != 0;
                    let fixed = if far { steps.signum() * i32::MAX } else { to_fixed.apply(steps) };
                    by.apply(rounding_shift(function(fixed), 31 - bits))
                })
            }
            // The 16 bits of the usual way are too few for so fine an output. TFLite refuses it.
            Activation::HardSwish if ratio >= 128.0 => self.map_steps(x, output, |steps| {
                let gate = (f64::from(steps) * f64::from(x.scale) / 6.0 + 0.5).clamp(0.0, 1.0);
                (f64::from(steps) * ratio * gate).round() as i32
            }),
            Activation::HardSwish => {
                let fine = x.scale / 128.0;
                let to_output = multiplier((fine / output.scale).into())?;
                // Any step of 3 or more opens or shuts the gate.
                let to_gate = multiplier((fine.min(1.0) / (3.0 / 32768.0)).into())?;
                self.map_steps(x, output, |steps| hard_swish(steps, [to_output, to_gate]))
            }
            Activation::Elu => self.map_steps(x, output, |steps| {
                let value = steps as f32 * x.scale;
                let result = if steps < 0 { libm::exp(value.into()) as f32 - 1.0 } else { value };
                (result * (1.0 / output.scale)).round() as i32
            }),
            Activation::Rsqrt => {
                let factor = 1.0 / (f64::from(x.scale).sqrt() * f64::from(output.scale));
                let by = gain(factor / f64::from(1 << 20))?;
                self.map_steps(x, output, |steps| {
                    if steps > 0 { by.saturating(inverse_root(steps)) } else { 255 }
                })
            }
        }
    }

    /// Replaces each quantized value by the steps of `output` that `function` makes of its own
    /// steps from 0.
    pub fn map_steps(
        &mut self,
        x: QTensor,
        output: OutputQuantization,
        function: impl Fn(i32) -> i32,
    ) -> Result<Id> {
        let steps = |value: i8| i32::from(value) - i32::from(x.zero);
        self.look_up(x.id, |value| output.output_stage.apply(function(steps(value))))
    }
}
