//! `qmote inspect`.

mod chart;
mod memory;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use qmote::{Dimension, Model, Quantization, TensorInfo};
use qmote_compiler::summary::memory::Memory;
use qmote_compiler::summary::{FloatReasons, LayerSummary, Summary, stack_bytes};
use serde_json::{Value, json};

use crate::files;
use crate::model::ModelArgs;
use crate::terminal::{self, count, printable};

#[derive(clap::Args)]
#[command(after_help = "Sizes and multiply-adds (MACs) are at the bounds of variable dimensions.")]
pub struct Args {
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// Prints the compiler's graph, as it is imported and after each pass that changes it
    #[arg(long, conflicts_with = "json")]
    passes: bool,
    /// Draws the bytes of the arena that are in use at each instruction, and names those at the peak
    #[arg(long, conflicts_with = "passes")]
    memory: bool,
    /// Also writes a chart of the arena's buffers over time
    #[arg(long, value_name = "FILE", conflicts_with = "passes")]
    svg: Option<PathBuf>,
    /// Replaces that file even if qmote did not write it
    #[arg(long, requires = "svg")]
    force: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn inspect(args: &Args) -> Result<String> {
    if args.passes {
        return args.model.passes();
    }
    let packed = args.model.load()?;
    let (model, size) = (packed.model(), packed.bytes().len());
    let summary = Summary::new(&model);
    if let Some(path) = &args.svg {
        let is_source = |file: &PathBuf| files::is_same(file, path);
        let is_source = is_source(&args.model.path) || packed.data_files.iter().any(is_source);
        ensure!(!is_source, "{} is a file of the model; choose another name", path.display());
        chart::write(path, &Memory::new(&model), model.arena_bytes(), args.force)?;
    }
    Ok(if args.json {
        format!("{:#}\n", json(&model, &summary, size, &packed.float_reasons))
    } else if args.memory {
        memory::text(&Memory::new(&model), &summary, model.arena_bytes())
    } else {
        text(&model, &summary, size) + &float_layer_notes(&summary, &packed.float_reasons)
    })
}

fn text(model: &Model, summary: &Summary, size: usize) -> String {
    let line = |tensor: TensorInfo| {
        let alias = tensor.alias().map(|alias| format!(", also called {}", printable(alias)));
        let quantization = tensor.quantization();
        let quantization = quantization
            .map(|it| format!(", scale {}, zero point {}", it.scale(), it.zero_point()));
        format!(
            "  {}{}{}\n",
            printable(tensor),
            quantization.unwrap_or_default(),
            alias.unwrap_or_default()
        )
    };
    let audio = model.audio().map(crate::audio::describe).unwrap_or_default();
    let inputs: String = model.inputs().map(line).collect();
    let outputs: String = model.outputs().map(line).collect();
    let unless_zero = |number: u64| if number == 0 { String::new() } else { count(number) };
    let rows = summary.layers.iter().map(|layer| {
        let (macs, weights) = (unless_zero(layer.macs), unless_zero(layer.weight_bytes));
        [
            if layer.bands > 1 {
                format!("{} ×{}", layer.operator, layer.bands)
            } else {
                layer.operator.clone()
            },
            Vec::from_iter(layer.shape.iter().map(usize::to_string)).join("×"),
            macs,
            weights,
            layer.node.clone(),
        ]
    });
    let layers =
        terminal::table(["Operator", "Shape", "MACs", "Weight bytes", "Node"], &[2, 3], rows);
    let state = match model.state_bytes() {
        0 => String::new(),
        state => format!(", of which {} are state", count(state as u64)),
    };
    format!(
        "{audio}Inputs\n{inputs}Outputs\n{outputs}\n{layers}\n\
         MACs     {}, of which {} in float\n\
         Weights  {} bytes, in a file of {}\n\
         Arena    {}{state}\n\
         Stack    at most {} on a microcontroller\n",
        count(summary.macs()),
        count(summary.float_macs()),
        count(summary.weight_bytes),
        terminal::bytes(size),
        terminal::bytes(model.arena_bytes()),
        terminal::bytes(stack_bytes(model)),
    )
}

/// A line for each layer that the owner of a quantized model would not expect to be in float.
pub fn float_layer_notes(summary: &Summary, reasons: &FloatReasons) -> String {
    let note = |layer: &LayerSummary| {
        let share = 100.0 * layer.macs as f64 / summary.macs() as f64;
        let share =
            if layer.macs > 0 { format!(", {share:.0}% of the MACs") } else { String::new() };
        let reason = reasons.get(layer.node.as_str()).map(|it| format!(": {}", printable(it)));
        let reason = reason.unwrap_or_default();
        format!(
            "Left in float: '{}' ({}){share}{reason}\n",
            printable(&layer.node),
            printable(&layer.operator)
        )
    };
    let mut seen = HashSet::new();
    summary.left_in_float(reasons).map(note).filter(|line| seen.insert(line.clone())).collect()
}

fn json(model: &Model, summary: &Summary, size: usize, reasons: &FloatReasons) -> Value {
    let dimension = |dimension: Dimension| match dimension {
        Dimension::Variable { name, bound, .. } => json!({ "name": name, "max": bound }),
        fixed => json!(fixed.bound()),
    };
    let tensor = |tensor: TensorInfo| {
        let shape: Vec<_> = tensor.dimensions().map(dimension).collect();
        let quantization = tensor.quantization();
        json!({
            "name": tensor.name(),
            "alias": tensor.alias(),
            "type": tensor.element_type().to_string(),
            "shape": shape,
            "scale": quantization.map(Quantization::scale),
            "zero_point": quantization.map(Quantization::zero_point),
        })
    };
    let audio = |it: qmote::AudioInfo| {
        json!({
            "sample_rate": it.sample_rate(),
            "first_result": it.first_result(),
            "interval": it.interval(),
            "padding": it.padding(),
        })
    };
    let operators = summary.layers.iter().map(|layer| {
        json!({
            "operator": layer.operator,
            "node": layer.node,
            "instructions": layer.bands,
            "macs": layer.macs,
            "float_macs": layer.float_macs,
            "weight_bytes": layer.weight_bytes,
        })
    });
    let reason = |it: &LayerSummary| Some((it.node.clone(), json!(reasons.get(it.node.as_str())?)));
    json!({
        "audio": model.audio().map(audio),
        "inputs": model.inputs().map(tensor).collect::<Vec<_>>(),
        "outputs": model.outputs().map(tensor).collect::<Vec<_>>(),
        "operators": operators.collect::<Vec<_>>(),
        "left_in_float": Vec::from_iter(summary.left_in_float(reasons).map(|it| &it.node)),
        "float_reasons": serde_json::Map::from_iter(summary.left_in_float(reasons).filter_map(reason)),
        "macs": summary.macs(),
        "float_macs": summary.float_macs(),
        "weight_bytes": summary.weight_bytes,
        "file_bytes": size,
        "arena_bytes": model.arena_bytes(),
        "state_bytes": model.state_bytes(),
        "stack_bytes": stack_bytes(model),
        "memory": memory::json(&Memory::new(model), summary),
    })
}
