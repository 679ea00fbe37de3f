//! Scales up the channels that use little of their tensor's range.
//!
//! ```text
//! layer ── ReLU ── pooling, sums, moves ── layer   =>   its columns × s ── the same ── its rows / s
//! ```
//!
//! The layer that makes a channel has a scale for it, and so loses nothing. Nor does a depthwise
//! layer that reads it. Any other reader has one scale for all its rows, so there a channel is scaled
//! by only the root of what it lacks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use qmote_kernels::functions::FunctionId;

use super::roles::{Role, Roles, finite};
use super::runs::{Runs, Watcher};
use crate::error::Result;
use crate::graph::{Binary, Form, Graph, Id, Kind, Node, Op, Tensor};

/// A channel may be this much larger on other inputs than on the samples.
const HEADROOM: f32 = 1.25;
const LARGEST_GAIN: f32 = 16.0;

/// For tensors by their names in the model, the factor of each channel.
pub type Gains = BTreeMap<Arc<str>, Arc<[f32]>>;

/// Tensors whose channels must be scaled alike. Element `i` of each is of channel `i % channels`.
struct Group {
    tensors: BTreeSet<Id>,
    /// The layers that read them.
    readers: BTreeSet<Id>,
    channels: usize,
}

pub fn run(roles: &Roles, runs: &Runs) -> Result<(Graph, Gains)> {
    let (graph, mut groups) = (roles.graph, Vec::<Group>::new());
    for (id, _) in roles.layers() {
        if !groups.iter().any(|group| group.tensors.contains(&id)) {
            groups.extend(Group::around(roles, id));
        }
    }
    let mut tops = BTreeMap::new();
    for Group { tensors, channels, .. } in &groups {
        tops.extend(tensors.iter().map(|&id| (roles.site(id).id, vec![0_f32; *channels])));
    }
    if !tops.is_empty() {
        runs.watch(
            "Measuring channels",
            &Watcher::new(graph, tops.keys().copied())?,
            |id, seen| {
                let tops = tops.get_mut(&id).expect("it is watched");
                for row in seen.values.chunks(tops.len()) {
                    tops.iter_mut().zip(row).for_each(|(top, value)| *top = top.max(value.abs()));
                }
            },
        )?;
    }

    let (mut of_columns, mut of_rows, mut named) = (BTreeMap::new(), BTreeMap::new(), Gains::new());
    for group in &groups {
        let gains = Arc::<[f32]>::from(group.gains(roles, &tops));
        of_columns.extend(group.tensors.iter().map(|&id| (id, gains.clone())));
        of_rows.extend(group.readers.iter().map(|&id| (id, gains.clone())));
        named.extend(
            group.tensors.iter().filter_map(|&id| Some((graph[id].value.clone()?, gains.clone()))),
        );
    }
    let scaled = graph.rewrite_by_id(|graph, node, id| {
        match (roles.of(id), of_columns.get(&id), of_rows.get(&id)) {
            (Some(Role::Layer(_)), columns, rows) if columns.or(rows).is_some() => {
                let [columns, rows] =
                    [columns, rows].map(|gains| gains.map_or(&[1.0][..], |it| it));
                scale(graph, node.clone(), columns, rows).map(Some)
            }
            _ => Ok(None),
        }
    })?;
    Ok((scaled.rewrite(|_, _| Ok(None))?, named))
}

impl Group {
    /// That of a layer's result, if only layers make and read it.
    fn around(roles: &Roles, layer: Id) -> Option<Self> {
        let graph = roles.graph;
        let channels = graph[layer].shape.last()?.fixed().filter(|&it| it > 1)?;
        let mut group = Self { tensors: BTreeSet::new(), readers: BTreeSet::new(), channels };
        let mut pending = vec![layer];
        while let Some(id) = pending.pop() {
            if !group.tensors.insert(id) {
                continue;
            }
            (!roles.is_result(id)).then_some(())?;
            match roles.of(id)? {
                Role::Layer(_) => group.has_columns(&graph[id]).then_some(())?,
                _ => pending.extend(group.passed_on(roles, id)?),
            }
            for &reader in roles.readers(id) {
                if !matches!(roles.of(reader), Some(Role::Layer(_))) {
                    group.passed_on(roles, reader)?.contains(&id).then(|| pending.push(reader))?;
                    continue;
                }
                graph[id]
                    .shape
                    .last()?
                    .fixed()?
                    .is_multiple_of(channels)
                    .then(|| group.readers.insert(reader))?;
            }
        }
        Some(group)
    }

    fn has_columns(&self, node: &Node) -> bool {
        node.shape.last().is_some_and(|columns| columns.is(self.channels as i64))
    }

    /// The inputs whose factors the node `id` passes on, if it does nothing else with them.
    fn passed_on(&self, roles: &Roles, id: Id) -> Option<Vec<Id>> {
        let (graph, node) = (roles.graph, &roles.graph[id]);
        let first = *node.inputs.first()?;
        let keeps_columns = self.has_columns(node) && self.has_columns(&graph[first]);
        let passes = match (roles.of(id)?, &node.op) {
            (_, Op::Reshape) => true,
            // A channel that is scaled up meets the ceiling of a ReLU6 sooner, but only above its range.
            // With two unlike bounds, it would meet the nearer one within its range.
            (&Role::Clip([low, high]), _) => low == 0.0 || high == 0.0 || low == -high,
            (_, Op::Unary(it)) => it.id == FunctionId::LeakyRelu,
            (_, Op::Binary(Binary::Mul | Binary::Div) | Op::PRelu)
                if graph[node.inputs[1]].is_constant =>
            {
                keeps_columns
            }
            (Role::Pair(Kind::Add), _) => {
                return (keeps_columns && self.has_columns(&graph[node.inputs[1]]))
                    .then(|| node.inputs.clone());
            }
            // Of a tensor and its gate, only the tensor.
            (Role::Pair(_), Op::Binary(Binary::Mul)) => {
                let is_gate =
                    |&it: &Id| matches!(roles.of(graph.unshaped(it)), Some(Role::Function(_)));
                let others = Vec::from_iter(node.inputs.iter().copied().filter(|it| !is_gate(it)));
                return (others.len() == 1
                    && self.has_columns(node)
                    && self.has_columns(&graph[others[0]]))
                .then_some(others);
            }
            (_, Op::Pool { .. } | Op::Reduce { .. } | Op::Resize(_)) => keeps_columns,
            (_, Op::View(view)) => {
                let (last, others) = view.strides.split_last()?;
                let is_whole = |it: &crate::graph::Dim| {
                    it.fixed().is_some_and(|it| it.is_multiple_of(self.channels))
                };
                self.has_columns(node)
                    && last.is(1)
                    && others.iter().chain([&view.offset]).all(is_whole)
            }
            _ => false,
        };
        passes.then(|| vec![first])
    }

    fn gains(&self, roles: &Roles, tops: &BTreeMap<Id, Vec<f32>>) -> Vec<f32> {
        let mut lacks = vec![f32::INFINITY; self.channels];
        for tops in self.tensors.iter().map(|&id| &tops[&roles.site(id).id]) {
            let largest = tops.iter().copied().fold(0.0, f32::max);
            lacks
                .iter_mut()
                .zip(tops)
                .for_each(|(lack, top)| *lack = lack.min(largest / (HEADROOM * top)));
        }
        let is_free = self
            .readers
            .iter()
            .all(|&it| matches!(roles.of(it), Some(Role::Layer(Form::Depthwise(_)))));
        // Nothing is known of a channel that was always 0.
        let gain = |lack: f32| if lack.is_finite() { lack.clamp(1.0, LARGEST_GAIN) } else { 1.0 };
        lacks.into_iter().map(gain).map(|gain| if is_free { gain } else { gain.sqrt() }).collect()
    }
}

/// The layer with its results times `columns`, for an input that is times `rows`. Both repeat.
fn scale(graph: &mut Graph, mut layer: Node, columns: &[f32], rows: &[f32]) -> Result<Id> {
    let (Some(mut weights), Some(shape)) =
        (finite(graph, layer.inputs[1]), graph[layer.inputs[1]].fixed_shape())
    else {
        unreachable!("a layer has finite weights")
    };
    let is_depthwise = matches!(layer.op, Op::Depthwise { .. });
    for (row, weights) in weights.chunks_mut(shape[1]).enumerate() {
        for (column, weight) in weights.iter_mut().enumerate() {
            *weight *= columns[column % columns.len()]
                / rows[if is_depthwise { column } else { row } % rows.len()];
        }
    }
    if let Some(bias) = layer.op.epilogue().and_then(|epilogue| epilogue.bias.as_mut()) {
        *bias = bias.iter().zip(columns.iter().cycle()).map(|(bias, gain)| bias * gain).collect();
    }
    layer.inputs[1] = graph.constant(Tensor::new(shape, &weights))?;
    graph.insert(layer)
}
