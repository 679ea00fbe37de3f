//! `cargo xtask link-matrix`: links the whole runtime for every target and set of features, with
//! undefined symbols forbidden and without any platform's SDK.

mod audit;
pub mod probe;

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::synthetic::{self, Shape, Then};
use crate::targets::{self, A7, Family, HASWELL, MAX, System, Target};
use crate::workspace;
use probe::{Build, FEATURES};

/// Tiles, single rows and a ragged panel. Another shape than that of `cross`, so that the two tasks
/// write different files and can run at once.
const SHAPE: Shape = [6, 77, 35];

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// The targets; all by default.
    targets: Vec<String>,
    /// Links only the unoptimized builds, with all features and with none.
    #[arg(long)]
    quick: bool,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let targets = targets::select(&targets::linked(), &args.targets, |target| target.triple)?;
    let builds = builds(args.quick);
    let model = synthetic::packed(&shell, SHAPE, Then::TanhInF16)?;
    let (mut digests, mut failures) = (Vec::new(), 0);
    for target in &targets {
        for build in &builds {
            let outcome = check(&shell, target, build, &model, &mut digests);
            failures += usize::from(outcome.is_err());
            let outcome = outcome.unwrap_or_else(|error| format!("FAILED: {error:#}"));
            println!("{:31} {:32} {outcome}", target.triple, build.to_string());
        }
    }
    let total = builds.len() * targets.len();
    ensure!(failures == 0, "{failures} of {total} builds failed");
    if !args.quick {
        check_host_tools(&shell, &targets)?;
    }
    println!("{total} artifacts linked and audited, {} of them run", digests.len());
    Ok(())
}

/// Links and audits one cell of the matrix, runs it if it can, and says which it did.
fn check(
    shell: &Shell,
    target: &Target,
    build: &Build,
    model: &Path,
    digests: &mut Vec<String>,
) -> Result<String> {
    let artifact = probe::link(shell, target, build)?;
    audit::audit(&std::fs::read(&artifact)?, target.family, has_kernels(target, build))?;
    let Some(cpu) =
        [A7, MAX, HASWELL].into_iter().find(|cpu| cpu.machine.target.triple == target.triple)
    else {
        return Ok("linked".into());
    };
    let host = probe::host(shell, &cpu.machine, &artifact)?;
    let (set, digest) = probe::outcome(&cpu.qemu(shell).arg(host).arg(model).arg("1").output()?)?;
    let expected = if has_kernels(target, build) { cpu.sets[0] } else { "portable" };
    ensure!(set == expected, "it ran {set}, not {expected}");
    ensure!(digests.iter().all(|other| *other == digest), "its output differs from the others");
    digests.push(digest);
    Ok(format!("linked, and run with {set}"))
}

fn builds(quick: bool) -> Vec<Build> {
    let all = (1 << FEATURES.len()) - 1;
    let release = |mask: usize| {
        let chosen = FEATURES.into_iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        Build { features: chosen.map(|(_, feature)| feature).collect(), optimized: true }
    };
    let unoptimized = [all, 0].map(|mask| Build { optimized: false, ..release(mask) });
    unoptimized.into_iter().chain((0..=all).rev().filter(|_| !quick).map(release)).collect()
}

/// Whether kernels of the target's own family are sure to have symbols.
fn has_kernels(target: &Target, build: &Build) -> bool {
    match target.family {
        Family::X86 => target.triple.starts_with("x86_64") && build.features.contains(&"x86"),
        Family::Armv7 if target.system == System::Bare && target.rustflags.is_empty() => false,
        Family::Armv7 | Family::Aarch64 => build.features.contains(&"neon"),
        Family::RiscV => build.features.contains(&"riscv") && !build.optimized,
        // These may all be inlined, and the M3 has none.
        Family::CortexM => {
            build.features.contains(&"cortex-m")
                && !build.optimized
                && !target.triple.starts_with("thumbv7m")
        }
    }
}

/// The compiler and the command need `std` and so an SDK to link. They are only checked.
fn check_host_tools(shell: &Shell, targets: &[Target]) -> Result<()> {
    let desktop = |triple: &&str| triple.contains("windows") || triple.ends_with("darwin");
    for triple in targets.iter().map(|target| target.triple).filter(desktop) {
        cmd!(shell, "cargo check --quiet -p qmote-compiler -p qmote-cli --target {triple}")
            .quiet()
            .run()?;
        println!("{triple:31} {:32} checked", "compiler and command");
    }
    Ok(())
}
