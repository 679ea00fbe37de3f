//! Finds a loop whose body is the cell of an LSTM or a GRU, as Keras 3 writes those.
//!
//! ```text
//! Loop { x = Gather(sequence, iteration);  h, c = cell(x, h, c) }
//!     =>   Linear(sequence) ── Recurrent
//! ```
//!
//! A cell with other activations, or with a mask, stays a loop.

mod cell;
mod terms;

use qmote_format::DType::F32;

use self::terms::Step;
use crate::error::Result;
use crate::graph::{Cell, Graph, Id, Node, Op, volume};

pub fn find(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::Final(index) = node.op else { return Ok(None) };
    let whole = graph[node.inputs[0]].clone();
    let Op::Loop(op) = &whole.op else { return Ok(None) };
    let (iteration, [firsts, nexts, _]) = (whole.inputs[0], op.parts(&whole));
    let steps = (0..nexts.len())
        .filter(|&at| graph[firsts[at]].element == F32 && graph.rank(firsts[at]) == 2);
    let found = steps.filter(|_| !op.has_condition).find_map(|hidden| {
        cell::find(&Step { graph, iteration, hidden, shape: &graph[firsts[hidden]].shape }, nexts)
    });
    let Some(found) = found else { return Ok(None) };
    let sequence = found.sequence;
    if !op.trips.never_exceeds(&graph[sequence].shape[0]) {
        return Ok(None);
    }

    // Which result this is: a state, or else the hidden state of each step.
    let (value, hidden) =
        (whole.inputs[1 + op.carried + index], graph.unshaped(nexts[found.states[0]]));
    let state =
        found.states.iter().position(|&at| graph.unshaped(nexts[at]) == graph.unshaped(value));
    let state = match (index < op.carried, state) {
        (false, Some(0)) => None,
        (true, Some(state)) => Some(state),
        (true, None)
            if lists(graph, value, hidden, (iteration, index))
                && node.shape.first() == Some(&op.trips) =>
        {
            None
        }
        _ => return Ok(None),
    };
    let sequence = graph.slice(sequence, 0, 0, &op.trips)?;
    let Some((gates, recurrence)) = found.build(graph, sequence)? else { return Ok(None) };
    if state.is_some() && !found.states.contains(&index) {
        graph.require_at_most(&1.into(), &op.trips, || format!("{} >= 1 time steps", op.trips))?;
    }
    let first = Vec::from_iter(found.states.iter().map(|&at| firsts[at]));
    let first = if recurrence.cell == Cell::Lstm { graph.concat(&first, 0)? } else { first[0] };
    let [all, last] = graph.recur(recurrence, [gates, first], None)?;
    let result = state.map_or(Ok(all), |state| graph.slice(last, 0, state, 1))?;
    graph.reshape(result, node.shape.clone()).map(Some)
}

/// Whether `next` is this carried list with `item` at the index of the iteration.
fn lists(graph: &Graph, next: Id, item: Id, (iteration, index): (Id, usize)) -> bool {
    let scatter = &graph[graph.unshaped(next)];
    let (Op::Scatter(None), &[list, at, row]) = (&scatter.op, &scatter.inputs[..]) else {
        return false;
    };
    let list = &graph[graph.unshaped(list)];
    let fits = scatter.shape[1] == volume(&graph[item].shape) && graph.unshaped(row) == item;
    fits && list.op == Op::Carried(index)
        && list.inputs == [iteration]
        && terms::uncast(graph, at) == iteration
}
