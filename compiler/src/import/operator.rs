//! An entry in an importer's list of operators.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::graph::Id;

/// An operator that qmote imports, by an `I` of its format.
pub struct Operator<I> {
    /// In ONNX with its domain, unless that is the default one.
    pub name: &'static str,
    pub import: I,
    /// What of its specification is refused or differs, for the manual.
    pub limits: &'static str,
}

impl<I: Copy> Operator<I> {
    pub const fn limits(self, limits: &'static str) -> Self {
        Self { limits, ..self }
    }
}

/// The limits of each operator, by name.
pub type Table = BTreeMap<&'static str, &'static str>;

pub fn table<I: 'static>(operators: impl Iterator<Item = &'static Operator<I>>) -> Table {
    operators.map(|operator| (operator.name, operator.limits)).collect()
}

pub type Outputs = Result<Vec<Id>>;

/// The outputs of an operator that has one.
pub fn one(output: Result<Id>) -> Outputs {
    Ok(vec![output?])
}
