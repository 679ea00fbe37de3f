//! `qmote inspect --memory`: the arena in use at each instruction.

use qmote_compiler::summary::Summary;
use qmote_compiler::summary::memory::{Block, Kind, Memory};
use serde_json::{Value, json};

use crate::terminal::{self, count};

/// The characters in the bar of a full arena.
const WIDTH: usize = 32;

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Input => "input",
        Kind::Tensor => "tensor",
        Kind::Workspace => "workspace",
    }
}

fn bar(bytes: usize, arena: usize) -> String {
    let eighths =
        (8 * WIDTH as u64 * bytes.min(arena) as u64).div_ceil(arena.max(1) as u64) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

pub fn text(memory: &Memory, summary: &Summary, arena: usize) -> String {
    let Some(peak) = memory.peak() else {
        return format!("It has no instructions, and an arena of {}\n", terminal::bytes(arena));
    };
    let rows =
        memory.in_use.iter().zip(&summary.layer_of).enumerate().map(|(at, (&bytes, &layer))| {
            let (layer, mark) = (&summary.layers[layer], if at == peak { " peak" } else { "" });
            [
                at.to_string(),
                layer.operator.clone(),
                count(bytes as u64),
                bar(bytes, arena) + mark,
                layer.node.clone(),
            ]
        });
    let tensors = memory
        .tensors(peak)
        .into_iter()
        .map(|(name, kind, bytes)| [count(bytes as u64), kind_name(kind).into(), name.into()]);
    let reserved = [
        count(memory.reserved as u64),
        "reserved".into(),
        "state, and the runtime's records".into(),
    ];
    format!(
        "{}\nThe peak is {} of an arena of {}, at instruction {peak}:\n{}",
        terminal::table(["#", "Operator", "Bytes", "In use", "Node"], &[0, 2], rows),
        terminal::bytes(memory.in_use[peak]),
        count(arena as u64),
        terminal::table(["Bytes", "Kind", "Name"], &[0], tensors.chain([reserved])),
    )
}

pub fn json(memory: &Memory, summary: &Summary) -> Value {
    let instructions = memory.in_use.iter().zip(&summary.layer_of).map(|(bytes, &layer)| {
        let layer = &summary.layers[layer];
        json!({ "operator": layer.operator, "node": layer.node, "bytes": bytes })
    });
    let peak = memory.peak().map(|at| {
        let tensor =
            |(name, kind, bytes)| json!({ "name": name, "kind": kind_name(kind), "bytes": bytes });
        let tensors = Value::from_iter(memory.tensors(at).into_iter().map(tensor));
        json!({ "instruction": at, "bytes": memory.in_use[at], "tensors": tensors })
    });
    let buffers = memory.blocks.iter().map(|Block { name, kind, bytes, times, .. }| {
        json!({
            "name": name,
            "kind": kind_name(*kind),
            "offset": bytes.start,
            "bytes": bytes.len(),
            "first": times.start,
            "last": times.end - 1,
        })
    });
    json!({
        "instructions": Value::from_iter(instructions),
        "peak": peak,
        "reserved_bytes": memory.reserved,
        "buffers": Value::from_iter(buffers),
    })
}
