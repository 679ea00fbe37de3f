//! `qmote inspect`.

use std::collections::HashSet;

use anyhow::Result;
use qmote::{Dimension, Model, Quantization, TensorInfo};
use qmote_compiler::summary::{FloatReasons, InstructionSummary, Summary};
use serde_json::{Value, json};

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
    Ok(if args.json {
        format!("{:#}\n", json(&model, &summary, size, &packed.float_reasons))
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
    let inputs: String = model.inputs().map(line).collect();
    let outputs: String = model.outputs().map(line).collect();
    let unless_zero = |number: u64| if number == 0 { String::new() } else { count(number) };
    let rows = summary.instructions.iter().map(|instruction| {
        let (macs, weights) =
            (unless_zero(instruction.macs), unless_zero(instruction.weight_bytes));
        [
            instruction.operator.clone(),
            instruction.shape.clone(),
            macs,
            weights,
            instruction.node.clone(),
        ]
    });
    let instructions =
        terminal::table(["Operator", "Shape", "MACs", "Weight bytes", "Node"], &[2, 3], rows);
    let state = match model.state_bytes() {
        0 => String::new(),
        state => format!(", of which {} are state", count(state as u64)),
    };
    format!(
        "Inputs\n{inputs}Outputs\n{outputs}\n{instructions}\n\
         MACs     {}, of which {} in float\n\
         Weights  {} bytes, in a file of {}\n\
         Arena    {}{state}\n",
        count(summary.macs()),
        count(summary.float_macs()),
        count(summary.weight_bytes),
        terminal::bytes(size),
        terminal::bytes(model.arena_bytes()),
    )
}

/// A line for each instruction that the owner of a quantized model would not expect to be in float.
pub fn float_layer_notes(summary: &Summary, reasons: &FloatReasons) -> String {
    let note = |instruction: &InstructionSummary| {
        let share = 100.0 * instruction.macs as f64 / summary.macs() as f64;
        let share =
            if instruction.macs > 0 { format!(", {share:.0}% of the MACs") } else { String::new() };
        let reason =
            reasons.get(instruction.node.as_str()).map(|it| format!(": {}", printable(it)));
        let reason = reason.unwrap_or_default();
        format!(
            "Left in float: '{}' ({}){share}{reason}\n",
            printable(&instruction.node),
            printable(&instruction.operator)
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
    let operators = summary.instructions.iter().map(|instruction| {
        json!({
            "operator": instruction.operator,
            "node": instruction.node,
            "macs": instruction.macs,
            "float_macs": instruction.float_macs,
            "weight_bytes": instruction.weight_bytes,
        })
    });
    let reason =
        |it: &InstructionSummary| Some((it.node.clone(), json!(reasons.get(it.node.as_str())?)));
    json!({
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
    })
}
