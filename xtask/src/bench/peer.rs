//! ONNX Runtime or LiteRT, in a Python process that times it on request.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::workspace;

/// Installs the peers into an environment of its own, and returns that one's interpreter.
pub fn install(shell: &Shell) -> Result<PathBuf> {
    let folder = workspace::target_dir().join("peer");
    let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    if !python.exists() {
        cmd!(shell, "python3 -m venv {folder}").run()?;
    }
    let options = ["--quiet", "--disable-pip-version-check", "-r", "xtask/peer/requirements.txt"];
    cmd!(shell, "{python} -m pip install {options...}").quiet().run()?;
    Ok(python)
}

/// A loaded model.
pub struct Peer {
    process: Child,
    replies: BufReader<ChildStdout>,
    /// The nanoseconds that it took to load.
    pub load: f64,
}

impl Peer {
    /// `inputs` are `NAME=FILE`, `POSITION=FILE` or `NAME=NUMBER`.
    pub fn new(python: &Path, threads: usize, model: &Path, inputs: &[String]) -> Result<Self> {
        let mut process = Command::new(python)
            .arg(workspace::root().join("xtask/peer/peer.py"))
            .arg(threads.to_string())
            .arg(model)
            .args(inputs)
            .env("ORT_DISABLE_TELEMETRY", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(process.stdout.take().context("it has no output")?);
        let mut peer = Self { process, replies, load: 0.0 };
        peer.load = peer.reply()?;
        Ok(peer)
    }

    /// The median of that many runs, in nanoseconds.
    pub fn time(&mut self, runs: usize) -> Result<f64> {
        writeln!(self.process.stdin.as_mut().context("it has no input")?, "{runs}")?;
        self.reply()
    }

    fn reply(&mut self) -> Result<f64> {
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        line.trim().parse().context("the peer failed")
    }
}

/// Waiting closes its input, which ends it.
impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
