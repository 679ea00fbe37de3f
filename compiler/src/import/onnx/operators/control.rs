//! Control flow, which is settled at pack time.

use super::{Import, Node, Operator, proto};
use crate::error::{Result, bail};
use crate::graph::Graph;

pub const OPERATORS: &[Operator] = &[Operator {
    name: "If",
    import: Import::Branch(branch),
    limits: "The condition must be known at pack time",
}];

fn branch<'a>(graph: &mut Graph, node: &Node<'a>) -> Result<&'a proto::Graph> {
    let (then, otherwise) = (node.graph("then_branch")?, node.graph("else_branch")?);
    match node.integers(graph, 0)?.as_deref() {
        Some([0]) => Ok(otherwise),
        Some([_]) => Ok(then),
        _ => bail!("its condition must be one boolean"),
    }
}
