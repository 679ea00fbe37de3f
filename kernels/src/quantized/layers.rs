//! The operands of statically quantized GEMMs and convolutions.

use super::Requantization;
use crate::{Int8Gemm, Window};

/// Whether a layer's weights have zero points, as those of uint8 models do. It is a type, so that
/// firmware links the code for them only if its model has some.
pub trait Symmetry {
    /// If this is false, the layer has none.
    const HAS_ZEROS: bool;
}

/// Weights without zero points.
pub struct Symmetric;

/// Weights that may have zero points.
pub struct Asymmetric;

impl Symmetry for Symmetric {
    const HAS_ZEROS: bool = false;
}

impl Symmetry for Asymmetric {
    const HAS_ZEROS: bool = true;
}

/// An integer [`Int8Gemm`] whose accumulators are requantized.
#[derive(Clone, Copy, Debug)]
pub struct QGemm<'a> {
    gemm: Int8Gemm<'a>,
    requantization: Requantization<'a>,
}

impl<'a> QGemm<'a> {
    /// `None` unless `gemm` has no scaling and one zero point for all rows, and `requantization`
    /// covers its columns.
    #[inline]
    pub fn new(gemm: Int8Gemm<'a>, requantization: Requantization<'a>) -> Option<Self> {
        let fits = gemm.scaling().is_none()
            && gemm.zeros().0.len() == 1
            && gemm.weights().columns <= requantization.bias.len();
        fits.then_some(Self { gemm, requantization })
    }

    /// The GEMM.
    #[inline(always)]
    pub fn gemm(&self) -> &Int8Gemm<'a> {
        &self.gemm
    }

    /// The zero point of every row.
    #[inline(always)]
    pub fn zero(&self) -> i8 {
        self.gemm.zeros().0.first().copied().unwrap_or(0)
    }

    /// What follows it.
    #[inline(always)]
    pub fn requantization(&self) -> &Requantization<'a> {
        &self.requantization
    }
}

/// A [`QGemm`] whose rows are the windows of images.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct QConv<'a> {
    window: &'a Window,
    input: &'a [i8],
    padding: i8,
    layer: &'a QGemm<'a>,
}

impl<'a> QConv<'a> {
    /// `None` if `input` is too short, or `layer` is not as deep as a window. Its rows are ignored.
    #[inline]
    pub fn new(
        window: &'a Window,
        input: &'a [i8],
        padding: i8,
        layer: &'a QGemm<'a>,
    ) -> Option<Self> {
        let fits = window.fits(input.len()) && layer.gemm.lhs().columns() == window.depth()?;
        fits.then_some(Self { window, input, padding, layer })
    }

    /// The geometry, which is sound and has a channel.
    #[inline(always)]
    pub fn window(&self) -> &'a Window {
        self.window
    }

    /// The images.
    #[inline(always)]
    pub fn input(&self) -> &'a [i8] {
        self.input
    }

    /// The value that surrounds them.
    #[inline(always)]
    pub fn padding(&self) -> i8 {
        self.padding
    }

    /// What is done to each window.
    #[inline(always)]
    pub fn layer(&self) -> &'a QGemm<'a> {
        self.layer
    }
}

/// `sum((input - zero) * (weight - weight_zero))` over the taps of each window that fall on the
/// image, for each channel by itself, requantized.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct QDepthwise<'a> {
    window: Window,
    operands: [&'a [i8]; 2],
    zero: i8,
    weight_zeros: Option<&'a [i8]>,
    requantization: Requantization<'a>,
}

impl<'a> QDepthwise<'a> {
    /// Of images, and weights of `[taps, channels]`; `None` if a slice is too short.
    #[inline]
    pub fn new(
        window: Window,
        [input, weights]: [&'a [i8]; 2],
        zero: i8,
        requantization: Requantization<'a>,
    ) -> Option<Self> {
        let fits = window.fits(input.len())
            && weights.len() >= window.depth()?
            && window.channels <= requantization.bias.len();
        let operands = [input, weights];
        fits.then_some(Self { window, operands, zero, weight_zeros: None, requantization })
    }

    /// With a zero point for the weights of each channel, padded like the requantization.
    #[inline]
    pub fn with_weight_zeros(self, zeros: &'a [i8]) -> Option<Self> {
        Some(Self { weight_zeros: Some(zeros.get(..self.requantization.bias.len())?), ..self })
    }

    /// Those zero points; `None` if all are 0.
    #[inline(always)]
    pub fn weight_zeros(&self) -> Option<&'a [i8]> {
        self.weight_zeros
    }

    /// The geometry, which is sound and has a channel.
    #[inline(always)]
    pub fn window(&self) -> &Window {
        &self.window
    }

    /// The images and the weights.
    #[inline(always)]
    pub fn operands(&self) -> [&'a [i8]; 2] {
        self.operands
    }

    /// The zero point of the images.
    #[inline(always)]
    pub fn zero(&self) -> i8 {
        self.zero
    }

    /// What follows the accumulators.
    #[inline(always)]
    pub fn requantization(&self) -> &Requantization<'a> {
        &self.requantization
    }

    /// Each line of `output`, as far as it has whole ones, with its image and its index in that.
    #[inline(always)]
    pub fn lines<'o>(
        &self,
        mut output: &'o mut [i8],
    ) -> impl Iterator<Item = ([usize; 2], &'o mut [i8])> + use<'o> {
        let Window { batch, down, across, channels } = self.window;
        let (length, mut next) = (across.output.saturating_mul(channels), [0, 0]);
        core::iter::from_fn(move || {
            let [item, y] = next;
            (item < batch && y < down.output && length > 0).then_some(())?;
            next = if y + 1 < down.output { [item, y + 1] } else { [item + 1, 0] };
            Some(([item, y], output.split_off_mut(..length)?))
        })
    }
}
