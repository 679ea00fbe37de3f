//! Float GEMMs.

use super::{Node, Operator, Outputs, one, operator};
use crate::error::ensure;
use crate::graph::{Binary, Graph};

pub const OPERATORS: &[Operator] = &[
    operator("MatMul", |graph, node| one(graph.matmul(node.input(0)?, node.input(1)?)))
        .limits("f32, f16 and i32"),
    operator("Gemm", gemm).limits("f32 and f16"),
];

fn gemm(graph: &mut Graph, node: &Node) -> Outputs {
    let mut sides = [node.input(0)?, node.input(1)?];
    for (side, name) in sides.iter_mut().zip(["transA", "transB"]) {
        ensure!(graph.rank(*side) == 2, "it takes matrices, not {:?}", graph[*side].shape);
        if node.flag(name, false)? {
            *side = graph.swap_axes(*side, 0, 1)?;
        }
    }
    let (alpha, beta) = (node.float("alpha")?.unwrap_or(1.0), node.float("beta")?.unwrap_or(1.0));
    let addend = node.optional(2).filter(|_| beta != 0.0);
    one(graph.in_f32([sides[0], sides[1], addend.unwrap_or(sides[0])], |graph, [a, b, c]| {
        let product = graph.matmul(a, b)?;
        let product = graph.scaled(product, alpha)?;
        if addend.is_none() {
            return Ok(product);
        }
        let c = graph.scaled(c, beta)?;
        graph.binary(Binary::Add, product, c)
    }))
}
