//! `--context`: lets attention keep its keys and values in place, and read them there.
//!
//! ```text
//! past ──┐
//!        Concat ─┬─ copies for grouped heads ── Attention   =>   new keys and values ── Cached
//! new ───┘       └─ the next past
//! ```
//!
//! Exporters spell the copies in many ways, so the pass follows single elements back through them.
//! A past that anything else reads stays an ordinary state, which each run copies.

mod mask;
mod trace;

use std::collections::BTreeMap;

use qmote_format::DType::F32;

use self::trace::{Place, Sample};
use super::attention::operand;
use crate::error::Result;
use crate::graph::{
    Attention, Cached, Context, Dim, Graph, Id, Node, Op, State, View, inverse, permuted, volume,
};

pub fn keep_in_place(old: Graph) -> Result<Graph> {
    let Some(context) = old.context.clone() else { return Ok(old) };
    let caches = old.states.iter().filter_map(|state| Cache::new(&old, &context, state));
    let caches = BTreeMap::from_iter(caches.map(|cache| (cache.concat, cache)));
    let (mut copies, mut masks) = (BTreeMap::new(), mask::Masks::default());
    let mut graph = old.rewrite_by_id(|graph, node, id| {
        let replacement = match &node.op {
            Op::Attention(attention) => {
                let layer = Layer { old: &old, node: &old[id], attention, context: &context };
                let found = layer.cache(1, &caches).zip(layer.cache(2, &caches));
                let found = found.filter(|(keys, values)| keys.heads == values.heads);
                found
                    .map(|(keys, values)| layer.cached(graph, [keys, values], &copies, &mut masks))
                    .transpose()?
            }
            Op::Gather { axis: 0 } => within_capacity(graph, node, &context)?,
            _ => None,
        };
        let copy = replacement.map_or_else(|| graph.insert(node.clone()), Ok)?;
        copies.insert(id, copy);
        Ok(Some(copy))
    })?;
    drop_unread_states(&mut graph);
    graph.rewrite(|_, _| Ok(None))
}

/// A table of positions needs no more entries than the context has tokens.
fn within_capacity(graph: &mut Graph, node: &Node, context: &Context) -> Result<Option<Id>> {
    let ([table, positions], capacity) = ([node.inputs[0], node.inputs[1]], context.past.largest());
    if !graph[table].is_constant
        || !graph.is_positions(positions)
        || graph[table].shape[0].largest() <= capacity
    {
        return Ok(None);
    }
    let start = graph.slice(table, 0, 0, capacity)?;
    graph.gather(start, positions, 0).map(Some)
}

fn drop_unread_states(graph: &mut Graph) {
    let mut unread = std::mem::take(&mut graph.states);
    loop {
        let (live, count) = (graph.ancestry(graph.results()), unread.len());
        graph.states.extend(unread.extract_if(.., |state| live.contains(&state.current)));
        if unread.len() == count {
            return;
        }
    }
}

/// A state whose next value is itself with this run's tokens behind.
struct Cache {
    concat: Id,
    /// The axes of `concat`, with those of the heads first, then the tokens, then the elements.
    order: Vec<usize>,
    heads: usize,
    length: usize,
}

impl Cache {
    fn new(graph: &Graph, context: &Context, state: &State) -> Option<Self> {
        let ((concat, view), shape) = (graph.as_view(state.next), &graph[state.next].shape);
        let (Op::Concat { axis, parts }, &[past, _]) =
            (&graph[concat].op, &graph[concat].inputs[..])
        else {
            return None;
        };
        // The axes of the state, as the concatenation has them.
        let memory = view.memory_order(shape, &volume(&graph[concat].shape))?;
        let own = &graph[state.current].shape;
        let strides = permuted(&View::dense(own).stretched(own, own.len()).strides, &memory);
        let first = parts[0].view.clone().stretched(&permuted(own, &memory), own.len());
        let is_appended = past == state.current
            && graph[concat].shape == permuted(shape, &memory)
            && first == View { offset: 0.into(), strides }
            && (&parts[0].length, &parts[1].length) == (&context.past, &context.tokens);
        let mut order = inverse(&memory);
        order.retain(|it| it != axis);
        let length = graph[concat].shape[*order.last()?].fixed()?;
        let heads = volume(&permuted(&graph[concat].shape, &order[..order.len() - 1])).fixed()?;
        order.insert(order.len() - 1, *axis);
        (is_appended && heads * length > 0).then_some(Self { concat, order, heads, length })
    }

    /// Where an element of one head's token lies in the concatenation.
    fn place(
        &self,
        graph: &Graph,
        sample: &Sample,
        [head, token, at]: [usize; 3],
    ) -> Option<Place> {
        let shape = &graph[self.concat].shape;
        let view =
            View { offset: 0.into(), strides: permuted(&View::dense(shape).strides, &self.order) };
        let index = (head * sample.total() + token) * self.length + at;
        Some((self.concat, sample.position(&view, &permuted(shape, &self.order), index)?))
    }

    /// This run's part, as `[1, heads, tokens, length]`.
    fn new_part(&self, old: &Graph, graph: &mut Graph, copies: &BTreeMap<Id, Id>) -> Result<Id> {
        let Node { op: Op::Concat { axis, parts }, inputs, shape, .. } = &old[self.concat] else {
            unreachable!("a cache is a concatenation")
        };
        let (mut shape, tokens) = (shape.clone(), &parts[1].length);
        shape[*axis] = tokens.clone();
        let part = graph.view(copies[&inputs[1]], parts[1].view.clone(), shape)?;
        let part = graph.transpose(part, &self.order).and_then(|it| graph.cast(it, F32))?;
        graph.reshape(part, vec![1.into(), self.heads.into(), tokens.clone(), self.length.into()])
    }
}

/// An attention node of the graph before the pass.
struct Layer<'a> {
    old: &'a Graph,
    node: &'a Node,
    attention: &'a Attention,
    context: &'a Context,
}

impl Layer<'_> {
    /// The cache of which this input is all, with each head repeated for its group.
    fn cache<'c>(&self, input: usize, caches: &'c BTreeMap<Id, Cache>) -> Option<&'c Cache> {
        let (Self { old, node, attention, context }, view) = (self, &self.attention.views[input]);
        let (heads, length) =
            (node.shape[2].fixed()?, if input == 1 { &attention.depth } else { &node.shape[3] });
        let is_whole = node.shape[0].is(1)
            && node.shape[1] == context.tokens
            && attention.keys == context.total();
        let (shape, sample) =
            ([1.into(), heads.into(), context.total(), length.clone()], Sample::new(context));
        let origin = |[head, token, at]: [usize; 3], length: usize| {
            let index = (head * sample.total() + token) * length + at;
            sample.origin(old, (node.inputs[input], sample.position(view, &shape, index)?))
        };
        let cache = caches.get(&origin([0; 3], 1).filter(|_| is_whole)?.0)?;
        let group = Some(heads / cache.heads).filter(|it| it * cache.heads == heads && *it > 0)?;
        let elements = [0, 1.min(cache.length - 1), cache.length / 2, cache.length - 1];
        let agrees = |head: usize| {
            (0..sample.total()).flat_map(|token| elements.map(|at| (token, at))).all(
                |(token, at)| {
                    origin([head, token, at], cache.length)
                        == cache.place(old, &sample, [head / group, token, at])
                },
            )
        };
        (*length == Dim::from(cache.length) && (0..heads).all(agrees)).then_some(cache)
    }

    fn cached(
        &self,
        graph: &mut Graph,
        caches: [&Cache; 2],
        copies: &BTreeMap<Id, Id>,
        masks: &mut mask::Masks,
    ) -> Result<Id> {
        let Self { old, node, attention, context } = self;
        let mut operands = vec![(copies[&node.inputs[0]], attention.views[0].clone())];
        for cache in caches {
            let part = cache.new_part(old, graph, copies)?;
            operands.push(operand(graph, part));
        }
        if let Some(&mask) =
            node.inputs.get(3).filter(|&&mask| !masks.is_only_causal(old, mask, context))
        {
            operands.push((copies[&mask], attention.views[3].clone()));
        }
        let (inputs, views): (Vec<Id>, _) = operands.into_iter().unzip();
        let &&Attention { scale, mask_replaces, zeroes_nan, .. } = attention;
        let (heads, depth) = (caches[0].heads, caches[0].length);
        let op = Op::Cached(Cached { heads, depth, scale, views, mask_replaces, zeroes_nan });
        graph.add(op, &inputs, F32, node.shape.clone())
    }
}
