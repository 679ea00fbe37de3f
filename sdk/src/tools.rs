//! What a build needs besides its sources, and how to get it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::targets::{self, Target};
use crate::{Lines, Sources};

/// A program that answers to `--version`.
#[derive(Clone, Copy)]
pub struct Program {
    pub name: &'static str,
    title: &'static str,
    /// Its package on Debian and Ubuntu, and the command that installs it on macOS.
    packages: [&'static str; 2],
}

/// Cargo links build scripts with it, and it compiles the plugin that counts instructions.
pub const CC: Program =
    Program { name: "cc", title: "a C compiler", packages: ["gcc", "xcode-select --install"] };
pub const JAVAC: Program = Program {
    name: "javac",
    title: "a JDK, 11 or later",
    packages: ["default-jdk-headless", "brew install openjdk"],
};
pub const QEMU_ARM: Program = Program {
    name: "qemu-system-arm",
    title: "QEMU",
    packages: ["qemu-system-arm", "brew install qemu"],
};
pub const QEMU_RISCV: Program = Program {
    name: "qemu-system-riscv32",
    title: "QEMU",
    packages: ["qemu-system-misc", "brew install qemu"],
};

/// Fails with one message that lists all that is missing, of Rust, its targets and `programs`.
pub fn require(shell: &Shell, triples: &[&str], programs: &[Program]) -> Result<()> {
    const RUST: &str = env!("CARGO_PKG_RUST_VERSION");
    let mut missing = Vec::new();
    let version = cmd!(shell, "rustc --version").quiet().ignore_status().output();
    let text =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().next().unwrap_or("").to_owned();
    match version {
        Ok(failed) if !failed.status.success() => {
            let (folder, words) = (shell.current_dir(), text(&failed.stderr));
            missing.push(format!(
                "a `rustc` that runs in {}, where it says: {words}",
                folder.display()
            ))
        }
        Ok(found) if minor(&text(&found.stdout)) < minor(RUST) => {
            let found = text(&found.stdout);
            missing.push(format!("Rust {RUST} or later, not {found}: run `rustup update stable`"))
        }
        Ok(_) if works(shell, "cargo") => {}
        _ => missing.push(format!("Rust {RUST} or later: install it from https://rustup.rs")),
    }
    let absent = Vec::from_iter(triples.iter().copied().filter(|it| !has_target(shell, it)));
    if !absent.is_empty() {
        let (plural, names) = (if absent.len() > 1 { "s" } else { "" }, absent.join(" "));
        missing.push(format!("the Rust target{plural}: run `rustup target add {names}`"));
    }
    let linker = (cfg!(unix) && programs.iter().all(|it| it.name != CC.name)).then_some(&CC);
    for Program { name, title, packages: [debian, macos] } in programs.iter().chain(linker) {
        if !works(shell, name) {
            missing.push(format!(
                "{title}, with `{name}` on the PATH: run `sudo apt install {debian}`, or on macOS \
                 `{macos}`"
            ));
        }
    }
    let list = missing.join("\n  - ");
    ensure!(missing.is_empty(), Lines(format!("this needs what is not installed:\n  - {list}")));
    Ok(())
}

/// The 95 of `rustc 1.95.0`.
fn minor(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.parse().ok()
}

pub fn works(shell: &Shell, program: &str) -> bool {
    cmd!(shell, "{program} --version").quiet().output().is_ok()
}

/// Looks for the library itself, since a toolchain need not come from rustup.
pub fn has_target(shell: &Shell, triple: &str) -> bool {
    let folder = cmd!(shell, "rustc --print target-libdir --target {triple}").quiet();
    let is_core = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libcore-"))
    };
    let files = folder.ignore_stderr().read().and_then(|folder| shell.read_dir(folder));
    files.is_ok_and(|files| files.iter().any(is_core))
}

/// The target of this machine.
pub fn host(sources: &Sources) -> Result<Target> {
    let shell = sources.shell()?;
    require(&shell, &[], &[])?;
    targets::find(&cmd!(shell, "rustc --print host-tuple").read()?)
}
