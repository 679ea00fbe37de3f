//! `cargo xtask c`, `android` and `host-jar`: what `qmote sdk` builds, from the checkout as it is.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use qmote_sdk::package::{self, Layout};
use qmote_sdk::targets::{self, Target};
use qmote_sdk::{Contents, Sources, VERSION, android, java, tools};
use xshell::Shell;

/// The arguments of `c`.
#[derive(clap::Args)]
pub struct C {
    /// A Rust target, or a core from cortex-m0 to cortex-m55 or rv32imc; this machine by default.
    target: Option<String>,
    /// The folder for include/ and lib/.
    #[arg(short = 'o', value_name = "PREFIX")]
    prefix: PathBuf,
}

impl C {
    /// Runs the task.
    pub fn run(self) -> Result<()> {
        let target = self.target.as_deref().map_or_else(host, targets::find)?;
        let (sources, all) = (Sources::checkout(), Contents::default());
        for (path, bytes) in package::files(&sources, target, Layout::Prefix, &all)? {
            replace(&self.prefix.join(path), &bytes)?;
        }
        println!("Installed qmote {VERSION} for {} in {}", target.triple, self.prefix.display());
        Ok(())
    }
}

/// The arguments of `android`.
#[derive(clap::Args)]
pub struct Android {
    /// The file to write; if a library fails its audit, an existing one is left as it was.
    #[arg(short = 'o', value_name = "AAR")]
    out: PathBuf,
}

impl Android {
    /// Runs the task.
    pub fn run(self) -> Result<()> {
        /// The most bytes that an Arm library may have.
        const LIMIT: usize = 450_000;
        let aar = android::aar(&Sources::checkout(), &Contents::default())?;
        for (abi, bytes) in aar.libraries {
            println!("{abi:12} {bytes} bytes");
            ensure!(!abi.starts_with("arm") || bytes <= LIMIT, "the limit is {LIMIT} bytes");
        }
        replace(&self.out, &aar.bytes)?;
        println!("Wrote {}", self.out.display());
        Ok(())
    }
}

/// The arguments of `host-jar`.
#[derive(clap::Args)]
pub struct HostJar {
    /// The Rust targets whose libraries it holds; this machine by default.
    targets: Vec<String>,
    /// The file to write.
    #[arg(short = 'o', value_name = "JAR")]
    out: PathBuf,
}

impl HostJar {
    /// Runs the task.
    pub fn run(self) -> Result<()> {
        let named = self.targets.iter().map(|name| targets::find(name));
        let all = named.chain(self.targets.is_empty().then(host)).collect::<Result<Vec<_>>>()?;
        replace(&self.out, &java::host_jar(&Sources::checkout(), &all, &Contents::default())?)?;
        println!("Wrote {}", self.out.display());
        Ok(())
    }
}

/// The target of this machine.
pub fn host() -> Result<Target> {
    tools::host(&Sources::checkout())
}

/// A running program may have the old library mapped, so that is not overwritten.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let shell = Shell::new()?;
    if path.is_file() {
        shell.remove_path(path)?;
    }
    Ok(shell.write_file(path, bytes)?)
}
