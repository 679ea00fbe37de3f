//! Builds `tests/link-probe`, and programs that call it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::{Context, Result};
use qmote_sdk::{Sources, platform};
use xshell::{Shell, cmd};

use crate::targets::{Machine, System, Target};
use crate::workspace;

/// The architecture features of the runtime.
pub const FEATURES: [&str; 4] = ["x86", "neon", "cortex-m", "riscv"];

/// A column of the link matrix.
pub struct Build {
    pub features: Vec<&'static str>,
    /// Release with LTO, or else unoptimized and with dead code kept.
    pub optimized: bool,
}

impl Build {
    fn profile(&self) -> &'static str {
        if self.optimized { "link-release" } else { "link-unoptimized" }
    }

    fn folder(&self, target: &Target) -> PathBuf {
        workspace::target_dir().join(target.triple).join(self.profile())
    }

    fn compile(&self, shell: &Shell, target: &Target, crate_type: &str) -> Result<()> {
        let (triple, profile, features) = (target.triple, self.profile(), self.features.join(","));
        cmd!(shell, "cargo rustc --quiet --package qmote-link-probe --lib --target {triple}")
            .args(["--profile", profile, "--features", &features, "--crate-type", crate_type])
            .args(["--", "--cfg=standalone", "-Clinker=rust-lld"])
            .args(link_flags(target)?)
            .args((!self.optimized).then_some("-Clink-dead-code"))
            // A folder with no SDK in it, so that `rustc` does not look for Xcode's.
            .env("SDKROOT", workspace::target_dir())
            .env("CARGO_ENCODED_RUSTFLAGS", target.rustflags.join("\x1f"))
            .quiet()
            .run()?;
        Ok(())
    }
}

impl fmt::Display for Build {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let profile = if self.optimized { "release" } else { "unoptimized" };
        write!(formatter, "{profile} [{}]", self.features.join(" "))
    }
}

/// The name of the linked probe.
fn file_name(target: &Target) -> &'static str {
    match target.system {
        System::Linux | System::Android => "libqmote_link_probe.so",
        System::Windows => "qmote_link_probe.dll",
        System::Apple => "libqmote_link_probe.dylib",
        System::Bare => "qmote_link_probe",
    }
}

/// The flags for `rustc`.
fn link_flags(target: &Target) -> Result<Vec<String>> {
    let (flavor, mut arguments) = platform::linker(&Sources::checkout(), target)?;
    match target.system {
        // The audit needs the symbols.
        System::Windows => arguments.push("/DEBUG:SYMTAB".into()),
        System::Bare => arguments.push("--entry=qmote_probe".into()),
        _ => {}
    }
    let arguments = arguments.into_iter().map(|argument| format!("-Clink-arg={argument}"));
    Ok([format!("-Clinker-flavor={flavor}")].into_iter().chain(arguments).collect())
}

/// Links a shared library, or an executable where there is no operating system.
pub fn link(shell: &Shell, target: &Target, build: &Build) -> Result<PathBuf> {
    build.compile(shell, target, if target.system == System::Bare { "bin" } else { "cdylib" })?;
    Ok(build.folder(target).join(file_name(target)))
}

/// A Linux program around an optimized build for `target`, which may be Android's.
pub fn program(shell: &Shell, target: &Target, machine: &Machine) -> Result<PathBuf> {
    let build = Build { features: FEATURES.into(), optimized: true };
    build.compile(shell, target, "staticlib")?;
    host(shell, machine, &build.folder(target).join("libqmote_link_probe.a"))
}

/// Links `support/host.c` with `library`.
pub fn host(shell: &Shell, machine: &Machine, library: &Path) -> Result<PathBuf> {
    let (gcc, program) = (machine.gcc, library.with_added_extension("host"));
    // Android's float ABI is not that of Linux, but no float crosses between the two.
    // Without `-z now`, a first run would also count the dynamic linker's search for `memcpy`.
    let flags = ["-O1", "-Wl,--gc-sections,--no-warn-mismatch,-z,noexecstack,-z,now"];
    cmd!(shell, "{gcc} {flags...} tests/link-probe/support/host.c {library} -o {program}")
        .quiet()
        .run()?;
    Ok(program)
}

/// The kernel set and the hash of the output, as a host printed them.
pub fn outcome(output: &Output) -> Result<(String, String)> {
    let printed = String::from_utf8_lossy(&output.stdout);
    let (set, digest) = printed.trim().split_once(' ').context("the probe printed no result")?;
    Ok((set.into(), digest.into()))
}
