//! The subcommands, and what the program does with their results.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};

use clap::Parser;

use crate::{bench, board, compare, inspect, pack, run, sdk, self_test, terminal};

/// Runs quantized neural networks, with the same bits on every CPU.
///
/// MODEL is an .onnx or .tflite file, or a .qmote file that `qmote pack` made from one. The exit
/// status is 1 for a bad model or input, and 2 for bad usage.
#[derive(Parser)]
#[command(
    name = "qmote",
    bin_name = "qmote",
    version,
    max_term_width = 100,
    args_override_self = true
)]
pub enum Command {
    /// Packs a model into the file that the runtime loads
    Pack(pack::Args),
    /// Runs a model on .npy files
    Run(run::Args),
    /// Shows a model's inputs, outputs, operators and costs
    Inspect(inspect::Args),
    /// Times whole inferences
    Bench(bench::Args),
    /// Shows how far two forms of a model are apart, at the outputs and at float layers
    Compare(compare::Args),
    /// Lists the kernel sets that this CPU can run, best first
    Kernels,
    /// Runs a model on an emulated microcontroller, and reports what it costs there
    Board(board::Args),
    /// Builds the C library for a core or a target, or the Android library
    Sdk(sdk::Args),
    /// Checks every kernel set against recorded bits and times it, here or on a device
    SelfTest(self_test::Args),
}

/// Returns what to print.
pub fn execute(command: Command) -> anyhow::Result<String> {
    match command {
        Command::Pack(args) => pack::pack(&args),
        Command::Run(args) => run::run(&args),
        Command::Inspect(args) => inspect::inspect(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Compare(args) => compare::compare(&args),
        Command::Board(args) => board::board(args),
        Command::Sdk(args) => sdk::sdk(&args),
        Command::SelfTest(args) => self_test::self_test(&args),
        Command::Kernels => {
            Ok(qmote::KernelSet::available().map(|set| format!("{set}\n")).collect())
        }
    }
}

/// The whole program. Returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let printed = execute(command).and_then(|text| {
        match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    });
    let Err(error) = printed else { return 0 };
    // If standard error is closed too, only the status is left to tell.
    let _ = writeln!(io::stderr(), "error: {}", message(&error));
    1
}

/// An error with its causes. Only the words of a tool may take several lines.
pub fn message(error: &anyhow::Error) -> String {
    let cause = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(qmote_sdk::Lines(text)) => {
            Vec::from_iter(text.lines().map(terminal::printable)).join("\n")
        }
        None => terminal::printable(cause),
    };
    Vec::from_iter(error.chain().map(cause)).join(": ")
}
