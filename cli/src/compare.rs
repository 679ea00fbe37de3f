//! `qmote compare`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qmote::format::Probe;
use qmote::{Model, Progress, TensorInfo};
use qmote_compiler::summary::Summary;
use serde_json::json;

use crate::array::Array;
use crate::inputs::{self, Input};
use crate::model::ModelArgs;
use crate::options::PackOptions;
use crate::terminal::{self, printable};

#[derive(clap::Args)]
#[command(after_help = "\
A distance is the length of the difference over the length of A's value. Options that quantize
apply to B, and the others to both.

Example:
  qmote compare model.onnx model.onnx --quantize int8 input.npy")]
pub struct Args {
    /// The reference: an .onnx, .tflite or .qmote file
    a: PathBuf,
    /// Another form of the same model
    b: PathBuf,
    /// .npy files in the model's order, or NAME=FILE
    #[arg(value_name = "INPUT")]
    inputs: Vec<OsString>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: PackOptions,
}

/// How far a value of B is from that of A.
struct Gap {
    name: String,
    /// For a layer, the operator that B computes it with.
    operator: String,
    distance: f64,
    largest: f64,
}

impl Gap {
    fn new(name: &str, operator: &str, pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let (mut squares, mut reference, mut largest) = (0.0, 0.0, 0_f64);
        for (a, b) in pairs {
            // Masks hold infinities, which agree if both have them.
            let difference = if a == b || a.is_nan() && b.is_nan() { 0.0 } else { (a - b).abs() };
            let difference = if difference.is_nan() { f64::INFINITY } else { difference };
            squares += difference * difference;
            reference += if a.is_finite() { a * a } else { 0.0 };
            largest = largest.max(difference);
        }
        let distance = if squares == 0.0 { 0.0 } else { (squares / reference).sqrt() };
        Self { name: name.into(), operator: operator.into(), distance, largest }
    }
}

/// Runs a model, and shows `layer` the step, the name and the values of each layer's result.
fn trace<'a>(
    model: Model<'a>,
    inputs: &[Input],
    mut layer: impl FnMut(usize, &'a str, &[f32]),
) -> Result<Vec<Array>> {
    let (file, mut arena) = (model.file(), crate::run::arena(&model)?);
    let mut probes = file.table::<Probe>(file.header.probes).iter().peekable();
    let mut instance = model.instance(&mut arena)?;
    inputs::set_all(&mut instance, inputs, None)?;
    for step in 0.. {
        let progress = instance.step()?;
        while let Some(probe) = probes.next_if(|probe| probe.step as usize == step) {
            layer(step, file.text(probe.name), instance.probe(probe).unwrap_or_default());
        }
        if progress == Progress::Done {
            break;
        }
    }
    Array::outputs(&instance)
}

/// What the elements of an output stand for. Two forms of a model may code them differently.
fn reals((info, output): (TensorInfo, &Array)) -> impl Iterator<Item = f64> + use<> {
    let codes = info.quantization();
    let real = move |number| codes.map_or(number, |codes| codes.dequantize(number as i32).into());
    output.numbers().into_iter().map(real)
}

pub fn compare(args: &Args) -> Result<String> {
    let [a, b] = ModelArgs::pair([&args.a, &args.b], &args.options);
    let (a, a_inputs) = a.load_with(&args.inputs, false)?;
    let (b, b_inputs) = b.load_with(&args.inputs, false)?;
    ensure!(
        args.options.signature.is_none() || a.is_from_source || b.is_from_source,
        "both models are already packed; --signature needs a TFLite file"
    );
    let (a, b) = (a.model(), b.model());
    let _spinner = terminal::spinner("Running".into());

    let mut references = HashMap::new();
    let a_outputs =
        trace(a, &a_inputs, |_, name, values| drop(references.insert(name, values.to_vec())));
    let a_outputs = a_outputs.with_context(|| args.a.display().to_string())?;
    let (steps, mut layers) = (Summary::new(&b).steps, Vec::new());
    let b_outputs = trace(b, &b_inputs, |step, name, values| {
        let reference = references.get(name).filter(|reference| reference.len() == values.len());
        if let Some((reference, step)) = reference.zip(steps.get(step)) {
            let pairs = reference.iter().zip(values).map(|(&a, &b)| (a.into(), b.into()));
            layers.push(Gap::new(&step.node, &step.operator, pairs));
        }
    });
    let b_outputs = b_outputs.with_context(|| args.b.display().to_string())?;

    let shapes =
        |outputs: &[Array]| Vec::from_iter(outputs.iter().map(|output| output.shape.clone()));
    ensure!(
        shapes(&a_outputs) == shapes(&b_outputs),
        "these are not forms of one model: the outputs of {} are {:?}, and those of {} are {:?}",
        args.a.display(),
        shapes(&a_outputs),
        args.b.display(),
        shapes(&b_outputs)
    );
    let outputs = a.outputs().zip(&a_outputs).zip(b.outputs().zip(&b_outputs));
    let outputs = outputs.map(|(a, b)| Gap::new(a.0.name(), "", reals(a).zip(reals(b))));
    let outputs: Vec<Gap> = outputs.collect();
    Ok(if args.json { json(&layers, &outputs) } else { text(&layers, &outputs) })
}

fn json(layers: &[Gap], outputs: &[Gap]) -> String {
    let layers = layers.iter().map(|Gap { name, operator, distance, largest }| {
        json!({ "node": name, "operator": operator, "distance": distance, "largest_difference": largest })
    });
    let outputs = outputs.iter().map(|Gap { name, distance, largest, .. }| {
        json!({ "name": name, "distance": distance, "largest_difference": largest })
    });
    format!(
        "{:#}\n",
        json!({ "layers": Vec::from_iter(layers), "outputs": Vec::from_iter(outputs) })
    )
}

fn text(layers: &[Gap], outputs: &[Gap]) -> String {
    let percent = |share: f64| format!("{:.3}%", 100.0 * share);
    let before = [0.0].into_iter().chain(layers.iter().map(|layer| layer.distance));
    let rises: Vec<(&Gap, f64)> =
        layers.iter().zip(before).map(|(layer, before)| (layer, layer.distance - before)).collect();
    let rows = rises.iter().map(|(layer, rise)| {
        [
            layer.operator.clone(),
            percent(layer.distance),
            format!("{:+.3}%", 100.0 * rise),
            layer.name.clone(),
        ]
    });
    let table = match layers.is_empty() {
        true => "No layer has a float result of the same name in both. Statically quantized \
                 layers give codes, and files for Cortex-M hold no names.\n"
            .into(),
        false => terminal::table(["Operator", "Distance", "Rise", "Node"], &[1, 2], rows),
    };
    let rows = outputs.iter().map(|output| {
        [output.name.clone(), percent(output.distance), format!("{:.3e}", output.largest)]
    });
    let outputs = terminal::table(["Output", "Distance", "Largest difference"], &[1, 2], rows);
    let worst = rises.iter().filter(|(_, rise)| *rise > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
    let hint = worst
        .map(|(layer, _)| format!("\nThe distance rises most at '{}'.\n", printable(&layer.name)));
    format!("{table}\n{outputs}{}", hint.unwrap_or_default())
}
