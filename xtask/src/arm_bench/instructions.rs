//! Counts the instructions of one inference, input copy included.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::link::probe;
use crate::synthetic::{self, Shape, Then};
use crate::targets::{A7, A53, A76, ANDROID_ARMV7, Cpu, LINUX_AARCH64, LINUX_ARMV7, MAX, Target};
use crate::{count, published, workspace};

const SHAPES: [Shape; 4] = [[1, 640, 128], [1, 384, 1536], [16, 384, 384], [128, 384, 1536]];

const MINILM: &str = "minilm_quantized";
const TOKENS: usize = 12;

/// A build on a CPU, and the runtime that it is compared with.
struct Contest {
    target: Target,
    cpu: Cpu,
    /// The peer's instructions for each shape and then MiniLM, recorded with the same plugin on
    /// the same CPU.
    peer: [u64; 5],
    /// The least that the peer's count over ours may be, for each of them.
    least: [f64; 5],
}

/// tract 0.23, built for armv7 Linux.
const TRACT: [u64; 5] = [146_874, 535_738, 1_822_295, 47_207_107, 94_928_927];
/// ONNX Runtime 1.32.
const ORT_A53: [u64; 5] = [58_282, 278_105, 650_472, 19_172_372, 38_703_046];
const ORT_A76: [u64; 5] = [47_242, 200_048, 289_758, 7_633_233, 20_214_887];
const ORT_MAX: [u64; 5] = [43_536, 172_063, 200_799, 4_789_834, 14_771_042];

const CONTESTS: [Contest; 5] = [
    Contest { target: LINUX_ARMV7, cpu: A7, peer: TRACT, least: [1.7; 5] },
    Contest { target: ANDROID_ARMV7, cpu: A7, peer: TRACT, least: [1.7; 5] },
    Contest { target: LINUX_AARCH64, cpu: A53, peer: ORT_A53, least: [1.3, 1.3, 1.0, 1.0, 1.1] },
    Contest { target: LINUX_AARCH64, cpu: A76, peer: ORT_A76, least: [1.3, 1.3, 1.1, 1.1, 1.1] },
    Contest { target: LINUX_AARCH64, cpu: MAX, peer: ORT_MAX, least: [1.3, 1.3, 1.1, 1.1, 1.1] },
];

/// A packed model.
struct Work {
    name: String,
    model: PathBuf,
    /// The length of its sentence, or 0 if it takes floats.
    tokens: usize,
}

pub fn run(shell: &Shell, folders: &[PathBuf]) -> Result<()> {
    let products = SHAPES.into_iter().map(|shape| gemm(shell, shape));
    let works = products.chain(minilm(shell, folders).transpose()).collect::<Result<Vec<_>>>()?;
    let (mut digests, mut misses) = (vec![None; works.len()], 0);
    println!("| Target | CPU | Kernels | Work | qmote | Peer | Ratio | At least |");
    println!("|---|---|---|---|--:|--:|--:|--:|");
    for Contest { target, cpu, peer, least } in CONTESTS {
        let program = probe::program(shell, &target, &cpu.machine)?;
        let plugin = count::plugin(&qmote_sdk::Sources::checkout(), cpu.machine.qemu)?;
        for (index, work) in works.iter().enumerate() {
            let (ours, digest) = inference(shell, &cpu, &plugin, &program, work)?;
            let agreed = digests[index].get_or_insert(digest.clone());
            ensure!(*agreed == digest, "{} on {} gave another output", target.triple, cpu.name);

            let (peer, least) = (peer[index], least[index]);
            let ratio = peer as f64 / ours as f64;
            misses += usize::from(ratio < least);
            println!(
                "| {} | {} | {} | {} | {ours} | {peer} | {ratio:.2} | {least:.1} |",
                target.triple, cpu.name, cpu.sets[0], work.name,
            );
        }
    }
    if works.len() == SHAPES.len() {
        println!("\nMiniLM was skipped: {MINILM} is in no folder of --models.");
    }
    ensure!(misses == 0, "{misses} ratios are too low");
    Ok(())
}

fn gemm(shell: &Shell, shape: Shape) -> Result<Work> {
    let name = shape.map(|size| size.to_string()).join("×");
    Ok(Work { name, model: synthetic::packed(shell, shape, Then::Nothing)?, tokens: 0 })
}

/// MiniLM with a variable batch and length, as an application would pack it.
fn minilm(shell: &Shell, folders: &[PathBuf]) -> Result<Option<Work>> {
    let Some(source) = published::find(folders, MINILM)? else { return Ok(None) };
    let qmote = synthetic::command(shell, None)?;
    let model = workspace::target_dir().join(format!("{MINILM}.qmote"));
    cmd!(
        shell,
        "{qmote} pack {source} -o {model} --dim=batch_size=..4 --dim=sequence_length=..512"
    )
    .quiet()
    .output()?;
    Ok(Some(Work { name: format!("MiniLM, {TOKENS} tokens"), model, tokens: TOKENS }))
}

/// The instructions that a third run adds to two, and the hash of the output.
fn inference(
    shell: &Shell,
    cpu: &Cpu,
    plugin: &Path,
    program: &Path,
    work: &Work,
) -> Result<(u64, String)> {
    let run = |runs: &str| {
        let probe = cpu.qemu(shell).arg("-plugin").args([plugin, program, &work.model]);
        probe.args([runs, &work.tokens.to_string()]).output()
    };
    let (two, three) = (run("2")?, run("3")?);
    let (set, digest) = probe::outcome(&three)?;
    ensure!(set == cpu.sets[0], "{} ran {set}", cpu.name);
    let count = |stderr| count::instructions(&String::from_utf8_lossy(stderr));
    Ok((count(&three.stderr)? - count(&two.stderr)?, digest))
}
