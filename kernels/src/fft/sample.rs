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
    /// Integers over a radix, so that the stage stays in range. Floats are unchanged.
    fn shrunk(value: [Self; 2], radix: usize) -> [Self; 2];

    /// A stage of radix 4, which most stages have, with `count` transforms left after it. For an
    /// inverse, the caller swaps the second and the last quarter of the results.
    #[inline(always)]
    fn fours(
        twiddles: &[[Self::Scalar; 2]],
        count: usize,
        from: &[[Self; 2]],
        to: &mut [[Self; 2]],
    ) {
        super::butterflies::fours::<Self>(
            twiddles,
            count,
            bytemuck::cast_slice(from),
            Complex::wrap(to),
        )
    }

    /// The complex sum. This and the next are for a CPU that takes both parts at once.
    #[inline(always)]
    fn sum([a, b]: [Self; 2], [c, d]: [Self; 2]) -> [Self; 2] {
        [a.plus(c), b.plus(d)]
    }

    /// The complex difference.
    #[inline(always)]
    fn difference([a, b]: [Self; 2], [c, d]: [Self; 2]) -> [Self; 2] {
        [a.minus(c), b.minus(d)]
    }

    /// `x + i·y` and `x - i·y`.
    #[inline(always)]
    fn plus_and_minus_i([a, b]: [Self; 2], [c, d]: [Self; 2]) -> [[Self; 2]; 2] {
        [[a.minus(d), b.plus(c)], [a.plus(d), b.minus(c)]]
    }

    /// Half of `x + y`, and the conjugate of half of `x - y`.
    #[inline(always)]
    fn halves([a, b]: [Self; 2], [c, d]: [Self; 2]) -> [[Self; 2]; 2] {
        [[a.half_sum(c), b.half_sum(d)], [a.half_difference(c), d.half_difference(b)]]
    }
}

/// Integers of `$type`, whose products are taken in `$wide`. A half is taken in `$halved`.
macro_rules! fixed_point {
    ($type:ty, $wide:ty, $halved:ty) => {
        impl Sample for $type {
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
                (<$halved>::from(self).wrapping_add(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn half_difference(self, other: Self) -> Self {
                (<$halved>::from(self).wrapping_sub(other.into()) >> 1) as Self
            }

            #[inline(always)]
            fn times(self, factor: Self) -> Self {
                Self::rotated([self, 0], [factor, 0])[0]
            }

            #[inline(always)]
            fn rotated([re, im]: [Self; 2], [cos, sin]: [Self; 2]) -> [Self; 2] {
                const POINT: u32 = <$type>::BITS - 1;
                let product = |a: Self, b: Self| <$wide>::from(a) * <$wide>::from(b);
                let round = |sum: $wide| (sum.wrapping_add(1 << (POINT - 1)) >> POINT) as Self;
                [
                    round(product(re, cos).wrapping_sub(product(im, sin))),
                    round(product(re, sin).wrapping_add(product(im, cos))),
                ]
            }

            #[inline(always)]
            fn shrunk([re, im]: [Self; 2], radix: usize) -> [Self; 2] {
                let factor = (Self::MAX as usize / radix.max(1)) as Self;
                [re.times(factor), im.times(factor)]
            }
        }
    };
}

fixed_point!(i16, i32, i32);
fixed_point!(i32, i64, i32);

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
    fn shrunk(value: [Self; 2], _: usize) -> [Self; 2] {
        value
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
        Self(T::shrunk(self.0, radix))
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
    pub fn plus_and_minus_i(self, other: Self) -> [Self; 2] {
        let [plus, minus] = T::plus_and_minus_i(self.0, other.0);
        [Self(plus), Self(minus)]
    }
}

impl<T: Sample> Add for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(T::sum(self.0, other.0))
    }
}

impl<T: Sample> Sub for Complex<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(T::difference(self.0, other.0))
    }
}
