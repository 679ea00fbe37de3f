//! From sums of `(code - centre) * weight` to sums of `(code - zero) * weight`.

use bytemuck::{Pod, cast};
use qmote_kernels::quantized::QGemm;

use super::super::simd::Simd;
use super::columns::lanes;

#[derive(Clone, Copy)]
pub struct Correction<'a> {
    weight_sums: &'a [i32],
    /// `centre - zero`. With VNNI and after a ReLU it is 0, and the sums need not be fetched.
    shift: i32,
}

impl<'a> Correction<'a> {
    #[inline(always)]
    pub fn new(layer: &QGemm<'a>, centre: i32) -> Self {
        let shift = centre - i32::from(layer.gemm().zeros().get(0));
        Self { weight_sums: layer.gemm().weights().sums, shift }
    }

    /// # Safety
    ///
    /// `first` is one of the layer's columns, and a multiple of the lanes.
    #[inline(always)]
    pub unsafe fn apply<I: Simd, T: Pod>(self, isa: I, sums: T, first: usize) -> T {
        if self.shift == 0 {
            return sums;
        }
        // SAFETY: the product's constructor saw that the slice is padded to whole panels.
        let weight_sums = unsafe { lanes(self.weight_sums, first) };
        cast(isa.add_ints(cast(sums), isa.mul_ints(weight_sums, isa.splat_int(self.shift))))
    }
}
