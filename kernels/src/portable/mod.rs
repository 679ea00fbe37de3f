//! The portable kernels: the specification of every other set, and the fallback on every CPU.
//!
//! They are plain loops in a shape that compilers vectorize.

mod depthwise;
mod elementwise;
mod float_gemm;
mod gemm;
mod quantized;
mod scalar;
mod soft_float;
mod soft_scale;

pub use depthwise::{depthwise, depthwise_by_taps};
pub use elementwise::{combine, map, narrow, ordered, quantize, range, sum, widen};
pub use float_gemm::float_gemm;
pub use gemm::{finish, gemm, remove_column_zeros, remove_row_zero};
pub use quantized::{accumulate_i8, max_i8, qadd, qdepthwise, qgemm, requantize};

/// The kernel set that runs everywhere. As an [`Isa`](crate::lanes::Isa) it has one lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Portable;

impl crate::Kernels for Portable {
    fn name(self) -> &'static str {
        "portable"
    }
}
