//! The `qmote` command.

#![forbid(unsafe_code)]

mod bench;
mod calibration;
mod compare;
mod emit_c;
mod inspect;
mod pack;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use qmote_cli::{array, files, inputs, model, options, run, terminal};

/// Runs quantized neural networks, with the same bits on every CPU.
///
/// MODEL is an .onnx or .tflite file, or a .qmote file that `qmote pack` made from one. The exit
/// status is 1 for a bad model or input, and 2 for bad usage.
#[derive(Parser)]
#[command(name = "qmote", version, max_term_width = 100, args_override_self = true)]
enum Command {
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
}

/// Returns what to print.
fn execute(command: Command) -> anyhow::Result<String> {
    match command {
        Command::Pack(args) => pack::pack(&args),
        Command::Run(args) => run::run(&args),
        Command::Inspect(args) => inspect::inspect(&args),
        Command::Bench(args) => bench::bench(&args),
        Command::Compare(args) => compare::compare(&args),
        Command::Kernels => {
            Ok(qmote::KernelSet::available().map(|set| format!("{set}\n")).collect())
        }
    }
}

fn main() -> ExitCode {
    let printed =
        execute(Command::parse()).and_then(|text| match io::stdout().write_all(text.as_bytes()) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        });
    let Err(error) = printed else { return ExitCode::SUCCESS };
    // If standard error is closed too, only the status is left to tell.
    let _ = writeln!(io::stderr(), "error: {}", terminal::printable(format_args!("{error:#}")));
    ExitCode::FAILURE
}
