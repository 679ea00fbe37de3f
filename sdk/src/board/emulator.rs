//! Runs an ELF file on an emulated board.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use qmote_board_protocol as protocol;
use wait_timeout::ChildExt;

use super::Board;
use crate::targets::Family;
use crate::{Lines, Sources, count, tools};

/// A board, how long to wait for it, and where its firmware comes from.
pub struct Emulator {
    pub board: Board,
    pub patience: Duration,
    pub sources: Sources,
}

/// What a program that succeeded wrote.
pub struct Written {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Emulator {
    /// Fails with all that is missing to build firmware and to run it.
    pub fn require_tools(&self) -> Result<()> {
        let programs = [self.board.qemu(), tools::CC];
        tools::require(&self.sources.shell()?, &[self.board.target.triple], &programs)
    }

    /// The instructions that `elf` takes from reset to its end.
    pub fn count(&self, elf: &[u8]) -> Result<u64> {
        let plugin = count::option(&count::plugin(&self.sources, self.board.qemu().name)?);
        count::instructions(&self.run(elf, &["-plugin".as_ref(), plugin.as_ref()])?.stderr)
    }

    /// Runs `elf` to its end, with more `options` for QEMU. A fault or a hang is an error.
    pub fn run(&self, elf: &[u8], options: &[&OsStr]) -> Result<Written> {
        let folder = tempfile::tempdir()?;
        let [kernel, stdout, stderr] = ["elf", "out", "err"].map(|name| folder.path().join(name));
        fs::write(&kernel, elf)?;
        let core: &[_] = match self.board.target.family {
            // The core has what its name says and no more, so any other instruction traps.
            Family::RiscV => &["-bios", "none", "-cpu", "rv32,a=false,f=false,d=false"],
            _ => &[],
        };
        let program = self.board.qemu().name;
        let mut qemu = Command::new(program)
            .args(core)
            .args(["-M", self.board.machine, "-display", "none", "-serial", "none"])
            .args(["-monitor", "none", "-semihosting-config", "enable=on,target=native"])
            .args(options)
            .arg("-kernel")
            .arg(kernel)
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()
            .with_context(|| format!("cannot start {program}"))?;
        let Some(status) = qemu.wait_timeout(self.patience)? else {
            qemu.kill()?;
            qemu.wait()?;
            bail!(
                "the firmware is still running after {:?}; if it is only slow, raise --timeout",
                self.patience
            );
        };
        let stderr = String::from_utf8_lossy(&fs::read(stderr)?).into_owned();
        let what = match status.code() {
            Some(0) => return Ok(Written { stdout: fs::read(stdout)?, stderr }),
            Some(protocol::REFUSED) => "the runtime returned an error on the board".into(),
            Some(protocol::PANICKED) => "the firmware panicked".into(),
            Some(protocol::FAULTED) => "the firmware took a hard fault".into(),
            _ => format!("QEMU failed with {status}"),
        };
        bail!(Lines(format!("{what}\n{stderr}").trim_end().into()))
    }
}
