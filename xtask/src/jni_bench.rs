//! `cargo xtask jni-bench`.

use std::path::{self, PathBuf};

use anyhow::{Result, anyhow, ensure};
use qmote_sdk::{Contents, Sources, java};
use xshell::{Cmd, cmd};

use crate::{libraries, workspace};

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// A small packed model with one f32 input; the digits sample by default.
    model: Option<PathBuf>,
    /// How many turns each side takes.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let (folder, host) = (shell.create_temp_dir()?, libraries::host()?);
    let [jar, digits] = ["qmote.jar", "digits.qmote"].map(|name| folder.path().join(name));
    let model = match args.model {
        Some(model) => path::absolute(model)?,
        None => {
            let pack = cmd!(shell, "cargo run --quiet -p qmote-cli -- pack models/digits.onnx");
            pack.arg("-o").arg(&digits).read()?;
            digits
        }
    };
    shell.write_file(&jar, java::host_jar(&Sources::checkout(), &[host], &Contents::default())?)?;
    cmd!(shell, "cargo build --quiet -p qmote-android --example runs --profile link-release")
        .args(["--target", host.triple])
        .quiet()
        .run()?;
    let runs = workspace::target_dir().join(host.triple).join("link-release/examples/runs");

    let (mut rust, mut java) = (i64::MAX, i64::MAX);
    for _ in 0..args.rounds {
        let [rust_time, rust_sum] = numbers(cmd!(shell, "{runs} {model}"))?;
        // With escape analysis, the JIT compiler could hide garbage that Android would see.
        let [java_time, java_sum, garbage] = numbers(cmd!(
            shell,
            "java -XX:-DoEscapeAnalysis -cp {jar} bindings/android/benches/Runs.java {model}"
        ))?;
        ensure!(java_sum == rust_sum, "Java's outputs differ from Rust's");
        ensure!(garbage == 0, "the runs made {garbage} bytes of garbage");
        (rust, java) = (rust.min(rust_time), java.min(java_time));
    }
    println!("A run takes {rust} ns from Rust and {java} ns from Java: {} ns more", java - rust);
    println!("Both give the same bits, and Java makes no garbage");
    Ok(())
}

fn numbers<const N: usize>(command: Cmd) -> Result<[i64; N]> {
    let printed = command.read()?;
    let numbers: Vec<i64> = printed.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    numbers.try_into().map_err(|_| anyhow!("{command} printed {printed}"))
}
