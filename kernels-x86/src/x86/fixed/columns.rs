//! From the sums of one vector of columns to their codes.

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use qmote_kernels::fixed::{Coding, FixedProduct};
use qmote_kernels::vector::{self, Integers};

/// The constants of a vector of columns.
#[derive(Clone, Copy)]
pub struct Columns<I: Integers> {
    isa: I,
    /// With what sums of `code - centre` are off by.
    pub bias: I::Ints,
    scales: I::Scales,
    coding: Coding,
    /// The number of columns that exist.
    width: usize,
}

impl<I: Integers> Columns<I> {
    /// For as many of `columns` as fit a vector.
    ///
    /// # Safety
    ///
    /// `columns` starts with a column of the layer, at a multiple of the lanes.
    #[inline(always)]
    pub unsafe fn new(isa: I, layer: &FixedProduct, centre: i32, columns: Range<usize>) -> Self {
        let (product, by, first) = (layer.sums(), layer.requantization(), columns.start);
        // SAFETY: the constructors saw that per-column slices are padded to whole panels.
        let ([sums, bias, fractions], shifts): ([&I::Words; 3], _) = unsafe {
            let words = [product.weights().sums, by.bias(), by.fractions()];
            (
                words.map(|words| &*words.as_ptr().add(first).cast()),
                &*by.shifts().as_ptr().add(first).cast(),
            )
        };
        let (mut bias, shift) = ([*bias], centre - i32::from(product.zeros().get(0)));
        for (bias, sum) in
            cast_slice_mut::<_, i32>(&mut bias).iter_mut().zip(cast_slice::<_, i32>(&[*sums]))
        {
            *bias = bias.wrapping_add(sum.wrapping_mul(shift));
        }
        let (bias, scales) = (isa.ints(bias[0]), vector::scales(isa, fractions, shifts));
        Self { isa, bias, scales, coding: by.coding(), width: I::LANES.min(columns.len()) }
    }

    /// Stores the codes of sums that already hold the bias.
    ///
    /// # Safety
    ///
    /// `target` has room for those of the columns that exist.
    #[inline(always)]
    pub unsafe fn store(&self, sums: I::Ints, target: *mut i8) {
        let codes = self.isa.finish(sums, &self.scales, self.coding);
        // SAFETY: the caller's promise.
        unsafe {
            match self.width {
                width if width == I::LANES => target.cast::<I::Bytes>().write(codes),
                8 => target.cast::<[i8; 8]>().write(core::mem::transmute_copy(&codes)),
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
