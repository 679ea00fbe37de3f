//! Turns any function of one dequantized tensor into a table, by running it on every int8 value.

use std::collections::HashMap;

use qmote_format::DType::F32;

use super::DEEPEST;
use super::operands::{dequantized, number, values};
use crate::error::{OrDecline, Result, decline_unless};
use crate::graph::quantized::QTensor;
use crate::graph::{Goal, Graph, Id, Kind, Op, Tensor};

/// `value`, quantized, if it is a constant or an element-wise function of one quantized tensor.
pub fn look_up(graph: &mut Graph, value: Id, goal: Goal) -> Result<Id> {
    if graph[value].is_constant {
        return graph.quantize_to(value, goal);
    }
    let mut trace = Trace { source: None, copies: HashMap::new() };
    let results = trace.copy(graph, value, DEEPEST)?;
    let source = trace.source.or_decline("it has no quantized input")?;
    let results = values::<f32>(graph, results)?;
    // Only a run that meets such a value may fail.
    decline_unless!(
        !results.iter().any(|it| it.is_nan()),
        "it gives NaN for some quantized values"
    );
    graph.label = graph[value].name.clone();
    let found = graph.static_each(Kind::Values(results.into()), [source], goal)?;
    graph.reshape(found, graph[value].shape.clone())
}

/// A copy of an expression that takes all 256 values in place of a tensor.
struct Trace {
    source: Option<QTensor>,
    copies: HashMap<Id, Id>,
}

impl Trace {
    fn copy(&mut self, graph: &mut Graph, value: Id, depth: usize) -> Result<Id> {
        if let Some(&copy) = self.copies.get(&value) {
            return Ok(copy);
        }
        let (node, depth) = (graph[value].clone(), super::deeper(depth)?);
        decline_unless!(node.element == F32, "'{}' is not in f32", node.name);
        let mut input = |graph: &mut Graph, at: usize| self.copy(graph, node.inputs[at], depth);
        let copy = match node.op {
            _ if node.is_constant => number(graph, value).and_then(|it| graph.scalar(it))?,
            Op::Unary(function) => input(graph, 0).and_then(|x| graph.unary(function, x))?,
            Op::Binary(operation) => {
                let (a, b) = (input(graph, 0)?, input(graph, 1)?);
                graph.binary(operation, a, b)?
            }
            _ => {
                decline_unless!(self.source.is_none(), "it is a function of several tensors");
                let x = *self.source.insert(dequantized(graph, value)?);
                let quantized = Vec::from_iter((0..=u8::MAX).map(|byte| byte as i8));
                let id = graph.constant(Tensor::vector(&quantized))?;
                graph.decode(QTensor { id, ..x })?
            }
        };
        self.copies.insert(value, copy);
        Ok(copy)
    }
}
