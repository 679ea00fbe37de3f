//! Moves the scales of quantizers and dequantizers into types, which is the form that a TFLite file
//! has from the start.
//!
//! ```text
//! Dequantize ── operation ── Quantize   =>   Static or Linear, on quantized tensors
//! Dequantize ── layer                   =>   Linear, from quantized tensors to floats
//! ```
//!
//! It works back from each `Quantize`, through clamps and layouts, to an operation whose inputs are
//! all dequantized. What it cannot follow stays in float, which is as right and only slower, and
//! the graph keeps the reason. Any other error reaches the user. It comes before constants are
//! folded, which would turn the weights into floats.

mod linear;
mod operands;
mod table;

use qmote_format::instructions::QOperation;
use qmote_kernels::Quantization;
use qmote_kernels::functions::FunctionId;

use self::operands::{dequantized, number, quantization};
use super::transposes::laid_out;
use crate::error::{OrDecline, Result, decline_unless, unless_declined};
use crate::graph::{Binary, Goal, Graph, Id, Kind, Node, Op, Part, Reduction, Rounding, UNBOUNDED};

/// No pattern is a longer chain of nodes than this.
const DEEPEST: usize = 12;

pub fn run(graph: Graph) -> Result<Graph> {
    let graph = graph.rewrite(|graph, node| match node.op {
        Op::Quantize { .. }
            if !graph[node.inputs[0]].is_constant && graph[node.inputs[1]].is_constant =>
        {
            let found = quantized(graph, node);
            graph.or_in_float(names_before(graph, node.inputs[0]), found)
        }
        _ => Ok(None),
    })?;
    graph.rewrite(|graph, node| match linear::in_float(graph, node) {
        Some(form) if !node.is_constant => {
            // What it can say of itself is more exact than the reason of a later quantizer.
            graph.float_reasons.remove(&node.name);
            let found = linear::typed(graph, node, form, None);
            graph.or_in_float([node.name.clone()], found)
        }
        _ => Ok(None),
    })
}

fn quantized(graph: &mut Graph, node: &Node) -> Result<Id> {
    let goal =
        Goal { by: quantization(graph, node)?, bounds: UNBOUNDED, rounding: Rounding::Nearest };
    Search { goal, bias: None, depth: DEEPEST }.reach(graph, node.inputs[0])
}

/// The names of the nodes that compute `value`, back to the dequantizers, as far as a search goes.
fn names_before(graph: &Graph, value: Id) -> Vec<std::sync::Arc<str>> {
    let (mut found, mut next) = (vec![value], 0);
    while let Some(node) = found.get(next).map(|&id| &graph[id]).filter(|_| next < 4 * DEEPEST) {
        let is_computed = |id: &&Id| !graph[**id].is_constant && graph[**id].is_float();
        found.extend(node.inputs.iter().filter(is_computed).take(DEEPEST));
        next += 1;
    }
    found.into_iter().map(|id| graph[id].name.clone()).collect()
}

/// What is left of a search's depth after one more node.
fn deeper(depth: usize) -> Result<usize> {
    depth.checked_sub(1).or_decline("too many operators stand between its quantizers")
}

/// What is to be done to a float value: add the bias, clamp, and quantize.
#[derive(Clone, Copy)]
struct Search {
    goal: Goal,
    /// A constant with one value for all columns, or one for each.
    bias: Option<Id>,
    depth: usize,
}

impl Search {
    /// `value`, quantized by a node on quantized tensors.
    fn reach(self, graph: &mut Graph, value: Id) -> Result<Id> {
        let (node, next) = (graph[value].clone(), Self { depth: deeper(self.depth)?, ..self });
        let (first, goal) = (node.inputs.first().copied().unwrap_or(value), self.goal);
        if let Some(form) = linear::in_float(graph, &node) {
            return linear::typed(graph, &node, form, Some(self));
        }
        let keeps_columns = graph[first].shape.last() == node.shape.last();
        if node.op == Op::Reshape && (self.bias.is_none() || keeps_columns) {
            return next.reach(graph, first).and_then(|x| laid_out(graph, &node, x));
        }
        decline_unless!(
            self.bias.is_none(),
            "a constant is added to '{}' before it is quantized",
            node.name
        );
        if let Op::Concat { axis, parts } = &node.op {
            return next.concat(graph, &node, *axis, parts);
        } else if let Some(found) = unless_declined(table::look_up(graph, value, goal))? {
            return Ok(found);
        }
        graph.label = node.name.clone();
        let along = |graph: &mut Graph, kind| {
            let x = dequantized(graph, first)?;
            graph.static_along(kind, x, goal)
        };
        match node.op {
            Op::View(_) => next.reach(graph, first).and_then(|x| laid_out(graph, &node, x)),
            Op::Unary(clip) if clip.id == FunctionId::Clip => {
                let [low, high] =
                    clip.parameters.map(|end| end.max(goal.bounds[0]).min(goal.bounds[1]));
                Self { goal: Goal { bounds: [low.min(high), high], ..goal }, ..next }
                    .reach(graph, first)
            }
            Op::Binary(operation) => next.binary(graph, &node, operation),
            Op::Reduce { operation: Binary::Add, axes, .. } => {
                along(graph, Kind::Reduce(Reduction::Sum, axes.collect()))
            }
            Op::Reduce { operation: Binary::Max, axes, .. } => {
                along(graph, Kind::Reduce(Reduction::Max, axes.collect()))
            }
            Op::Pool { pooling, window } => along(graph, Kind::Pool(pooling, (*window).clone())),
            Op::Softmax => along(graph, Kind::Softmax(1.0)),
            _ => None.or_decline(&format!("'{}' has no integer form", node.name)),
        }
    }

    fn concat(self, graph: &mut Graph, node: &Node, axis: usize, parts: &[Part]) -> Result<Id> {
        let mut pieces = Vec::new();
        for (&input, part) in node.inputs.iter().zip(parts) {
            let mut shape = node.shape.clone();
            shape[axis] = part.length.clone();
            let (piece, op) = (self.reach(graph, input)?, Op::View(part.view.clone()));
            pieces.push(laid_out(graph, &Node { op, shape, ..node.clone() }, piece)?);
        }
        decline_unless!(!pieces.is_empty(), "it is empty");
        graph.label = node.name.clone();
        graph.concat(&pieces, axis)
    }

    fn binary(self, graph: &mut Graph, node: &Node, operation: Binary) -> Result<Id> {
        let (a, b, goal) = (node.inputs[0], node.inputs[1], self.goal);
        let both = dequantized(graph, a).and_then(|a| Ok([a, dequantized(graph, b)?]));
        if let Some(inputs) = unless_declined(both)? {
            let kind = match operation {
                Binary::Add => Kind::Add,
                Binary::Sub => Kind::Binary(QOperation::Sub),
                Binary::Mul => Kind::Binary(QOperation::Mul),
                _ => return None.or_decline(&format!("'{}' has no integer form", node.name)),
            };
            graph.label = node.name.clone();
            return graph.static_each(kind, inputs, goal);
        }
        let unquantized = format!("'{}' has no integer form for such inputs", node.name);
        match operation {
            Binary::Add => {
                let (layer, bias) = if graph[a].is_constant { (b, a) } else { (a, b) };
                let fits = graph[layer].shape == node.shape && linear::is_bias(graph, bias, node);
                decline_unless!(fits, "{unquantized}");
                Self { bias: Some(bias), ..self }.reach(graph, layer)
            }
            Binary::Mul | Binary::Div if graph[a].shape == node.shape => {
                // Scaling a value up is quantizing it more finely.
                let factor = unless_declined(number(graph, b))?.or_decline(&unquantized)?;
                let divisor = if operation == Binary::Div { factor } else { 1.0 / factor };
                let by = Quantization { scale: goal.by.scale * divisor, ..goal.by };
                decline_unless!(factor > 0.0 && by.scale.is_normal(), "it scales by {factor}");
                let bounds = goal.bounds.map(|end| end * divisor);
                Self { goal: Goal { by, bounds, ..goal }, ..self }.reach(graph, a)
            }
            _ => None.or_decline(&unquantized),
        }
    }
}
