//! What the samples say of a graph: the range of each tensor, and the best weights for each layer.

use std::collections::BTreeMap;

use super::moments::Moments;
use super::ranges::{Histogram, Ranges, before_softmax};
use super::roles::{Role, Roles, finite};
use super::rounding::Rounded;
use super::runs::{Runs, Watcher};
use crate::error::Result;
use crate::graph::{Form, Id, Matrix, Op, Weights};

pub struct Fit {
    /// By site. One whose values were not finite has none.
    pub ranges: BTreeMap<Id, Ranges>,
    pub layers: BTreeMap<Id, Rounded>,
    /// The matrices of each recurrent layer, which multiply its own results.
    pub cells: BTreeMap<Id, Vec<Matrix>>,
}

impl Fit {
    pub fn new(roles: &Roles, runs: &Runs) -> Result<Self> {
        let graph = roles.graph;
        let shape =
            |layer: Id| [0, 1].map(|axis| graph[graph[layer].inputs[1]].shape[axis].largest());
        let mut histograms =
            BTreeMap::from_iter(roles.sites().into_iter().map(|id| (id, Histogram::default())));
        let mut moments = BTreeMap::from_iter(
            roles.layers().map(|(id, form)| (id, Moments::new(form, shape(id), runs.count()))),
        );
        let inputs = moments.keys().map(|&layer| graph[layer].inputs[0]);
        let mut cells = BTreeMap::new();
        for &id in &roles.tensors {
            if let Op::Recurrent(recurrence) = &graph[id].op {
                let mut moments = Moments::new(&Form::Rows, [recurrence.hidden, 1], runs.count());
                moments.has_bias = false;
                cells.insert(id, (recurrence, moments));
            }
        }
        let watcher =
            Watcher::new(graph, histograms.keys().chain(cells.keys()).copied().chain(inputs))?;
        runs.watch("Measuring ranges", &watcher, |id, seen| {
            if let Some(histogram) = histograms.get_mut(&id) {
                match (roles.only_reader(id).and_then(|it| roles.of(it)), seen.shape.last()) {
                    (Some(Role::Softmax), Some(&length)) if length > 0 => {
                        histogram.add(&before_softmax(seen.values, length))
                    }
                    _ => histogram.add(seen.values),
                }
            }
            cells.entry(id).and_modify(|(_, moments)| moments.add(&seen));
            for reader in roles.readers(id) {
                moments.entry(*reader).and_modify(|moments| moments.add(&seen));
            }
        })?;

        let mut fit =
            Self { ranges: BTreeMap::new(), layers: BTreeMap::new(), cells: BTreeMap::new() };
        for (id, (recurrence, mut moments)) in cells {
            moments.flush();
            let matrices = recurrence
                .matrices
                .iter()
                .map(|matrix| rounded(matrix, recurrence.hidden, &moments));
            fit.cells.extend(matrices.collect::<Option<_>>().map(|matrices| (id, matrices)));
        }
        for (id, histogram) in histograms.into_iter().filter(|(_, it)| it.is_usable()) {
            let middles = histogram.middles();
            let results = roles
                .only_function(id)
                .map(|function| roles.evaluate(function, &middles))
                .transpose()?;
            fit.ranges.insert(id, histogram.ranges(&results.unwrap_or(middles)));
        }
        for ((id, form), (_, mut moments)) in roles.layers().zip(moments) {
            let weights = finite(graph, graph[id].inputs[1]).unwrap_or_default();
            let bias = graph[id].op.clone().epilogue().and_then(|it| it.bias.clone());
            let mut rounded = Rounded::nearest(&weights, shape(id)[1], &bias.unwrap_or_default());
            moments.flush();
            rounded.adapt(&weights, &moments, matches!(form, Form::Depthwise(_)));
            fit.layers.insert(id, rounded);
        }
        Ok(fit)
    }
}

/// `None` if it cannot be quantized.
fn rounded(matrix: &Matrix, depth: usize, moments: &Moments) -> Option<Matrix> {
    let Matrix::Float(weights) = matrix else { return None };
    weights.iter().all(|it| it.is_finite()).then_some(())?;
    let columns = weights.len() / depth;
    let mut rounded = Rounded::nearest(weights, columns, &[]);
    rounded.adapt(weights, moments, false);
    Some(Matrix::Int8(
        Weights::new(depth, rounded.values, vec![0; columns]).ok()?.into(),
        rounded.scales.into(),
    ))
}
