//! Statically quantized operators other than GEMMs, and the arithmetic of requantizing.

mod add;
mod avx2;
mod avx512;
mod columns;
mod depthwise;

pub use add::add;
pub use columns::{Columns, Shortcut, lanes, store_four};
use qmote_kernels::quantized::{QDepthwise, Requantization};
use qmote_kernels::{Matrix, MatrixMut, vector};

use super::simd::{Avx2, Enter};

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise). It takes the widest
/// vectors that suit the layer.
pub fn depthwise<I: Shortcut + Enter>(isa: I, avx2: Avx2, layer: &QDepthwise, output: &mut [i8]) {
    fn in_eights(avx2: Avx2, layer: &QDepthwise, output: &mut [i8]) {
        if !depthwise::staged(avx2, layer, output) {
            avx2.enter(
                #[inline(always)]
                move || vector::qdepthwise(avx2, layer, output),
            );
        }
    }
    if I::LANES == 8 || !depthwise::staged(isa, layer, output) {
        in_eights(avx2, layer, output);
    }
}

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
pub fn requantize(avx2: Avx2, acc: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
    avx2.enter(
        #[inline(always)]
        move || vector::requantize(avx2, acc, by, output),
    );
}
