//! Comparisons, and what takes their results.

use qmote_format::DType::{I32, I64};

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id};

pub const OPERATORS: &[Operator] = &[
    operator("EQUAL", |graph, node| one(compare(graph, node, Binary::Equal, [0, 1]))),
    operator("NOT_EQUAL", |graph, node| {
        let are_equal = compare(graph, node, Binary::Equal, [0, 1])?;
        one(graph.not(are_equal))
    }),
    operator("LESS", |graph, node| one(compare(graph, node, Binary::Less, [0, 1]))),
    operator("LESS_EQUAL", |graph, node| one(compare(graph, node, Binary::LessOrEqual, [0, 1]))),
    operator("GREATER", |graph, node| one(compare(graph, node, Binary::Less, [1, 0]))),
    operator("GREATER_EQUAL", |graph, node| one(compare(graph, node, Binary::LessOrEqual, [1, 0]))),
    operator("LOGICAL_NOT", |graph, node| one(graph.not(node.input(0)?))),
    operator("LOGICAL_AND", |graph, node| logical(graph, node, Binary::Min)),
    operator("LOGICAL_OR", |graph, node| logical(graph, node, Binary::Max)),
    operator("SELECT", |graph, node| {
        // A vector chooses along the first axis.
        let (mut condition, yes) = (node.input(0)?, node.input(1)?);
        if graph.rank(condition) == 1 {
            condition = (1..graph.rank(yes)).try_fold(condition, |x, at| graph.unsqueeze(x, at))?;
        }
        one(graph.select(condition, yes, node.input(2)?))
    }),
    operator("SELECT_V2", |graph, node| {
        one(graph.select(node.input(0)?, node.input(1)?, node.input(2)?))
    }),
    operator("ONE_HOT", one_hot),
];

fn compare(graph: &mut Graph, node: &Node, operation: Binary, inputs: [usize; 2]) -> Result<Id> {
    if node.is_quantized()? {
        let [a, b] = inputs.map(|input| node.quantized(graph, input));
        return graph.static_compare(operation, [a?, b?]);
    }
    graph.binary(operation, node.input(inputs[0])?, node.input(inputs[1])?)
}

fn logical(graph: &mut Graph, node: &Node, operation: Binary) -> Outputs {
    one(graph.logical(operation, node.input(0)?, node.input(1)?))
}

fn one_hot(graph: &mut Graph, node: &Node) -> Outputs {
    let (indices, depth) = (node.input(0)?, node.dim(graph, 1)?);
    graph.expect(indices, &[I32, I64])?;
    let is_hot =
        graph.one_hot(indices, depth, node.options(OptionsOf::OneHot)?.get::<i32>(0)?.into())?;
    one(graph.select(is_hot, node.input(2)?, node.input(3)?))
}
