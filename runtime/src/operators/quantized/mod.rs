//! Statically quantized operators, which go from codes to codes in integers.

mod elementwise;
mod gemm;
mod lstm;
mod normalize;
mod pool;
mod softmax;

pub use elementwise::{QOperation, add, binary, encode, table};
pub use gemm::{convolution, dense, depthwise, requantize};
pub use lstm::lstm;
pub use normalize::l2_norm;
pub use pool::pool;
pub use softmax::{log_softmax, softmax};
