//! armv7 and aarch64 NEON kernels for qmote. On any other architecture this crate is empty.
//!
//! Both architectures share the packing and the epilogues of the int8 GEMM, and the padding of
//! short slices. Their inner loops and their detection are in a folder each.
//!
//! Stable Rust does not say whether a 32-bit Arm build may use NEON. Where there is no Linux to
//! ask, state it with `--cfg qmote_armv7="neon"` or `--cfg qmote_armv7="neon-vfpv4"`.

#![no_std]

#[cfg(neon = "aarch64")]
mod aarch64;
#[cfg(neon = "armv7")]
mod armv7;
#[cfg(neon)]
mod assembly;
#[cfg(neon)]
mod blocks;
#[cfg(neon)]
mod gemm;
#[cfg(neon)]
mod qgemm;

#[cfg(neon = "aarch64")]
pub use aarch64::Neon;
#[cfg(neon = "armv7")]
pub use armv7::Neon;

qmote_kernels::kernel_sets! {
    /// The kernel sets of this crate.
    pub enum Sets {
        #[cfg(neon)]
        Neon(Neon),
    }
}
