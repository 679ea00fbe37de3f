//! Operators on pairs of elements.

use qmote_format::instructions::QOperation;

use super::{NO_CODES, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::graph::{Binary, Graph};
use crate::import::tflite::options::{Bounds, UNBOUNDED, bounded};

pub const OPERATORS: &[Operator] = &[
    operator("ADD", |graph, node| fused(graph, node, OptionsOf::Add, Binary::Add, None)),
    operator("SUB", |graph, node| {
        fused(graph, node, OptionsOf::Sub, Binary::Sub, Some(QOperation::Sub))
    }),
    operator("MUL", |graph, node| {
        fused(graph, node, OptionsOf::Mul, Binary::Mul, Some(QOperation::Mul))
    }),
    operator("DIV", |graph, node| {
        fused(graph, node, OptionsOf::Div, Binary::Div, Some(QOperation::Div))
    })
    .limits(
        "In int8, a divisor of 0 saturates, and a quotient too small for TFLite Micro's shift is 0",
    ),
    operator("MINIMUM", |graph, node| extreme(graph, node, Binary::Min, QOperation::Min)),
    operator("MAXIMUM", |graph, node| extreme(graph, node, Binary::Max, QOperation::Max)),
    operator("SQUARED_DIFFERENCE", |graph, node| {
        if node.is_quantized()? {
            return of_codes(graph, node, Some(QOperation::SquaredDifference), UNBOUNDED);
        }
        let difference = graph.binary(Binary::Sub, node.input(0)?, node.input(1)?)?;
        one(graph.binary(Binary::Mul, difference, difference))
    }),
    operator("PRELU", |graph, node| match node.is_quantized()? {
        true => of_codes(graph, node, Some(QOperation::PRelu), UNBOUNDED),
        false => one(graph.prelu(node.input(0)?, node.input(1)?)),
    }),
    operator("POW", |graph, node| one(graph.pow(node.plain(0)?, node.input(1)?))).limits(NO_CODES),
    operator("FLOOR_DIV", |graph, node| one(graph.floor_quotient(node.plain(0)?, node.input(1)?)))
        .limits(NO_CODES),
    operator("FLOOR_MOD", |graph, node| one(graph.remainder(node.plain(0)?, node.input(1)?, true)))
        .limits("Integers"),
    operator("ADD_N", |graph, node| {
        let (first, inputs) = (node.plain(0)?, node.inputs()?);
        one(inputs[1..].iter().try_fold(first, |sum, &x| graph.binary(Binary::Add, sum, x)))
    })
    .limits(NO_CODES),
];

fn of_codes(
    graph: &mut Graph,
    node: &Node,
    operation: Option<QOperation>,
    bounds: Bounds,
) -> Outputs {
    let inputs = [node.coded(graph, 0)?, node.coded(graph, 1)?];
    let codes = graph.qbinary(operation, inputs, node.wanted(bounds)?)?;
    node.give(graph, codes)
}

/// One whose options, of this kind, start with a fused activation.
fn fused(
    graph: &mut Graph,
    node: &Node,
    kind: OptionsOf,
    plain: Binary,
    fixed: Option<QOperation>,
) -> Outputs {
    let bounds = node.options(kind)?.activation(0)?;
    if node.is_quantized()? {
        return of_codes(graph, node, fixed, bounds);
    }
    let result = graph.binary(plain, node.input(0)?, node.input(1)?)?;
    bounded(graph, result, bounds)
}

fn extreme(graph: &mut Graph, node: &Node, plain: Binary, fixed: QOperation) -> Outputs {
    match node.is_quantized()? {
        true => of_codes(graph, node, Some(fixed), UNBOUNDED),
        false => one(graph.binary(plain, node.input(0)?, node.input(1)?)),
    }
}
