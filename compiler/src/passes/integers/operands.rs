//! Finds the codes behind a float value.

use qmote::ElementType::F32;
use qmote_kernels::Quantization;

use crate::fold;
use crate::graph::fixed::Coded;
use crate::graph::{Graph, Id, Node, Op, volume};
use crate::passes::transposes;

/// The elements of a constant.
pub fn values<T: qmote::Element + bytemuck::Pod>(graph: &mut Graph, id: Id) -> Option<Vec<T>> {
    // Folding replaces a node by its value, and other patterns may still want to see into this one.
    let copy = graph[id].is_constant.then(|| graph.extract(id))?;
    let mut copy = copy.ok()?;
    let result = copy.outputs[0].1;
    fold::value(&mut copy, result).ok()??.values()
}

/// The value of an `f32` constant with one element.
pub fn number(graph: &mut Graph, id: Id) -> Option<f32> {
    (graph[id].element == F32 && volume(&graph[id].shape).is(1)).then(|| values(graph, id))??.pop()
}

/// That of a quantizer or a dequantizer, if it is one constant for the whole tensor.
pub fn quantization(graph: &mut Graph, node: &Node) -> Option<Quantization> {
    let scale = number(graph, node.inputs[1]).filter(|&scale| scale.is_normal() && scale > 0.0)?;
    Some(Quantization { scale, zero: values(graph, node.inputs[2])?.pop()? })
}

/// What the reshape or the view `node` makes of `x` in place of its own input.
pub fn laid_out(graph: &mut Graph, node: &Node, x: Id) -> Option<Id> {
    let Op::View(view) = &node.op else { return graph.reshape(x, node.shape.clone()).ok() };
    let merged = transposes::merge(graph, &Node { inputs: vec![x], ..node.clone() }).ok()?;
    merged.or_else(|| graph.view(x, view.clone(), node.shape.clone()).ok())
}

/// The dequantizer that `value` comes from, and the reshapes and views after it, in order.
pub fn source(graph: &Graph, mut value: Id) -> Option<(Node, Vec<Node>)> {
    let mut layouts = Vec::new();
    while matches!(graph[value].op, Op::Reshape | Op::View(_)) {
        layouts.insert(0, graph[value].clone());
        value = graph[value].inputs[0];
    }
    matches!(graph[value].op, Op::Dequantize { .. }).then(|| (graph[value].clone(), layouts))
}

/// `x` after each of `layouts`.
pub fn through(graph: &mut Graph, x: Id, layouts: &[Node]) -> Option<Id> {
    layouts.iter().try_fold(x, |x, layout| laid_out(graph, layout, x))
}

/// The codes of `value`, if it is dequantized with one scale.
pub fn coded(graph: &mut Graph, value: Id) -> Option<Coded> {
    let (dequantizer, layouts) = source(graph, value)?;
    let by = quantization(graph, &dequantizer)?;
    Some(Coded::new(through(graph, dequantizer.inputs[0], &layouts)?, by))
}
