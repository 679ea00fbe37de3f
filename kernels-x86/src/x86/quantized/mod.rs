//! Statically quantized operators other than GEMMs, and the arithmetic of requantizing.

mod add;
mod avx2;
mod avx512;
mod depthwise;
mod shortcut;
mod table;

pub use add::{add, binary};
pub use depthwise::Depthwise;
#[cfg(test)]
pub use depthwise::Interleave;
pub use shortcut::Shortcut;
#[cfg(test)]
pub use shortcut::finish;
pub use table::Table;
