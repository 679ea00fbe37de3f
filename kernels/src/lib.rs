//! The kernel contract of qmote, and the portable kernels that define it.
//!
//! A kernel set is a type that implements [`Kernels`]. Every set gives the bits of [`Portable`];
//! only NaN payloads, and subnormal values on CPUs that flush them, may differ.
//!
//! This crate serves qmote's own crates and has no stable API. Applications use `qmote`.

#![no_std]
#![deny(unsafe_code)]

#[cfg(target_endian = "big")]
compile_error!("qmote uses little-endian model files in place, so it needs a little-endian target");

pub mod blocks;
#[cfg(any(target_arch = "arm", target_arch = "riscv32"))]
#[expect(unsafe_code, reason = "inner loops index operands that were checked once")]
pub mod board;
mod contract;
mod crc32;
mod depthwise;
#[expect(unsafe_code, reason = "microkernels index operands that were checked once")]
pub mod driver;
pub mod fft;
pub mod functions;
mod gemm;
#[cfg(target_arch = "arm")]
#[expect(unsafe_code, reason = "the compiler has no stable intrinsics for these instructions")]
pub mod halfwords;
pub mod int16;
pub mod lanes;
mod layout;
#[cfg(target_has_atomic = "ptr")]
#[expect(unsafe_code, reason = "threads that live on run a job that borrows its operands")]
pub mod mailbox;
#[expect(unsafe_code, reason = "threads write to disjoint columns of one matrix")]
mod matrix;
pub mod pairwise;
mod pool;
pub mod portable;
mod quantization;
pub mod quantized;
pub mod resize;
mod sets;
pub mod vector;
mod window;

#[doc(hidden)]
pub use bytemuck::Pod;
pub use contract::{Kernels, Loop, Operand, SUM_LANES};
pub use crc32::crc32;
pub use depthwise::{Depthwise, Taps, WindowRun};
pub use gemm::{Clamp, FloatConv, FloatGemm, FloatWeights, Int8Gemm, PerRow, Scaling, Weights};
pub use half::f16;
pub use layout::{COLUMN_BLOCK, Layout};
pub use matrix::{Matrix, MatrixMut};
pub use pool::Pooled;
pub use portable::Portable;
pub use quantization::{Quantization, Range};
pub use sets::Detect;
pub use window::{Reach, Window, WindowAxis};
