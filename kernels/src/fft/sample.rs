//! The arithmetic of an FFT.

use core::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};

/// A value of a signal, or one from each of several signals. Integers wrap, and round a product
/// to nearest with ties up.
pub trait Sample: Pod {
    /// The type of one value, and of a twiddle's parts.
    type Scalar: Pod;

    /// The sum.
    fn plus(self, other: Self) -> Self;
    /// The difference.
    fn minus(self, other: Self) -> Self;
    /// Half the sum. Integers round down, and 16 bits do not wrap before that.
    fn half_sum(self, other: Self) -> Self;
    /// Half the difference, likewise.
    fn half_difference(self, other: Self) -> Self;
    /// The product with a part of a twiddle.
    fn times(self, factor: Self::Scalar) -> Self;
    /// The complex product. Integers round each part once.
    fn rotated(value: [Self; 2], twiddle: [Self::Scalar; 2]) -> [Self; 2];
    /// An integer over a radix, so that the stage stays in range. A float is unchanged.
    fn shrunk(self, radix: usize) -> Self;
}

impl Sample for i16 {
    type Scalar = Self;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    #[inline(always)]
    fn half_sum(self, other: Self) -> Self {
        ((i32::from(self) + i32::from(other)) >> 1) as Self
    }

    #[inline(always)]
    fn half_difference(self, other: Self) -> Self {
        ((i32::from(self) - i32::from(other)) >> 1) as Self
    }

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        q15(i32::from(self) * i32::from(factor))
    }

    #[inline(always)]
    fn rotated([re, im]: [Self; 2], [cos, sin]: [Self; 2]) -> [Self; 2] {
        let (re, im, cos, sin) = (i32::from(re), i32::from(im), i32::from(cos), i32::from(sin));
        [q15((re * cos).wrapping_sub(im * sin)), q15((re * sin).wrapping_add(im * cos))]
    }

    #[inline(always)]
    fn shrunk(self, radix: usize) -> Self {
        self.times((Self::MAX as usize / radix.max(1)) as Self)
    }
}

#[inline(always)]
fn q15(product: i32) -> i16 {
    (product.wrapping_add(1 << 14) >> 15) as i16
}

/// One float from each of `N` signals. Compilers make a vector of it, and the bits of a signal do
/// not depend on `N`.
pub type Rows<const N: usize> = [f32; N];

#[inline(always)]
fn each<const N: usize>(mut a: Rows<N>, b: Rows<N>, merge: impl Fn(f32, f32) -> f32) -> Rows<N> {
    for lane in 0..N {
        a[lane] = merge(a[lane], b[lane]);
    }
    a
}

impl<const N: usize> Sample for Rows<N> {
    type Scalar = f32;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        each(self, other, Add::add)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        each(self, other, Sub::sub)
    }

    #[inline(always)]
    fn half_sum(self, other: Self) -> Self {
        self.plus(other).times(0.5)
    }

    #[inline(always)]
    fn half_difference(self, other: Self) -> Self {
        self.minus(other).times(0.5)
    }

    #[inline(always)]
    fn times(self, factor: f32) -> Self {
        each(self, [factor; N], core::ops::Mul::mul)
    }

    #[inline(always)]
    fn rotated([re, im]: [Self; 2], [cos, sin]: [f32; 2]) -> [Self; 2] {
        [re.times(cos).minus(im.times(sin)), re.times(sin).plus(im.times(cos))]
    }

    #[inline(always)]
    fn shrunk(self, _: usize) -> Self {
        self
    }
}

/// A real and an imaginary part.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Complex<T>(pub [T; 2]);

impl<T: Sample> Complex<T> {
    #[inline(always)]
    pub fn wrap(values: &mut [[T; 2]]) -> &mut [Self] {
        bytemuck::cast_slice_mut(values)
    }

    #[inline(always)]
    pub fn rotated(self, twiddle: [T::Scalar; 2]) -> Self {
        Self(T::rotated(self.0, twiddle))
    }

    #[inline(always)]
    pub fn shrunk(self, radix: usize) -> Self {
        Self([self.0[0].shrunk(radix), self.0[1].shrunk(radix)])
    }

    #[inline(always)]
    pub fn times(self, factor: T::Scalar) -> Self {
        Self([self.0[0].times(factor), self.0[1].times(factor)])
    }

    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self([self.0[0], T::zeroed().minus(self.0[1])])
    }

    /// `self + i·other` and `self - i·other`.
    #[inline(always)]
    pub fn plus_and_minus_i(self, Self([re, im]): Self) -> [Self; 2] {
        let [a, b] = self.0;
        [Self([a.minus(im), b.plus(re)]), Self([a.plus(im), b.minus(re)])]
    }
}

impl<T: Sample> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, Self([re, im]): Self) -> Self {
        Self([self.0[0].plus(re), self.0[1].plus(im)])
    }
}

impl<T: Sample> Sub for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, Self([re, im]): Self) -> Self {
        Self([self.0[0].minus(re), self.0[1].minus(im)])
    }
}
