//! `qmote run`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qmote::{Instance, Model};
use qmote_compiler::{AlignedBytes, reserved};

use crate::array::Array;
use crate::inputs::{self, Input};
use crate::model::{ModelArgs, Packed};
use crate::options::Execution;
use crate::{outputs, terminal};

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
    /// .npy files in the model's order, or NAME=FILE; they settle a source model's open dimensions
    #[arg(value_name = "INPUT", help_heading = None::<&str>)]
    inputs: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<String> {
    let (packed, inputs) = args.model.load_with(&args.inputs, args.steps)?;
    let sources = sources(&args.model, &packed, &inputs);
    let name = || args.model.path.display().to_string();
    let mut session = args.execution.apply(packed.into_session().with_context(name)?)?;

    let spinner = terminal::spinner("Running".into());
    let run = if args.steps { stream } else { once };
    let outputs = session.with_instance(|instance| run(instance, &inputs)).with_context(name)?;
    drop(spinner);

    if let Some(folder) = &args.out {
        outputs::save(folder, &outputs, &[], &sources, args.force)?;
    }
    let line = |(info, output): (qmote::TensorInfo, &Array)| {
        format!("{}: {output}", terminal::printable(info.name()))
    };
    Ok(session.model().outputs().zip(&outputs).map(line).collect())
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
pub fn stream(instance: &mut Instance, inputs: &[Input]) -> Result<Vec<Array>> {
    let lengths = inputs.iter().map(|input| input.array.steps()).collect::<Result<Vec<_>>>()?;
    let steps = lengths.first().copied().unwrap_or(0);
    ensure!(steps > 0, "--steps needs an input with at least one step");
    ensure!(
        lengths.iter().all(|&length| length == steps),
        "with --steps, every input needs the same number of steps"
    );

    let mut stacked: Vec<Array> = Vec::new();
    for step in 0..steps {
        let ran = inputs::set_all(instance, inputs, Some(step)).and_then(|()| Ok(instance.run()?));
        ran.with_context(|| format!("step {step}"))?;
        for (index, info) in instance.model().outputs().enumerate() {
            let element = info.element_type();
            let frame = instance.output_bytes(index, element)?;
            if step == 0 {
                let shape = [&[steps], &instance.output_shape(index)?[..]].concat();
                let bytes = reserved(frame.len().saturating_mul(steps))
                    .with_context(|| format!("{steps} steps of output '{}'", info.name()))?;
                stacked.push(Array { element, shape, bytes });
            }
            stacked[index].bytes.extend_from_slice(frame);
        }
    }
    Ok(stacked)
}
