//! From the sums of one vector of columns to their codes.

use core::mem::transmute_copy;
use core::ops::Range;

use bytemuck::{Pod, cast, cast_slice};
use qmote_kernels::fixed::{Coding, FixedProduct, Requantization};
use qmote_kernels::vector::{self, Integers};

use super::super::simd::Simd;

/// The coding that converters give to the result of a ReLU.
const RECTIFIED: Coding = Coding { zero: -128, low: -128, high: 127 };

/// A shorter way to codes in [`RECTIFIED`]. Negative sums all get one code, so no rounding needs
/// their sign: the upper half of `sum * fraction + 2^30`, shifted by `right - 2`, counts half steps.
pub trait Rectify: Integers {
    /// Whether each of a layer's multipliers, which shift only one way, shifts right by 2 or more or
    /// has no fraction.
    fn can_rectify(self, scales: &Self::Scales) -> bool;
    fn rectified(self, sums: Self::Ints, scales: &Self::Scales) -> Self::Bytes;
}

/// # Safety
///
/// `values` has a whole `Vector` from `first` on.
#[inline(always)]
unsafe fn lanes<Vector: Pod, T: Pod>(values: &[T], first: usize) -> Vector {
    // SAFETY: the caller's promise.
    unsafe { values.as_ptr().add(first).cast::<Vector>().read_unaligned() }
}

/// The constants of a vector of columns.
#[derive(Clone, Copy)]
pub struct Columns<I: Integers> {
    isa: I,
    pub bias: I::Ints,
    scales: I::Scales,
    coding: Coding,
    is_rectified: bool,
    /// The number of columns that exist.
    width: usize,
}

impl<I: Rectify> Columns<I> {
    /// For as many of `columns` as fit a vector.
    ///
    /// # Safety
    ///
    /// `by` has a whole vector from their start, with its padding.
    #[inline(always)]
    pub unsafe fn new(isa: I, by: &Requantization, columns: Range<usize>) -> Self {
        let first = columns.start;
        // SAFETY: the caller's promise.
        let (bias, fractions, shifts) = unsafe {
            (lanes(by.bias(), first), lanes(by.fractions(), first), lanes(by.shifts(), first))
        };
        let (bias, scales) = (isa.ints(bias), vector::scales(isa, &fractions, &shifts));
        let is_rectified = by.coding() == RECTIFIED && isa.can_rectify(&scales);
        Self {
            isa,
            bias,
            scales,
            coding: by.coding(),
            is_rectified,
            width: I::LANES.min(columns.len()),
        }
    }

    /// The same for the sums of `code - centre` in a product, whose bias makes up for the centre.
    ///
    /// # Safety
    ///
    /// `columns` starts with a column of the layer, at a multiple of the lanes.
    #[inline(always)]
    pub unsafe fn of_product(
        isa: I,
        layer: &FixedProduct,
        centre: i32,
        columns: Range<usize>,
    ) -> Self
    where
        I: Simd,
    {
        let product = layer.sums();
        // SAFETY: the constructors saw that per-column slices are padded to whole panels.
        let (sums, this) = unsafe {
            (
                lanes(product.weights().sums, columns.start),
                Self::new(isa, layer.requantization(), columns),
            )
        };
        let shift = isa.splat_int(centre - i32::from(product.zeros().get(0)));
        Self { bias: cast(isa.add_ints(cast(this.bias), isa.mul_ints(sums, shift))), ..this }
    }

    /// Stores the codes of sums that already hold the bias.
    ///
    /// # Safety
    ///
    /// `target` has room for those of the columns that exist.
    #[inline(always)]
    pub unsafe fn store(&self, sums: I::Ints, target: *mut i8) {
        let codes = match self.is_rectified {
            true => self.isa.rectified(sums, &self.scales),
            false => self.isa.codes(self.isa.scale(sums, &self.scales), self.coding),
        };
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                width if width == I::LANES => target.cast::<I::Bytes>().write(codes),
                8 => target.cast::<[i8; 8]>().write(transmute_copy(&codes)),
                // As a plain copy this would be a call, which spills every register.
                width => {
                    for (at, &code) in cast_slice(&[codes]).iter().enumerate().take(width) {
                        target.add(at).write_volatile(code);
                    }
                }
            }
        }
    }
}
