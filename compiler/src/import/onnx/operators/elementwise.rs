//! Operators on several tensors that broadcast.

use qmote_format::DType::{self, F16, F32};

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id};

pub const OPERATORS: &[Operator] = &[
    operator("Add", |graph, node| binary(graph, node, Binary::Add)),
    operator("Sub", |graph, node| binary(graph, node, Binary::Sub)),
    operator("Mul", |graph, node| binary(graph, node, Binary::Mul)),
    operator("Div", |graph, node| binary(graph, node, Binary::Div))
        .limits("An integer over 0 is 0"),
    operator("Mod", |graph, node| {
        one(graph.remainder(node.input(0)?, node.input(1)?, !node.flag("fmod", false)?))
    }),
    operator("Pow", |graph, node| one(graph.pow(node.input(0)?, node.input(1)?)))
        .limits("Fast for a constant exponent of 1, 2 or 3, or a fraction within ±3"),
    operator("Min", |graph, node| one(variadic(graph, node, Binary::Min))),
    operator("Max", |graph, node| one(variadic(graph, node, Binary::Max))),
    operator("Sum", |graph, node| one(variadic(graph, node, Binary::Add))),
    operator("Mean", |graph, node| {
        let (inputs, element) = (node.inputs()?, graph.expect(node.input(0)?, &[F32, F16])?);
        graph.common_element(inputs[0], &inputs)?;
        let mut sum = graph.cast(inputs[0], F32)?;
        for &x in &inputs[1..] {
            sum = graph.cast(x, F32).and_then(|x| graph.binary(Binary::Add, sum, x))?;
        }
        let mean = graph.with_number(Binary::Div, sum, inputs.len() as i64)?;
        one(graph.cast(mean, element))
    }),
    operator("PRelu", prelu).limits("f32 and f16"),
    operator("Equal", |graph, node| binary(graph, node, Binary::Equal)),
    operator("Less", |graph, node| binary(graph, node, Binary::Less)),
    operator("LessOrEqual", |graph, node| binary(graph, node, Binary::LessOrEqual)),
    operator("Greater", |graph, node| reversed(graph, node, Binary::Less)),
    operator("GreaterOrEqual", |graph, node| reversed(graph, node, Binary::LessOrEqual)),
    operator("IsNaN", |graph, node| one(graph.is_nan(node.input(0)?))),
    operator("IsInf", |graph, node| {
        let (x, mut found) = (graph.cast(node.input(0)?, F32)?, graph.scalar(false)?);
        found = graph.expand(found, &graph[x].shape.clone())?;
        for (name, end) in [("detect_negative", -f32::INFINITY), ("detect_positive", f32::INFINITY)]
        {
            if node.flag(name, true)? {
                let is_end = graph.with_float(Binary::Equal, x, end)?;
                found = graph.binary(Binary::Max, found, is_end)?;
            }
        }
        Ok(vec![found])
    }),
    operator("Not", |graph, node| one(graph.not(node.input(0)?))),
    operator("And", |graph, node| logical(graph, node, Binary::Min)),
    operator("Or", |graph, node| logical(graph, node, Binary::Max)),
    operator("Xor", |graph, node| logical(graph, node, Binary::Sub)),
    operator("Where", |graph, node| {
        one(graph.select(node.input(0)?, node.input(1)?, node.input(2)?))
    }),
    operator("Cast", |graph, node| cast(graph, node, required(node.element("to")?, "to")?))
        .limits("NaN becomes the integer 0"),
    operator("CastLike", |graph, node| cast(graph, node, graph[node.input(1)?].element)),
];

fn binary(graph: &mut Graph, node: &Node, operation: Binary) -> Outputs {
    one(graph.binary(operation, node.input(0)?, node.input(1)?))
}

fn reversed(graph: &mut Graph, node: &Node, operation: Binary) -> Outputs {
    one(graph.binary(operation, node.input(1)?, node.input(0)?))
}

fn variadic(graph: &mut Graph, node: &Node, operation: Binary) -> Result<Id> {
    let inputs = node.inputs()?;
    inputs[1..].iter().try_fold(inputs[0], |result, &x| graph.binary(operation, result, x))
}

fn logical(graph: &mut Graph, node: &Node, operation: Binary) -> Outputs {
    one(graph.logical(operation, node.input(0)?, node.input(1)?))
}

fn cast(graph: &mut Graph, node: &Node, to: DType) -> Outputs {
    // These two concern only 8-bit floats, which are refused as a type.
    node.int("saturate")?;
    node.choice("round_mode", &[("up", ()), ("down", ()), ("nearest", ())])?;
    one(graph.cast(node.input(0)?, to))
}

fn prelu(graph: &mut Graph, node: &Node) -> Outputs {
    one(graph.in_f32([node.input(0)?, node.input(1)?], |graph, [x, slope]| graph.prelu(x, slope)))
}
