//! `cargo xtask arm-bench`: what the Arm kernels cost, in instructions and in modelled cycles.
//!
//! Neither is a time on real hardware.

mod hot_loops;
mod instructions;
mod models;
mod pipeline;
mod translate;

use std::path::PathBuf;

use anyhow::Result;

use crate::{synthetic, workspace};

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// Measures only this.
    only: Option<Measure>,
    /// A folder with other people's models, each as NAME.onnx or NAME/model.onnx; may be repeated.
    #[arg(long, value_name = "DIR")]
    models: Vec<PathBuf>,
    /// A peer's instructions as JSON, by entry and then by CPU. An entry is a folder as for
    /// `bench --suite`, named from the parent of this file's folder.
    #[arg(long, value_name = "FILE", required_if_eq_any([("only", "models"), ("only", "loops")]))]
    counts: Option<PathBuf>,
    /// Counts the entries only on this CPU; may be repeated.
    #[arg(long, value_name = "NAME", requires = "counts")]
    cpu: Vec<String>,
    /// Packs the entries with this `qmote` command, and builds none.
    #[arg(long, value_name = "FILE", requires = "counts")]
    qmote: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Measure {
    /// Instructions per inference under QEMU, against those of other runtimes.
    Instructions,
    /// Cycles per turn of each inner loop, in llvm-mca's models.
    Cycles,
    /// Instructions per inference of the entries of --counts, against the peer's.
    Models,
    /// Cycles of the loops in which the entries of --counts spend the most.
    Loops,
}

/// Runs the task. It prints Markdown tables, and fails if a figure misses its bound.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let wants = |measure| args.only.is_none_or(|only| only == measure);
    if wants(Measure::Instructions) {
        instructions::run(&shell, &args.models)?;
    }
    if wants(Measure::Cycles) {
        pipeline::run(&shell)?;
    }
    if let Some(counts) = args.counts.filter(|_| wants(Measure::Models) || wants(Measure::Loops)) {
        let qmote = synthetic::command_or(&shell, args.qmote.as_deref())?;
        if wants(Measure::Models) {
            models::run(&shell, &qmote, &counts, &args.cpu)?;
        }
        if wants(Measure::Loops) {
            hot_loops::run(&shell, &qmote, &counts, &args.cpu)?;
        }
    }
    Ok(())
}
