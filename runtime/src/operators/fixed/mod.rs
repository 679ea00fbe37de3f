//! Statically quantized operators, which go from codes to codes in integers.

mod elementwise;
mod lstm;
mod normalize;
mod pool;
mod product;
mod softmax;

pub use elementwise::{FixedOperation, add, binary, encode, table};
pub use lstm::lstm;
pub use normalize::l2_norm;
pub use pool::pool;
pub use product::{convolution, dense, depthwise, requantize};
pub use softmax::{log_softmax, softmax};
