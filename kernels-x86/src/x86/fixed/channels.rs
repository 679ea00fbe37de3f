//! The layers that treat each channel by itself. Sets of one width share their code.

use qmote_kernels::fixed::{FixedDepthwise, Requantization};
use qmote_kernels::vector::{self};
use qmote_kernels::{Matrix, MatrixMut};

use super::super::simd::{Avx2, Enter};
use super::Step;

pub fn requantize(avx2: Avx2, sums: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
    avx2.enter(
        #[inline(always)]
        move || vector::requantize(avx2, sums, by, output),
    );
}

/// Sixteen lanes take only small windows of at least as many channels.
pub fn depthwise<S: Step>(step: S, convolution: &FixedDepthwise, output: &mut [i8]) {
    let isa = step.integers();
    let is_done = S::COLUMNS > 8
        && isa.enter(
            #[inline(always)]
            || vector::fixed_nine_taps(isa, convolution, output).is_some(),
        );
    if !is_done {
        in_eights(step.avx2(), convolution, output);
    }
}

fn in_eights(avx2: Avx2, convolution: &FixedDepthwise, output: &mut [i8]) {
    avx2.enter(
        #[inline(always)]
        move || vector::fixed_depthwise(avx2, convolution, output),
    );
}
