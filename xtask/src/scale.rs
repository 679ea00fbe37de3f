//! `cargo xtask scale`: what packing, loading and running cost for a model that is ten times larger.

use std::time::Instant;

use anyhow::Result;
use qmote_onnx_builder::Onnx;
use xshell::{Shell, cmd};

use crate::{synthetic, workspace};

/// A stack of residual dense layers.
#[derive(Clone, Copy)]
struct Stack {
    layers: usize,
    width: usize,
    rows: usize,
    /// Whether the output is the results of all layers, which are then alive together.
    keeps_all: bool,
}

const USUAL: Stack = Stack { layers: 10, width: 256, rows: 32, keeps_all: false };
const THIN: Stack = Stack { layers: 2000, width: 8, rows: 1, keeps_all: true };

/// Each with the stack that it grows from.
const CASES: &[(&str, [Stack; 2])] = &[
    ("Layers", [USUAL, Stack { layers: 100, ..USUAL }]),
    ("Width", [USUAL, Stack { width: 2560, ..USUAL }]),
    ("Rows", [USUAL, Stack { rows: 320, ..USUAL }]),
    ("Layers that all stay alive", [THIN, Stack { layers: 20_000, ..THIN }]),
];

impl Stack {
    fn model(self) -> Onnx {
        let (Self { layers, width, rows, .. }, mut model) = (self, Onnx::new());
        let mut random = fastrand::Rng::with_seed(0);
        model.input::<f32>("h0", &format!("{rows},{width}")).output::<f32>("y");
        for (from, to) in (0..layers).zip(1..) {
            let weights = (0..width * width).map(|_| (random.f32() - 0.5) / width as f32);
            model.constant(&format!("w{to}"), &[width, width], &Vec::from_iter(weights));
            model.node(&format!("product{to} = MatMul(h{from}, w{to})"));
            model.nodes(&format!("sum{to} = Add(product{to}, h{from})\n h{to} = Tanh(sum{to})"));
        }
        let kept = if self.keeps_all { 1..=layers } else { layers..=layers };
        let kept = Vec::from_iter(kept.map(|layer| format!("h{layer}"))).join(",");
        model.node(&format!("y = Concat({kept})")).int("axis", 0);
        model
    }

    /// The figures of a row of the table.
    fn measure(self, shell: &Shell) -> Result<[f64; 7]> {
        let (qmote, folder) = (synthetic::command(shell, None)?, tempfile::tempdir()?);
        let [source, packed] = ["model.onnx", "model.qmote"].map(|name| folder.path().join(name));
        shell.write_file(&source, self.model().bytes())?;
        let (mut packing, mut memory, mut ready, mut run) = (f64::MAX, 0.0, f64::MAX, f64::MAX);
        let json =
            |line: xshell::Cmd| anyhow::Ok(line.quiet().read()?.parse::<serde_json::Value>()?);
        let number = |report: &serde_json::Value, key| report[key].as_f64().unwrap_or(f64::NAN);
        for _ in 0..5 {
            // A child of ours would report our own peak, which it inherits.
            let pack = cmd!(shell, "time -f %M {qmote} pack {source} -o {packed} --quantize int8");
            let start = Instant::now();
            memory = String::from_utf8(pack.output()?.stderr)?.trim().parse()?;
            packing = packing.min(start.elapsed().as_secs_f64());
            let times = json(cmd!(shell, "{qmote} bench {packed} --json --iterations 10"))?;
            (ready, run) =
                (ready.min(number(&times, "ready_ns")), run.min(number(&times, "min_ns")));
        }
        let sizes = json(cmd!(shell, "{qmote} inspect {packed} --json"))?;
        let [weights, macs, arena] =
            ["weight_bytes", "macs", "arena_bytes"].map(|key| number(&sizes, key));
        Ok([weights, macs, packing, memory, ready, run, arena])
    }
}

/// Runs the task.
pub fn run() -> Result<()> {
    let shell = workspace::shell()?;
    println!(
        "| Ten times the | Weights | Multiply-adds | Time to pack | Memory to pack | Time to load | Time to run | Arena |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    for (name, [small, large]) in CASES {
        let pairs = large.measure(&shell)?.into_iter().zip(small.measure(&shell)?);
        let growth: String =
            pairs.map(|(large, small)| format!(" {:.1} |", large / small)).collect();
        println!("| {name} |{growth}");
    }
    Ok(())
}
