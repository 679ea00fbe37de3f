//! Drops the channels of static int8 layers that are constant, or that nothing reads.
//!
//! ```text
//! QGemm ── depthwise layers, pools, tables ──┬── QGemm
//! fewer columns       fewer channels         └── QGemm: fewer rows, and the constants in its bias
//! ```
//!
//! Training with weight decay leaves many such channels. What is dropped is proved to change no
//! output for any input, so no bit changes.

mod needs;
mod ranges;

use std::sync::Arc;

use self::needs::Kept;
use self::ranges::Ranges;
use crate::error::Result;
use crate::graph::quantized::{QLayer, QOp, Requantization};
use crate::graph::{Graph, Node, Op, Weights};

/// Layers that lose channels keep a multiple of `multiple`.
pub fn fold(graph: Graph, multiple: usize) -> Result<Graph> {
    let ranges = Ranges::of(&graph)?;
    let kept = needs::find(&graph, &ranges, multiple);
    if kept.is_empty() {
        return Ok(graph);
    }
    graph.rewrite_by_id(|copy, node, id| {
        let kept_of = |id| kept.get(&ranges.get(id)?.source);
        let original = &graph[id];
        let (inputs, outputs) = (original.inputs.first().and_then(|&x| kept_of(x)), kept_of(id));
        let op = match (&node.op, inputs, outputs) {
            (_, None, None) => return Ok(None),
            (Op::Quantized(QOp::Gemm { layer, window }), ..) => {
                let mut layer = layer.clone();
                if let Some(kept) = inputs {
                    let values = ranges.seen_by(&graph, original, layer.zero);
                    layer = with_rows(&layer, kept, &values)?;
                }
                if let Some(kept) = outputs {
                    layer = with_columns(&layer, kept)?;
                }
                Op::Quantized(QOp::Gemm { layer, window: window.clone() })
            }
            (Op::Quantized(QOp::Depthwise { layer, window }), _, Some(kept)) => {
                let layer = with_columns(layer, kept)?;
                Op::Quantized(QOp::Depthwise { layer, window: window.clone() })
            }
            (op, ..) => op.clone(),
        };
        let mut shape = node.shape.clone();
        if let (Some(kept), Some(last)) = (outputs, shape.last_mut()) {
            *last = (last.largest() / kept.is_needed.len() * kept.channels.len()).into();
        }
        copy.insert(Node { op, shape, ..node.clone() }).map(Some)
    })
}

fn zeros(weights: &Weights) -> Vec<i8> {
    weights.zeros.clone().unwrap_or_else(|| vec![0; weights.columns])
}

/// The layer for an input with only the kept channels. Each other one counts as some value of its
/// range: it has only one, or which it is changes no column that is needed.
fn with_rows(layer: &QLayer, kept: &Kept, ranges: &[[i8; 2]]) -> Result<Arc<QLayer>> {
    let QLayer { zero, ref weights, requantization: ref by, .. } = *layer;
    let (zeros, columns) = (zeros(weights), weights.columns);
    let (mut bias, mut values) = (by.bias.clone(), Vec::new());
    for tap in weights.values.chunks(ranges.len() * columns) {
        let end = values.len() + kept.channels.len() * columns;
        for ((row, &[low, high]), &is_needed) in
            tap.chunks(columns).zip(ranges).zip(&kept.is_needed)
        {
            if is_needed {
                values.extend(row);
                continue;
            }
            let value = i32::from(zero.clamp(low, high)) - i32::from(zero);
            for ((bias, &weight), &zero) in bias.iter_mut().zip(row).zip(&zeros) {
                *bias = bias.wrapping_add(value * (i32::from(weight) - i32::from(zero)));
            }
        }
        // The channels that only fill up a vector have no weight.
        while values.len() < end {
            values.extend(&zeros);
        }
    }
    let weights = Weights::new(values.len() / columns, values, zeros)?;
    let requantization = Requantization { bias, multipliers: by.multipliers.clone(), ..*by };
    Ok(QLayer { zero, weights, requantization, scales: None }.into())
}

fn with_columns(layer: &QLayer, kept: &Kept) -> Result<Arc<QLayer>> {
    let QLayer { zero, ref weights, requantization: ref by, .. } = *layer;
    let values = weights.values.chunks(weights.columns).flat_map(|row| kept.pick(row)).collect();
    let weights = Weights::new(weights.depth, values, kept.pick(&zeros(weights)).collect())?;
    let (bias, multipliers) = (kept.pick(&by.bias).collect(), kept.pick(&by.multipliers).collect());
    Ok(QLayer {
        zero,
        weights,
        requantization: Requantization { bias, multipliers, ..*by },
        scales: None,
    }
    .into())
}
