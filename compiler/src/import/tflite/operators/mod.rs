//! The importer of each TFLite operator, by family.
//!
//! The numbers in `options.get(..)` are those of the fields in the schema's table of options.

mod binary;
mod blocks;
mod gemm;
mod layout;
mod logic;
mod pieces;
mod recurrent;
mod reduction;
mod resize;
mod unary;
mod window;

use super::node::Node;
use super::options::OptionsOf;
use super::schema;
use crate::graph::Graph;
use crate::import::operator::{self, Outputs, one};

const NOT_IN_INT8: &str = "Not in int8";

#[derive(Clone, Copy)]
pub enum Import {
    /// Builds an operator's outputs.
    Plain(fn(&mut Graph, &Node) -> Outputs),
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

const VARIABLES: &[Operator] = &[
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
        VARIABLES,
    ]
    .into_iter()
    .flatten()
}

pub fn find(operator: &schema::Operator) -> Option<Import> {
    let found = all().find(|known| known.name == operator.name && !operator.is_custom);
    found.map(|known| known.import)
}
