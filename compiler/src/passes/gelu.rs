//! Finds GELU as exporters spell it out, with its factors in any order and grouping.
//!
//! ```text
//! 0.5 · x · (1 + Erf(x / √2))                        =>   Gelu(x)
//! 0.5 · x · (1 + Tanh(√(2/π) · (x + 0.044715 · x³)))   =>   GeluTanh(x)
//! ```

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use qmote_format::DType::F32;
use qmote_kernels::functions::FunctionId;

use super::matching::{argument, either, operands, scalar};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let found =
        find(graph, node).filter(|&(_, x)| graph[x].shape == node.shape && node.element == F32);
    found.map(|(function, x)| graph.unary(function, x)).transpose()
}

fn find(graph: &Graph, node: &Node) -> Option<(FunctionId, Id)> {
    let [a, b] = operands(node, Binary::Mul)?;
    let whole = Term::of(graph, a, 3).times(Term::of(graph, b, 3));
    let &[a, b] = &whole.factors[..] else { return None };
    [(a, b), (b, a)].into_iter().filter(|_| close(whole.coefficient, 0.5)).find_map(|(x, gate)| {
        let gate = either(graph.exclusive(gate)?, Binary::Add, |gate, one| {
            graph.exclusive(gate).filter(|_| scalar(graph, one) == Some(1.0))
        })?;
        if let Some(scaled) = argument(gate, FunctionId::Erf) {
            return Term::of(graph, scaled, 2)
                .is(FRAC_1_SQRT_2, &[x])
                .then_some((FunctionId::Gelu, x));
        }
        let outer = Term::of(graph, argument(gate, FunctionId::Tanh)?, 2);
        let sum = *outer.factors.first()?;
        either(&graph[sum], Binary::Add, |linear, cubic| {
            let cubic = Term::of(graph, cubic, 3).is(0.044_715, &[x; 3]);
            let matches = linear == x && cubic && outer.is(FRAC_2_PI.sqrt(), &[sum]);
            matches.then_some((FunctionId::GeluTanh, x))
        })
    })
}

/// Exporters round their constants in the last place or two.
fn close(value: f32, expected: f32) -> bool {
    (value / expected - 1.0).abs() < 1e-6
}

/// A constant times some tensors.
struct Term {
    coefficient: f32,
    factors: Vec<Id>,
}

impl Term {
    /// Takes `id` apart, at most `depth` operations deep. What has other users stays whole.
    fn of(graph: &Graph, id: Id, depth: usize) -> Self {
        let parts = |operation| operands(graph.exclusive(id).filter(|_| depth > 0)?, operation);
        if let Some(coefficient) = scalar(graph, id) {
            Self { coefficient, factors: Vec::new() }
        } else if let Some([a, b]) = parts(Binary::Mul) {
            Self::of(graph, a, depth - 1).times(Self::of(graph, b, depth - 1))
        } else if let Some([a, b]) = parts(Binary::Div)
            && let Some(divisor) = scalar(graph, b)
        {
            Self::of(graph, a, depth - 1)
                .times(Self { coefficient: 1.0 / divisor, factors: Vec::new() })
        } else {
            Self { coefficient: 1.0, factors: vec![id] }
        }
    }

    fn times(self, other: Self) -> Self {
        let factors = [self.factors, other.factors].concat();
        Self { coefficient: self.coefficient * other.coefficient, factors }
    }

    fn is(&self, coefficient: f32, factors: &[Id]) -> bool {
        close(self.coefficient, coefficient) && self.factors == factors
    }
}
