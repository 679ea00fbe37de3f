//! `--suite`: races every entry of a folder, on one thread.

use std::path::Path;

use anyhow::{Result, ensure};

use super::peer::Peer;
use super::{Race, Times};
use crate::leads::Summary;
use crate::suite::Entry;

/// Prints the table of the entries with these names, and fails if one of them did not run.
pub fn run(race: &Race, folder: &Path, names: &[String], trivial: &mut [Peer; 2]) -> Result<()> {
    println!("| Model | qmote | Peer | Lead |");
    println!("|---|--:|--:|--:|");
    let mut leads = Vec::new();
    for name in names {
        match time(race, &folder.join(name), trivial) {
            Ok(Times { ours, theirs, ratio, .. }) => {
                println!("| {name} | {ours:.1} µs | {theirs:.1} µs | {ratio:.3} |");
                leads.push((name.as_str(), ratio));
            }
            Err(error) => {
                let reason = format!("{error:#}").replace(['\n', '|'], " ");
                println!("| {name} | failed: {reason} | | |");
            }
        }
    }
    if let Some(Summary { mean, worst, worst_name }) = Summary::new(&leads) {
        println!("| Geometric mean of {} | | | {mean:.3} |", leads.len());
        println!("| Worst: {worst_name} | | | {worst:.3} |");
    }
    let failures = names.len() - leads.len();
    ensure!(failures == 0, "{failures} of {} entries failed", names.len());
    Ok(())
}

fn time(race: &Race, folder: &Path, trivial: &mut [Peer; 2]) -> Result<Times> {
    let entry = Entry::open(folder)?;
    entry.pack(&race.shell, &race.qmote, &race.packed)?;
    let files = entry.inputs.iter().enumerate();
    let ours = Vec::from_iter(files.map(|(index, file)| format!("{index}={}", file.display())));
    let theirs = [constants(&entry.options), ours.clone()].concat();
    race.take_turns(&entry.model, 1, &ours, &theirs, trivial)
}

/// The `NAME=VALUE` of each `--const`. To the peer these are still inputs.
fn constants(options: &[String]) -> Vec<String> {
    let apart = options.windows(2).filter(|pair| pair[0] == "--const").map(|pair| &*pair[1]);
    let joined = options.iter().filter_map(|option| option.strip_prefix("--const="));
    apart.chain(joined).map(Into::into).collect()
}
