//! The portable kernels: the specification of every other set, and the fallback on every CPU.
//!
//! They are plain loops in a shape that compilers vectorize.

mod audio;
mod blocks;
mod depthwise;
mod elementwise;
mod float_gemm;
mod gemm;
mod int16;
mod layout;
mod pool;
mod quantized;
mod resize;
mod scalar;
mod soft_float;
mod soft_scale;

pub use audio::{energy_i16, extremes_i16, shift_i16, window_i16};
pub use blocks::{block_gemm, quantize_blocks, quantize_blocks_with};
pub use depthwise::{depthwise, depthwise_by_taps};
pub use elementwise::{
    combine, dequantize, flip_signs, look_up, map, narrow, ordered, quantize, quantize_ties_away,
    range, sum, truncate, widen,
};
pub use float_gemm::float_gemm;
pub use gemm::{finish, gemm, remove_column_zeros, remove_row_zero};
pub use int16::{
    MOST_ROWS_BY_BYTES, dot_i16, gemm_by_bytes, join_bytes, merge_i16, q16_binary, q16_gemm,
    requantize_i16, requantize_row_i16, split_i16, tap_i16,
};
pub use layout::transpose;
pub use pool::{accumulate_i8, max_i8, max_pool, max_pool_i8, sum_pool, sum_pool_i8};
pub use quantized::{qadd, qbinary, qdepthwise, qgemm, requantize, rescale};
pub use resize::{blend, interpolate};

/// The kernel set that runs everywhere. As an [`Isa`](crate::lanes::Isa) it has one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Portable;

impl crate::Kernels for Portable {
    fn name(self) -> &'static str {
        "portable"
    }
}
