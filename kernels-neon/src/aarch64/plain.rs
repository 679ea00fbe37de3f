//! Kernels in plain Rust, which the compiler vectorizes.
//!
//! It does so only in a crate that is built for speed, and generic or inlined code is compiled in
//! the crate that calls it. So each loop has a function here that is neither.

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use qmote_kernels::fft::Fft;
use qmote_kernels::int16::{Merged16, Q16Operation, Q16Pair, Requantization16};
use qmote_kernels::resize::{Blend, Samples};
use qmote_kernels::{Matrix, MatrixMut, Quantization, portable, vector};

use super::isa::Quad;

macro_rules! compiled_here {
    ($($visibility:vis fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[inline(never)]
        $visibility fn $name($($argument: $type),*) $(-> $result)? {
            $body
        }
    )*};
}

compiled_here! {
    pub fn dequantize(from: &[i8], by: Quantization, to: &mut [f32]) = portable::dequantize(from, by, to);
    pub fn truncate(from: &[f32], to: &mut [i32]) -> bool = portable::truncate(from, to);
    pub fn quantize_blocks(from: &[f32], block: usize, row: &mut [u32]) = portable::quantize_blocks(from, block, row);
    pub fn flip_signs(bytes: &mut [u8]) = portable::flip_signs(bytes);

    pub fn split_i16(from: &[i16], high: &mut [i8], low: &mut [i8]) = portable::split_i16(from, [high, low]);
    pub fn join_bytes(high: &[i32], low: &mut [i32]) = portable::join_bytes(high, low);
    pub fn dot_i16(a: &[i16], b: &[i16]) -> i64 = portable::dot_i16(a, b);
    pub fn merge_i16(run: &Merged16, acc: &mut [i32]) = portable::merge_i16(run, acc, portable::tap_i16);
    pub fn requantize_i16(acc: &[i32], by: &Requantization16, to: &mut [i16]) =
        portable::requantize_i16((acc, by, to), portable::requantize_row_i16);
    pub fn q16_binary(operation: Q16Operation, pair: &Q16Pair, left: &mut [i16], right: &[i16]) =
        portable::q16_binary(operation, pair, left, right);

    pub fn window_i16(from: &[i16], window: &[i16], shift: u32, to: &mut [i16]) = portable::window_i16(from, window, shift, to);
    pub fn extremes_i16(values: &[i16]) -> [i16; 2] = portable::extremes_i16(values);
    pub fn shift_i16(from: &[i16], shift: u32, to: &mut [i16]) = portable::shift_i16(from, shift, to);
    pub fn fft_i16(fft: &Fft<i16>, values: &mut [[i16; 2]], spare: &mut [[i16; 2]]) = fft.run([values, spare]);
    pub fn energy_i16(bins: &[[i16; 2]], to: &mut [u32]) = portable::energy_i16(bins, to);

    fn interpolate_i8(samples: &Samples<i8>, line: &mut [i32]) = vector::interpolate(samples, line);
    fn interpolate_f32(samples: &Samples<f32>, line: &mut [f32]) = vector::interpolate(samples, line);
    fn blend_i8(near: &[i32], far: &[i32], by: [i32; 2], to: &mut [i8]) = portable::blend([near, far], by, to);
    fn blend_f32(near: &[f32], far: &[f32], by: [f32; 2], to: &mut [f32]) = portable::blend([near, far], by, to);
    fn transpose_bytes(from: Matrix<u8>, to: MatrixMut<u8>) = vector::transpose(Quad, from, to);
    fn transpose_words(from: Matrix<u32>, to: MatrixMut<u32>) = vector::transpose(Quad, from, to);
}

#[inline(always)]
pub fn interpolate<T: Blend>(samples: &Samples<T>, line: &mut [T::Wide]) {
    match T::IS_QUANTIZED {
        true => interpolate_i8(&samples.cast(), cast_slice_mut(line)),
        false => interpolate_f32(&samples.cast(), cast_slice_mut(line)),
    }
}

#[inline(always)]
pub fn blend<T: Blend>([near, far]: [&[T::Wide]; 2], by: [T::Wide; 2], to: &mut [T]) {
    match T::IS_QUANTIZED {
        true => blend_i8(cast_slice(near), cast_slice(far), cast(by), cast_slice_mut(to)),
        false => blend_f32(cast_slice(near), cast_slice(far), cast(by), cast_slice_mut(to)),
    }
}

#[inline(always)]
pub fn transpose<T: Pod>(from: Matrix<T>, mut to: MatrixMut<T>) {
    if let Some((from, to)) = from.cast().zip(to.cast()) {
        transpose_bytes(from, to)
    } else if let Some((from, to)) = from.cast().zip(to.cast()) {
        transpose_words(from, to)
    } else {
        portable::transpose(from, to)
    }
}
