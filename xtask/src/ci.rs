//! `cargo xtask ci`: every check that needs only a clone. The steps are the scripts of `.ci/steps`.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::{setup, workspace};

/// The steps that need no other Rust target and no emulator.
const NATIVE: [&str; 3] = ["lint", "test", "host"];
const CROSS: [&str; 5] = ["arm", "boards", "bindings", "installed", "manual"];

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// Of lint, test, host, arm, boards, bindings, installed and manual. A+B,C runs A beside B and then C.
    #[arg(value_name = "STEP", default_values = ["lint", "test", "host", "arm,installed+boards,bindings", "manual"])]
    stages: Vec<Stage>,
}

/// Lanes that run side by side. The steps of a lane run in turn.
#[derive(Clone, Debug, PartialEq)]
struct Stage(Vec<Vec<&'static str>>);

impl FromStr for Stage {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [NATIVE.as_slice(), &CROSS].concat();
        let step = |name: &str| {
            let found = all.iter().copied().find(|&step| step == name);
            found.with_context(|| format!("'{name}' is not one of {}", all.join(", ")))
        };
        let lanes = text.split('+').map(|lane| lane.split(',').map(step).collect());
        lanes.collect::<Result<_>>().map(Self)
    }
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    if args.stages.iter().flat_map(|stage| stage.0.concat()).any(|step| CROSS.contains(&step)) {
        setup::install()?;
    }
    let python = workspace::root().join("target/ci");
    install_python_packages(&python)?;
    let runner = Runner { python: &python, start };
    args.stages.iter().try_for_each(|stage| runner.side_by_side(&stage.0))?;
    println!("=== passed in {} seconds", start.elapsed().as_secs());
    Ok(())
}

/// Makes `folder` a virtual environment with the peers and the linters.
fn install_python_packages(folder: &Path) -> Result<()> {
    let (shell, python) = (workspace::shell()?, folder.join("bin/python"));
    if !python.exists() {
        cmd!(shell, "python3 -m venv {folder}").run().context("the checks need Python 3")?;
    }
    cmd!(shell, "{python} -m pip install --quiet --disable-pip-version-check")
        .args(["-r", ".ci/requirements.txt"])
        .run()?;
    Ok(())
}

struct Runner<'a> {
    python: &'a Path,
    start: Instant,
}

impl Runner<'_> {
    /// The first lane prints as it goes, and the output of the others follows it.
    fn side_by_side(&self, lanes: &[Vec<&str>]) -> Result<()> {
        let Some((first, others)) = lanes.split_first() else { return Ok(()) };
        let logs = others.iter().map(|_| tempfile::NamedTempFile::new());
        let logs = logs.collect::<io::Result<Vec<_>>>()?;
        thread::scope(|scope| {
            let beside = others.iter().zip(&logs).map(|(lane, log)| {
                (scope.spawn(move || self.in_turn(lane, Some(log.as_file()))), log)
            });
            let beside = Vec::from_iter(beside);
            let mut outcome = self.in_turn(first, None);
            for (lane, log) in beside {
                outcome = outcome.and(lane.join().expect("a lane does not panic"));
                io::copy(&mut log.reopen()?, &mut io::stdout())?;
            }
            outcome
        })
    }

    fn in_turn(&self, steps: &[&str], log: Option<&File>) -> Result<()> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = [self.python.join("bin")].into_iter().chain(env::split_paths(&inherited));
        let path = env::join_paths(folders)?;
        for step in steps {
            let mut script = Command::new(workspace::root().join(".ci/steps").join(step));
            script.current_dir(workspace::root()).env("PATH", &path);
            script.env("ORT_DISABLE_TELEMETRY", "1");
            let title = format!("=== {step}, from second {}\n", self.start.elapsed().as_secs());
            match log {
                Some(mut log) => {
                    log.write_all(title.as_bytes())?;
                    script.stdout(log.try_clone()?).stderr(log.try_clone()?);
                }
                None => print!("{title}"),
            }
            let status =
                script.status().with_context(|| format!("cannot start the step {step}"))?;
            ensure!(
                status.success(),
                "the step {step} failed with {status}; if it lacks a program, install the \
                 packages of .ci/packages.txt"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::{Args as _, FromArgMatches};

    use super::*;

    #[test]
    fn a_stage_has_lanes_of_known_steps() {
        let stage: Stage = "arm+boards,bindings".parse().unwrap();
        assert_eq!(stage, Stage(vec![vec!["arm"], vec!["boards", "bindings"]]));
        assert!("arm+".parse::<Stage>().is_err() && "corpus".parse::<Stage>().is_err());
    }

    #[test]
    fn with_no_argument_every_script_runs() {
        let matches = Args::augment_args(clap::Command::new("ci")).get_matches_from(["ci"]);
        let stages = Args::from_arg_matches(&matches).unwrap().stages;
        let steps = stages.iter().flat_map(|stage| stage.0.concat()).map(Into::into);
        let scripts = workspace::root().join(".ci/steps").read_dir().unwrap();
        let scripts = scripts.map(|entry| entry.unwrap().file_name());
        assert_eq!(BTreeSet::<std::ffi::OsString>::from_iter(steps), scripts.collect());
    }
}
