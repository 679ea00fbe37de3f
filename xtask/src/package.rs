//! `cargo xtask package`: packages the crates, and installs the command as its users will.

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::workspace;

const COMMAND: &str = "qmote-cli";
const LIBRARIES: [&str; 11] = [
    "qmote-kernels",
    "qmote-kernels-x86",
    "qmote-kernels-neon",
    "qmote-kernels-cortex-m",
    "qmote-kernels-riscv",
    "qmote-format",
    "qmote",
    "qmote-compiler",
    "qmote-self-test",
    "qmote-board-protocol",
    "qmote-sdk",
];

/// Runs the task.
pub fn run() -> Result<()> {
    let (shell, root, outside) = (workspace::shell()?, workspace::root(), tempfile::tempdir()?);
    let crates = || LIBRARIES.into_iter().chain([COMMAND]);
    let changes = cmd!(shell, "git status --porcelain").read()?;
    ensure!(changes.is_empty(), "commit these first:\n{changes}");
    // The one file that is packaged and not committed.
    shell.write_file("sdk/sources.zip", qmote_sdk::sources::ARCHIVE)?;
    let packaged = cmd!(shell, "cargo package --locked --allow-dirty")
        .args(crates().map(|name| format!("--package={name}")))
        .run();
    shell.remove_path("sdk/sources.zip")?;
    packaged?;

    shell.change_dir(outside.path());
    shell.set_var("CARGO_TARGET_DIR", outside.path().join("target"));
    let folder = |name| format!("{name}-{}", env!("CARGO_PKG_VERSION"));
    for name in crates() {
        let archive = workspace::target_dir().join(format!("package/{}.crate", folder(name)));
        cmd!(shell, "tar xzf {archive}").run()?;
    }
    let patches =
        LIBRARIES.map(|name| format!("--config=patch.crates-io.{name}.path={:?}", folder(name)));
    // These have examples, which read files.
    for manifest in ["qmote", "qmote-compiler"].map(|name| folder(name) + "/Cargo.toml") {
        let patches = &patches;
        cmd!(shell, "cargo test --quiet --doc --manifest-path {manifest} {patches...}").run()?;
    }
    let (unpacked, url) = (folder(COMMAND), format!("file://{}", root.display()));
    cmd!(shell, "cargo install --quiet --root packaged --path {unpacked} {patches...}").run()?;
    cmd!(shell, "cargo install --quiet --root cloned --locked --git {url} {COMMAND}").run()?;

    for file in ["digits.onnx", "digit_3.npy"] {
        shell.copy_file(root.join("models").join(file), file)?;
    }
    for source in ["packaged", "cloned"] {
        let qmote = outside.path().join(source).join("bin/qmote");
        let printed = cmd!(shell, "{qmote} run digits.onnx digit_3.npy").read()?;
        ensure!(printed.contains("at index 3"), "the {source} command printed '{printed}'");
        cmd!(shell, "{qmote} self-test").ignore_stdout().run()?;
        println!("The {source} command classifies the sample, and passes its self-test");
    }
    Ok(())
}
