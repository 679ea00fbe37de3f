//! Products whose input and weights are both dequantized.

use std::sync::Arc;

use qmote::ElementType::F32;

use super::Goal;
use super::operands::{coded, source, through, values};
use crate::graph::fixed::Layer;
use crate::graph::{Dim, Epilogue, Graph, Id, Node, Op, Weights, volume};

/// A float for each column.
pub type Bias = Arc<[f32]>;

/// The constant `addend`, if it has one value for all columns of `sum` or one for each.
pub fn bias(graph: &mut Graph, addend: Id, sum: &Node) -> Option<Bias> {
    let (columns, shape) = (sum.shape.last()?, &graph[addend].shape);
    let fits = volume(shape).is(1) || volume(shape) == *columns && shape.last() == Some(columns);
    let values = fits.then(|| values::<f32>(graph, addend))??;
    Some(graph.allowance.repeat(&values, columns.fixed()?).ok()?.into())
}

/// The constant matrix `value` as int8 weights, and the scale of each column.
fn weights(graph: &mut Graph, value: Id) -> Option<(Weights, Vec<f32>)> {
    let (dequantizer, layouts) = source(graph, value).filter(|_| graph[value].is_constant)?;
    let (Op::Dequantize { axes }, &[depth, columns]) =
        (&dequantizer.op, &graph[value].fixed_shape()?[..])
    else {
        return None;
    };
    // The scales and the zero points go through the same layouts as the codes.
    let [scales, zeros] = [1, 2].map(|input| {
        let mut shape = vec![Dim::from(1); dequantizer.shape.len()];
        shape[axes.clone()].clone_from_slice(&dequantizer.shape[axes.clone()]);
        let each = graph.reshape(dequantizer.inputs[input], shape).ok()?;
        let all = graph.expand(each, &dequantizer.shape).ok()?;
        through(graph, all, &layouts)
    });
    fn by_column<T: PartialEq>(mut all: Vec<T>, columns: usize) -> Option<Vec<T>> {
        let is_uniform = all.chunks(columns.max(1)).all(|row| *row == all[..columns]);
        all.truncate(columns);
        is_uniform.then_some(all)
    }
    let scales = by_column(values(graph, scales?)?, columns).filter(|it| it.len() == columns)?;
    let zeros = by_column(values(graph, zeros?)?, columns)?;
    let codes = through(graph, dequantizer.inputs[0], &layouts)?;
    Some((Weights::new(depth, values(graph, codes)?, zeros).ok()?, scales))
}

/// The codes of the product `node`.
pub fn to_codes(graph: &mut Graph, node: &Node, goal: &Goal) -> Option<Id> {
    let (x, output, window) =
        (coded(graph, node.inputs[0])?, goal.wanted(), node.op.window().cloned());
    let Some((weights, scales)) = weights(graph, node.inputs[1]) else {
        let right =
            coded(graph, node.inputs[1]).filter(|_| goal.bias.is_none() && window.is_none())?;
        let factor = f64::from(x.scale) * f64::from(right.scale) / f64::from(output.scale);
        graph.label = node.name.clone();
        return graph.fixed_matmul([x, right], &[], factor, output).ok();
    };
    let steps = Vec::from_iter(scales.iter().map(|&scale| f64::from(x.scale) * f64::from(scale)));
    let bias = steps.iter().enumerate().map(|(column, step)| {
        let sum = goal.bias.as_ref().map_or(Some(&0.0), |bias| bias.get(column))?;
        Some((f64::from(*sum) / step).round())
            .filter(|sum| sum.abs() <= i32::MAX.into())
            .map(|sum| sum as i32)
    });
    let factors = steps.iter().map(|step| step / f64::from(output.scale)).collect();
    let layer = Layer { weights, bias: bias.collect::<Option<_>>()?, factors };
    graph.label = node.name.clone();
    match node.op {
        Op::Depthwise { .. } => graph.fixed_depthwise(x, layer, window?, output).ok(),
        _ => graph.fixed_product(x, layer, window, output).ok(),
    }
}

/// The product `node` in integers, with a result of floats.
pub fn to_floats(graph: &mut Graph, node: &Node) -> Option<Id> {
    let Op::MatMul { window, .. } = node.op.clone() else { return None };
    let x = coded(graph, node.inputs[0]).filter(|_| !node.is_constant)?;
    let (weights, scales) = weights(graph, node.inputs[1])?;
    let inputs = [x.id, graph.scalar(x.zero).ok()?, graph.scalar(x.scale).ok()?];
    let (weights, scales, epilogue) = (weights.into(), Some(scales.into()), Epilogue::NONE);
    graph.label = node.name.clone();
    graph
        .add(Op::Dense { weights, scales, epilogue, window }, &inputs, F32, node.shape.clone())
        .ok()
}
