//! Matrix multiplication. Each kind has a `Layer`, which convolutions and recurrent layers use too.

mod blocks;
pub mod dynamic;
pub mod epilogue;
pub mod float;
mod qmatmul;
pub mod quantized;
