//! Nodes that together are a function of each element of one tensor.

use std::collections::{BTreeMap, BTreeSet};

use qmote_format::DType::F32;

use super::{Role, Roles, finite};
use crate::error::{Result, error};
use crate::fold;
use crate::graph::{Graph, Id, Tensor};

impl Roles<'_> {
    /// What `id` is a function of, if not only of itself.
    pub(super) fn source(&self, id: Id) -> Id {
        if let Some(&Role::Function(source)) = self.of(id) { source } else { id }
    }

    /// Whether it is only a step within a longer function.
    pub fn is_within(&self, id: Id) -> bool {
        let (Some(&Role::Function(source) | &Role::Affine(source, _)), false) =
            (self.of(id), self.is_result(id))
        else {
            return false;
        };
        let goes_on = |&reader: &Id| matches!(self.of(reader), Some(&Role::Function(it) | &Role::Affine(it, _)) if it == source);
        self.readers(id).iter().all(goes_on)
    }

    /// The function through which alone `source` is read.
    pub fn only_function(&self, source: Id) -> Option<Id> {
        let role = Role::Function(source);
        let mut ends = self.roles.iter().filter(|&(&id, it)| *it == role && !self.is_within(id));
        let is_all = !self.is_result(source)
            && self.readers(source).iter().all(|&it| self.of(it) == Some(&role));
        is_all.then(|| ends.next().filter(|_| ends.next().is_none()).map(|(&id, _)| id))?
    }

    /// What the function `id` makes of these values of its source.
    pub fn evaluate(&self, id: Id, values: &[f32]) -> Result<Vec<f32>> {
        let (mut part, source) = (Graph::default(), self.source(id));
        let (mut members, mut pending) = (BTreeSet::new(), vec![id]);
        while let Some(next) = pending.pop() {
            if next != source && members.insert(next) {
                pending.extend(
                    self.graph[next].inputs.iter().filter(|_| !self.graph[next].is_constant),
                );
            }
        }
        let mut copies = BTreeMap::from([(source, part.constant(Tensor::vector(values))?)]);
        for member in members {
            let node = &self.graph[member];
            let copy = match finite(self.graph, member) {
                Some(values) => part.scalar(values[0])?,
                None => {
                    let inputs = Vec::from_iter(node.inputs.iter().map(|input| copies[input]));
                    part.add(node.op.clone(), &inputs, F32, vec![values.len().into()])?
                }
            };
            copies.insert(member, copy);
        }
        fold::values(&mut part, copies[&id])?.ok_or_else(|| error!("its table cannot be computed"))
    }
}
