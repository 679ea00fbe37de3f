//! The targets that qmote is linked for, and the emulated CPUs that it is run on.

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

/// Whose kernels a target can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    X86,
    Armv7,
    Aarch64,
    CortexM,
}

/// How a target is linked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum System {
    Linux,
    Android,
    Windows,
    Apple,
    Bare,
}

/// A row of the link matrix.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub triple: &'static str,
    pub family: Family,
    pub system: System,
    /// What a user passes to get the best kernels of a bare-metal core.
    pub rustflags: &'static [&'static str],
}

impl Target {
    const fn new(triple: &'static str, family: Family, system: System) -> Self {
        Self { triple, family, system, rustflags: &[] }
    }

    const fn with(self, rustflags: &'static [&'static str]) -> Self {
        Self { rustflags, ..self }
    }
}

use {Family::*, System::*};

pub const ANDROID_ARMV7: Target = Target::new("armv7-linux-androideabi", Armv7, Android);
pub const ANDROID_AARCH64: Target = Target::new("aarch64-linux-android", Aarch64, Android);
pub const LINUX_ARMV7: Target = Target::new("armv7-unknown-linux-gnueabihf", Armv7, Linux);
pub const LINUX_AARCH64: Target = Target::new("aarch64-unknown-linux-gnu", Aarch64, Linux);
pub const LINUX_X86_64: Target = Target::new("x86_64-unknown-linux-gnu", X86, Linux);

pub const TARGETS: &[Target] = &[
    ANDROID_ARMV7,
    ANDROID_AARCH64,
    Target::new("x86_64-linux-android", X86, Android),
    LINUX_ARMV7,
    LINUX_AARCH64,
    LINUX_X86_64,
    Target::new("i686-unknown-linux-gnu", X86, Linux),
    Target::new("aarch64-pc-windows-msvc", Aarch64, Windows),
    Target::new("x86_64-pc-windows-msvc", X86, Windows),
    Target::new("aarch64-apple-darwin", Aarch64, Apple),
    Target::new("x86_64-apple-darwin", X86, Apple),
    Target::new("aarch64-apple-ios", Aarch64, Apple),
    Target::new("thumbv6m-none-eabi", CortexM, Bare),
    Target::new("thumbv7m-none-eabi", CortexM, Bare),
    Target::new("thumbv7em-none-eabihf", CortexM, Bare),
    Target::new("thumbv8m.main-none-eabihf", CortexM, Bare).with(&["-Ctarget-cpu=cortex-m55"]),
    Target::new("armv7a-none-eabi", Armv7, Bare).with(&[r#"--cfg=qmote_armv7="neon-vfpv4""#]),
    Target::new("armv7r-none-eabihf", Armv7, Bare),
];

const V7EM: Target = Target::new("thumbv7em-none-eabihf", CortexM, Bare);
const V8M: Target = Target::new("thumbv8m.main-none-eabihf", CortexM, Bare);

/// The cores that have a C library of their own.
pub const CORES: &[(&str, Target)] = &[
    ("cortex-m0", Target::new("thumbv6m-none-eabi", CortexM, Bare)),
    ("cortex-m3", Target::new("thumbv7m-none-eabi", CortexM, Bare)),
    ("cortex-m4", V7EM),
    ("cortex-m7", V7EM),
    ("cortex-m33", V8M.with(&["-Ctarget-cpu=cortex-m33"])),
    ("cortex-m55", V8M.with(&["-Ctarget-cpu=cortex-m55"])),
];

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
