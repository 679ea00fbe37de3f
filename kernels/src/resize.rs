//! The operands of linear interpolation. Lines are resized first, and then two are blended.

use bytemuck::{Pod, cast_slice};

use crate::quantized::rounding_shift;

/// The weights of int8 values are fractions with this many bits after the point.
pub const WEIGHT_BITS: u32 = 10;

/// An element that can be interpolated: `f32` or `i8`.
pub trait Blend: Pod {
    /// A weight, and a value of a resized line.
    type Wide: Pod;
    /// Whether it is `i8`.
    const IS_QUANTIZED: bool;

    /// The weighted sum of two neighbours in a line.
    fn across(values: [Self; 2], weights: [Self::Wide; 2]) -> Self::Wide;
    /// The weighted sum of two results of that.
    fn down(values: [Self::Wide; 2], weights: [Self::Wide; 2]) -> Self;
}

/// Each product is rounded.
impl Blend for f32 {
    type Wide = f32;
    const IS_QUANTIZED: bool = false;

    #[inline(always)]
    fn across([near, far]: [f32; 2], weights: [f32; 2]) -> f32 {
        near * weights[0] + far * weights[1]
    }

    #[inline(always)]
    fn down(values: [f32; 2], weights: [f32; 2]) -> f32 {
        Self::across(values, weights)
    }
}

/// The result is rounded once, with halves away from zero. The two weights of a sample are not
/// negative and add up to 1; with others, the result is unspecified.
impl Blend for i8 {
    type Wide = i32;
    const IS_QUANTIZED: bool = true;

    #[inline(always)]
    fn across([near, far]: [i8; 2], weights: [i32; 2]) -> i32 {
        let product = |value: i8, weight: i32| i32::from(value) * i32::from(weight as i16);
        product(near, weights[0]) + product(far, weights[1])
    }

    #[inline(always)]
    fn down([near, far]: [i32; 2], weights: [i32; 2]) -> i8 {
        const BITS: u32 = 2 * WEIGHT_BITS;
        let sum = near.wrapping_mul(weights[0]).wrapping_add(far.wrapping_mul(weights[1]));
        // This is `rounding_shift`, in a form that vectorizes well.
        let steps = sum.wrapping_add((1 << (BITS - 1)) + (sum >> 31)) >> BITS;
        debug_assert!(sum > 1 << 30 || steps == rounding_shift(sum, BITS));
        steps as i8
    }
}

/// Where each pixel of a resized line comes from.
///
/// Kernels index it without checks, so it exists only once each pixel was seen to be in the line.
#[derive(Clone, Copy)]
pub struct Samples<'a, T: Blend> {
    line: &'a [T],
    channels: usize,
    pixels: &'a [[u32; 2]],
    weights: &'a [[T::Wide; 2]],
}

impl<'a, T: Blend> Samples<'a, T> {
    /// Each sample has two pixels of `line`, and their weights.
    pub fn new(
        line: &'a [T],
        channels: usize,
        pixels: &'a [[u32; 2]],
        weights: &'a [[T::Wide; 2]],
    ) -> Option<Self> {
        let last = pixels.as_flattened().iter().copied().fold(0, u32::max);
        let fits =
            (last as usize) < line.len().checked_div(channels)? && weights.len() == pixels.len();
        fits.then_some(Self { line, channels, pixels, weights })
    }

    /// The same samples of another line, which is as long.
    #[inline]
    pub fn of_line(self, line: &'a [T]) -> Option<Self> {
        (line.len() == self.line.len()).then_some(Self { line, ..self })
    }

    /// The same, for code that has found out which type `T` is. For another type there are no samples.
    #[inline(always)]
    pub fn cast<U: Blend>(&self) -> Samples<'a, U> {
        let Self { line, channels, pixels, weights } = *self;
        match size_of::<T>() == size_of::<U>() && size_of::<T::Wide>() == size_of::<U::Wide>() {
            true => {
                Samples { line: cast_slice(line), channels, pixels, weights: cast_slice(weights) }
            }
            false => Samples { line: &[], channels, pixels: &[], weights: &[] },
        }
    }

    /// The line that is sampled.
    #[inline(always)]
    pub fn line(&self) -> &'a [T] {
        self.line
    }

    /// The number of values in a pixel, which is not 0.
    #[inline(always)]
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The two pixels of each sample, and as many pairs of weights.
    #[inline(always)]
    pub fn taps(&self) -> (&'a [[u32; 2]], &'a [[T::Wide; 2]]) {
        (self.pixels, self.weights)
    }
}
