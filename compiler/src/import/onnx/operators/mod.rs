//! The importer of each ONNX operator, by family.

mod attention;
mod control;
mod einsum;
mod elementwise;
mod gemm;
mod indexing;
mod layout;
mod machine_learning;
mod normalization;
mod pieces;
mod qlinear;
mod quantized;
mod recurrent;
mod reduction;
mod resample;
mod shapes;
mod unary;
mod window;

use super::node::{Node, required};
use super::proto;
use crate::error::Result;
use crate::graph::{Graph, Id};
use crate::import::operator::{self, Outputs, one};

#[derive(Clone, Copy)]
pub enum Import {
    /// Builds a node's outputs.
    Plain(fn(&mut Graph, &Node) -> Outputs),
    /// Picks the subgraph that takes a node's place.
    Branch(for<'a> fn(&mut Graph, &Node<'a>) -> Result<&'a proto::Graph>),
}

pub type Operator = operator::Operator<Import>;

const fn operator(name: &'static str, import: fn(&mut Graph, &Node) -> Outputs) -> Operator {
    Operator { name, import: Import::Plain(import), limits: "" }
}

pub fn all() -> impl Iterator<Item = &'static Operator> {
    [
        attention::OPERATORS,
        control::OPERATORS,
        einsum::OPERATORS,
        elementwise::OPERATORS,
        indexing::OPERATORS,
        layout::OPERATORS,
        qlinear::OPERATORS,
        machine_learning::OPERATORS,
        normalization::OPERATORS,
        pieces::OPERATORS,
        gemm::OPERATORS,
        quantized::OPERATORS,
        recurrent::OPERATORS,
        reduction::OPERATORS,
        resample::OPERATORS,
        shapes::OPERATORS,
        unary::OPERATORS,
        window::OPERATORS,
    ]
    .into_iter()
    .flatten()
}

pub fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

pub fn full_name(node: &proto::Node) -> String {
    match is_standard(&node.domain) {
        true => node.op_type.clone(),
        false => format!("{}.{}", node.domain, node.op_type),
    }
}

pub fn find(node: &proto::Node) -> Option<Import> {
    let name = full_name(node);
    all().find(|operator| operator.name == name).map(|operator| operator.import)
}

/// What the standard operator `name` makes of `inputs`, with the attributes of `node`.
fn spelled_out(graph: &mut Graph, node: &Node, name: &str, inputs: &[Id]) -> Result<Id> {
    let found = all().find(|operator| operator.name == name).map(|operator| operator.import);
    let Some(Import::Plain(import)) = found else { unreachable!("{name} is a plain operator") };
    Ok(node.with_inputs(inputs, |node| import(graph, node))?[0])
}
