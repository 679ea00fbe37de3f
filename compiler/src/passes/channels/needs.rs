//! Which columns of each GEMM the results depend on, found from the last node to the first.

use std::collections::HashMap;

use super::ranges::Ranges;
use crate::graph::quantized::{QLayer, QOp};
use crate::graph::{Graph, Id, Op};

/// What is left of the columns of a GEMM, and of the channels that are made from them.
pub struct Kept {
    /// For each channel that it had.
    pub is_needed: Vec<bool>,
    /// Those that are needed, in order, and then copies of one that fill up a vector.
    pub channels: Vec<usize>,
}

impl Kept {
    /// `None` if there would be as many as before.
    fn new(is_needed: Vec<bool>, multiple: usize) -> Option<Self> {
        let mut channels = Vec::from_iter((0..is_needed.len()).filter(|&at| is_needed[at]));
        let filler = channels.first().copied().unwrap_or(0);
        channels.resize(channels.len().max(1).next_multiple_of(multiple), filler);
        (channels.len() < is_needed.len()).then_some(Self { is_needed, channels })
    }

    /// The value of each kept channel, from those of all.
    pub fn pick<T: Copy>(&self, values: &[T]) -> impl Iterator<Item = T> {
        self.channels.iter().map(|&channel| values[channel])
    }
}

/// The GEMMs that lose columns.
pub fn find(graph: &Graph, ranges: &Ranges, multiple: usize) -> HashMap<Id, Kept> {
    let (mut needs, mut kept) = (HashMap::<Id, Vec<bool>>::new(), HashMap::new());
    let need_all = |needs: &mut HashMap<_, _>, id: Id| {
        if let Some(channels) = ranges.get(id) {
            needs.insert(channels.source, vec![true; channels.ranges.len()]);
        }
    };
    graph.results().for_each(|id| need_all(&mut needs, id));
    for id in graph.ancestry(graph.results()).into_iter().rev() {
        let node = &graph[id];
        match (&node.op, ranges.get(id)) {
            (Op::Quantized(QOp::Gemm { layer, .. }), Some(outputs)) => {
                // Whatever reads its columns comes later, and so has had its say.
                let mut matters = needs.remove(&id).unwrap_or(vec![true; layer.weights.columns]);
                match Kept::new(matters.clone(), multiple) {
                    Some(columns) => drop(kept.insert(id, columns)),
                    None => matters.fill(true),
                }
                for (matters, [low, high]) in matters.iter_mut().zip(&outputs.ranges) {
                    *matters &= low < high;
                }
                if let Some(inputs) = ranges.get(node.inputs[0]) {
                    let values = ranges.seen_by(graph, node, layer.zero);
                    let needs = needs.entry(inputs.source).or_insert(vec![false; values.len()]);
                    mark_rows(layer, &values, &matters, needs);
                }
            }
            // It takes each channel by itself, so it needs those that are needed of it.
            (_, Some(_)) => {}
            (_, None) => node.inputs.iter().for_each(|&input| need_all(&mut needs, input)),
        }
    }
    kept
}

/// Marks each channel of the input that varies and has a weight in a column that matters.
fn mark_rows(layer: &QLayer, ranges: &[[i8; 2]], matters: &[bool], needs: &mut [bool]) {
    let zeros = super::zeros(&layer.weights);
    for (index, row) in layer.weights.values.chunks(layer.weights.columns).enumerate() {
        let channel = index % ranges.len();
        let ([low, high], mut weights) = (ranges[channel], row.iter().zip(&zeros).zip(matters));
        if !needs[channel] && low < high {
            needs[channel] = weights.any(|((weight, zero), &matters)| matters && weight != zero);
        }
    }
}
