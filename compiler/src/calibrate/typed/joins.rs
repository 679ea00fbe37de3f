//! The nodes that have several tensors for inputs.

use std::collections::BTreeSet;

use qmote_format::DType::{self, I8, I16};
use qmote_format::instructions::QOperation;

use super::{Builder, Codes, made};
use crate::calibrate::ranges::extremes;
use crate::calibrate::roles::{Role, finite};
use crate::error::{Result, decline_unless};
use crate::graph::quantized::QTensor;
use crate::graph::{Graph, Id, Kind, Node, UNBOUNDED};

/// A term that is this many times as large as the other is a mask, beside which that would be lost.
const MASK: f32 = 1000.0;

impl Builder<'_> {
    /// Whether a node with several inputs has none in integers, or would quantize floats for nothing.
    pub(super) fn stays_in_float(&self, id: Id) -> bool {
        let computed = || self.old[id].inputs.iter().filter(|&&it| !self.old[it].is_constant);
        let has_floats = computed().any(|it| !self.codes.contains_key(it));
        !computed().any(|it| self.codes.contains_key(it))
            || self.tails.contains(&id) && (has_floats || self.roles.of(id) == Some(&Role::Concat))
    }

    /// The type in which a node with several inputs works.
    fn common_element(&self, id: Id) -> DType {
        let is_wide = |it: &Id| self.codes.get(it).is_some_and(|it| it.element == I16);
        if self.precise.contains(&id) && self.old[id].inputs.iter().any(is_wide) { I16 } else { I8 }
    }

    pub(super) fn concat(&mut self, graph: &mut Graph, node: &Node, id: Id) -> Result<Codes> {
        let (parts, element) = (&self.old[id].inputs, self.common_element(id));
        let is_zeros =
            |&it: &Id| finite(self.old, it).is_some_and(|values| extremes(&values) == [0.0; 2]);
        let others = BTreeSet::from_iter(parts.iter().copied().filter(|it| !is_zeros(it)));
        let by = match others.first().filter(|_| others.len() == 1) {
            Some(&padded) => self.input(graph, padded, element)?.tensor.quantization(),
            None => self.goal(id, element)?.by,
        };
        let parts = parts
            .iter()
            .map(|&part| self.conformed(graph, part, by, element))
            .collect::<Result<Vec<_>>>()?;
        let bounds =
            parts.iter().map(|it| it.bounds).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        let inputs = parts.iter().map(|it| it.tensor.id).collect();
        let joined = graph.insert(Node { inputs, element, ..node.clone() })?;
        Ok(Codes { tensor: QTensor::new(joined, by), element, bounds: bounds.unwrap_or(UNBOUNDED) })
    }

    pub(super) fn pair(&mut self, graph: &mut Graph, id: Id, kind: &Kind) -> Result<Codes> {
        let (sides, element) = (&self.old[id].inputs, self.common_element(id));
        let mut goal = self.goal(id, element)?;
        let [a, b] = [self.input(graph, sides[0], element)?, self.input(graph, sides[1], element)?];
        let (mut inputs, scales) = ([a.tensor, b.tensor], [a.tensor.scale, b.tensor.scale]);
        match kind {
            Kind::MatMul => {
                return Ok(made(graph.static_matmul(inputs, None, goal)?, goal, element));
            }
            Kind::Add | Kind::Binary(QOperation::Sub) => {
                let (fine, coarse) = (scales[0].min(scales[1]), scales[0].max(scales[1]));
                decline_unless!(
                    coarse < MASK * fine
                        || coarse * if element == I8 { 255.0 } else { 32767.0 } < MASK,
                    "it adds a mask, which would leave no steps for the rest"
                );
            }
            // These compare the integers as they are.
            Kind::Binary(QOperation::Min | QOperation::Max) => {
                for (input, &side) in inputs.iter_mut().zip(sides) {
                    *input = self.conformed(graph, side, goal.by, element)?.tensor;
                }
                goal.bounds = UNBOUNDED;
            }
            _ => {}
        }
        Ok(made(graph.static_each(kind.clone(), inputs, goal)?, goal, element))
    }
}
