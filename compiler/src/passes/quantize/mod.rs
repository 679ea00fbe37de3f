//! Turns nodes whose types hold their quantization into the arithmetic that the runtime has:
//! multipliers, shifts and tables. After it, no type has a quantization, and no node is a `Linear`.
//!
//! ```text
//! Linear   =>   MatMul, DynamicGemm or QGemm for each group of channels; or a depthwise node
//! Static   =>   a node in integers
//!          =>   Dequantize ── the operation in float ── Quantize, if integers cannot do it
//! ```
//!
//! For each node that stays in float, the graph keeps the reason.

mod compare;
mod floats;
mod int16;
mod integers;
mod linear;
mod lstm;
mod matmul;
mod transposed;

use qmote_format::DType;
use qmote_kernels::Quantization;

pub(super) use self::linear::DEPTHWISE;
use super::transposes::laid_out;
use crate::error::Result;
use crate::graph::quantized::QTensor;
use crate::graph::{CodeScales, Goal, Graph, Id, Node, Op};

/// How far rounding an operand to an integer may move a result, in quantization steps of that.
const TOLERANCE: f64 = 0.125;

pub fn run(typed: Graph) -> Result<Graph> {
    typed.rewrite_beside(|graph, node, original| {
        let types = original.inputs.iter().map(|&input| typed[input].quantization.as_deref());
        let site = Site { node, types: types.collect() };
        let replacement = match &node.op {
            Op::Annotate => node.inputs[0],
            Op::Linear(linear) => linear::build(graph, &site, linear)?,
            Op::Static(op) => {
                let build = if node.element == DType::I16 { int16::build } else { integers::build };
                let found = build(graph, &site, op);
                let found = graph.or_in_float([node.name.clone()], found)?;
                found.map_or_else(|| floats::build(graph, &site, op), Ok)?
            }
            Op::StaticCompare(operation) => compare::build(graph, &site, *operation)?,
            Op::StaticLstm(lstm) => lstm::build(graph, &site, lstm)?,
            Op::IntegerMatMul => matmul::build(graph, node)?,
            Op::Resizing(how) => super::resize::build(graph, node, how)?,
            Op::SpaceToBatch(blocks) => blocks.to_batch(graph, [node.inputs[0], node.inputs[1]])?,
            Op::BatchToSpace(blocks) => blocks.to_space(graph, node.inputs[0])?,
            // What they were made from may have become a view or a reshape itself.
            Op::Reshape | Op::View(_) => laid_out(graph, node, node.inputs[0])?,
            _ => graph.insert(Node { quantization: None, ..node.clone() })?,
        };
        if let (Op::Linear(_) | Op::Static(_), Some(value), Some(&[by])) =
            (&node.op, &node.value, node.quantization.as_deref())
        {
            let scales = CodeScales { zero: by.zero, scales: vec![by.scale] };
            graph.code_names.entry(value.clone()).or_insert(scales);
        }
        Ok(Some(replacement))
    })
}

/// A node, and the quantization that each of its inputs had.
struct Site<'a> {
    node: &'a Node,
    types: Vec<Option<&'a [Quantization]>>,
}

impl Site<'_> {
    /// An input, if it has one quantization for all its elements.
    fn quantized(&self, input: usize) -> Option<QTensor> {
        let &[only] = self.types[input]? else { return None };
        Some(QTensor::new(self.node.inputs[input], only))
    }

    /// The inputs of a `Static` node, which are all quantized but for a bias.
    fn operands(&self) -> Vec<QTensor> {
        (0..self.types.len()).map_while(|input| self.quantized(input)).collect()
    }

    /// Clamps floats, and quantizes them to the type of the node.
    fn quantize(&self, graph: &mut Graph, real: Id, goal: Goal) -> Result<Id> {
        if self.node.element != DType::I16 {
            return graph.quantize_to(real, goal);
        }
        graph.bounded(real, goal.bounds).and_then(|real| graph.encode_16(real, goal.by.scale, 0))
    }

    fn bias(&self) -> Option<Id> {
        self.node.inputs.get(2).copied()
    }
}
