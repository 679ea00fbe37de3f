//! Products whose input and weights are both dequantized.

use std::sync::Arc;

use qmote_format::DType::F32;

use super::operands::{coded, source, through, values};
use super::{Goal, TOLERANCE};
use crate::error::{OrDecline, Result, decline_unless, unless_declined};
use crate::graph::quantized::Layer;
use crate::graph::{Dim, Epilogue, Graph, Id, Node, Op, Weights, volume};

/// A float for each column.
pub type Bias = Arc<[f32]>;

/// The constant `addend`, if it has one value for all columns of `sum` or one for each.
pub fn bias(graph: &mut Graph, addend: Id, sum: &Node) -> Result<Bias> {
    let (columns, shape) = (sum.shape.last().or_decline("it adds scalars")?, &graph[addend].shape);
    let fits = volume(shape).is(1) || volume(shape) == *columns && shape.last() == Some(columns);
    decline_unless!(fits, "'{}' is neither quantized nor a bias", graph[addend].name);
    let (values, columns) = (values::<f32>(graph, addend)?, columns.fixed());
    Ok(graph.allowance.repeat(&values, columns.or_decline("its channels vary")?)?.into())
}

/// The constant matrix `value` as int8 weights, and the scale of each column.
fn weights(graph: &mut Graph, value: Id) -> Result<(Weights, Vec<f32>)> {
    let (dequantizer, layouts) = source(graph, value)?;
    let shape = graph[value].fixed_shape().filter(|_| graph[value].is_constant);
    let (Op::Dequantize { axes }, Some(&[depth @ (1..), columns])) =
        (&dequantizer.op, shape.as_deref())
    else {
        return None.or_decline("its weights are not one constant matrix");
    };
    // The scales and the zero points go through the same layouts as the codes.
    let [scales, zeros] = [1, 2].map(|input| {
        let mut shape = vec![Dim::from(1); dequantizer.shape.len()];
        shape[axes.clone()].clone_from_slice(&dequantizer.shape[axes.clone()]);
        let each = graph.reshape(dequantizer.inputs[input], shape)?;
        let all = graph.expand(each, &dequantizer.shape)?;
        through(graph, all, &layouts)
    });
    fn by_column<T: PartialEq>(mut all: Vec<T>, columns: usize) -> Result<Vec<T>> {
        let is_uniform = all.chunks(columns.max(1)).all(|row| *row == all[..columns]);
        decline_unless!(is_uniform, "the scales of its weights vary within an output channel");
        all.truncate(columns);
        Ok(all)
    }
    let scales = by_column(values(graph, scales?)?, columns)?;
    let zeros = by_column(values(graph, zeros?)?, columns)?;
    let codes = through(graph, dequantizer.inputs[0], &layouts)?;
    Ok((Weights::new(depth, values(graph, codes)?, zeros)?, scales))
}

/// A column's bias as a sum, and the factor of its sums. `factor` is what its scales give, and
/// `bias` counts steps of the output.
fn column(weights: &Weights, index: usize, factor: f64, bias: f64) -> Result<(i32, f64)> {
    // A channel whose weights are all 0 has an arbitrary scale, so one that suits its bias will do.
    let (factor, bias) = match weights.column(index).all(|weight| weight == 0) {
        true => (0.5_f64.powi(16), bias.clamp(-256.0, 256.0)),
        false => (factor, bias),
    };
    let sum = (bias / factor).round() as i32;
    decline_unless!(
        (f64::from(sum) * factor - bias).abs() <= TOLERANCE,
        "no 32-bit sum stands for the bias of channel {index}"
    );
    Ok((sum, factor))
}

/// The codes of the product `node`.
pub fn to_codes(graph: &mut Graph, node: &Node, goal: &Goal) -> Result<Id> {
    let (x, output, window) =
        (coded(graph, node.inputs[0])?, goal.wanted(), node.op.window().cloned());
    let factor = |scale: f32| f64::from(x.scale) * f64::from(scale) / f64::from(output.scale);
    let constant = weights(graph, node.inputs[1]);
    if goal.bias.is_none()
        && window.is_none()
        && unless_declined(constant.as_ref().map_err(Clone::clone))?.is_none()
    {
        let right = coded(graph, node.inputs[1])?;
        graph.label = node.name.clone();
        return graph.qmatmul([x, right], &[], factor(right.scale), output);
    }
    let (weights, scales) = constant?;
    let columns = scales.iter().enumerate().map(|(index, &scale)| {
        let bias = goal.bias.as_ref().map_or(Some(&0.0), |bias| bias.get(index));
        let bias = f64::from(*bias.or_decline("its bias is too short")?) / f64::from(output.scale);
        column(&weights, index, factor(scale), bias)
    });
    let (bias, factors) = columns.collect::<Result<_>>()?;
    let layer = Layer { weights, bias, factors };
    graph.label = node.name.clone();
    match (&node.op, window) {
        (Op::Depthwise { .. }, Some(window)) => graph.qdepthwise(x, layer, window, output),
        (_, window) => graph.qgemm(x, layer, window, output),
    }
}

/// The product `node` in integers, with a result of floats.
pub fn to_floats(graph: &mut Graph, node: &Node) -> Result<Id> {
    let window = node.op.window().cloned().map(Arc::new);
    let x = coded(graph, node.inputs[0])?;
    let (weights, scales) = weights(graph, node.inputs[1])?;
    let inputs = [x.id, graph.scalar(x.zero)?, graph.scalar(x.scale)?];
    let (weights, scales, epilogue) = (weights.into(), Some(scales.into()), Epilogue::NONE);
    graph.label = node.name.clone();
    graph.add(
        Op::DynamicGemm { weights, scales, epilogue, window },
        &inputs,
        F32,
        node.shape.clone(),
    )
}
