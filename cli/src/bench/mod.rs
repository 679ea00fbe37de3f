//! `qmote bench`.

mod work;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use filebuffer::FileBuffer;
use qmote::{Instance, KernelSet, Model, Progress};
use qmote_compiler::summary::{LayerSummary, Summary};
use serde_json::{Value, json};

use self::work::{Work, seeded};
use crate::inputs;
use crate::model::ModelArgs;
use crate::options::Execution;
use crate::terminal::{self, time};

/// Without `--iterations`, runs go on for this long, within the two counts below.
const BUDGET: Duration = Duration::from_secs(1);
const FEWEST_RUNS: usize = 5;
const MOST_RUNS: usize = 100_000;
const MOST_PROFILED_RUNS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Each time includes copying the inputs into the arena.")]
pub struct Args {
    /// Does a fixed warm-up and exactly N runs, in place of about a second's worth
    #[arg(long, value_name = "N")]
    iterations: Option<NonZero<usize>>,
    /// Times a decoder with this many tokens in its context, and at most 64 more
    #[arg(long, value_name = "N")]
    past: Option<usize>,
    /// Also times each operator
    #[arg(long)]
    profile: bool,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    model: ModelArgs,
    /// .npy files in the model's order, or NAME=FILE; without any, seeded inputs of the largest
    /// size
    #[arg(value_name = "INPUT", help_heading = None::<&str>)]
    inputs: Vec<OsString>,
}

/// What was measured.
struct Report {
    runs: usize,
    median: Duration,
    fastest: Duration,
    kernels: KernelSet,
    threads: usize,
    /// See [`time_to_ready`].
    ready: Option<Duration>,
    /// Each layer with its median time.
    profile: Option<Vec<(LayerSummary, Duration)>>,
}

pub fn bench(args: &Args) -> Result<String> {
    // First of all, while the process is as fresh as an app that has just started.
    let ready = time_to_ready(&args.model.path);
    let name = || args.model.path.display().to_string();
    let (packed, inputs) = if args.inputs.is_empty() {
        let packed = args.model.load_to_run()?;
        let model = packed.model();
        let inputs = model
            .inputs()
            .map(|it| seeded(&model, it))
            .collect::<Result<_>>()
            .with_context(name)?;
        (packed, inputs)
    } else {
        args.model.load_with(&args.inputs, false)?
    };
    let mut session = args.execution.apply(packed.into_session().with_context(name)?)?;

    let mut work = Work::new(&session.model(), &inputs, args.past).with_context(name)?;
    let times = session.with_instance(|instance| measure(instance, &mut work, args.iterations));
    let mut times = times.with_context(name)?;
    let runs = times.len();
    let profile = args.profile.then(|| {
        session.with_instance(|instance| profile(instance, &mut work, runs.min(MOST_PROFILED_RUNS)))
    });
    let report = Report {
        runs,
        median: median(&mut times),
        fastest: times.iter().min().copied().unwrap_or_default(),
        kernels: session.model().kernels(),
        threads: session.threads(),
        ready,
        profile: profile.transpose().with_context(name)?,
    };
    Ok(if args.json { format!("{:#}\n", report.json()) } else { report.text() })
}

impl Report {
    fn json(&self) -> Value {
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let mut report = json!({
            "median_ns": nanoseconds(self.median),
            "min_ns": nanoseconds(self.fastest),
            "iterations": self.runs,
            "kernels": self.kernels.name(),
            "threads": self.threads,
        });
        if let Some(ready) = self.ready {
            report["ready_ns"] = nanoseconds(ready).into();
        }
        if let Some(profile) = &self.profile {
            let entry = |(instruction, time): &(LayerSummary, Duration)| {
                let LayerSummary { operator, node, .. } = instruction;
                json!({ "operator": operator, "node": node, "median_ns": nanoseconds(*time) })
            };
            report["profile"] = profile.iter().map(entry).collect();
        }
        report
    }

    fn text(&self) -> String {
        let table = self.profile.as_deref().map(profile_table).unwrap_or_default();
        let ready = self.ready.map(|ready| format!("Mapped and ready to run in {}\n", time(ready)));
        format!(
            "{table}Median {}, fastest {}, over {} runs with the {} kernels\n{}",
            time(self.median),
            time(self.fastest),
            terminal::count(self.runs as u64),
            self.kernels,
            ready.unwrap_or_default(),
        )
    }
}

fn profile_table(profile: &[(LayerSummary, Duration)]) -> String {
    let total = profile.iter().map(|(_, taken)| taken.as_secs_f64()).sum::<f64>().max(1e-9);
    let rows = profile.iter().map(|(instruction, taken)| {
        let share = format!("{:.1}%", 100.0 * taken.as_secs_f64() / total);
        [instruction.operator.clone(), time(*taken), share, instruction.node.clone()]
    });
    terminal::table(["Operator", "Median", "Share", "Node"], &[1, 2], rows) + "\n"
}

/// What an app spends from the path of a packed file to an instance; `None` for a source model.
fn time_to_ready(path: &Path) -> Option<Duration> {
    // Opening a pipe again would wait for a writer.
    if !path.is_file() {
        return None;
    }
    let start = Instant::now();
    let file = FileBuffer::open(path).ok()?;
    let model = Model::new(&file).ok()?;
    let mut arena = bytemuck::try_zeroed_vec(model.arena_bytes() + qmote::ARENA_ALIGNMENT).ok()?;
    model.instance(qmote::align_arena(&mut arena)).ok().map(|_| start.elapsed())
}

/// The time of each run.
fn measure(
    instance: &mut Instance,
    work: &mut Work,
    iterations: Option<NonZero<usize>>,
) -> Result<Vec<Duration>> {
    let most = work.cheap_runs().saturating_sub(2).clamp(FEWEST_RUNS, MOST_RUNS);
    let mut timed = || {
        work.prepare(instance)?;
        let start = Instant::now();
        work.run(instance)?;
        anyhow::Ok(start.elapsed())
    };
    // The first run only brings the weights and the arena into memory.
    timed()?;
    let runs = match iterations {
        Some(runs) => runs.get(),
        None => (BUDGET.div_duration_f64(timed()?) as usize).clamp(FEWEST_RUNS, most),
    };

    // Off a terminal, a run does nothing that depends on the clock, so its instructions can be
    // counted.
    let bar = Some(terminal::bar("Timing", runs as u64)).filter(|bar| !bar.is_hidden());
    (0..runs).map(|_| timed().inspect(|_| bar.iter().for_each(|bar| bar.inc(1)))).collect()
}

/// Each layer of the model, with its median time.
fn profile(
    instance: &mut Instance,
    work: &mut Work,
    runs: usize,
) -> Result<Vec<(LayerSummary, Duration)>> {
    let Summary { layers, layer_of, .. } = Summary::new(&instance.model());
    let mut times = vec![Vec::new(); layers.len()];
    for _ in 0..runs {
        work.prepare(instance)?;
        inputs::set_all(instance, work.inputs, None)?;
        // A layer has the total of its bands, or of its iterations in a loop.
        let (mut totals, mut progress) = (vec![Duration::ZERO; times.len()], Progress::Running);
        while progress == Progress::Running {
            let (position, start) = (instance.position(), Instant::now());
            progress = instance.step()?;
            layer_of.get(position).into_iter().for_each(|&layer| totals[layer] += start.elapsed());
        }
        times.iter_mut().zip(totals).for_each(|(times, total)| times.push(total));
    }
    Ok(layers.into_iter().zip(times.iter_mut().map(|times| median(times))).collect())
}

fn median(times: &mut [Duration]) -> Duration {
    *times.select_nth_unstable(times.len() / 2).1
}
