//! The importer of each ONNX operator, by family.

mod attention;
mod blocks;
mod einsum;
mod elementwise;
mod fft;
mod fused;
mod fused_attention;
mod gemm;
mod grid_sample;
mod group_query;
mod indexing;
mod layout;
mod machine_learning;
mod normalization;
mod pieces;
mod qlinear;
mod quantized;
mod random;
mod recurrent;
mod reduction;
mod resample;
mod rotary;
mod select;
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
    /// These three have subgraphs.
    If,
    Loop,
    Scan,
}

pub type Operator = operator::Operator<Import>;

const fn operator(name: &'static str, import: fn(&mut Graph, &Node) -> Outputs) -> Operator {
    Operator { name, import: Import::Plain(import), limits: "" }
}

const CONTROL: &[Operator] = &[
    Operator {
        name: "If",
        import: Import::If,
        limits: "Unless its condition is known at pack time, both branches give the same shapes",
    },
    Operator {
        name: "Loop",
        import: Import::Loop,
        limits: "Its values keep their shapes, and are no sequences",
    },
    Operator { name: "Scan", import: Import::Scan, limits: "From opset 9 on" },
];

pub fn all() -> impl Iterator<Item = &'static Operator> {
    [
        attention::OPERATORS,
        blocks::OPERATORS,
        CONTROL,
        group_query::OPERATORS,
        rotary::OPERATORS,
        fft::OPERATORS,
        fused::OPERATORS,
        fused_attention::OPERATORS,
        grid_sample::OPERATORS,
        random::OPERATORS,
        select::OPERATORS,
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
