//! Finds the basic blocks in which whole models spend the most, and runs each through llvm-mca.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use xshell::Shell;

use super::models::{self, Counter, Work};
use super::pipeline::{self, Model};
use crate::count;
use crate::targets::{self, A7, A53, A76, Cpu};

/// Each CPU with the nearest core that llvm-mca has a model of.
const CORES: [(Cpu, &str); 3] = [(A7, "cortex-a9"), (A53, "cortex-a53"), (A76, "neoverse-n1")];
/// A block is hot if it has this share of some model's instructions.
const HOT: f64 = 0.05;

/// Prints a table for each CPU that is named, or else for all.
pub fn run(shell: &Shell, qmote: &Path, file: &Path, cpus: &[String]) -> Result<()> {
    let (root, counts) = models::read(file)?;
    let works = counts.keys().map(|name| Work::new(shell, qmote, &root.join(name)));
    let works = works.collect::<Result<Vec<_>>>()?;
    for (cpu, core) in targets::select(&CORES, cpus, |(cpu, _)| cpu.name)? {
        let counter = Counter::new(shell, cpu)?;
        let listing = pipeline::listing(shell, &cpu.machine, &counter.program)?;
        let (program, mut largest) = (instructions(&listing), BTreeMap::new());
        for work in &works {
            for (block, share) in shares(shell, &counter, work)? {
                let largest: &mut f64 = largest.entry(block).or_default();
                *largest = share.max(*largest);
            }
        }
        // The first turn of a loop is a longer block with the same end.
        let mut hot = BTreeMap::new();
        for (&[offset, length], &share) in largest.iter().filter(|(_, share)| **share >= HOT) {
            if let Ok(first) = program.binary_search_by_key(&offset, |line| line.offset) {
                hot.insert(first + length as usize, (first, share));
            }
        }
        ensure!(!hot.is_empty(), "found no hot block on {}", cpu.name);
        println!(
            "\n| On {} | Mostly | Largest share | Instructions | Cycles on {core} | Bound |",
            cpu.name
        );
        println!("|---|---|--:|--:|--:|--:|");
        for (end, (first, share)) in hot {
            let body = Vec::from_iter(program[first..end].iter().map(|line| in_a_loop(line.text)));
            let Model { cycles, bound } = pipeline::model(shell, &cpu.machine, core, &body)?;
            let (name, length, share) = (program[first].function, body.len(), 100.0 * share);
            println!(
                "| `{name}` | {} | {share:.0}% | {length} | {cycles:.0} | {bound:.0} |",
                commonest(&body)
            );
        }
    }
    Ok(())
}

/// The part of one inference's instructions that each block has, by its offset and length.
fn shares(shell: &Shell, counter: &Counter, work: &Work) -> Result<BTreeMap<[u64; 2], f64>> {
    let mut blocks = BTreeMap::new();
    for (runs, sign) in [("1", 1.0), ("0", -1.0)] {
        for [offset, length, runs] in count::blocks(&counter.report(shell, work, runs)?) {
            *blocks.entry([offset, length]).or_default() += sign * (length * runs) as f64;
        }
    }
    let total: f64 = blocks.values().sum();
    blocks.values_mut().for_each(|share| *share /= total);
    Ok(blocks)
}

struct Line<'a> {
    offset: u64,
    text: &'a str,
    function: &'a str,
}

fn instructions(listing: &str) -> Vec<Line<'_>> {
    let (mut lines, mut function) = (Vec::new(), "");
    for line in listing.lines() {
        if let Some((_, label)) = line.strip_suffix(">:").and_then(|it| it.split_once(" <")) {
            function = label;
        } else if let Some((address, text)) = pipeline::instruction(line) {
            let offset = u64::from_str_radix(address, 16).ok();
            lines.extend(offset.map(|offset| Line { offset, text, function }));
        }
    }
    lines
}

/// A branch goes to the start of the block.
fn in_a_loop(instruction: &str) -> String {
    match instruction.rsplit_once("0x") {
        Some((branch, _)) if branch.ends_with(char::is_whitespace) => format!("{branch}turn"),
        _ => instruction.into(),
    }
}

fn commonest(body: &[String]) -> String {
    let mut counts = BTreeMap::new();
    for mnemonic in body.iter().filter_map(|it| it.split_whitespace().next()) {
        *counts.entry(mnemonic).or_insert(0) += 1;
    }
    let (mnemonic, count) = counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();
    format!("{count} `{mnemonic}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_target_of_a_branch_is_replaced() {
        assert_eq!(in_a_loop("b.ne\t0x44540"), "b.ne\tturn");
        assert_eq!(in_a_loop("cbz\tw8, 0x5841c"), "cbz\tw8, turn");
        assert_eq!(in_a_loop("add\tx1, x1, #0x40"), "add\tx1, x1, #0x40");
    }
}
