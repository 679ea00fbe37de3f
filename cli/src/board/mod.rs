//! `qmote board`.

mod answer;
pub mod inference;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use qmote_sdk::Sources;
use qmote_sdk::board::{Core, Emulator};

pub use self::inference::Inference;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
A source model is packed for the core. This needs Rust with the core's target, a C compiler and
QEMU. Builds are kept in your cache folder, or in QMOTE_CACHE.

Example:
  qmote board m4 model.tflite input.npy -o results")]
pub struct Args {
    core: Core,
    /// Takes firmware that runs for longer than this to have hung
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    #[command(flatten)]
    run: Run,
}

/// What to run, and where its results go.
#[derive(clap::Args)]
pub struct Run {
    /// The folder for output_I.npy, firmware.elf and report.json
    #[arg(short = 'o', value_name = "DIR")]
    folder: PathBuf,
    /// Replaces or removes those files in DIR even if qmote did not write them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    inference: inference::Args,
}

impl Run {
    /// Returns the report.
    pub fn on(self, emulator: &Emulator) -> Result<String> {
        emulator.require_tools()?;
        let inference = Inference::new(emulator, self.inference)?;
        let _spinner =
            terminal::spinner(format!("Building and running for {}", emulator.board.name));
        Ok(inference.measure(&self.folder, self.force)?.json())
    }
}

pub fn board(Args { core, timeout, run }: Args) -> Result<String> {
    let patience = Duration::from_secs(timeout);
    run.on(&Emulator { board: core.board(), patience, sources: Sources::installed()? })
}
