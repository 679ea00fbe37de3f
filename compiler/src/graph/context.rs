//! The tokens that a decoder keeps from run to run.

use qmote_format::DType::I64;

use super::{Binary, Dim, Graph, Id, Op, View};
use crate::error::Result;

#[derive(Clone, Debug, PartialEq)]
pub struct Context {
    /// The tokens of earlier runs. It is measured, and its bound is the capacity.
    pub past: Dim,
    /// Those of this one.
    pub tokens: Dim,
}

impl Context {
    pub fn total(&self) -> Dim {
        &self.past + &self.tokens
    }

    /// Whether `slack`, which must not be negative, depends only on the numbers of tokens, and
    /// holds for a first token but not for a second.
    pub fn must_be_empty_for(&self, slack: &Dim) -> bool {
        let (past, tokens) = (self.past.variables(), self.tokens.variables());
        let after = |count: usize| slack.given(&|it| if past.contains(&it) { count } else { 1 });
        slack.variables().iter().all(|it| past.contains(it) || tokens.contains(it))
            && (after(0) >= 0 && after(1) < 0)
    }
}

/// Attention of queries over the keys and values of their own tokens, and those before them.
#[derive(Clone, Debug, PartialEq)]
pub struct Cached {
    /// Of the keys and values, which may be fewer than those of the queries.
    pub heads: usize,
    pub depth: usize,
    pub scale: f32,
    /// Of the queries, the new keys, the new values and perhaps a mask, as for `Attention`.
    pub views: Vec<View>,
    pub mask_replaces: bool,
    pub zeroes_nan: bool,
}

impl Graph {
    /// `first` and the numbers after it, as `i64[1, count]`.
    pub fn count_from(&mut self, first: &Dim, count: &Dim) -> Result<Id> {
        let (steps, first) =
            (self.count_up(count.clone(), I64)?, self.sizes(vec![first.clone()], Vec::new())?);
        self.binary(Binary::Add, steps, first).and_then(|it| self.unsqueeze(it, 0))
    }

    /// Whether `id` holds the positions of this run's tokens.
    pub fn is_positions(&self, mut id: Id) -> bool {
        while matches!(self[id].op, Op::Reshape | Op::Cast) {
            id = self[id].inputs[0];
        }
        let (Some(context), Op::Binary(Binary::Add), &[steps, first]) =
            (&self.context, &self[id].op, &self[id].inputs[..])
        else {
            return false;
        };
        (&self[steps].op, &self[steps].shape[..])
            == (&Op::Iota, std::slice::from_ref(&context.tokens))
            && self[first].op == Op::Sizes(vec![context.past.clone()])
    }
}
