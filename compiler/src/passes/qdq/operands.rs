//! Finds the quantized values behind a float value.

use qmote_format::DType::F32;
use qmote_kernels::Quantization;

use crate::error::{OrDecline, Result, decline_unless};
use crate::fold;
use crate::graph::quantized::QTensor;
use crate::graph::{Graph, Id, Node, Op, volume};
use crate::passes::transposes::laid_out;

/// The elements of a constant.
pub fn values<T: qmote::Element + bytemuck::Pod>(graph: &mut Graph, id: Id) -> Result<Vec<T>> {
    decline_unless!(graph[id].is_constant, "'{}' is not constant", graph[id].name);
    fold::peek(graph, id)?.and_then(|it| it.values()).or_decline("a constant has another type")
}

/// The value of an `f32` constant with one element.
pub fn number(graph: &mut Graph, id: Id) -> Result<f32> {
    let is_number = graph[id].element == F32 && volume(&graph[id].shape).is(1);
    decline_unless!(is_number, "'{}' is not a single number", graph[id].name);
    Ok(values(graph, id)?[0])
}

/// That of a quantizer or a dequantizer, if it is one constant for the whole tensor.
pub fn quantization(graph: &mut Graph, node: &Node) -> Result<Quantization> {
    let scale = number(graph, node.inputs[1])?;
    decline_unless!(scale.is_normal() && scale > 0.0, "it has the scale {scale}");
    let zero = values(graph, node.inputs[2])?.pop().or_decline("it has no zero point")?;
    Ok(Quantization { scale, zero })
}

/// The dequantizer that `value` comes from, and the reshapes and views after it, in order.
pub fn source(graph: &Graph, mut value: Id) -> Result<(Node, Vec<Node>)> {
    let mut layouts = Vec::new();
    while matches!(graph[value].op, Op::Reshape | Op::View(_)) {
        layouts.push(graph[value].clone());
        value = graph[value].inputs[0];
    }
    layouts.reverse();
    let node = &graph[value];
    let is_dequantizer = matches!(node.op, Op::Dequantize { .. });
    decline_unless!(
        is_dequantizer || !node.is_constant,
        "the constant '{}' is not quantized",
        node.name
    );
    decline_unless!(is_dequantizer, "no static quantizer follows '{}'", node.name);
    Ok((node.clone(), layouts))
}

/// `x` after each of `layouts`.
pub fn through(graph: &mut Graph, x: Id, layouts: &[Node]) -> Result<Id> {
    layouts.iter().try_fold(x, |x, layout| laid_out(graph, layout, x))
}

/// The quantized values of `value`, if it is dequantized with one scale.
pub fn dequantized(graph: &mut Graph, value: Id) -> Result<QTensor> {
    let (dequantizer, layouts) = source(graph, value)?;
    let by = quantization(graph, &dequantizer)?;
    Ok(QTensor::new(through(graph, dequantizer.inputs[0], &layouts)?, by))
}
