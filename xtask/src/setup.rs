//! `cargo xtask setup`: installs the Rust targets that the other tasks need, and names the rest.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use qmote_sdk::tools::{has_target, works};
use xshell::{Shell, cmd};

use crate::targets::{self, AARCH64, ARMV7, X86_64};
use crate::workspace;

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// Prints the Rust targets, one a line, and does nothing else.
    #[arg(long)]
    list_targets: bool,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    if args.list_targets {
        targets::linked().iter().for_each(|target| println!("{}", target.triple));
        return Ok(());
    }
    install()
}

/// Adds the Rust targets that are absent, and fails if a tool is.
pub fn install() -> Result<()> {
    let shell = workspace::shell()?;
    for triple in targets::linked().iter().map(|target| target.triple) {
        if !has_target(&shell, triple) {
            cmd!(shell, "rustup target add {triple}").run()?;
        }
    }
    println!("All {} Rust targets are installed.", targets::linked().len());

    let runs = |program: &str| works(&shell, program);
    let has_libc = |sysroot| Path::new(sysroot).join("include/stdio.h").exists();
    let tools = [
        (X86_64.gcc, runs(X86_64.gcc), "gcc"),
        (ARMV7.gcc, runs(ARMV7.gcc), "gcc-arm-linux-gnueabihf"),
        (AARCH64.gcc, runs(AARCH64.gcc), "gcc-aarch64-linux-gnu"),
        (ARMV7.sysroot, has_libc(ARMV7.sysroot), "libc6-dev-armhf-cross"),
        (AARCH64.sysroot, has_libc(AARCH64.sysroot), "libc6-dev-arm64-cross"),
        (ARMV7.qemu, runs(ARMV7.qemu), "qemu-user"),
        (AARCH64.qemu, runs(AARCH64.qemu), "qemu-user"),
        (X86_64.qemu, runs(X86_64.qemu), "qemu-user"),
        ("qemu-system-arm", runs("qemu-system-arm"), "qemu-system-arm"),
        ("qemu-system-riscv32", runs("qemu-system-riscv32"), "qemu-system-misc"),
        ("javac", runs("javac"), "default-jdk-headless"),
        ("llvm-mca", llvm_tool(&shell, "llvm-mca").is_ok(), "llvm-19"),
        ("llvm-objdump", llvm_tool(&shell, "llvm-objdump").is_ok(), "llvm-19"),
    ];
    let mut packages = BTreeSet::new();
    for (tool, present, package) in tools {
        println!("{} {tool}", if present { "found  " } else { "missing" });
        packages.extend((!present).then_some(package));
    }
    let packages = Vec::from_iter(packages).join(" ");
    ensure!(
        packages.is_empty(),
        "tools are missing. On Debian or Ubuntu:\n  sudo apt-get install --no-install-recommends {packages}"
    );
    Ok(())
}

/// The name under which an LLVM tool is installed. The documented figures are from version 19.
pub fn llvm_tool(shell: &Shell, name: &str) -> Result<String> {
    let found = [format!("{name}-19"), name.into()].into_iter().find(|name| works(shell, name));
    found.with_context(|| format!("there is no {name}; see `cargo xtask setup`"))
}
