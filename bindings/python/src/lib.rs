//! `qmote._native`: the Rust `Session`, and the `qmote` command as functions.
//!
//! Options arrive as the command's arguments, so each has one definition.

#![forbid(unsafe_code)]

mod arrays;
mod errors;
mod session;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use clap::Parser;
    use pyo3::prelude::*;
    use qmote_cli::command::{self, Command};

    use crate::errors;
    #[pymodule_export]
    use crate::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the whole program, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| command::main(arguments))
    }

    /// Returns what a subcommand would print.
    #[pyfunction]
    fn execute(py: Python, arguments: Vec<OsString>) -> PyResult<String> {
        let command = Command::try_parse_from(arguments).map_err(errors::usage)?;
        py.detach(|| command::execute(command)).map_err(errors::raised)
    }
}
