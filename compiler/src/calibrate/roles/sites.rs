//! Which tensors need a range, and where that is measured.

use std::collections::BTreeSet;

use super::{Role, Roles};
use crate::graph::{Bounds, Id, Kind, Op, State, UNBOUNDED};

/// Where a tensor's range is measured, and what it may be clamped to on the way there.
#[derive(Clone, Copy)]
pub struct Site {
    pub id: Id,
    pub bounds: Bounds,
}

impl Roles<'_> {
    /// The tensors that only float outputs and nodes in float need, directly or element by element.
    /// Quantizing those would gain nothing.
    pub fn tails(&self, is_in_float: impl Fn(Id) -> bool) -> BTreeSet<Id> {
        let mut tails = BTreeSet::new();
        for &id in self.tensors.iter().rev() {
            let takes_floats = |&reader: &Id| match self.of(reader) {
                None => true,
                Some(Role::Layer(_)) => is_in_float(reader),
                Some(Role::Merge(_) | Role::Pair(Kind::MatMul)) => false,
                Some(_) => tails.contains(&reader),
            };
            let is_output = self.graph.outputs.iter().any(|output| output.1 == id);
            let feeds = |state: &State| {
                state.next == id
                    && self.readers(state.current).iter().any(|&it| self.of(it).is_some())
            };
            if self.readers(id).iter().all(takes_floats)
                && (self.gives_floats || !is_output)
                && !self.graph.states.iter().any(feeds)
            {
                tails.insert(id);
            }
        }
        tails
    }

    pub fn is_tail(&self, id: Id) -> bool {
        self.tails.contains(&id)
    }

    /// A tensor takes the range of what it becomes by clamps, moves and concatenations alone.
    pub fn site(&self, id: Id) -> Site {
        let mut site = Site { id, bounds: UNBOUNDED };
        while let Some(reader) = self.only_reader(site.id) {
            match self.of(reader) {
                Some(&Role::Clip([low, high])) => {
                    site.bounds = site.bounds.map(|end| end.max(low).min(high));
                }
                Some(Role::Move)
                    if !matches!(self.graph[reader].op, Op::Resize(_) | Op::Gather { .. }) => {}
                Some(Role::Concat) if !self.is_tail(reader) => {}
                _ => break,
            }
            site.id = reader;
        }
        site
    }

    /// Every place where a range is needed.
    pub fn sites(&self) -> BTreeSet<Id> {
        let is_needed = |&&id: &&Id| {
            let is_read = self.readers(id).iter().any(|&it| self.of(it).is_some());
            !self.is_within(id)
                && (self.of(id).is_some()
                    || is_read
                    || self.is_result(id)
                    || self.graph[id].op == Op::Input)
        };
        self.tensors.iter().filter(is_needed).map(|&id| self.site(id).id).collect()
    }
}
