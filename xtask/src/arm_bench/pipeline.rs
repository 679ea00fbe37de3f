//! Cuts the inner loops out of a linked program, and runs them through llvm-mca.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use super::translate;
use crate::link::probe;
use crate::setup::llvm_tool;
use crate::targets::{AARCH64, ARMV7, Machine};

const TURNS: u32 = 200;

/// Inner loops, and the cores to model them on.
struct Subject {
    machine: Machine,
    /// The functions in `qmote_kernels_neon`. Each may have several instances.
    functions: &'static [&'static str],
    /// An in-order core and an out-of-order one.
    cores: [&'static str; 2],
    /// The most that a loop's cycles over its bound may be on each core.
    most: [f64; 2],
}

/// The Neoverse N1 is the server form of the Cortex-A76, for which LLVM has no model of its own.
const SUBJECTS: [Subject; 4] = [
    Subject {
        machine: ARMV7,
        functions: &["armv7::widening::tile_loop", "armv7::widening::row_loop"],
        cores: ["cortex-a53", "cortex-a57"],
        most: [2.5, 1.1],
    },
    Subject {
        machine: AARCH64,
        functions: &["aarch64::widening::tile", "aarch64::widening::row"],
        cores: ["cortex-a53", "cortex-a57"],
        most: [1.8, 1.1],
    },
    Subject {
        machine: AARCH64,
        functions: &["aarch64::dotprod::tile", "aarch64::dotprod::row"],
        cores: ["cortex-a55", "neoverse-n1"],
        most: [2.1, 1.1],
    },
    Subject {
        machine: AARCH64,
        functions: &["aarch64::i8mm::tile"],
        cores: ["cortex-a510", "cortex-a710"],
        most: [1.6, 1.1],
    },
];

pub fn run(shell: &Shell) -> Result<()> {
    println!(
        "\n| Loop | Instructions | Multiply-adds | Core | Cycles | Bound | Multiply-adds a cycle |"
    );
    println!("|---|--:|--:|---|--:|--:|--:|");
    let mut stalled = Vec::new();
    for Subject { machine, functions, cores, most } in SUBJECTS {
        let program = probe::program(shell, &machine.target, &machine)?;
        let listing = listing(shell, &machine, &program)?;
        for function in functions {
            let mut loops = inner_loops(&listing, &format!("<qmote_kernels_neon::{function}"));
            ensure!(!loops.is_empty(), "found no loop in {function}");
            loops.sort_by_key(Vec::len);
            for body in loops {
                let (name, work) = (format!("`{function}`{}", variant(&body)), work(&body));
                for (core, most) in cores.into_iter().zip(most) {
                    let Model { cycles, bound } = model(shell, &machine, core, &body)?;
                    let (length, rate) = (body.len(), work as f64 / cycles);
                    println!(
                        "| {name} | {length} | {work} | {core} | {cycles:.1} | {bound:.1} | {rate:.1} |"
                    );
                    stalled.extend((cycles > most * bound).then(|| format!("{name} on {core}")));
                }
            }
        }
    }
    ensure!(stalled.is_empty(), "too many stalls:\n{}", stalled.join("\n"));
    Ok(())
}

/// The disassembly of a program.
pub fn listing(shell: &Shell, machine: &Machine, program: &Path) -> Result<String> {
    let objdump = llvm_tool(shell, "llvm-objdump")?;
    let features = if machine.qemu == AARCH64.qemu { "+dotprod,+i8mm" } else { "+vfp4" };
    let listing = cmd!(shell, "{objdump} -d --no-show-raw-insn --mattr=+neon {program}");
    let listing = listing.arg(format!("--mattr={features}")).read()?;
    let demangled = |line: &str| {
        let (address, label) = line.strip_suffix(">:")?.split_once(" <")?;
        Some(format!("{address} <{:#}>:", rustc_demangle::demangle(label)))
    };
    Ok(Vec::from_iter(listing.lines().map(|line| demangled(line).unwrap_or(line.into())))
        .join("\n"))
}

/// The address and the instruction on a line of a listing.
pub fn instruction(line: &str) -> Option<(&str, &str)> {
    let (address, text) = line.trim().split_once(':')?;
    Some((address, text.split(['@', '<']).next()?.split("//").next()?.trim()))
}

/// The int8 multiply-adds that some instructions do.
fn work(instructions: &[String]) -> usize {
    let of = |instruction: &String| match instruction.split_whitespace().next() {
        Some("vmull.s8" | "vmlal.s8" | "smull" | "smull2" | "smlal" | "smlal2") => 8,
        Some("sdot") => 16,
        Some("smmla") => 32,
        _ => 0,
    };
    instructions.iter().map(of).sum()
}

fn variant(body: &[String]) -> &'static str {
    let has = |part| body.iter().any(|instruction| instruction.contains(part));
    if has("mull") && !has("mlal") { ", with -128" } else { "" }
}

/// From each function whose label has `prefix`, the innermost loop that does the most work.
fn inner_loops(listing: &str, prefix: &str) -> Vec<Vec<String>> {
    let labelled =
        |function: &&str| function.lines().next().is_some_and(|label| label.contains(prefix));
    listing.split("\n\n").filter(labelled).filter_map(inner_loop).collect()
}

fn inner_loop(function: &str) -> Option<Vec<String>> {
    let (mut loops, mut straight) = (Vec::new(), Vec::new());
    for (address, text) in function.lines().skip(1).filter_map(instruction) {
        let branch = text.split_once("\t0x").filter(|(mnemonic, _)| mnemonic.starts_with('b'));
        let Some((mnemonic, to)) = branch else {
            straight.push((address, text));
            continue;
        };
        if let Some(start) = straight.iter().position(|&(address, _)| address == to) {
            let body = straight[start..].iter().map(|(_, text)| text.to_string());
            loops.push(body.chain([format!("{mnemonic} turn")]).collect::<Vec<_>>());
        }
        straight.clear();
    }
    loops.into_iter().max_by_key(|body| work(body)).filter(|body| work(body) > 0)
}

/// What llvm-mca says of one turn.
pub struct Model {
    pub cycles: f64,
    /// The cycles that the busiest unit needs, which no order of the instructions can beat.
    pub bound: f64,
}

pub fn model(shell: &Shell, machine: &Machine, core: &str, body: &[String]) -> Result<Model> {
    if machine.qemu == ARMV7.qemu && core == "cortex-a53" {
        let body = body.iter().map(|instruction| translate::to_aarch64(instruction));
        return model(shell, &AARCH64, core, &body.collect::<Result<Vec<_>>>()?);
    }
    let (mca, triple, turns) =
        (llvm_tool(shell, "llvm-mca")?, machine.target.triple, TURNS.to_string());
    // That model has no timing for loads of several registers.
    let features: &[_] = match core {
        "cortex-a9" => &["-mattr=+neon,+vfp4", "-skip-unsupported-instructions=lack-sched"],
        _ => &[],
    };
    let report =
        cmd!(shell, "{mca} -mtriple={triple} -mcpu={core} {features...} -iterations={turns} -json")
            .stdin(format!("turn:\n{}\n", body.join("\n")))
            .read()?;
    let report: serde_json::Value = serde_json::from_str(&report)?;
    let summary = &report["CodeRegions"][0]["SummaryView"];
    let figure = |name| summary[name].as_f64().with_context(|| format!("llvm-mca gave no {name}"));
    Ok(Model {
        cycles: figure("TotalCycles")? / f64::from(TURNS),
        bound: figure("BlockRThroughput")?,
    })
}
