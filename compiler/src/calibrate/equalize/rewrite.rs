//! Puts the gains into the graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::tables::{Scaled, Tables};
use super::{Equalized, Gains};
use crate::calibrate::roles::{Role, Roles, finite};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op, Tensor};

#[derive(Default)]
pub struct Changes {
    /// The gains of each tensor.
    pub columns: BTreeMap<Id, Arc<[f32]>>,
    /// Those of each layer's input.
    pub rows: BTreeMap<Id, Arc<[f32]>>,
    curves: Vec<Scaled>,
}

impl Changes {
    pub fn add(&mut self, curves: Vec<Scaled>) {
        let gains = |it: &Scaled| it.steps.iter().map(|step| 1.0 / step).collect();
        self.columns.extend(curves.iter().map(|it| (it.tables.layer, gains(it))));
        self.curves.extend(curves);
    }

    pub fn apply(&self, roles: &Roles) -> Result<Equalized> {
        let old = roles.graph;
        let ends = self.curves.iter().flat_map(|it| [(it.tables.layer, it), (it.function, it)]);
        let curves = BTreeMap::from_iter(ends);
        // The copy of each end of a curve, and what the readers of its layer read in place of that.
        let (mut made, mut unscaled) = (BTreeMap::new(), BTreeMap::new());
        let scaled = old.rewrite_by_id(|graph, node, id| {
            let inputs = node.inputs.iter().map(|it| *unscaled.get(it).unwrap_or(it)).collect();
            let node = Node { inputs, ..node.clone() };
            let (columns, rows) = (self.columns.get(&id), self.rows.get(&id));
            let is_layer = matches!(roles.of(id), Some(Role::Layer(_)));
            let is_changed = is_layer && columns.or(rows).is_some();
            let [columns, rows] = [columns, rows].map(|it| it.map_or(&[1.0][..], |it| it));
            let copy =
                if is_changed { scale(graph, node, columns, rows)? } else { graph.insert(node)? };
            match curves.get(&id) {
                None => Ok(Some(copy)),
                Some(curve) if is_layer => {
                    made.insert(id, copy);
                    unscaled.insert(copy, times(graph, copy, &curve.steps)?);
                    Ok(Some(copy))
                }
                Some(curve) => {
                    let results = graph.reshape(copy, old[curve.tables.layer].shape.clone())?;
                    made.insert(id, times(graph, results, columns)?);
                    graph.reshape(made[&id], old[id].shape.clone()).map(Some)
                }
            }
        })?;

        // This copy leaves the old weights behind.
        let mut copies = BTreeMap::new();
        let graph = scaled.rewrite_by_id(|graph, node, id| {
            Ok(Some(*copies.entry(id).or_insert(graph.insert(node.clone())?)))
        })?;
        let new = |id: Id| copies[&made[&id]];
        let tables = self.curves.iter().map(|Scaled { function, tables, .. }| {
            (new(*function), Tables { layer: new(tables.layer), ..tables.clone() })
        });
        let named =
            self.columns.iter().filter_map(|(&id, it)| Some((old[id].value.clone()?, it.clone())));
        Ok(Equalized { graph, gains: Gains::from_iter(named), tables: tables.collect() })
    }
}

fn times(graph: &mut Graph, x: Id, row: &[f32]) -> Result<Id> {
    let row = graph.constant(Tensor::vector(row))?;
    graph.binary(Binary::Mul, x, row)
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
