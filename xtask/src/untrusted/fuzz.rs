//! `cargo xtask fuzz`: seeds the targets of `tests/fuzz`, and runs each for a while.

use anyhow::Result;
use xshell::cmd;

use super::{KINDS, Seeds};
use crate::workspace;

/// Larger files slow the fuzzer down, and add only weights.
const MOST_BYTES: u64 = 16_384;

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// How long each target runs.
    #[arg(long, default_value_t = 20)]
    minutes: u64,
    #[command(flatten)]
    seeds: Seeds,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let limits = [
        format!("-max_total_time={}", args.minutes * 60),
        format!("-max_len={MOST_BYTES}"),
        "-timeout=10".into(),
    ];
    for (extension, target) in KINDS {
        for (index, seed) in args.seeds.read(extension, MOST_BYTES)?.iter().enumerate() {
            shell.write_file(format!("tests/fuzz/corpus/{target}/seed-{index}"), seed)?;
        }
        // Sanitizers need nightly Rust. Debug assertions and overflow checks are on.
        cmd!(shell, "cargo fuzz run --fuzz-dir tests/fuzz --sanitizer none -O -a {target} --")
            .args(&limits)
            .run()?;
    }
    Ok(())
}
