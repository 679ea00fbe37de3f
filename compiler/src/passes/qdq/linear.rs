//! Layers whose input and weights are both dequantized.

use qmote_format::DType::F32;
use qmote_kernels::Quantization;

use super::Search;
use super::operands::{dequantized, source, through, values};
use crate::error::{OrDecline, Result, decline_unless, unless_declined};
use crate::graph::{Binary, Dim, Form, Gives, Graph, Id, Node, Op, Operands, UNBOUNDED, volume};

/// The form of `node`, if it is a layer in float with no clamp of its own.
pub fn in_float(graph: &Graph, node: &Node) -> Option<Form> {
    let form = match &node.op {
        Op::MatMul { window: None, .. } => Form::Rows,
        Op::Linear(linear) if linear.bounds == UNBOUNDED => linear.form.clone(),
        _ => return None,
    };
    node.inputs.iter().all(|&input| graph[input].element == F32).then_some(form)
}

/// Whether `addend` is a constant with one value for all columns of `sum`, or one for each.
pub fn is_bias(graph: &Graph, addend: Id, sum: &Node) -> bool {
    let (Some(columns), shape) = (sum.shape.last(), &graph[addend].shape) else { return false };
    let is_row = volume(shape) == *columns && shape.last() == Some(columns);
    graph[addend].is_constant && (volume(shape).is(1) || is_row)
}

/// The layer `node` on quantized tensors. Without a search, its result is floats.
pub fn typed(graph: &mut Graph, node: &Node, form: Form, search: Option<Search>) -> Result<Id> {
    let has_float_weights =
        graph[node.inputs[1]].is_constant && source(graph, node.inputs[1]).is_err();
    decline_unless!(!has_float_weights, "the model gives '{}' float weights", node.name);
    let (x, constant) = (dequantized(graph, node.inputs[0])?, weights(graph, node.inputs[1]));
    if let (Some(Search { goal, bias: None, .. }), Op::MatMul { .. }) = (search, &node.op)
        && unless_declined(constant.clone())?.is_none()
    {
        let right = dequantized(graph, node.inputs[1])?;
        graph.label = node.name.clone();
        return graph.static_matmul([x, right], None, goal);
    }
    let (weights, channels) = constant?;
    let mut bias = node.inputs.get(2).copied();
    if let Some(added) = search.and_then(|search| search.bias) {
        let added = graph.reshape(added, vec![volume(&graph[added].shape)])?;
        let added = graph.expand(added, &[channels.len().into()])?;
        bias = Some(bias.map_or(Ok(added), |own| graph.binary(Binary::Add, own, added))?);
    }
    let is_known = bias.is_none_or(|bias| graph[bias].is_constant);
    decline_unless!(is_known || search.is_none(), "its bias is not constant");
    let (bounds, gives) = match search {
        Some(Search { goal, .. }) => (goal.bounds, Gives::Quantized(goal.by)),
        None => (UNBOUNDED, Gives::Floats),
    };
    graph.label = node.name.clone();
    let x = graph.typed(x)?;
    graph.linear(form, Operands { x, weights, channels: Some(channels), bias, bounds, gives })
}

/// The quantized values behind the constant matrix `value`, and the quantization of each column.
fn weights(graph: &mut Graph, value: Id) -> Result<(Id, Vec<Quantization>)> {
    let (dequantizer, layouts) = source(graph, value)?;
    let shape = graph[value].fixed_shape().filter(|_| graph[value].is_constant);
    let (Op::Dequantize { axes }, Some(&[(1..), columns])) = (&dequantizer.op, shape.as_deref())
    else {
        return None.or_decline("its weights are not one constant matrix");
    };
    // The scales and the zero points go through the same layouts as the values.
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
    let channels = scales.into_iter().zip(zeros).map(|(scale, zero)| Quantization { scale, zero });
    Ok((through(graph, dequantizer.inputs[0], &layouts)?, channels.collect()))
}
