//! `qmote run`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qmote::Instance;
use qmote_compiler::AlignedBytes;

use crate::array::Array;
use crate::inputs::{self, Input};
use crate::model::ModelArgs;
use crate::options::Execution;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  qmote run model.onnx input.npy -o results")]
pub struct Args {
    /// Creates DIR and writes output_0.npy, output_1.npy, ... in the model's order
    #[arg(short, value_name = "DIR")]
    out: Option<PathBuf>,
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
    let threads = args.execution.threads()?;
    let model = args.execution.apply(packed.model())?.with_threads(&threads);
    let mut arena = AlignedBytes::zeroed(model.arena_bytes());
    let mut instance = model.instance(&mut arena)?;

    let spinner = terminal::spinner("Running".into());
    let outputs =
        if args.steps { stream(&mut instance, &inputs) } else { once(&mut instance, &inputs) };
    let outputs = outputs.with_context(|| args.model.path.display().to_string())?;
    drop(spinner);

    if let Some(folder) = &args.out {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        for (index, output) in outputs.iter().enumerate() {
            output.write(&folder.join(format!("output_{index}.npy")))?;
        }
    }
    let line = |(info, output): (qmote::TensorInfo, &Array)| {
        format!("{}: {output}", terminal::printable(info.name()))
    };
    Ok(model.outputs().zip(&outputs).map(line).collect())
}

/// The outputs of one run.
pub fn once(instance: &mut Instance, inputs: &[Input]) -> Result<Vec<Array>> {
    inputs::set_all(instance, inputs)?;
    instance.run()?;
    Array::outputs(instance)
}

/// The outputs of a run for each index of the inputs' first axis, stacked.
pub fn stream(instance: &mut Instance, inputs: &[Input]) -> Result<Vec<Array>> {
    let mut frames =
        inputs.iter().map(|input| input.array.unstack()).collect::<Result<Vec<_>>>()?;
    let steps = frames.first().map_or(0, ExactSizeIterator::len);
    ensure!(steps > 0, "--steps needs an input with at least one step");
    ensure!(
        frames.iter().all(|frames| frames.len() == steps),
        "with --steps, every input needs the same number of steps"
    );

    let mut stacked: Vec<Array> = Vec::new();
    for step in 0..steps {
        let arrays = frames.iter_mut().filter_map(Iterator::next);
        let frame: Vec<_> = inputs
            .iter()
            .zip(arrays)
            .map(|(input, array)| Input { path: input.path.clone(), array })
            .collect();
        let outputs = once(instance, &frame).with_context(|| format!("step {step}"))?;
        for (index, output) in outputs.into_iter().enumerate() {
            match stacked.get_mut(index) {
                Some(stack) => stack.bytes.extend(output.bytes),
                None => {
                    stacked.push(Array { shape: [&[steps], &output.shape[..]].concat(), ..output })
                }
            }
        }
    }
    Ok(stacked)
}
