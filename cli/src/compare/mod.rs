//! `qmote compare`.

mod layers;
mod reference;
mod report;
mod runs;
mod samples;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qmote_compiler::Quantize;
use qmote_compiler::samples::Samples;

use self::layers::Layer;
use self::reference::Reference;
use self::report::{LayerGaps, Report};
use self::runs::{Form, effects, output_gaps};
use crate::array::Array;
use crate::model::ModelArgs;
use crate::options::PackOptions;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "\
A distance is the length of the difference over the length of A's value. A layer's own error is
its distance when the layers before it give A's values, and its effect is the distance that this
error alone causes at the outputs. Options that quantize apply to B, and the others to both.

Example:
  qmote compare model.onnx model.onnx --quantize int8 input.npy")]
pub struct Args {
    /// The reference: an .onnx, .tflite or .qmote file
    a: PathBuf,
    /// Another form of the same model
    b: PathBuf,
    /// .npy files in the model's order, or NAME=FILE; with none, those of --samples
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PackOptions,
}

pub fn compare(args: &Args) -> Result<String> {
    let mut options = args.options.clone();
    let samples = options.samples.clone().filter(|_| args.inputs.is_empty());
    options
        .samples
        .take_if(|_| samples.is_some() && !options.quantize.is_some_and(Quantize::is_static));
    let [a, b] = ModelArgs::pair([&args.a, &args.b], &options).map(|mut model| {
        model.run_on = samples.clone();
        match samples {
            Some(_) => model.load_to_run().map(|packed| (packed, Vec::new())),
            None => model.load_with(&args.inputs, false),
        }
    });
    let ((a, a_inputs), (b, b_inputs)) = (a?, b?);
    ensure!(
        args.options.signature.is_none() || a.is_from_source || b.is_from_source,
        "both models are already packed; --signature needs a TFLite file"
    );
    let mut forms = [Form::new(a.model(), a_inputs), Form::new(b.model(), b_inputs)];
    let report = match samples {
        None => one_run(args, &forms)?,
        Some(path) => {
            let options = options.build(Default::default());
            samples::compare(args, &mut forms, &Samples::open(&path, a.model(), &options)?)?
        }
    };
    Ok(if args.json { report.json() } else { report.text() })
}

fn check_shapes(args: &Args, a_outputs: &[Array], b_outputs: &[Array]) -> Result<()> {
    let shapes =
        |outputs: &[Array]| Vec::from_iter(outputs.iter().map(|output| output.shape.clone()));
    ensure!(
        shapes(a_outputs) == shapes(b_outputs),
        "these are not forms of one model: the outputs of {} are {:?}, and those of {} are {:?}",
        args.a.display(),
        shapes(a_outputs),
        args.b.display(),
        shapes(b_outputs)
    );
    Ok(())
}

fn one_run<'a>(args: &Args, [a, b]: &[Form<'a>; 2]) -> Result<Report<'a>> {
    let spinner = terminal::spinner("Running".into());
    let a_name = || args.a.display().to_string();
    let (values, a_outputs) = a.record().with_context(a_name)?;
    let reference = Reference::new(&a.layers, values, &b.layers);
    let b_name = || args.b.display().to_string();
    let (accumulated, b_outputs) = b.distances(&reference).with_context(b_name)?;
    check_shapes(args, &a_outputs, &b_outputs)?;
    let errors = b.own_errors(&reference).with_context(b_name)?;
    drop(spinner);
    let effects = effects((a, &a_outputs), &reference, &b.layers, &errors).with_context(a_name)?;

    let outputs = output_gaps([(a, &a_outputs), (b, &b_outputs)]);
    let mut report = Report { layers: Vec::new(), unmatched: Vec::new(), outputs, agreement: None };
    for ((layer, accumulated), error) in b.layers.iter().zip(accumulated).zip(&errors) {
        let Layer { node, operator, has_weights, .. } = layer;
        match accumulated.zip(error.gap) {
            Some((accumulated, own)) => {
                let effect = effects.get(node.as_str()).copied().unwrap_or(0.0);
                report.layers.push(LayerGaps {
                    node: node.clone(),
                    operator: operator.clone(),
                    accumulated,
                    own,
                    effect,
                });
            }
            None if *has_weights => report.unmatched.push(node.clone()),
            None => {}
        }
    }
    report.unmatched.dedup();
    Ok(report)
}
