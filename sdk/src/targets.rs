//! The targets that qmote has libraries for.

use anyhow::{Context, Result, ensure};

/// Whose kernels a target can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    X86,
    Armv7,
    Aarch64,
    CortexM,
    RiscV,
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

/// A Rust target, and the flags that it is built with.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub triple: &'static str,
    pub family: Family,
    pub system: System,
    /// What a user passes to get the best kernels of a bare-metal core.
    pub rustflags: &'static [&'static str],
}

impl Target {
    pub const fn new(triple: &'static str, family: Family, system: System) -> Self {
        Self { triple, family, system, rustflags: &[] }
    }

    pub const fn with(self, rustflags: &'static [&'static str]) -> Self {
        Self { rustflags, ..self }
    }

    /// The `--target` of `qmote pack` that suits its kernels.
    pub fn pack_target(&self) -> &'static str {
        let has = |words: &str| self.rustflags.iter().any(|flag| flag.contains(words));
        match self.family {
            RiscV => "rv32imc",
            CortexM if has("cortex-m55") => "cortex-m55",
            CortexM if has("cortex-m33") || has("+dsp") => "cortex-m4",
            CortexM if self.triple.starts_with("thumbv7em") => "cortex-m4",
            CortexM => "cortex-m0",
            X86 | Armv7 | Aarch64 => "any",
        }
    }

    /// The program that loads an executable, on an Arm target with Android or Linux.
    pub fn loader(&self) -> Option<&'static str> {
        match (self.system, self.family) {
            (Android, Armv7) => Some("/system/bin/linker"),
            (Android, Aarch64) => Some("/system/bin/linker64"),
            (Linux, Armv7) => Some("/lib/ld-linux-armhf.so.3"),
            (Linux, Aarch64) => Some("/lib/ld-linux-aarch64.so.1"),
            _ => None,
        }
    }

    /// Whether floats are passed in the registers of an FPU.
    pub fn is_hard_float(&self) -> bool {
        self.triple.ends_with("eabihf") || self.triple.starts_with("riscv32imafc")
    }

    /// The same core, for firmware that passes floats in the core's registers.
    pub fn soft_float(self) -> Result<Self> {
        ensure!(
            matches!(self.family, CortexM | RiscV),
            "--soft-float is for microcontrollers, and {} is none",
            self.triple
        );
        // A `target-cpu` would bring the FPU's instructions back, and the firmware may have none.
        let dsp: &[_] = if self.rustflags.is_empty() { &[] } else { &["-Ctarget-feature=+dsp"] };
        Ok(match self.triple {
            "thumbv7em-none-eabihf" => V7EM_SOFT,
            "thumbv8m.main-none-eabihf" => V8M_SOFT.with(dsp),
            "riscv32imafc-unknown-none-elf" => RV32IMC,
            _ => self,
        })
    }
}

use {Family::*, System::*};

pub const ANDROID_ARMV7: Target = Target::new("armv7-linux-androideabi", Armv7, Android);
pub const ANDROID_AARCH64: Target = Target::new("aarch64-linux-android", Aarch64, Android);
pub const LINUX_ARMV7: Target = Target::new("armv7-unknown-linux-gnueabihf", Armv7, Linux);
pub const LINUX_AARCH64: Target = Target::new("aarch64-unknown-linux-gnu", Aarch64, Linux);
pub const LINUX_X86_64: Target = Target::new("x86_64-unknown-linux-gnu", X86, Linux);

/// The targets with an operating system.
pub const HOSTED: &[Target] = &[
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
];

pub const V6M: Target = Target::new("thumbv6m-none-eabi", CortexM, Bare);
pub const V7M: Target = Target::new("thumbv7m-none-eabi", CortexM, Bare);
pub const V7EM: Target = Target::new("thumbv7em-none-eabihf", CortexM, Bare);
pub const V7EM_SOFT: Target = Target::new("thumbv7em-none-eabi", CortexM, Bare);
const V8M: Target = Target::new("thumbv8m.main-none-eabihf", CortexM, Bare);
const V8M_SOFT: Target = Target::new("thumbv8m.main-none-eabi", CortexM, Bare);
pub const M33: Target = V8M.with(&["-Ctarget-cpu=cortex-m33"]);
pub const M55: Target = V8M.with(&["-Ctarget-cpu=cortex-m55"]);
pub const RV32IMC: Target = Target::new("riscv32imc-unknown-none-elf", RiscV, Bare);
pub const ARMV7A: Target =
    Target::new("armv7a-none-eabi", Armv7, Bare).with(&[r#"--cfg=qmote_armv7="neon-vfpv4""#]);
pub const ARMV7R: Target = Target::new("armv7r-none-eabihf", Armv7, Bare);

/// The targets with no operating system.
const BARE: &[Target] = &[
    V6M,
    V7M,
    V7EM_SOFT,
    V7EM,
    Target::new("thumbv8m.base-none-eabi", CortexM, Bare),
    V8M_SOFT,
    V8M,
    RV32IMC,
    Target::new("riscv32imac-unknown-none-elf", RiscV, Bare),
    Target::new("riscv32imafc-unknown-none-elf", RiscV, Bare),
    ARMV7A,
    ARMV7R,
];

const CORES: &[(&str, Target)] = &[
    ("cortex-m0", V6M),
    ("cortex-m3", V7M),
    ("cortex-m4", V7EM),
    ("cortex-m7", V7EM),
    ("cortex-m33", M33),
    ("cortex-m55", M55),
    ("rv32imc", RV32IMC),
];

/// The target of a core, as `cortex-m4` or `m4`, or of a Rust target.
pub fn find(name: &str) -> Result<Target> {
    let triples = HOSTED.iter().chain(BARE).map(|&target| (target.triple, target));
    let known = Vec::from_iter(CORES.iter().copied().chain(triples));
    let found =
        known.iter().find(|(it, _)| *it == name || it.strip_prefix("cortex-") == Some(name));
    found.map(|&(_, target)| target).with_context(|| {
        let names = Vec::from_iter(known.iter().map(|(name, _)| *name));
        format!("'{name}' is no core or target of qmote; choose from {}", names.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn a_library_and_its_models_agree_on_the_layout() {
        let layouts = [
            ("m3", "cortex-m0", "cortex-m0"),
            ("cortex-m4", "cortex-m4", "cortex-m4"),
            ("cortex-m33", "cortex-m4", "cortex-m4"),
            ("cortex-m55", "cortex-m55", "cortex-m4"),
            ("thumbv8m.main-none-eabihf", "cortex-m0", "cortex-m0"),
            ("riscv32imafc-unknown-none-elf", "rv32imc", "rv32imc"),
        ];
        for (name, own, soft) in layouts {
            let (target, twin) = (find(name).unwrap(), find(name).unwrap().soft_float().unwrap());
            assert_eq!([target.pack_target(), twin.pack_target()], [own, soft], "{name}");
            assert!(!twin.is_hard_float(), "{name}");
        }
    }
}
