//! The importer of each TFLite operator, by family.
//!
//! The numbers in `options.get(..)` are those of the fields in the schema's table of options.

mod binary;
mod blocks;
mod detection;
mod fft;
mod front_end;
mod gemm;
mod layout;
mod logic;
mod pieces;
mod recurrent;
mod reduction;
mod resize;
mod select;
mod streams;
mod svdf;
mod unary;
mod window;

use super::node::Node;
use super::options::OptionsOf;
use super::schema;
use crate::graph::Graph;
use crate::import::operator::{self, Outputs, one};

const NOT_IN_INT8: &str = "Not on quantized values";

#[derive(Clone, Copy)]
pub enum Import {
    /// Builds an operator's outputs.
    Plain(fn(&mut Graph, &Node) -> Outputs),
    /// These two call subgraphs.
    While,
    If,
    /// These four concern variables.
    CallOnce,
    Handle,
    Read,
    Assign,
}

pub type Operator = operator::Operator<Import>;

const fn operator(name: &'static str, import: fn(&mut Graph, &Node) -> Outputs) -> Operator {
    Operator { name, import: Import::Plain(import), limits: "" }
}

const SPECIAL: &[Operator] = &[
    Operator {
        name: "WHILE",
        import: Import::While,
        limits: "Its values keep their shapes; no variables within it",
    },
    Operator {
        name: "IF",
        import: Import::If,
        limits: "Both branches give the same shapes; no variables within them",
    },
    Operator { name: "CALL_ONCE", import: Import::CallOnce, limits: "It runs at pack time" },
    Operator { name: "VAR_HANDLE", import: Import::Handle, limits: "" },
    Operator { name: "READ_VARIABLE", import: Import::Read, limits: "" },
    Operator { name: "ASSIGN_VARIABLE", import: Import::Assign, limits: "Fixed shapes" },
];

pub fn all() -> impl Iterator<Item = &'static Operator> {
    [
        binary::OPERATORS,
        blocks::OPERATORS,
        layout::OPERATORS,
        logic::OPERATORS,
        pieces::OPERATORS,
        gemm::OPERATORS,
        recurrent::OPERATORS,
        reduction::OPERATORS,
        resize::OPERATORS,
        unary::OPERATORS,
        window::OPERATORS,
        detection::OPERATORS,
        select::OPERATORS,
        svdf::OPERATORS,
        fft::OPERATORS,
        front_end::OPERATORS,
        streams::OPERATORS,
        SPECIAL,
    ]
    .into_iter()
    .flatten()
}

pub fn find(operator: &schema::Operator) -> Option<Import> {
    let is_custom = |name: &str| name.starts_with("Signal") || name.starts_with("TFLite_");
    let found = all()
        .find(|known| known.name == operator.name && operator.is_custom == is_custom(known.name));
    found.map(|known| known.import)
}
