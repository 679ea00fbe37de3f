//! Operators on pairs of elements.

use qmote_format::instructions::QOperation;

use super::{NOT_IN_INT8, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::graph::{Binary, Graph, Kind, UNBOUNDED};

pub const OPERATORS: &[Operator] = &[
    operator("ADD", |graph, node| fused(graph, node, OptionsOf::Add, Binary::Add, Kind::Add)),
    operator("SUB", |graph, node| {
        fused(graph, node, OptionsOf::Sub, Binary::Sub, Kind::Binary(QOperation::Sub))
    }),
    operator("MUL", |graph, node| {
        fused(graph, node, OptionsOf::Mul, Binary::Mul, Kind::Binary(QOperation::Mul))
    }),
    operator("DIV", |graph, node| {
        fused(graph, node, OptionsOf::Div, Binary::Div, Kind::Binary(QOperation::Div))
    })
    .limits(
        "In int8, a divisor of 0 saturates, and a quotient too small for TFLite Micro's shift is 0",
    ),
    operator("MINIMUM", |graph, node| extreme(graph, node, Binary::Min, QOperation::Min)),
    operator("MAXIMUM", |graph, node| extreme(graph, node, Binary::Max, QOperation::Max)),
    operator("SQUARED_DIFFERENCE", |graph, node| {
        if node.is_quantized()? {
            return node.static_each::<2>(
                graph,
                Kind::Binary(QOperation::SquaredDifference),
                UNBOUNDED,
            );
        }
        let difference = graph.binary(Binary::Sub, node.input(0)?, node.input(1)?)?;
        one(graph.binary(Binary::Mul, difference, difference))
    }),
    operator("PRELU", |graph, node| match node.is_quantized()? {
        true => node.static_each::<2>(graph, Kind::Binary(QOperation::PRelu), UNBOUNDED),
        false => one(graph.prelu(node.input(0)?, node.input(1)?)),
    }),
    operator("POW", |graph, node| one(graph.pow(node.plain(0)?, node.input(1)?)))
        .limits(NOT_IN_INT8),
    operator("FLOOR_DIV", |graph, node| one(graph.floor_quotient(node.plain(0)?, node.input(1)?)))
        .limits(NOT_IN_INT8),
    operator("FLOOR_MOD", |graph, node| one(graph.remainder(node.plain(0)?, node.input(1)?, true)))
        .limits(NOT_IN_INT8),
    operator("ADD_N", |graph, node| {
        let (first, inputs) = (node.plain(0)?, node.inputs()?);
        one(inputs[1..].iter().try_fold(first, |sum, &x| graph.binary(Binary::Add, sum, x)))
    })
    .limits(NOT_IN_INT8),
];

/// One whose options, of this kind, start with a fused activation.
fn fused(graph: &mut Graph, node: &Node, options: OptionsOf, plain: Binary, kind: Kind) -> Outputs {
    let bounds = node.options(options)?.activation(0)?;
    if node.is_quantized()? {
        return node.static_each::<2>(graph, kind, bounds);
    }
    let result = graph.binary(plain, node.input(0)?, node.input(1)?)?;
    one(graph.bounded(result, bounds))
}

fn extreme(graph: &mut Graph, node: &Node, plain: Binary, quantized: QOperation) -> Outputs {
    match node.is_quantized()? {
        true => node.static_each::<2>(graph, Kind::Binary(quantized), UNBOUNDED),
        false => one(graph.binary(plain, node.input(0)?, node.input(1)?)),
    }
}
