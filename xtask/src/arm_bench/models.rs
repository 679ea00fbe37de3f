//! Counts the instructions of whole models on recorded inputs, against the counts of a peer.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::Shell;

use crate::count;
use crate::leads::Summary;
use crate::link::probe;
use crate::suite::Entry;
use crate::targets::{self, A7, A53, A76, Cpu};

/// A CPU, with the least lead that each model may have there, and the least mean.
#[derive(Clone, Copy)]
struct Contest {
    cpu: Cpu,
    each: f64,
    mean: f64,
}

const CONTESTS: [Contest; 3] = [
    Contest { cpu: A7, each: 1.5, mean: 2.0 },
    Contest { cpu: A53, each: 0.95, mean: 1.15 },
    Contest { cpu: A76, each: 0.9, mean: 1.05 },
];

/// The peer's instructions, by entry and then by CPU.
pub type Counts = BTreeMap<String, BTreeMap<String, u64>>;

/// Prints the table for the entries of `file`, on the CPUs that are named or else on all.
pub fn run(shell: &Shell, qmote: &Path, file: &Path, cpus: &[String]) -> Result<()> {
    let (root, counts) = read(file).with_context(|| file.display().to_string())?;
    let contests = targets::select(&CONTESTS, cpus, |contest| contest.cpu.name)?;
    let counters = contests.iter().map(|contest| Counter::new(shell, contest.cpu));
    let counters = counters.collect::<Result<Vec<_>>>()?;

    row("Model", contests.iter().map(|contest| format!("{} | Lead", contest.cpu.name)));
    println!("|---|{}", "--:|--:|".repeat(contests.len()));
    let mut leads = vec![Vec::new(); contests.len()];
    for (name, peer) in &counts {
        let work = Work::new(shell, qmote, &root.join(name)).context(name.clone())?;
        let mut cells = Vec::new();
        for (counter, leads) in counters.iter().zip(&mut leads) {
            let cpu = counter.cpu.name;
            let peer = peer.get(cpu).with_context(|| format!("{name} has no count for {cpu}"))?;
            let ours = counter.inference(shell, &work).context(format!("{name} on {cpu}"))?;
            let lead = *peer as f64 / ours as f64;
            cells.push(format!("{ours} | {lead:.2}"));
            leads.push((name.as_str(), lead));
        }
        row(name, cells);
    }
    judge(&contests, &leads)
}

/// The folder that the entries' names start from, and the counts.
pub fn read(file: &Path) -> Result<(PathBuf, Counts)> {
    let counts = serde_json::from_slice(&fs::read(file)?)?;
    let root = file.canonicalize()?.ancestors().nth(2).map(Into::into);
    Ok((root.context("its folder has no parent")?, counts))
}

/// Ends the table, and fails if a lead or a mean is below its bound.
fn judge(contests: &[Contest], leads: &[Vec<(&str, f64)>]) -> Result<()> {
    let summaries: Option<Vec<_>> = leads.iter().map(|leads| Summary::new(leads)).collect();
    let summaries = summaries.context("the file names no model")?;
    let columns = || contests.iter().zip(&summaries);
    let cell = |lead: f64, least: f64| format!("at least {least:.2} | {lead:.2}");
    row("Geometric mean", columns().map(|(least, found)| cell(found.mean, least.mean)));
    row("Worst", columns().map(|(least, found)| cell(found.worst, least.each)));

    let mut misses = Vec::new();
    for (&Contest { cpu: Cpu { name: cpu, .. }, each, mean }, found) in columns() {
        misses.extend((found.mean < mean).then(|| format!("the mean on {cpu}")));
        misses.extend((found.worst < each).then(|| format!("{} on {cpu}", found.worst_name)));
    }
    ensure!(misses.is_empty(), "these leads are too low: {}", misses.join(", "));
    Ok(())
}

fn row(title: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {title} | {} |", Vec::from_iter(cells).join(" | "));
}

/// An entry as the probe takes it.
pub struct Work {
    model: PathBuf,
    /// The elements of all the inputs, one after another.
    inputs: PathBuf,
    _folder: tempfile::TempDir,
}

impl Work {
    pub fn new(shell: &Shell, qmote: &Path, entry: &Path) -> Result<Self> {
        let (entry, folder) = (Entry::open(entry)?, tempfile::tempdir()?);
        let [model, inputs] = ["model.qmote", "inputs"].map(|file| folder.path().join(file));
        entry.pack(shell, qmote, &model)?;
        let mut elements = Vec::new();
        for file in &entry.inputs {
            let mut rest = &*fs::read(file)?;
            let order = npyz::NpyFile::new(&mut rest)?.order();
            ensure!(order == npyz::Order::C, "{} is not in C order", file.display());
            elements.extend_from_slice(rest);
        }
        fs::write(&inputs, elements)?;
        Ok(Self { model, inputs, _folder: folder })
    }
}

/// The probe on an emulated CPU.
pub struct Counter {
    cpu: Cpu,
    plugin: PathBuf,
    pub program: PathBuf,
}

impl Counter {
    pub fn new(shell: &Shell, cpu: Cpu) -> Result<Self> {
        let program = probe::program(shell, &cpu.machine.target, &cpu.machine)?;
        Ok(Self {
            cpu,
            plugin: count::plugin(&qmote_sdk::Sources::checkout(), cpu.machine.qemu)?,
            program,
        })
    }

    /// The instructions that one run adds to none, with the input's copy and a few to enter the
    /// probe's loop. The runtime prepares nothing in its first run, so a second is not emulated.
    fn inference(&self, shell: &Shell, work: &Work) -> Result<u64> {
        let count = |runs| count::instructions(&self.report(shell, work, runs)?);
        Ok(count("1")? - count("0")?)
    }

    /// What the plugin prints after so many runs.
    pub fn report(&self, shell: &Shell, work: &Work, runs: &str) -> Result<String> {
        let plugin = format!("{},blocks=on", self.plugin.display());
        let qemu =
            self.cpu.qemu(shell).args(["-plugin", &plugin]).args([&self.program, &work.model]);
        let output = qemu.args([runs, "0"]).arg(&work.inputs).output()?;
        let (set, _) = probe::outcome(&output)?;
        ensure!(set == self.cpu.sets[0], "it ran {set}");
        Ok(String::from_utf8_lossy(&output.stderr).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_low_lead_fails_and_so_does_a_low_mean() {
        let on_a7 = |first, second| judge(&CONTESTS[..1], &[vec![("a", first), ("b", second)]]);
        assert!(on_a7(1.5, 3.0).is_ok());
        assert!(
            on_a7(1.4, 9.0).is_err_and(|error| error.to_string().ends_with(": a on cortex-a7"))
        );
        assert!(on_a7(1.9, 1.9).is_err_and(|error| error.to_string().contains("the mean")));
    }
}
