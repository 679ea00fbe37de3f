//! Copying a graph while changing it, which is how every pass works.

use std::collections::{BTreeMap, BTreeSet};

use super::{Graph, Id, Node, State, TensorType};
use crate::error::{Result, Within};

/// Copying a node takes about as long as computing this many bytes.
const NODE_COST: u64 = 512;

impl Graph {
    /// The nodes that `roots` depend on, and the roots, in order.
    pub fn ancestry(&self, roots: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(&self[id].inputs);
            }
        }
        found
    }

    /// What a run must compute: the outputs, the next states, and the sizes that depend on data.
    pub fn results(&self) -> impl Iterator<Item = Id> {
        let outputs = self.outputs.iter().map(|(_, id)| *id);
        outputs
            .chain(self.states.iter().map(|state| state.next))
            .chain(self.measures.iter().copied())
    }

    /// A graph that computes only `id`, which must not depend on an input.
    pub fn extract(&self, id: Id) -> Result<Self> {
        self.allowance.spend(NODE_COST)?;
        let mut part = Self { allowance: self.allowance.clone(), ..Self::default() };
        let mut copies = BTreeMap::new();
        for old in self.ancestry([id]) {
            self.allowance.spend(NODE_COST + self[old].name.len() as u64)?;
            let inputs = self[old].inputs.iter().map(|input| copies[input]).collect();
            copies.insert(old, part.insert(Node { inputs, ..self[old].clone() })?);
        }
        part.outputs.push((self[id].name.clone(), copies[&id]));
        Ok(part)
    }

    /// Adds a node as it is, name included.
    pub fn insert(&mut self, node: Node) -> Result<Id> {
        let Node { op, inputs, element, shape, quantization, name, .. } = node;
        self.label = name;
        self.add_typed(op, &inputs, TensorType { element, shape, quantization })
    }

    /// Copies the nodes that are in use, in order. `rule` sees each one, with inputs that are
    /// already in the copy, and may build something else to take its place.
    pub fn rewrite(
        &self,
        mut rule: impl FnMut(&mut Self, &Node) -> Result<Option<Id>>,
    ) -> Result<Self> {
        self.rewrite_beside(|copy, node, _| rule(copy, node))
    }

    /// [`rewrite`](Self::rewrite), where `rule` also sees each node as it is in this graph.
    pub fn rewrite_beside(
        &self,
        mut rule: impl FnMut(&mut Self, &Node, &Node) -> Result<Option<Id>>,
    ) -> Result<Self> {
        self.rewrite_by_id(|copy, node, old| rule(copy, node, &self[old]))
    }

    /// [`rewrite`](Self::rewrite), where `rule` is also told each node's id in this graph.
    pub fn rewrite_by_id(
        &self,
        mut rule: impl FnMut(&mut Self, &Node, Id) -> Result<Option<Id>>,
    ) -> Result<Self> {
        let currents = self.states.iter().map(|state| state.current);
        let live = self.ancestry(self.results().chain(self.inputs.iter().copied()).chain(currents));
        let mut uses = vec![0; self.nodes.len()];
        let inputs = live.iter().flat_map(|&id| self[id].inputs.iter().copied());
        inputs.chain(self.results()).for_each(|id| uses[id.0] += 1);

        let (requirements, annotations) = (self.requirements.clone(), self.annotations.clone());
        let mut copy = Self {
            requirements,
            annotations,
            context: self.context.clone(),
            float_reasons: self.float_reasons.clone(),
            code_names: self.code_names.clone(),
            allowance: self.allowance.clone(),
            data_bounds: self.data_bounds.clone(),
            ..Self::default()
        };
        let mut copies = BTreeMap::new();
        for old in live {
            let inputs = self[old].inputs.iter().map(|input| copies[input]).collect();
            let node = Node { inputs, uses: uses[old.0], ..self[old].clone() };
            copy.label = node.name.clone();
            let (value, since) = (node.value.clone(), copy.next_id());
            let replacement =
                rule(&mut copy, &node, old).within(format_args!("node '{}'", node.name))?;
            let new = match replacement {
                Some(replacement) => replacement,
                None => copy.insert(node)?,
            };
            copy.nodes[new.0].uses += uses[old.0];
            if let Some(value) = value {
                copy.name_value(new, value, since);
            }
            copies.insert(old, new);
        }

        copy.measures = self.measures.iter().map(|id| copies[id]).collect();
        copy.inputs = self.inputs.iter().map(|id| copies[id]).collect();
        copy.outputs = self.outputs.iter().map(|(name, id)| (name.clone(), copies[id])).collect();
        let state = |state: &State| State {
            current: copies[&state.current],
            next: copies[&state.next],
            initial: state.initial.clone(),
        };
        copy.states = self.states.iter().map(state).collect();
        Ok(copy)
    }

    /// The node, if only one other uses it, so that the two can become one.
    pub fn exclusive(&self, id: Id) -> Option<&Node> {
        Some(&self[id]).filter(|node| node.uses <= 1)
    }
}
