//! `cargo xtask board`: hands over to the `boards` crate, which needs the whole compiler.

use std::ffi::OsString;
use std::process::{Command, exit};

use xshell::cmd;

use crate::workspace;

/// The arguments of the task.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Runs the task, in the caller's folder and with the exit status of the tool.
pub fn run(args: Args) -> anyhow::Result<()> {
    // With the whole workspace's features, this shares the build of `cargo test --workspace`.
    let shell = workspace::shell()?;
    cmd!(shell, "cargo build --quiet --workspace --bin qmote-boards").quiet().run()?;
    let mut tool = Command::new(workspace::target_dir().join("debug/qmote-boards"));
    exit(tool.args(args.arguments).status()?.code().unwrap_or(1))
}
