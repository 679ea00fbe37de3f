//! `cargo xtask bench`: races ONNX Runtime and LiteRT on the same model files, in alternating turns.

mod cases;
mod cores;
mod entries;
mod peer;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qmote_onnx_builder::Onnx;
use xshell::{Shell, cmd};

use self::cases::{Case, Input, Model, Values};
use self::cores::confined;
use self::peer::Peer;
use crate::synthetic::{self, Then};
use crate::{published, suite, workspace};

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
    /// Races the entries of this folder instead, each as NAME/model.*, NAME/meta.json and NAME/case_0/input_I.npy.
    #[arg(long, value_name = "DIR", conflicts_with = "models")]
    suite: Option<PathBuf>,
    /// Uses this `qmote` command, and builds none.
    #[arg(long, value_name = "FILE")]
    qmote: Option<PathBuf>,
    /// The number of turns that each side takes.
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Uses this kernel set. The peer still uses its best.
    #[arg(long, value_name = "NAME")]
    kernels: Option<String>,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let is_chosen = |name: &str| {
        args.cases.is_empty() || args.cases.iter().any(|start| name.starts_with(start))
    };
    if let Some(folder) = &args.suite {
        let mut names = suite::names(folder)?;
        names.retain(|name| is_chosen(name));
        ensure!(!names.is_empty(), "{} has no such entry", folder.display());
        let race = Race::new(&args)?;
        return confined(1, || entries::run(&race, folder, &names, &mut race.trivial()?));
    }

    let mut cases = cases::all();
    cases.retain(|case| is_chosen(&case.name));
    ensure!(!cases.is_empty(), "no case has such a name");
    let race = Race::new(&args)?;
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

struct Race<'a> {
    shell: Shell,
    args: &'a Args,
    qmote: PathBuf,
    python: PathBuf,
    folder: PathBuf,
    /// Where the model of the moment is packed.
    packed: PathBuf,
}

/// The medians of the turns.
struct Times {
    /// In microseconds, like `theirs`.
    ours: f64,
    theirs: f64,
    /// The peer's time over ours.
    ratio: f64,
    /// The same for the time to load.
    ready: f64,
}

/// What `qmote bench --json` prints.
#[derive(serde::Deserialize)]
struct Report {
    median_ns: f64,
    ready_ns: f64,
}

impl<'a> Race<'a> {
    fn new(args: &'a Args) -> Result<Self> {
        let shell = workspace::shell()?;
        let qmote = synthetic::command_or(&shell, args.qmote.as_deref())?;
        let python = peer::install(&shell)?;
        let folder = shell.create_dir(workspace::target_dir().join("bench"))?;
        Ok(Self { shell, args, qmote, python, packed: folder.join("model.qmote"), folder })
    }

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
            Model::Int4Gemm(shape) => synthetic::nibbles(&self.shell, shape).map(Some),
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
        let Self { shell, qmote, packed, .. } = self;
        let options = if let Model::Published(_, options) = case.model { options } else { &[] };
        cmd!(shell, "{qmote} pack {source} -o {packed} {options...}").quiet().output()?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for input in &case.inputs {
            theirs.push(self.write(input)?);
            ours.extend(theirs.last().filter(|_| !input.is_constant).cloned());
        }

        let Times { ours, theirs, ratio, ready } =
            self.take_turns(source, case.threads, &ours, &theirs, trivial)?;
        let (name, goal) = (&case.name, case.goal);
        let verdict = if ratio < goal { ", short" } else { "" };
        let ready_verdict = match case.ready_goal() {
            Some(goal) if ready < goal => format!(", short of {goal}"),
            _ => String::new(),
        };
        println!(
            "| {name} | {ours:.2} µs | {theirs:.2} µs | {ratio:.2} | {goal}{verdict} | {ready:.1}{ready_verdict} |"
        );
        Ok(())
    }

    /// Races the packed model against the peer on `source`. Inputs are `NAME=FILE`.
    fn take_turns(
        &self,
        source: &Path,
        threads: usize,
        our_inputs: &[String],
        their_inputs: &[String],
        trivial: &mut [Peer; 2],
    ) -> Result<Times> {
        let Self { shell, qmote, packed, args, .. } = self;
        let kernels = &args.kernels.as_ref().map(|name| format!("--kernels={name}"));
        let our_turn = |runs: usize| {
            let counts = [format!("--iterations={runs}"), format!("--threads={threads}")];
            let bench = cmd!(shell, "{qmote} bench {packed} --json {counts...} {kernels...}");
            anyhow::Ok(serde_json::from_str::<Report>(&suite::printed(bench.args(our_inputs))?)?)
        };
        // Each side has its own count, or a turn of one that is far slower would last minutes.
        let runs_in_turn = |nanoseconds: f64| ((TURN / nanoseconds.max(100.0)) as usize).max(3);
        let our_runs = runs_in_turn(our_turn(1)?.median_ns);
        let mut peer = Peer::new(&self.python, threads, source, their_inputs)?;
        let their_runs = runs_in_turn(peer.time(3)?);

        let trivial =
            &mut trivial[usize::from(source.extension().is_some_and(|it| it == "tflite"))];
        let [mut ours, mut theirs, mut ratios, mut ready] = [const { Vec::new() }; 4];
        for _ in 0..args.rounds {
            let report = our_turn(our_runs)?;
            // Noise can put a tiny model below the overhead, and a geometric mean needs a positive.
            let time = (peer.time(their_runs)? - trivial.time(1000)?).max(1.0);
            ours.push(report.median_ns / 1e3);
            theirs.push(time / 1e3);
            ratios.push(time / report.median_ns);
            ready.push(peer.load / report.ready_ns);
        }
        let [ours, theirs, ratio, ready] = [ours, theirs, ratios, ready].map(median);
        Ok(Times { ours, theirs, ratio, ready })
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
