//! The targets that qmote is linked for, and the emulated CPUs that it is run on.

use anyhow::Result;
pub use qmote_sdk::targets::*;
use xshell::{Cmd, Shell, cmd};

/// The rows of the link matrix.
pub fn linked() -> Vec<Target> {
    [HOSTED, &[V6M, V7M, V7EM_SOFT, V7EM, M55, RV32IMC, ARMV7A, ARMV7R]].concat()
}

/// What builds and runs Linux programs of one architecture.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub target: Target,
    pub gcc: &'static str,
    pub qemu: &'static str,
    /// Where its C library is, if that is not the host's.
    pub sysroot: &'static str,
}

pub const ARMV7: Machine = Machine {
    target: LINUX_ARMV7,
    gcc: "arm-linux-gnueabihf-gcc",
    qemu: "qemu-arm",
    sysroot: "/usr/arm-linux-gnueabihf",
};
pub const AARCH64: Machine = Machine {
    target: LINUX_AARCH64,
    gcc: "aarch64-linux-gnu-gcc",
    qemu: "qemu-aarch64",
    sysroot: "/usr/aarch64-linux-gnu",
};
pub const X86_64: Machine = Machine {
    target: LINUX_X86_64,
    gcc: "x86_64-linux-gnu-gcc",
    qemu: "qemu-x86_64",
    sysroot: "/",
};

/// An emulated CPU.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// QEMU's name for it.
    pub name: &'static str,
    pub machine: Machine,
    /// The kernel sets that it must report, best first.
    pub sets: &'static [&'static str],
}

impl Cpu {
    const fn new(name: &'static str, machine: Machine, sets: &'static [&'static str]) -> Self {
        Self { name, machine, sets }
    }

    /// The emulator, to which a program and its arguments are still to be added.
    pub fn qemu<'a>(&self, shell: &'a Shell) -> Cmd<'a> {
        let Self { name, machine: Machine { qemu, sysroot, .. }, .. } = *self;
        cmd!(shell, "{qemu} -L {sysroot} -cpu {name}").quiet()
    }
}

pub const A7: Cpu = Cpu::new("cortex-a7", ARMV7, &["neon", "portable"]);
pub const A53: Cpu = Cpu::new("cortex-a53", AARCH64, &["neon", "portable"]);
pub const A76: Cpu = Cpu::new("cortex-a76", AARCH64, &["neon-dotprod", "neon", "portable"]);
pub const MAX: Cpu = Cpu::new("max", AARCH64, &["neon-i8mm", "neon-dotprod", "neon", "portable"]);
pub const HASWELL: Cpu = Cpu::new("Haswell", X86_64, &["avx2", "sse2", "portable"]);

pub const CPUS: &[Cpu] = &[
    A7,
    Cpu::new("cortex-a9", ARMV7, &["neon", "portable"]),
    Cpu::new("cortex-a9,neon=off", ARMV7, &["portable"]),
    A53,
    A76,
    MAX,
    Cpu::new("core2duo", X86_64, &["sse2", "portable"]),
    HASWELL,
];

/// Those of `all` that are named, or all of them if none is.
pub fn select<T: Copy>(
    all: &[T],
    names: &[String],
    name: fn(&T) -> &'static str,
) -> Result<Vec<T>> {
    let known: Vec<_> = all.iter().map(name).collect();
    if let Some(unknown) = names.iter().find(|wanted| !known.contains(&wanted.as_str())) {
        anyhow::bail!("{unknown} is not one of: {}", known.join(" "));
    }
    let wanted = |item: &&T| names.is_empty() || names.iter().any(|wanted| wanted == name(item));
    Ok(all.iter().filter(wanted).copied().collect())
}
