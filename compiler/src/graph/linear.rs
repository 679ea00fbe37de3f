//! Fully connected layers and convolutions, as a model states them. The types of a node and of its
//! inputs decide the arithmetic, which the quantize pass then builds.
//!
//! | Input | Weights | Result | |
//! |---|---|---|---|
//! | `f32` | `f32` | `f32` | In float |
//! | `f32` | quantized | `f32` | The input is quantized in each run |
//! | quantized | quantized | `f32` or quantized | Static. The bias is `f32`, or `i32` accumulators |
//! | `i8` | quantized | `i32` | Accumulators. In place of a bias comes the input's zero point |

use qmote_format::DType::{F32, I8, I32};
use qmote_kernels::Quantization;

use super::{Border, Bounds, Dim, Graph, Id, KernelAxis, Op, TensorType, Window, WindowAxis};
use crate::error::{Result, Within, bail, ensure};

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
            Self::Rows => None,
            Self::Windows(window, _) | Self::Depthwise(window) => Some(window),
        }
    }

    /// The same over another window.
    pub fn over(&self, window: Window) -> Self {
        match *self {
            Self::Rows => Self::Rows,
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
pub struct TransposedAxis {
    pub kernel: KernelAxis,
    /// How much of the whole result is cropped before the part that is kept.
    pub start: Dim,
    pub length: Dim,
}

impl Graph {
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
        match form.window() {
            Some(window) => shape = window.result(&shape, columns),
            None => {
                let length = shape.pop().unwrap_or_default();
                self.unify(&length, &depth).within("the input's rows do not match the weights")?;
                shape.push(columns);
            }
        }
        let (element, quantization) = match gives {
            Gives::Floats => (F32, None),
            Gives::Accumulators => (I32, None),
            Gives::Quantized(by) => (I8, Some([by].into())),
        };
        let inputs = Vec::from_iter([x, weights].into_iter().chain(bias));
        let op = Op::Linear(Linear { form, bounds }.into());
        self.add_typed(op, &inputs, TensorType { element, shape, quantization })
    }

    /// The weights are `[filters, down, across, channels]`.
    ///
    /// One plain convolution gives each block of stride by stride pixels as channels, so that no
    /// multiplication is spent on the zeros between pixels.
    pub fn conv_transpose(&mut self, axes: [TransposedAxis; 2], layer: Operands) -> Result<Id> {
        let (mut weights, zero) = self.weights_and_zero(&layer)?;
        let (image, block) =
            (self[layer.x].shape.clone(), axes.each_ref().map(|it| it.kernel.stride));
        let [filters, depth] = [0, 3].map(|axis| self[weights].shape[axis].clone());
        self.unify(&image[3], &depth).within("its input's channels do not match the weights")?;

        let [down, across] = [1, 2].map(|axis| -> Result<WindowAxis> {
            let TransposedAxis { kernel, start, length } = &axes[axis - 1];
            let KernelAxis { mut taps, stride, mut dilation } = *kernel;
            if stride > 1 && dilation > 1 {
                weights = self.dilate(weights, axis, dilation, zero)?;
                (taps, dilation) = ((taps - 1) * dilation + 1, 1);
            }
            let reach = taps.div_ceil(stride);
            weights = self.pad(weights, axis, [0.into(), (reach * stride - taps).into()], zero)?;
            let beyond = (start + length).quotient_up(stride) - &image[axis];
            let padding = [Dim::from(reach - 1) * dilation, self.most(&beyond, &0.into())];
            let kernel = KernelAxis { taps: reach, stride: 1, dilation };
            self.padded_axis(&image[axis], kernel, padding, false)
        });
        let (down, across) = (down?, across?);

        // A later tap of the model's kernel meets an earlier pixel.
        let taps = [down.taps, block[0], across.taps, block[1]].map(Dim::from);
        let mut weights = self.reshape(weights, [&[filters][..], &taps, &[depth]].concat())?;
        for (axis, taps) in [(1, down.taps), (3, across.taps)] {
            weights = self.stride(weights, axis, [taps - 1, taps].map(Dim::from), -1)?;
        }
        let weights = self.transpose(weights, &[1, 3, 5, 2, 4, 0])?;
        let (weights, pixels) = (self.flatten(weights, 3)?, block[0] * block[1]);
        let repeated = |all: &Vec<_>| self.allowance.repeat(all, all.len().saturating_mul(pixels));
        let channels = layer.channels.as_ref().map(repeated).transpose()?;
        let tiled = |bias| self.with_rank(bias, 1).and_then(|it| self.tile(it, 0, &pixels.into()));
        let bias = layer.bias.map(tiled).transpose()?;

        let form = Form::Windows(Window([down, across]), 1);
        let blocks = self.linear(form, Operands { weights, channels, bias, ..layer })?;
        let whole = self.depth_to_space(blocks, block)?;
        (1..)
            .zip(axes)
            .try_fold(whole, |y, (axis, kept)| self.slice(y, axis, kept.start, kept.length))
    }

    /// The weights, signed if they are quantized, and what stands for 0 among them.
    fn weights_and_zero(&mut self, layer: &Operands) -> Result<(Id, Border)> {
        let (weights, zero) = match layer.channels.as_deref() {
            None => (layer.weights, self.number(0, self[layer.weights].element)?),
            Some([first, rest @ ..]) if rest.iter().all(|it| it.zero == first.zero) => {
                (self.with_sign(layer.weights, I8)?, self.scalar(first.zero)?)
            }
            Some(_) => bail!("its weights need one zero point"),
        };
        Ok((weights, Border::Constant(zero)))
    }

    /// `x` with its elements `dilation` apart along `axis`.
    fn dilate(&mut self, x: Id, axis: usize, dilation: usize, gap: Border) -> Result<Id> {
        let (mut shape, singles) = (self[x].shape.clone(), self.unsqueeze(x, axis + 1)?);
        let spaced = self.pad(singles, axis + 1, [0.into(), (dilation - 1).into()], gap)?;
        shape[axis] = &shape[axis] * dilation;
        let length = &shape[axis] - (dilation - 1);
        let spaced = self.reshape(spaced, shape)?;
        self.slice(spaced, axis, 0, length)
    }
}
