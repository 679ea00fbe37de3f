//! `cargo xtask bench`: races ONNX Runtime and LiteRT on the same model files, in alternating turns.

mod cases;
mod cores;
mod peer;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qmote_onnx_builder::Onnx;
use xshell::{Shell, cmd};

use self::cases::{Case, Input, Model, Values};
use self::cores::confined;
use self::peer::Peer;
use crate::synthetic::{self, Then};
use crate::{published, workspace};

/// A turn lasts about this many nanoseconds: short, so that both sides meet the same noise.
const TURN: f64 = 2e7;

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// Runs only the cases whose names start with one of these.
    cases: Vec<String>,
    /// A folder with other people's models, each as NAME.onnx, NAME.tflite or NAME/model.*; may be repeated.
    #[arg(long, value_name = "DIR")]
    models: Vec<PathBuf>,
    /// The number of turns that each side takes.
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Uses this kernel set. The peer still uses its best.
    #[arg(long, value_name = "NAME")]
    kernels: Option<String>,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let mut cases = cases::all();
    let is_named = |case: &Case| args.cases.iter().any(|name| case.name.starts_with(name));
    cases.retain(|case| args.cases.is_empty() || is_named(case));
    ensure!(!cases.is_empty(), "no case has such a name");

    let (qmote, python) = (synthetic::command(&shell, None)?, peer::install(&shell)?);
    let folder = shell.create_dir(workspace::target_dir().join("bench"))?;
    let race = Race { shell, args, qmote, python, folder };
    let mut trivial = confined(1, || race.trivial())?;

    println!("| Case | qmote | Peer | Ratio | Goal | Ready to run, ratio |");
    println!("|---|--:|--:|--:|--:|--:|");
    for case in &cases {
        match race.source(&case.model)? {
            Some(source) => confined(case.threads, || race.run(case, &source, &mut trivial))
                .context(case.name.clone())?,
            None => println!("| {} | skipped: it is in no folder of --models |", case.name),
        }
    }
    Ok(())
}

struct Race {
    shell: Shell,
    args: Args,
    qmote: PathBuf,
    python: PathBuf,
    folder: PathBuf,
}

/// What `qmote bench --json` prints.
#[derive(serde::Deserialize)]
struct Report {
    median_ns: f64,
    ready_ns: f64,
}

impl Race {
    /// Each peer with a model that does next to nothing, whose time is the overhead of a call.
    fn trivial(&self) -> Result<[Peer; 2]> {
        let (mut model, path) = (Onnx::new(), self.folder.join("trivial.onnx"));
        model.input::<f32>("x", "1").node("y = Identity(x)").output::<f32>("y");
        self.shell.write_file(&path, model.bytes())?;
        let x = self.write(&cases::input("x", &[1], Values::Normal))?;
        let digits = workspace::root().join("models/digits.tflite");
        Ok([Peer::new(&self.python, 1, &path, &[x])?, Peer::new(&self.python, 1, &digits, &[])?])
    }

    fn source(&self, model: &Model) -> Result<Option<PathBuf>> {
        match *model {
            Model::Int8Gemm(shape) => {
                synthetic::source(&self.shell, shape, Then::Nothing).map(Some)
            }
            Model::Published(name, _) => published::find(&self.args.models, name),
        }
    }

    /// Writes seeded values to a file, and returns `NAME=FILE`.
    fn write(&self, input: &Input) -> Result<String> {
        let path = self.folder.join(format!("{}.npy", input.name));
        let mut random = fastrand::Rng::with_seed(0);
        match input.values {
            Values::Normal => synthetic::write_npy(&path, &input.shape, || {
                let radius = (-2.0 * (1.0 - random.f32()).ln()).sqrt();
                radius * (std::f32::consts::TAU * random.f32()).cos()
            }),
            Values::Codes => synthetic::write_npy(&path, &input.shape, || random.i8(..)),
            Values::Between(low, high) => {
                synthetic::write_npy(&path, &input.shape, || random.i64(low..=high))
            }
        }?;
        Ok(format!("{}={}", input.name, path.display()))
    }

    /// Prints the case's row of the table.
    fn run(&self, case: &Case, source: &Path, trivial: &mut [Peer; 2]) -> Result<()> {
        let (Self { shell, qmote, args, .. }, packed) = (self, self.folder.join("model.qmote"));
        let options = if let Model::Published(_, options) = case.model { options } else { &[] };
        cmd!(shell, "{qmote} pack {source} -o {packed} {options...}").quiet().output()?;
        let mut inputs = Vec::new();
        let mut flags = Vec::from_iter(args.kernels.iter().map(|name| format!("--kernels={name}")));
        flags.extend((case.threads > 1).then(|| format!("--threads={}", case.threads)));
        for input in &case.inputs {
            inputs.push(self.write(input)?);
            flags.extend(inputs.last().filter(|_| !input.is_constant).cloned());
        }

        let trivial =
            &mut trivial[usize::from(source.extension().is_some_and(|it| it == "tflite"))];
        let mut peer = Peer::new(&self.python, case.threads, source, &inputs)?;
        let runs = ((TURN / peer.time(3)?) as usize).max(3);
        let (count, flags) = (runs.to_string(), &flags);
        let [mut ours, mut theirs, mut ratios, mut ready] = [const { Vec::new() }; 4];
        for _ in 0..args.rounds {
            let json = cmd!(shell, "{qmote} bench {packed} --json --iterations {count} {flags...}");
            let report: Report = serde_json::from_str(&json.quiet().read()?)?;
            let time = peer.time(runs)? - trivial.time(1000)?;
            ours.push(report.median_ns);
            theirs.push(time);
            ratios.push(time / report.median_ns);
            ready.push(peer.load / report.ready_ns);
        }
        let [ours, theirs, ratio, ready] = [ours, theirs, ratios, ready].map(median);
        let (name, goal) = (&case.name, case.goal);
        let verdict = if ratio < goal { ", short" } else { "" };
        let ready_verdict = match case.ready_goal() {
            Some(goal) if ready < goal => format!(", short of {goal}"),
            _ => String::new(),
        };
        let [ours, theirs] = [ours, theirs].map(|nanoseconds| nanoseconds / 1e3);
        println!(
            "| {name} | {ours:.2} µs | {theirs:.2} µs | {ratio:.2} | {goal}{verdict} | {ready:.1}{ready_verdict} |"
        );
        Ok(())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
