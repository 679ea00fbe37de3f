//! What each node of a float graph can become in integers, and which tensors share a range.

mod find;
mod functions;
mod sites;

use std::collections::{BTreeMap, BTreeSet};

use qmote_format::DType::F32;

use crate::fold;
use crate::graph::{Bounds, Form, Graph, Id, Kind, Op};

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// With constant weights.
    Layer(Form),
    /// It moves, picks or blends the elements of its first input, which keep their quantization.
    Move,
    Concat,
    /// A clamp that the node before it can do.
    Clip(Bounds),
    /// Of each element of this one tensor, however many nodes lie between.
    Function(Id),
    /// This tensor, times a factor and plus a term for each column.
    Affine(Id, Vec<[f32; 2]>),
    /// Of two tensors, of which one may be constant.
    Pair(Kind),
    /// A sum or a mean.
    Merge(Kind),
    Softmax,
}

pub struct Roles<'a> {
    pub graph: &'a Graph,
    roles: BTreeMap<Id, Role>,
    readers: BTreeMap<Id, Vec<Id>>,
    /// The floats that a run computes once, so not in a loop.
    pub tensors: BTreeSet<Id>,
    /// Those of them that only the outputs or nodes in float need.
    tails: BTreeSet<Id>,
    gives_floats: bool,
}

impl<'a> Roles<'a> {
    /// `gives_floats` says whether the outputs stay floats.
    pub fn new(graph: &'a Graph, gives_floats: bool) -> Self {
        let (roles, readers, tensors, tails) = Default::default();
        let mut this = Self { graph, roles, readers, tensors, tails, gives_floats };
        let live = graph.ancestry(graph.results().chain(graph.inputs.iter().copied()));
        for &id in &live {
            for input in BTreeSet::from_iter(&graph[id].inputs) {
                this.readers.entry(*input).or_default().push(id);
            }
        }
        let mut open_loops = 0_usize;
        for &id in &live {
            let node = &graph[id];
            open_loops += usize::from(node.op == Op::Iteration);
            open_loops -= usize::from(matches!(node.op, Op::Loop(_)));
            if open_loops == 0 && node.element == F32 && !node.is_constant && node.bytes() > 0 {
                this.tensors.insert(id);
                let role = this.find(node);
                this.roles.extend(role.map(|role| (id, role)));
            }
        }
        this.tails = this.tails(|_| false);
        this
    }

    /// `None` for a node that has no form in integers.
    pub fn of(&self, id: Id) -> Option<&Role> {
        self.roles.get(&id)
    }

    pub fn layers(&self) -> impl Iterator<Item = (Id, &Form)> {
        self.roles.iter().filter_map(|(&id, role)| {
            if let Role::Layer(form) = role { Some((id, form)) } else { None }
        })
    }

    pub fn readers(&self, id: Id) -> &[Id] {
        self.readers.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn is_result(&self, id: Id) -> bool {
        self.graph.results().any(|result| result == id)
    }

    /// The one node that needs it.
    pub fn only_reader(&self, id: Id) -> Option<Id> {
        if let &[only] = self.readers(id) {
            Some(only).filter(|_| !self.is_result(id))
        } else {
            None
        }
    }
}

/// The elements of a constant, if there are some and all are finite floats.
pub fn finite(graph: &Graph, id: Id) -> Option<Vec<f32>> {
    let values =
        graph[id].is_constant.then(|| fold::peek(graph, id).ok().flatten())??.values::<f32>()?;
    (!values.is_empty() && values.iter().all(|it| it.is_finite())).then_some(values)
}
