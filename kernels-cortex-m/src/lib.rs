//! Cortex-M kernels for qmote. On any other architecture this crate has no kernel set.
//!
//! | Set | Cores | Best layout |
//! |---|---|---|
//! | `helium` | M52, M55, M85 | `Nr4Kr16` |
//! | `dsp` | M4, M7, M33 | `Nr4Kr4` |
//! | `portable`, with an inner loop of its own on M0 and M23 | all others | `Nr4Kr4` |
//!
//! The build decides what a core has (see [`Profile`]), so a set that is compiled in can run.
//! Hot loops are assembly: the intrinsics are unstable, and firmware is often built for size.
//!
//! This crate serves qmote's own crates and has no stable API. Applications use `qmote`.

#![no_std]

#[cfg(dsp)]
mod dsp;
#[cfg(fpu)]
mod fpu;
#[cfg(helium)]
mod helium;
mod profile;
mod quantized;
#[cfg(thumb1)]
mod thumb1;

#[cfg(dsp)]
pub use dsp::Dsp;
#[cfg(helium)]
pub use helium::Helium;
pub use profile::Profile;
#[cfg(thumb1)]
pub use thumb1::Thumb1;

qmote_kernels::kernel_sets! {
    /// The kernel sets of this crate.
    pub enum Sets {
        #[cfg(helium)]
        Helium(Helium),
        #[cfg(dsp)]
        Dsp(Dsp),
        #[cfg(thumb1)]
        Thumb1(Thumb1),
    }
}

/// The one set that a build needs when all else is left out: the best that it can run on a
/// Cortex-M, where flash is too scarce to link a slower twin, and the portable set elsewhere.
pub type Fallback = cfg_select! {
    helium => Helium,
    dsp => Dsp,
    thumb1 => Thumb1,
    _ => qmote_kernels::Portable,
};
