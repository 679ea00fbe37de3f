//! The `qmote` command.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    qmote_cli::command::main(std::env::args_os()).into()
}
