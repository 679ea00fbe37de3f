//! Follows the guides as a user would: in a folder outside the checkout, with qmote from Git.

use std::env::consts::ARCH;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use qmote_sdk::board::{Board, Core, Emulator};
use qmote_sdk::{Sources, count};
use tempfile::TempDir;
use xshell::{Shell, cmd};

/// The line that both guides run their model with.
const RUN: &str = "instance.run()?;";

/// Writes each code block of `guide` that follows a line such as "`build.rs`:" to that file.
fn follow(guide: &str) -> Result<(Shell, TempDir)> {
    let (shell, folder, root) =
        (Sources::checkout().shell()?, tempfile::tempdir()?, Sources::checkout().root);
    let text = shell
        .read_file(guide)?
        .replace("\"URL\"", &format!("{:?}", format!("file://{}", root.display())));
    shell.change_dir(folder.path());
    shell.set_var("CARGO_TARGET_DIR", Sources::checkout().target_dir.join("guides"));
    // Debug information changes no instruction, and is slow to build.
    shell.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    let parts: Vec<&str> = text.split("```").collect();
    for [prose, block] in parts.as_chunks().0 {
        let last_line = prose.trim_end().lines().last().unwrap_or_default();
        if let Some(name) = last_line.strip_prefix('`').and_then(|line| line.strip_suffix("`:")) {
            shell.write_file(name, block.split_once('\n').context("a code block is empty")?.1)?;
        }
    }
    for name in ["digits.onnx", "digits_float.onnx", "digits_samples.npy"] {
        shell.copy_file(root.join("models").join(name), name)?;
    }
    Ok((shell, folder))
}

/// Makes `file` run its model `more` times more, inputs included.
fn repeat_run(shell: &Shell, file: &str, more: &str) -> Result<()> {
    let source = shell.read_file(file)?;
    let (before, after) = source.split_once(RUN).context("the guide does not run its model")?;
    let set_input = before.trim_end().lines().last().unwrap_or_default();
    Ok(shell.write_file(
        file,
        format!("{before}{RUN} for _ in 0..{more} {{ {set_input} {RUN} }}{after}"),
    )?)
}

fn compare(what: &str, instructions: u64, baseline: u64, most: f64) -> Result<()> {
    let ratio = instructions as f64 / baseline as f64;
    println!("{what}: {instructions} instructions against {baseline}, {ratio:.2} times as many");
    ensure!(ratio <= most, "the limit is {most} times");
    Ok(())
}

pub fn firmware(benchmark: u64, patience: Duration) -> Result<()> {
    let (shell, _folder) = follow("docs/firmware.md")?;
    let board = Board { machine: "netduinoplus2", ..Core::M4.board() };
    let emulator = Emulator { board, patience, sources: Sources::checkout() };
    let elf = Sources::checkout()
        .target_dir
        .join("guides")
        .join(emulator.board.target.triple)
        .join("release/classifier");
    let build_and_count = || {
        cmd!(shell, "cargo build --quiet --release").run()?;
        emulator.count(&shell.read_binary_file(&elf)?)
    };

    let checkout = Sources::checkout().shell()?;
    // With a target named, this is the build that the demo's runner uses.
    let runner = cmd!(checkout, "cargo run --quiet --package qmote-qemu --target host-tuple");
    let runner = runner.arg("netduinoplus2").arg(&elf);
    let classifies = || {
        let log = runner.read()?;
        ensure!(log.contains("This is a 1"), "the firmware logged '{log}'");
        Ok(())
    };
    cmd!(shell, "cargo build --quiet --release").run()?;
    classifies()?;

    shell.write_file("build.rs", listing(&shell, "docs/firmware.md", "embed(")?)?;
    let once = build_and_count()?;
    classifies()?;
    repeat_run(&shell, "src/main.rs", "core::hint::black_box(10)")?;
    compare("opt-level z", (build_and_count()? - once) / 10, benchmark, 1.2)?;
    follows_the_model(&shell, &elf)?;

    use_tflite(&shell)?;
    cmd!(shell, "cargo build --quiet --release").run()?;
    classifies()?;
    embeds_with_options(&shell)
}

/// The first Rust block of `guide` that has `text`.
fn listing(shell: &Shell, guide: &str, text: &str) -> Result<String> {
    let page = shell.read_file(Sources::checkout().root.join(guide))?;
    let mut blocks = page.split("```").filter_map(|block| block.strip_prefix("rust\n"));
    let found = blocks.find(|block| block.contains(text));
    Ok(found.with_context(|| format!("{guide} has no code with `{text}`"))?.into())
}

/// Adds the guide's second model to the build script.
fn embeds_with_options(shell: &Shell) -> Result<()> {
    let lines = listing(shell, "docs/firmware.md", "keep_float")?;
    let script = shell.read_file("build.rs")?.replacen('{', &format!("{{\n{lines}"), 1);
    shell.write_file("build.rs", script)?;
    Ok(cmd!(shell, "cargo build --quiet --release").run()?)
}

/// Changes the crate as docs/tflite.md says.
fn use_tflite(shell: &Shell) -> Result<()> {
    let root = Sources::checkout().root;
    let classify = listing(shell, "docs/tflite.md", "fn classify")?;
    let source = shell.read_file("src/main.rs")?;
    let (before, after) = source.split_once("fn classify").context("it has no `classify`")?;
    let (_, after) = after.split_once("\n}\n").context("`classify` has no end")?;
    shell.write_file("src/main.rs", format!("{before}{classify}{after}"))?;
    shell.write_file("build.rs", shell.read_file("build.rs")?.replace(".onnx", ".tflite"))?;
    Ok(shell.copy_file(root.join("models/digits.tflite"), "digits.tflite")?)
}

/// Changes only the model file, and sees the linked operators or the build's error follow it.
fn follows_the_model(shell: &Shell, elf: &Path) -> Result<()> {
    let links_only = |present: &str, absent: &str| {
        let bytes = shell.read_binary_file(elf)?;
        // A mangled symbol has the length of each part of its path before that part.
        let links = |module: &str| {
            String::from_utf8_lossy(&bytes).contains(&format!("3ops4gemm{}{module}", module.len()))
        };
        ensure!(links(present) && !links(absent), "{present} should be linked, and not {absent}");
        Ok(())
    };
    let build = cmd!(shell, "cargo build --quiet --release").quiet();
    links_only("dynamic", "float")?;
    let float =
        shell.read_binary_file(Sources::checkout().root.join("models/digits_float.onnx"))?;
    shell.write_file("digits.onnx", &float)?;
    build.run()?;
    links_only("float", "dynamic")?;

    shell.write_file("digits.onnx", &float[..float.len() / 2])?;
    let failed = build.ignore_status().output()?;
    let message = String::from_utf8_lossy(&failed.stderr);
    ensure!(
        !failed.status.success() && message.contains("Error: digits.onnx: "),
        "a model that is cut short should fail the build by name, not with '{message}'"
    );
    println!("The build follows the model file, and links only its operators");
    Ok(())
}

pub fn host_tests() -> Result<()> {
    let (shell, _folder) = follow("docs/host-tests.md")?;
    // These are slow to optimize, and have done their work before the model runs.
    let unoptimized =
        "qmote-compiler syn bytemuck_derive prost-derive thiserror-impl zerocopy-derive"
            .split(' ')
            .map(|name| format!("profile.dev.package.{name}.opt-level = 0\n"));
    shell.write_file(".cargo/config.toml", String::from_iter(unoptimized))?;
    cmd!(shell, "cargo test --quiet").run()?;

    repeat_run(&shell, "tests/digits.rs", r#"std::env::var("RUNS")?.parse::<u32>()?"#)?;
    let qemu = format!("qemu-{ARCH}");
    let plugin = count::plugin(&Sources::checkout(), &qemu)?;
    let runner =
        format!("target.'cfg(all())'.runner=[{qemu:?}, '-cpu', 'max', '-plugin', {plugin:?}]");
    let per_run = |settings: &[String]| {
        let count = |runs: &str| {
            let test =
                cmd!(shell, "cargo test --quiet {settings...} --config {runner} --test digits");
            count::instructions(
                &test.args(["--", "--test-threads=1"]).env("RUNS", runs).read_stderr()?,
            )
        };
        anyhow::Ok((count("1000")? - count("0")?) / 1000)
    };
    // Unlike `--release`, these rebuild only the crates that the guide leaves unoptimized.
    let release = ["dev", "dev.package.'*'"].map(|profile| {
        ["opt-level=3", "debug-assertions=false", "overflow-checks=false"]
            .map(|setting| format!("--config=profile.{profile}.{setting}"))
    });
    compare("cargo test", per_run(&[])?, per_run(release.as_flattened())?, 1.5)
}
