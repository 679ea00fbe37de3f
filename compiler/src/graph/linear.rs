//! Fully connected layers and convolutions, as a model states them. The types of a node and of its
//! inputs decide the arithmetic, which the quantize pass then builds.
//!
//! | Input | Weights | Result | |
//! |---|---|---|---|
//! | `f32` | `f32` | `f32` | In float |
//! | `f32` | quantized | `f32` | The input is quantized in each run |
//! | quantized | quantized | `f32` or quantized | Static. The bias is `f32`, or `i32` accumulators; for 16-bit values, `i64` ones too |
//! | `i8` | quantized | `i32` | Accumulators. In place of a bias comes the input's zero point |

use qmote_format::DType::{F32, I8, I32};
use qmote_kernels::Quantization;

use super::{Bounds, Dim, Graph, Id, KernelAxis, Op, TensorType, Window};
use crate::error::{Result, Within, ensure};

/// An input times a matrix with a column for each channel of the result, plus a bias, clamped.
#[derive(Clone, Debug, PartialEq)]
pub struct Linear {
    pub form: Form,
    pub bounds: Bounds,
}

/// What the weights are multiplied by.
#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    Rows,
    /// Each of these many groups of channels makes its own share of the columns.
    Windows(Window, usize),
    /// Each channel makes one column or more. The weights have a row for each tap.
    Depthwise(Window),
    /// Down, then across. The weights have a row for each tap and channel, as for `Windows` of
    /// these many groups.
    Transposed([TransposedAxis; 2], usize),
}

impl Form {
    /// A convolution in `groups` of this many channels each.
    pub fn grouped(window: Window, groups: usize, channels: usize) -> Self {
        match groups > 1 && channels == 1 {
            true => Self::Depthwise(window),
            false => Self::Windows(window, groups),
        }
    }

    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::Rows | Self::Transposed(..) => None,
            Self::Windows(window, _) | Self::Depthwise(window) => Some(window),
        }
    }

    /// Whether a transposed convolution crops by an amount that is known only in a run.
    pub fn varies(&self) -> bool {
        matches!(self, Self::Transposed(axes, _) if axes.iter().any(|it| it.start.known().is_none()))
    }

    /// The same over another window.
    pub fn over(&self, window: Window) -> Self {
        match *self {
            Self::Rows | Self::Transposed(..) => self.clone(),
            Self::Windows(_, groups) => Self::Windows(window, groups),
            Self::Depthwise(_) => Self::Depthwise(window),
        }
    }
}

/// The elements of a layer's result.
#[derive(Clone, Copy)]
pub enum Gives {
    Floats,
    Accumulators,
    Quantized(Quantization),
}

/// The operands of a layer.
pub struct Operands {
    pub x: Id,
    pub weights: Id,
    /// For quantized weights, the quantization of each channel of the result.
    pub channels: Option<Vec<Quantization>>,
    pub bias: Option<Id>,
    pub bounds: Bounds,
    pub gives: Gives,
}

/// One axis of a transposed convolution.
#[derive(Clone, Debug, PartialEq)]
pub struct TransposedAxis {
    pub kernel: KernelAxis,
    /// How much of the whole result is cropped before the part that is kept.
    pub start: Dim,
    pub length: Dim,
}

impl Graph {
    /// Weights of `[filters, ..]` as a matrix with a column for each filter.
    pub fn filter_matrix(&mut self, weights: Id) -> Result<Id> {
        let filters = self.flatten(weights, 1)?;
        self.swap_axes(filters, 0, 1)
    }

    /// The weights are a matrix.
    pub fn linear(&mut self, form: Form, operands: Operands) -> Result<Id> {
        let Operands { x, mut weights, channels, mut bias, bounds, gives } = operands;
        let [depth, columns] = [0, 1].map(|axis| self[weights].shape[axis].clone());
        if let Some(channels) = channels {
            ensure!(columns.is(channels.len() as i64), "its weights need a scale for each channel");
            let signed = self.with_sign(weights, I8)?;
            weights = self.annotate(signed, &channels)?;
        } else {
            self.expect(weights, &[F32])?;
        }
        if !matches!(gives, Gives::Accumulators) {
            bias = bias.map(|bias| self.reshape(bias, vec![columns.clone()])).transpose()?;
        }
        let mut shape = self[x].shape.clone();
        match &form {
            Form::Windows(window, _) | Form::Depthwise(window) => {
                shape = window.result(&shape, columns)
            }
            Form::Transposed([down, across], groups) => {
                let taps = down.kernel.taps * across.kernel.taps;
                self.unify(&(&shape[3] * taps), &(depth * *groups))
                    .within("its input's channels do not match the weights")?;
                shape = vec![shape[0].clone(), down.length.clone(), across.length.clone(), columns];
            }
            Form::Rows => {
                let length = shape.pop().unwrap_or_default();
                self.unify(&length, &depth).within("the input's rows do not match the weights")?;
                shape.push(columns);
            }
        }
        let (element, quantization) = match gives {
            Gives::Floats => (F32, None),
            Gives::Accumulators => (I32, None),
            Gives::Quantized(by) => (self[x].element, Some([by].into())),
        };
        let inputs = Vec::from_iter([x, weights].into_iter().chain(bias));
        let op = Op::Linear(Linear { form, bounds }.into());
        self.add_typed(op, &inputs, TensorType { element, shape, quantization })
    }
}
