//! The operands of the two GEMMs.
//!
//! Kernels index these without checks, so a [`Int8Gemm`] and a [`FloatGemm`] exist only after
//! their constructor has seen every slice to be long enough. Values are not checked: wrong column
//! sums or bounds give wrong results, and nothing worse.

use core::ops::Range;

use crate::{COLUMN_BLOCK, Layout, Matrix, Window};

/// The last step of an epilogue. A NaN passes through it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clamp {
    /// Not NaN and not -0.
    pub low: f32,
    /// Not NaN and not -0. It wins if it is below `low`.
    pub high: f32,
}

impl Clamp {
    /// Changes no value.
    pub const NONE: Self = Self { low: f32::NEG_INFINITY, high: f32::INFINITY };

    /// Clamps one value.
    #[inline]
    pub fn apply(self, value: f32) -> f32 {
        let value = if value < self.low { self.low } else { value };
        if value > self.high { self.high } else { value }
    }
}

/// One value for all rows, or one for each.
#[derive(Clone, Copy, Debug)]
pub struct PerRow<'a, T>(pub &'a [T]);

impl<T: Copy + Default> PerRow<'_, T> {
    /// The value of `row`.
    #[inline]
    pub fn get(self, row: usize) -> T {
        self.0.get(row).or(self.0.first()).copied().unwrap_or_default()
    }

    fn covers(self, rows: usize) -> bool {
        self.0.len() == 1 || self.0.len() == rows
    }

    fn slice(self, rows: Range<usize>) -> Self {
        if self.0.len() == 1 { self } else { Self(self.0.get(rows).unwrap_or_default()) }
    }
}

/// Packed int8 weights. Per-column slices are padded to a multiple of [`COLUMN_BLOCK`].
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    /// The order of `values`.
    pub layout: Layout,
    /// The number of columns, without padding.
    pub columns: usize,
    /// The weights.
    pub values: &'a [i8],
    /// No weight is below this, padding included. Narrow bounds let a kernel add in 16 bits.
    pub lowest: i8,
    /// No weight is above this, padding included.
    pub highest: i8,
    /// For each column, the sum of `weight - zero`.
    pub column_sums: &'a [i32],
    /// Each column's zero point; `None` if all are 0.
    pub zeros: Option<&'a [i32]>,
}

/// Turns an accumulator into `clamp(f32(acc) * (row_scale * column_scale) + bias)`, with each
/// operation rounded. Per-column slices are padded to a multiple of [`COLUMN_BLOCK`].
#[derive(Clone, Copy, Debug)]
pub struct Scaling<'a> {
    /// The scale of the activations.
    pub row_scales: PerRow<'a, f32>,
    /// The scale of the weights.
    pub column_scales: &'a [f32],
    /// Never -0, so that no result is -0 and every CPU's minimum and maximum agree.
    pub bias: &'a [f32],
    /// The fused activation.
    pub clamp: Clamp,
}

/// `sum((input - row_zero) * (weight - column_zero))` for each row and column, modulo 2^32.
///
/// Kernels compute it as `sum(input * weight) - row_zero * column_sum - column_zero * sum(input)`.
#[derive(Clone, Copy, Debug)]
pub struct Int8Gemm<'a> {
    lhs: Matrix<'a, i8>,
    zeros: PerRow<'a, i8>,
    weights: Weights<'a>,
    scaling: Option<Scaling<'a>>,
}

impl<'a> Int8Gemm<'a> {
    /// The product of `lhs` and `weights`, or `None` if a slice is too short for them.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    #[cfg_attr(not(target_arch = "x86_64"), inline)]
    pub fn new(
        lhs: Matrix<'a, i8>,
        zeros: PerRow<'a, i8>,
        weights: Weights<'a>,
        scaling: Option<Scaling<'a>>,
    ) -> Option<Self> {
        let padded = weights.columns.checked_next_multiple_of(COLUMN_BLOCK)?;
        let fits = zeros.covers(lhs.rows())
            && weights.values.len() >= weights.layout.bytes(lhs.columns(), weights.columns)?
            && weights.column_sums.len() >= padded
            && weights.zeros.is_none_or(|zeros| zeros.len() >= padded)
            && scaling.is_none_or(|scaling| {
                scaling.row_scales.covers(lhs.rows())
                    && scaling.column_scales.len() >= padded
                    && scaling.bias.len() >= padded
            });
        fits.then_some(Self { lhs, zeros, weights, scaling })
    }

    /// The quantized activations: a row for each output row, as long as the weights are deep.
    #[inline]
    pub fn lhs(&self) -> Matrix<'a, i8> {
        self.lhs
    }

    /// The zero points of the activations.
    #[inline]
    pub fn zeros(&self) -> PerRow<'a, i8> {
        self.zeros
    }

    /// The weights.
    #[inline]
    pub fn weights(&self) -> &Weights<'a> {
        &self.weights
    }

    /// How accumulators become floats; `None` if they stay integers.
    #[inline]
    pub fn scaling(&self) -> Option<&Scaling<'a>> {
        self.scaling.as_ref()
    }

    /// The same GEMM for those of `rows` that exist.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let lhs = self.lhs.slice(rows.clone());
        let rows = rows.start..rows.start + lhs.rows();
        let scaling = self.scaling.map(|scaling| Scaling {
            row_scales: scaling.row_scales.slice(rows.clone()),
            ..scaling
        });
        Self { lhs, zeros: self.zeros.slice(rows), weights: self.weights, scaling }
    }

    /// The same GEMM without its first `count` columns, a multiple of [`COLUMN_BLOCK`].
    #[inline]
    pub fn skip_columns(&self, count: usize) -> Option<Self> {
        let (mut weights, mut scaling) = (self.weights, self.scaling);
        weights.columns = weights.columns.checked_sub(count)?;
        weights.values = weights.values.get(weights.layout.bytes(self.lhs.columns(), count)?..)?;
        weights.column_sums = weights.column_sums.get(count..)?;
        weights.zeros = weights.zeros.and_then(|zeros| zeros.get(count..));
        if let Some(scaling) = &mut scaling {
            scaling.column_scales = scaling.column_scales.get(count..)?;
            scaling.bias = scaling.bias.get(count..)?;
        }
        Self::new(self.lhs, self.zeros, weights, scaling)
    }
}

/// The right-hand side of a float GEMM, seen as panels of [`COLUMN_BLOCK`] columns.
///
/// Packed weights have contiguous panels; a row-major matrix is a special case. The last panel
/// need not be padded.
#[derive(Clone, Copy, Debug)]
pub struct FloatWeights<'a> {
    /// The weights.
    pub values: &'a [f32],
    /// The number of columns.
    pub columns: usize,
    /// The distance between two rows of one panel.
    pub row_stride: usize,
    /// The distance between two panels.
    pub panel_stride: usize,
}

impl<'a> FloatWeights<'a> {
    /// A plain matrix.
    #[inline]
    pub fn row_major(values: &'a [f32], columns: usize, row_stride: usize) -> Self {
        Self { values, columns, row_stride, panel_stride: COLUMN_BLOCK }
    }

    /// Where weight `k` of `column` lies.
    #[inline]
    pub fn position(&self, k: usize, column: usize) -> usize {
        column / COLUMN_BLOCK * self.panel_stride + k * self.row_stride + column % COLUMN_BLOCK
    }

    /// Whether `values` holds every weight of a matrix of this `depth`.
    fn covers(&self, depth: usize) -> bool {
        let (Some(k), Some(column)) = (depth.checked_sub(1), self.columns.checked_sub(1)) else {
            return true;
        };
        let last = || {
            let panel = (column / COLUMN_BLOCK).checked_mul(self.panel_stride)?;
            panel.checked_add(k.checked_mul(self.row_stride)?)?.checked_add(column % COLUMN_BLOCK)
        };
        self.panel_stride >= COLUMN_BLOCK && last().is_some_and(|last| last < self.values.len())
    }
}

/// `clamp(chain + bias)` for each row and column, where `chain` starts at +0 and takes one fused
/// multiply-add for each step of the depth, in order.
#[derive(Clone, Copy, Debug)]
pub struct FloatGemm<'a> {
    left: Matrix<'a, f32>,
    weights: FloatWeights<'a>,
    bias: Option<&'a [f32]>,
    clamp: Clamp,
}

impl<'a> FloatGemm<'a> {
    /// The product of `left` and `weights`, or `None` if a slice is too short for them.
    ///
    /// `bias` has a value for each column, none of them -0. Without it, +0 is added.
    #[inline]
    pub fn new(
        left: Matrix<'a, f32>,
        weights: FloatWeights<'a>,
        bias: Option<&'a [f32]>,
        clamp: Clamp,
    ) -> Option<Self> {
        let fits =
            weights.covers(left.columns()) && bias.is_none_or(|b| b.len() >= weights.columns);
        fits.then_some(Self { left, weights, bias, clamp })
    }

    /// The left-hand side: a row for each output row, as long as the weights are deep.
    #[inline]
    pub fn left(&self) -> Matrix<'a, f32> {
        self.left
    }

    /// The right-hand side.
    #[inline]
    pub fn weights(&self) -> &FloatWeights<'a> {
        &self.weights
    }

    /// A value for each column, not padded.
    #[inline]
    pub fn bias(&self) -> Option<&'a [f32]> {
        self.bias
    }

    /// The fused activation.
    #[inline]
    pub fn clamp(&self) -> Clamp {
        self.clamp
    }

    /// Whether the weights could be read as if they had this many columns.
    #[inline]
    pub fn has_weights_for(&self, columns: usize) -> bool {
        FloatWeights { columns, ..self.weights }.covers(self.left.columns())
    }

    /// The same GEMM for those of `rows` that exist.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { left: self.left.slice(rows), ..*self }
    }

    /// The same GEMM without its first `count` columns, a multiple of [`COLUMN_BLOCK`].
    #[inline]
    pub fn skip_columns(&self, count: usize) -> Option<Self> {
        let weights = FloatWeights {
            columns: self.weights.columns.checked_sub(count)?,
            values: self.weights.values.get(self.weights.position(0, count)..).unwrap_or_default(),
            ..self.weights
        };
        Self::new(self.left, weights, self.bias.and_then(|bias| bias.get(count..)), self.clamp)
    }
}

/// A [`FloatGemm`] whose rows are the windows of images. A tap that is off the image holds +0.
///
/// Kernels index it without checks, so it exists only once every slice was seen to be long enough.
#[derive(Clone, Copy, Debug)]
pub struct FloatConv<'a> {
    window: &'a Window,
    input: &'a [f32],
    first: usize,
    gemm: &'a FloatGemm<'a>,
}

impl<'a> FloatConv<'a> {
    /// The windows from `first` on, counted through the batch. `None` if `input` is too short, or
    /// `gemm` is not as deep as a window. Its rows are ignored.
    #[inline]
    pub fn new(
        window: &'a Window,
        input: &'a [f32],
        first: usize,
        gemm: &'a FloatGemm<'a>,
    ) -> Option<Self> {
        let fits = window.fits(input.len()) && gemm.left.columns() == window.depth()?;
        fits.then_some(Self { window, input, first, gemm })
    }

    /// The geometry, which is sound and has a channel.
    #[inline(always)]
    pub fn window(&self) -> &'a Window {
        self.window
    }

    /// The images.
    #[inline(always)]
    pub fn input(&self) -> &'a [f32] {
        self.input
    }

    /// The window of the first row.
    #[inline(always)]
    pub fn first(&self) -> usize {
        self.first
    }

    /// What is done to each window.
    #[inline(always)]
    pub fn gemm(&self) -> &'a FloatGemm<'a> {
        self.gemm
    }
}
