//! `cargo xtask cross`: runs the kernel tests and the `qmote` command on emulated CPUs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::synthetic::{self, Shape, Then};
use crate::targets::{self, A7, CPUS, Cpu, Family, Machine};
use crate::workspace;

/// Rows for tiles and single ones, a partial step and a ragged panel.
const SHAPE: Shape = [7, 101, 45];

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// QEMU's names of the CPUs; all eight by default.
    cpus: Vec<String>,
    /// The number of seeds for each kernel test.
    #[arg(long, default_value_t = 100)]
    cases: u32,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let cpus = targets::select(CPUS, &args.cpus, |cpu| cpu.name)?;
    let sample = Sample::new(&shell)?;
    let mut report = Vec::new();
    for cpu in cpus {
        println!("== {}", cpu.name);
        let check =
            || check_command(&shell, &cpu, &sample).and_then(|()| test(&shell, &cpu, args.cases));
        check().with_context(|| format!("on {}", cpu.name))?;
        report.push(format!("ok  {:20} {}", cpu.name, cpu.sets.join(" ")));
    }
    println!("{}", report.join("\n"));
    Ok(())
}

/// The triple to pass to Cargo. The host's own builds serve the emulated CPUs of its kind.
fn foreign(cpu: &Cpu) -> Option<&'static str> {
    let triple = cpu.machine.target.triple;
    (!triple.starts_with(&format!("{}-", std::env::consts::ARCH))).then_some(triple)
}

fn test(shell: &Shell, cpu: &Cpu, cases: u32) -> Result<()> {
    let Machine { qemu, sysroot, target: machine, .. } = cpu.machine;
    let runner =
        format!("target.{}.runner='{qemu} -L {sysroot} -cpu {}'", machine.triple, cpu.name);
    let target = &foreign(cpu).map(|triple| format!("--target={triple}"));
    let cargo = || cmd!(shell, "cargo test --quiet --config {runner} {target...}").quiet();
    // On the host, `--workspace` reuses the build of `cargo test --workspace`.
    let scope = if target.is_none() { "--workspace" } else { "--package=qmote-kernel-suite" };
    cargo()
        .args([scope, "--test=sets", "--", "--format=terse"])
        .env("QMOTE_CASES", cases.to_string())
        .run()?;
    if machine.family != Family::X86 && cpu.sets.contains(&"neon") {
        let flushing =
            cargo().args(["--package=qmote-kernels-neon", "--tests", "--", "--include-ignored"]);
        flushing.env("QMOTE_EXPECT_VFPV4", (cpu.name == A7.name).to_string()).run()?;
    }
    Ok(())
}

/// The CPU lists just its kernel sets, gives the host's bits with each, and refuses the others.
fn check_command(shell: &Shell, cpu: &Cpu, sample: &Sample) -> Result<()> {
    let qmote = synthetic::command(shell, foreign(cpu))?;
    let qmote = || cpu.qemu(shell).arg(&qmote);
    let listed = String::from_utf8(qmote().arg("kernels").output()?.stdout)?;
    ensure!(listed.lines().eq(cpu.sets.iter().copied()), "`qmote kernels` printed:\n{listed}");

    for set in cpu.sets {
        ensure!(sample.output(qmote(), set)? == sample.expected, "{set} differs from the host");
    }
    let mut others: Vec<_> = CPUS.iter().flat_map(|other| other.sets).collect();
    others.sort();
    others.dedup();
    for set in others.into_iter().filter(|set| !cpu.sets.contains(set)) {
        let refusal = sample.run(qmote(), set).ignore_status().output()?;
        let message = String::from_utf8_lossy(&refusal.stderr);
        let words: Vec<_> = message.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
        let lists = cpu.sets.iter().all(|available| words.contains(available));
        let clean = matches!(refusal.status.code(), Some(1 | 2));
        ensure!(clean && lists, "asking for {set} gave {}: {message}", refusal.status);
    }
    Ok(())
}

/// A model packed on the host, an input, and what the host's portable kernels make of them.
struct Sample {
    model: PathBuf,
    input: PathBuf,
    expected: Vec<u8>,
}

impl Sample {
    fn new(shell: &Shell) -> Result<Self> {
        let model = synthetic::packed(shell, SHAPE, Then::TanhInF16)?;
        let mut sample = Self { input: model.with_extension("npy"), model, expected: Vec::new() };
        write_input(&sample.input)?;
        sample.expected = sample.output(shell.cmd(synthetic::command(shell, None)?), "portable")?;
        Ok(sample)
    }

    fn run<'a>(&self, qmote: Cmd<'a>, set: &str) -> Cmd<'a> {
        qmote.arg("run").args([&self.model, &self.input]).args(["--kernels", set])
    }

    fn output(&self, qmote: Cmd, set: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        self.run(qmote, set).arg("-o").arg(folder.path()).output()?;
        Ok(std::fs::read(folder.path().join("output_0.npy"))?)
    }
}

fn write_input(path: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    synthetic::write_npy(path, &SHAPE[..2], || random.f32() * 3.0 - 1.0)
}
