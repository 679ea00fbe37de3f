//! `qmote run`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qmote::{Dimension, Instance, Model};
use qmote_compiler::{AlignedBytes, reserved};

use crate::array::Array;
use crate::inputs::{self, Input};
use crate::model::{ModelArgs, Packed};
use crate::options::Execution;
use crate::{audio, outputs, terminal};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  qmote run model.onnx input.npy -o results")]
pub struct Args {
    /// Creates DIR and writes output_0.npy, output_1.npy, ... in the model's order
    #[arg(short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replaces or removes the output_N.npy files in DIR even if qmote did not write them
    #[arg(long, requires = "out")]
    force: bool,
    /// Inputs and outputs have an extra leading time axis; state carries over
    #[arg(long)]
    steps: bool,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    model: ModelArgs,
    /// .npy files in the model's order, or NAME=FILE; they settle a source model's open dimensions. With a front end, a WAV file or an array of samples
    #[arg(value_name = "INPUT", help_heading = None::<&str>)]
    inputs: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<String> {
    let (packed, inputs) = args.model.load_with_any(&args.inputs, args.steps)?;
    let sources = sources(&args.model, &packed, &inputs);
    let name = || args.model.path.display().to_string();
    let mut session = args.execution.apply(packed.into_session().with_context(name)?)?;

    let spinner = terminal::spinner("Running".into());
    let outputs =
        session.with_instance(|instance| all(instance, &inputs, args.steps)).with_context(name)?;
    drop(spinner);

    if let Some(folder) = &args.out {
        outputs::save(folder, &outputs, &[], &sources, args.force)?;
    }
    let line = |(info, output): (qmote::TensorInfo, &Array)| {
        let text = match session.model().audio() {
            Some(audio) => audio::timeline(audio, output)?,
            None => output.to_string(),
        };
        Ok(format!("{}: {text}", terminal::printable(info.name())))
    };
    session.model().outputs().zip(&outputs).map(line).collect()
}

/// The outputs for the inputs of [`ModelArgs::load_with_any`].
pub fn all(instance: &mut Instance, inputs: &[Input], has_steps: bool) -> Result<Vec<Array>> {
    match (inputs, instance.model().audio()) {
        ([sound], Some(audio)) => audio::listen(instance, audio, sound),
        _ if has_steps => stream(instance, inputs),
        _ => once(instance, inputs),
    }
}

/// The files that a run reads.
pub fn sources(model: &ModelArgs, packed: &Packed, inputs: &[Input]) -> Vec<PathBuf> {
    let inputs = inputs.iter().map(|input| &input.path);
    inputs.chain([&model.path]).chain(&packed.data_files).cloned().collect()
}

/// The working memory of `model`.
pub fn arena(model: &Model) -> Result<AlignedBytes> {
    AlignedBytes::try_zeroed(model.arena_bytes()).context("the arena")
}

/// The outputs of one run.
pub fn once(instance: &mut Instance, inputs: &[Input]) -> Result<Vec<Array>> {
    inputs::set_all(instance, inputs, None)?;
    instance.run()?;
    Array::outputs(instance)
}

/// The outputs of a run for each index of the inputs' first axis, stacked.
fn stream(instance: &mut Instance, inputs: &[Input]) -> Result<Vec<Array>> {
    let lengths = inputs.iter().map(|input| input.array.steps()).collect::<Result<Vec<_>>>()?;
    let steps = lengths.first().copied().unwrap_or(0);
    ensure!(steps > 0, "--steps needs an input with at least one step");
    ensure!(
        lengths.iter().all(|&length| length == steps),
        "with --steps, every input needs the same number of steps"
    );

    let mut stacks = Stacks::new(&instance.model());
    for step in 0..steps {
        let ran = inputs::set_all(instance, inputs, Some(step)).and_then(|()| Ok(instance.run()?));
        ran.and_then(|()| stacks.push(instance, steps)).with_context(|| format!("step {step}"))?;
    }
    Ok(stacks.0)
}

/// Each output of several runs, along a new first axis.
pub struct Stacks(pub Vec<Array>);

impl Stacks {
    pub fn new(model: &Model) -> Self {
        let empty = |output: qmote::TensorInfo| {
            let shape = [0].into_iter().chain(output.dimensions().map(Dimension::bound));
            Array { element: output.element_type(), shape: shape.collect(), bytes: Vec::new() }
        };
        Self(model.outputs().map(empty).collect())
    }

    /// Adds the outputs of the last run, of `total` runs.
    pub fn push(&mut self, instance: &Instance, total: usize) -> Result<()> {
        for (stack, info) in self.0.iter_mut().zip(instance.model().outputs()) {
            let (name, runs, shape) =
                (info.name(), stack.shape[0], instance.output_shape(info.index())?);
            let (earlier, row) =
                (&stack.shape[1..], instance.output_bytes(info.index(), stack.element)?);
            ensure!(
                runs == 0 || *earlier == *shape,
                "output '{name}' changes its shape from {earlier:?} to {shape:?}, so its runs fit no array"
            );
            if runs == 0 {
                stack.bytes = reserved(row.len().saturating_mul(total))
                    .with_context(|| format!("{total} steps of output '{name}'"))?;
            }
            stack.bytes.extend_from_slice(row);
            stack.shape = [&[runs + 1], &shape[..]].concat();
        }
        Ok(())
    }
}
