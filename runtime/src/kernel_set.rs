//! The choice of kernels.

use core::fmt;
use core::hash::{Hash, Hasher};
use core::str::FromStr;

use qmote_kernels::{Detect, Kernels};

use crate::{Error, Name};

/// On a microcontroller, the one set that the build has chosen; elsewhere, the portable one.
type Fallback = cfg_select! {
    all(feature = "riscv", target_arch = "riscv32") => qmote_kernels_riscv::Fallback,
    feature = "cortex-m" => qmote_kernels_cortex_m::Fallback,
    _ => qmote_kernels::Portable,
};

qmote_kernels::kernel_sets! {
    /// Every kernel set in this build, best first.
    pub enum Sets {
        #[cfg(feature = "x86")]
        X86(qmote_kernels_x86::Sets),
        #[cfg(feature = "neon")]
        Neon(qmote_kernels_neon::Sets),
        Fallback(Fallback),
    }
}

/// Only on x86 do the sets differ in the vectors that a compiler may use. Elsewhere this takes the
/// place of [`Kernels::vectorized`], which would leave a copy of the loop for each set.
#[cfg(not(target_arch = "x86_64"))]
impl Sets {
    #[inline(always)]
    pub fn vectorized(self, body: impl FnOnce()) {
        body()
    }
}

/// Kernels that this CPU can run. The choice changes the speed, and never a value.
///
/// ```
/// use qmote::KernelSet;
///
/// assert_eq!(KernelSet::available().next(), Some(KernelSet::best()));
/// assert_eq!("portable".parse::<KernelSet>()?.name(), "portable");
/// # Ok::<(), qmote::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct KernelSet(pub(crate) Sets);

impl KernelSet {
    /// The fastest set, which models use unless told otherwise.
    pub fn best() -> Self {
        let mut best = None;
        Sets::detect(&mut |_, set| best = best.or(set));
        Self(best.unwrap_or(Sets::Fallback(Default::default())))
    }

    /// The sets that are in this build and that this CPU can run, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let mut sets = heapless::Vec::<Self, 8>::new();
        Sets::detect(&mut |_, set| sets.extend(set.map(Self)));
        sets.into_iter()
    }

    /// The name that [`FromStr`] accepts: `portable`, `sse2`, `avx2`, `avx512`, `avx-vnni`,
    /// `avx512-vnni`, `neon`, `neon-dotprod`, `neon-i8mm`, `dsp`, `helium` or `rv32im`. Later versions
    /// may add sets.
    pub fn name(self) -> &'static str {
        self.0.name()
    }
}

/// The [`best`](Self::best).
impl Default for KernelSet {
    fn default() -> Self {
        Self::best()
    }
}

impl Hash for KernelSet {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name().hash(hasher);
    }
}

impl FromStr for KernelSet {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let set = Self::available().find(|set| set.name() == name);
        set.ok_or_else(|| Error::KernelsUnavailable { name: Name::new(name.as_bytes()) })
    }
}

impl fmt::Display for KernelSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl fmt::Debug for KernelSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for KernelSet {
    fn format(&self, formatter: defmt::Formatter) {
        self.name().format(formatter)
    }
}
