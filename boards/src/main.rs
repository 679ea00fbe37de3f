//! `cargo xtask board`: `qmote board` on the checkout as it is, and the checks that need a board.
//! It is a crate of its own so that other tasks need not build the compiler.

#![forbid(unsafe_code)]

mod check;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use qmote_cli::board::{self, Inference, inference};
use qmote_sdk::Sources;
use qmote_sdk::board::{Core, Emulator, Firmware};

/// Runs models and checks on emulated boards.
#[derive(Parser)]
#[command(bin_name = "cargo xtask board")]
struct Args {
    /// Every task but `check` needs one
    core: Option<Core>,
    /// Takes firmware that runs for longer than this to have hung
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Runs a model, and reports what it costs. A source model is packed for the core
    Run(board::Run),
    /// Checks that a model gives the host's bits under a fast interrupt that uses the FPU
    Interrupts(inference::Args),
    /// Runs the kernel comparison suite
    Suite {
        /// The number of seeds for each check
        #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
        cases: u32,
    },
    /// Checks what the documentation promises
    Check {
        /// With none, all of them
        checks: Vec<check::Check>,
    },
}

fn emulator(core: Core, patience: Duration) -> Emulator {
    Emulator { board: core.board(), patience, sources: Sources::checkout() }
}

fn run(Args { core, timeout, task }: Args) -> Result<()> {
    let patience = Duration::from_secs(timeout);
    let emulator = core.map(|core| emulator(core, patience));
    let emulator = emulator.context("name a core first, as in `cargo xtask board m4 run`");
    match task {
        Task::Run(run) => print!("{}", run.on(&emulator?)?),
        Task::Interrupts(inference) => {
            let emulator = emulator?;
            ensure!(
                emulator.board.target.is_hard_float(),
                "{} has no FPU for an interrupt to use",
                emulator.board.name
            );
            let taken = Inference::new(&emulator, inference)?.interrupt()?;
            println!("The same bits as on the host, through {taken} interrupts");
        }
        Task::Suite { cases } => {
            let emulator = emulator?;
            let elf = Firmware::suite(&emulator.sources, &emulator.board)?
                .with_job(&cases.to_le_bytes())?;
            print!("{}", String::from_utf8_lossy(&emulator.run(&elf, &[])?.stdout));
        }
        Task::Check { checks } => check::run(&checks, patience)?,
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Args::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {}", qmote_cli::command::message(&error));
    ExitCode::FAILURE
}
