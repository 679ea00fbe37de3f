//! The operands of kernels on statically quantized 16-bit values, whose zero point is 0.
//!
//! Kernels index these without checks, so each exists only once its slices were seen to be long
//! enough.

use bytemuck::{Pod, Zeroable};

use crate::quantized::Multiplier;
use crate::{COLUMN_BLOCK, Weights, WindowRun};

/// The nearest value within two ends.
#[inline(always)]
pub fn clamped(value: i32, [low, high]: [i16; 2]) -> i16 {
    value.max(low.into()).min(high.into()) as i16
}

/// Turns each column's accumulator into a value: `(acc + bias) * fraction / 2^(31 - shift)`,
/// rounded once with halves up, and clamped.
#[derive(Clone, Copy, Debug)]
pub struct Requantization16<'a> {
    bias: &'a [i32],
    fractions: &'a [i32],
    shifts: &'a [i8],
    clamp: [i16; 2],
}

impl<'a> Requantization16<'a> {
    /// `None` if there is no column, or a slice is too short. A fraction is not negative, and a
    /// shift is from -31 to -2.
    #[inline]
    pub fn new(
        columns: usize,
        [bias, fractions]: [&'a [i32]; 2],
        shifts: &'a [i8],
        clamp: [i16; 2],
    ) -> Option<Self> {
        let (bias, fractions) = (bias.get(..columns)?, fractions.get(..columns)?);
        (columns > 0).then_some(Self { bias, fractions, shifts: shifts.get(..columns)?, clamp })
    }

    /// The number of columns, which is not 0.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.bias.len()
    }

    /// The bias, the fraction and the shift of each column.
    #[inline(always)]
    pub fn parts(&self) -> (&'a [i32], &'a [i32], &'a [i8]) {
        (self.bias, self.fractions, self.shifts)
    }

    /// The lowest and the highest value.
    #[inline(always)]
    pub fn clamp(&self) -> [i16; 2] {
        self.clamp
    }

    /// The same for `count` columns from `first` on.
    #[inline]
    pub fn slice(&self, first: usize, count: usize) -> Option<Self> {
        let words = [self.bias.get(first..)?, self.fractions.get(first..)?];
        Self::new(count, words, self.shifts.get(first..)?, self.clamp)
    }
}

/// Int8 weights with no zero point, and what follows their accumulators. Those wrap.
#[derive(Clone, Copy, Debug)]
pub struct Q16Gemm<'a> {
    depth: usize,
    weights: Weights<'a>,
    requantization: Requantization16<'a>,
}

impl<'a> Q16Gemm<'a> {
    /// The words that hold one row as bytes, and their accumulators. A workspace has that many at
    /// least.
    pub const fn row_words(depth: usize, columns: usize) -> usize {
        depth.div_ceil(2).saturating_add(columns.saturating_mul(2))
    }

    /// `None` if there is no depth, or the weights are too few for it and the columns.
    #[inline]
    pub fn new(depth: usize, weights: Weights<'a>, by: Requantization16<'a>) -> Option<Self> {
        let fits = depth > 0
            && weights.columns == by.columns()
            && weights.values.len() >= weights.layout.bytes(depth, weights.columns)?
            && weights.column_sums.len() >= weights.columns.next_multiple_of(COLUMN_BLOCK);
        fits.then_some(Self { depth, weights, requantization: by })
    }

    /// The length of a row, which is not 0.
    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The weights.
    #[inline(always)]
    pub fn weights(&self) -> &Weights<'a> {
        &self.weights
    }

    /// What follows the accumulators.
    #[inline(always)]
    pub fn requantization(&self) -> &Requantization16<'a> {
        &self.requantization
    }
}

/// How the taps of a window become one accumulator for each channel.
#[derive(Clone, Copy, Debug)]
pub enum Merge16<'a> {
    /// The largest, or the lowest 16-bit value for none.
    Max,
    /// The sum.
    Sum,
    /// The sum of the products with these weights, which start at the first tap.
    Weighted(&'a [i8]),
}

/// A run of windows whose taps are merged.
#[derive(Clone, Copy, Debug)]
pub struct Merged16<'a> {
    /// The geometry.
    pub windows: WindowRun,
    /// The images, from the first tap on.
    pub input: &'a [i16],
    /// What is done to the taps.
    pub merge: Merge16<'a>,
}

/// What is done to two 16-bit values. The discriminant is what a packed file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum Q16Operation {
    /// Of the values at a common scale, like the next two.
    Add = 0,
    /// The left less the right.
    Sub = 1,
    /// The square of `Sub`.
    SquaredDifference = 2,
    /// The multipliers of the inputs are not used.
    Mul = 3,
    /// The left value times the first multiplier where it is not negative, and else as `Mul`.
    PRelu = 4,
    /// Of the values as they are.
    Min = 5,
    /// Likewise.
    Max = 6,
}

/// How two values with scales of their own become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Q16Pair {
    /// Of the left value, of the right one and of the result.
    pub multipliers: [Multiplier; 3],
    /// The lowest and the highest value.
    pub clamp: [i16; 2],
}
