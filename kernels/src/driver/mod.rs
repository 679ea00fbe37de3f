//! The one driver of every GEMM and convolution: dynamic int8, static int8, 4-bit and float.
//!
//! ```text
//! for each slab of the depth          one, unless the microkernel limits the depth
//!   for each block of rows            of a matrix, or windows of an image
//!     Microkernel::pack               into the form that the inner loop reads
//!     Epilogue::block                 the terms of each row
//!     for each strip of columns       the widest that fits; its weights stay in the cache
//!       Epilogue::columns             the terms of each column
//!       for each tile of the block    the tallest that fits
//!         Epilogue::seeds             what the tile starts from
//!         Microkernel::tile           the inner loop, over the slab's depth
//!         Epilogue::store             from accumulators to outputs
//! ```
//!
//! An instruction set supplies a [`Microkernel`] and an [`Epilogue`]. Blocks of rows come from
//! [`gemm`], [`pointers`], [`indirect`] or [`im2col`]. The loops are all `#[inline(always)]`, so a
//! level of the nest that a microkernel does not use costs nothing.
//!
//! An int8 depthwise convolution is no GEMM, and has the loops of [`depthwise`].

pub mod bands;
mod blocks;
pub mod depthwise;
mod epilogue;
mod gather;
pub mod im2col;
pub mod indirect;
mod microkernel;
pub mod nibbles;
mod operands;
pub mod pointers;
mod tiles;

pub use blocks::{gemm, on_stack};
pub use epilogue::Epilogue;
pub use microkernel::{Accumulators, Microkernel, Tile};
pub use operands::{Block, Panels, Rows, Strip, Target};
