//! The lowest and the highest value that each channel can take, for any input.
//!
//! Requantizing never decreases, so the ends of an accumulator's range give those of its output.

use std::collections::HashMap;

use crate::error::Result;
use crate::graph::quantized::{Merge, QLayer, QOp};
use crate::graph::{Graph, Id, Node, Op, Window};

const ANY: [i8; 2] = [i8::MIN, i8::MAX];

/// A tensor whose channels are each made from one column of a GEMM. Its last axis holds them in
/// order, once or several times.
pub struct Channels {
    /// That GEMM.
    pub source: Id,
    pub ranges: Vec<[i8; 2]>,
}

pub struct Ranges(HashMap<Id, Channels>);

impl Ranges {
    pub fn of(graph: &Graph) -> Result<Self> {
        let mut all = Self(HashMap::new());
        for id in graph.ancestry(graph.results()) {
            if let Some(channels) = all.derive(graph, id) {
                // A table is searched for each channel.
                graph.allowance.spend(32 * channels.ranges.len() as u64)?;
                all.0.insert(id, channels);
            }
        }
        Ok(all)
    }

    pub fn get(&self, id: Id) -> Option<&Channels> {
        self.0.get(&id)
    }

    /// What the weights of a layer meet: the channels of its input, and `zero` around the image.
    pub fn seen_by(&self, graph: &Graph, layer: &Node, zero: i8) -> Vec<[i8; 2]> {
        let Some(input) = self.get(layer.inputs[0]) else { return vec![ANY] };
        let is_padded = layer.op.window().is_some_and(|it| overhangs(graph, layer, it, |_| 0));
        let seen = |&range: &[i8; 2]| if is_padded { including(range, zero) } else { range };
        input.ranges.iter().map(seen).collect()
    }

    fn derive(&self, graph: &Graph, id: Id) -> Option<Channels> {
        let node = &graph[id];
        if let Op::Quantized(QOp::Gemm { layer, .. }) = &node.op {
            let inputs = self.seen_by(graph, node, layer.zero);
            let ranges = requantized(layer, |row, _| inputs[row % inputs.len()]);
            return Some(Channels { source: id, ranges });
        }
        let (input, last) = (self.get(*node.inputs.first()?)?, node.shape.last()?.fixed()?);
        let (count, each) = (input.ranges.len(), input.ranges.iter().copied());
        let ranges = match &node.op {
            Op::Reshape if last.is_multiple_of(count) => each.collect(),
            Op::Quantized(QOp::Table(table)) if node.element == graph[node.inputs[0]].element => {
                let entry = |value: i8| table[usize::from(value as u8)] as i8;
                let entries = |[low, high]: [i8; 2]| (low..=high).map(entry);
                each.map(|range| entries(range).fold([i8::MAX, i8::MIN], including)).collect()
            }
            Op::Quantized(QOp::Depthwise { layer, .. }) if last == count => {
                let inputs = self.seen_by(graph, node, layer.zero);
                requantized(layer, |_, column| inputs[column])
            }
            Op::Quantized(QOp::Pool { merge, output_stage, window }) => {
                // A sum counts on all its taps, and the others on having one.
                let is_cut = overhangs(graph, node, window, |taps| match merge {
                    Merge::Sum(..) => 0,
                    _ => taps - 1,
                });
                let merged = |value: i8| {
                    let (value, taps) = (i32::from(value), window.taps() as i32);
                    Some(output_stage.apply(match *merge {
                        Merge::Maximum | Merge::Mean => value,
                        Merge::Sum(bias, by) => {
                            by.saturating(value.checked_mul(taps)?.checked_add(bias)?)
                        }
                        Merge::ScaledMean(bias, by) => {
                            by.saturating(value.checked_add(bias)?.checked_mul(256)?)
                        }
                    }))
                };
                let ends = |[low, high]: [i8; 2]| Some([merged(low)?, merged(high)?]);
                each.map(|range| ends(range).filter(|_| !is_cut).unwrap_or(ANY)).collect()
            }
            _ => return None,
        };
        Some(Channels { source: input.source, ranges })
    }
}

fn including([low, high]: [i8; 2], value: i8) -> [i8; 2] {
    [low.min(value), high.max(value)]
}

/// Whether a window may stick out of the image by more than `allowed` of the taps along an axis.
fn overhangs(
    graph: &Graph,
    node: &Node,
    window: &Window,
    allowed: impl Fn(usize) -> usize,
) -> bool {
    window.0.iter().zip(&graph[node.inputs[0]].shape[1..]).any(|(axis, length)| {
        let span = (axis.taps - 1) * axis.dilation + 1;
        let after = (&axis.output - 1) * axis.stride + span - &axis.padding[0] - length;
        // Dilated taps can straddle the whole image.
        let allowed = if axis.dilation == 1 { allowed(axis.taps) } else { 0 };
        axis.padding[0].bounds()[1].max(after.bounds()[1]) > allowed as i128
    })
}

/// The range of each column, where the weight at a row and a column meets values within `input`.
fn requantized(layer: &QLayer, input: impl Fn(usize, usize) -> [i8; 2]) -> Vec<[i8; 2]> {
    let QLayer { zero, weights, requantization: by, .. } = layer;
    let zeros = super::zeros(weights);
    let mut sums = Vec::from_iter(by.bias.iter().map(|&bias| [i64::from(bias); 2]));
    for (row, values) in weights.values.chunks(weights.columns).enumerate() {
        for (column, (sums, &weight)) in sums.iter_mut().zip(values).enumerate() {
            let weight = i64::from(weight) - i64::from(zeros[column]);
            let [a, b] = input(row, column).map(|it| (i64::from(it) - i64::from(*zero)) * weight);
            *sums = [sums[0] + a.min(b), sums[1] + a.max(b)];
        }
    }
    // A layer exists only if no accumulator can leave 32 bits, even when it is shifted.
    let columns = sums.into_iter().zip(&by.multipliers);
    columns
        .map(|(sums, factor)| sums.map(|sum| by.output_stage.apply(factor.apply(sum as i32))))
        .collect()
}
