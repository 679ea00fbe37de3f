//! Builders for windows that slide over images of `[batch, height, width, channels]`.

use qmote_format::DType::{F32, I8, U8};

use super::quantized::Merge;
use super::{Dim, Epilogue, Graph, Id, Op};
use crate::error::Result;

/// The size and the pace of a window along one axis, apart from any image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelAxis {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl KernelAxis {
    /// The distance from the first tap to just past the last.
    pub fn span(self) -> Dim {
        Dim::from(self.taps - 1) * self.dilation + 1
    }
}

/// How a window moves along one axis of an image.
#[derive(Clone, Debug, PartialEq)]
pub struct WindowAxis {
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before and after the image.
    pub padding: [Dim; 2],
    /// The number of windows.
    pub output: Dim,
}

impl WindowAxis {
    /// Taps, strides, dilations and padding are below this.
    pub const LIMIT: i64 = 1 << 24;

    /// Each pixel by itself.
    pub fn none(length: Dim) -> Self {
        Self { taps: 1, stride: 1, dilation: 1, padding: Default::default(), output: length }
    }
}

/// Down, then across.
#[derive(Clone, Debug, PartialEq)]
pub struct Window(pub [WindowAxis; 2]);

impl Window {
    pub fn taps(&self) -> usize {
        self.0[0].taps * self.0[1].taps
    }

    /// The shape of the windows of `image` as rows: each holds its taps in turn, with all channels.
    pub fn im2col(&self, image: &[Dim]) -> Vec<Dim> {
        self.result(image, &image[3] * self.taps())
    }

    /// The shape of a result with this many values for each window of `image`.
    pub fn result(&self, image: &[Dim], channels: Dim) -> Vec<Dim> {
        vec![image[0].clone(), self.0[0].output.clone(), self.0[1].output.clone(), channels]
    }

    /// Whether the windows of `image` are the image itself.
    pub fn is_pointwise(&self, image: &[Dim]) -> bool {
        (0..2).all(|axis| self.0[axis] == WindowAxis::none(image[axis + 1].clone()))
    }

    pub fn is_known(&self) -> bool {
        self.0.iter().flat_map(|along| &along.padding).all(|dim| dim.known().is_some())
    }
}

/// How a window is merged into one pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    Maximum,
    Mean,
    /// The padding counts as zeros.
    MeanWithPadding,
}

impl Graph {
    /// As many windows as strides fit `length`, with the padding that this takes. An odd element of
    /// that goes after the image, or before it.
    pub fn covering_axis(&self, length: &Dim, kernel: KernelAxis, odd_after: bool) -> WindowAxis {
        let KernelAxis { taps, stride, dilation } = kernel;
        let (span, output) = (kernel.span(), length.quotient_up(stride));
        let total = self.most(&((&output - 1) * stride + &span - length), &0.into());
        let before = if odd_after { total.quotient(&2.into()) } else { total.quotient_up(2) };
        WindowAxis { taps, stride, dilation, padding: [before.clone(), total - before], output }
    }

    /// The windows that fit `length` with this padding. Rounding up adds one that sticks out.
    pub fn padded_axis(
        &mut self,
        length: &Dim,
        kernel: KernelAxis,
        padding: [Dim; 2],
        rounds_up: bool,
    ) -> Result<WindowAxis> {
        let (KernelAxis { taps, stride, dilation }, span) = (kernel, kernel.span());
        let slack = length + &padding[0] + &padding[1] - &span;
        let output = match rounds_up {
            // No window may start in the padding after the image.
            true => self.least(
                &(slack.quotient_up(stride) + 1),
                &(length + &padding[0]).quotient_up(stride),
            ),
            false => slack.quotient(&stride.into()) + 1,
        };
        if !length.never_exceeds(&output) {
            let text = || format!("room for a window of {span} in {length}");
            self.require_at_most(&1.into(), &output, text)?;
        }
        Ok(WindowAxis { taps, stride, dilation, padding, output })
    }

    /// The GEMM of the windows of `x` with a matrix of `[taps × channels, columns]`.
    pub fn convolve(&mut self, x: Id, weights: Id, window: Window) -> Result<Id> {
        let shape = window.result(&self[x].shape, self[weights].shape[1].clone());
        let op = Op::MatMul { epilogue: Epilogue::NONE, window: Some(window.into()) };
        self.add(op, &[x, weights], F32, shape)
    }

    /// Convolves each channel by itself, with weights of `[taps, channels]`.
    pub fn depthwise(&mut self, x: Id, weights: Id, window: Window) -> Result<Id> {
        let shape = window.result(&self[x].shape, self[weights].shape[1].clone());
        let op = Op::Depthwise { epilogue: Epilogue::NONE, window: window.into() };
        self.add(op, &[x, weights], F32, shape)
    }

    pub fn pool(&mut self, x: Id, pooling: Pooling, window: Window) -> Result<Id> {
        if let (element @ (I8 | U8), Pooling::Maximum) = (self[x].element, pooling) {
            let values = self.with_sign(x, I8)?;
            let largest = self.qpool(values, Merge::Maximum, window, Self::FULL_RANGE)?;
            return self.with_sign(largest, element);
        }
        let (element, shape) =
            (self[x].element, window.result(&self[x].shape, self[x].shape[3].clone()));
        let x = self.cast(x, F32)?;
        let pooled = self.add(Op::Pool { pooling, window: window.into() }, &[x], F32, shape)?;
        self.cast(pooled, element)
    }
}
