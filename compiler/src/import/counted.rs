//! How often a loop runs, as far as its condition tells before the run.

use qmote_format::DType::{Bool, I32, I64};

use super::symbolic;
use crate::error::Result;
use crate::graph::{Binary, Dim, Graph, Id, Op, volume};

/// No condition is a longer chain of nodes than this.
const DEEPEST: usize = 8;
/// Exporters write a number far above this for a loop without a count.
const MOST_TRIPS: usize = 1 << 24;

pub struct Count {
    /// The most iterations, if the condition says.
    pub trips: Option<Dim>,
    /// Whether nothing else ends the loop.
    pub is_exact: bool,
}

/// Of a condition that is asked before each iteration.
pub fn count(graph: &mut Graph, condition: Id, iteration: Id) -> Result<Count> {
    of(graph, condition, iteration, DEEPEST)
}

fn of(graph: &mut Graph, condition: Id, iteration: Id, depth: usize) -> Result<Count> {
    let unknown = Count { trips: None, is_exact: false };
    if let Some([holds]) = symbolic::elements(graph, condition)?.as_deref()
        && holds.is(1)
    {
        return Ok(Count { trips: None, is_exact: true });
    }
    let node = graph[condition].clone();
    let Some(depth) = depth
        .checked_sub(1)
        .filter(|_| matches!(node.element, Bool | I32 | I64) && volume(&node.shape).is(1))
    else {
        return Ok(unknown);
    };
    Ok(match node.op {
        Op::Cast | Op::Reshape => of(graph, node.inputs[0], iteration, depth)?,
        Op::Binary(Binary::Min) => {
            let (a, b) = (
                of(graph, node.inputs[0], iteration, depth)?,
                of(graph, node.inputs[1], iteration, depth)?,
            );
            let trips = a.trips.into_iter().chain(b.trips).reduce(|a, b| graph.least(&a, &b));
            Count { trips, is_exact: a.is_exact && b.is_exact }
        }
        Op::Binary(operation @ (Binary::Less | Binary::LessOrEqual)) => {
            let (start, end) =
                (offset(graph, node.inputs[0], iteration, depth)?, scalar(graph, node.inputs[1])?);
            let distance = start
                .zip(end)
                .map(|(start, end)| end - start + i32::from(operation != Binary::Less));
            let trips = distance
                .map(|it| graph.most(&it, &0.into()))
                .filter(|it| it.largest() <= MOST_TRIPS);
            Count { is_exact: trips.is_some(), trips }
        }
        _ => unknown,
    })
}

fn scalar(graph: &mut Graph, id: Id) -> Result<Option<Dim>> {
    Ok(symbolic::elements(graph, id)?.and_then(|mut only| only.pop()))
}

/// What `id` is above the number of the iteration, if that does not depend on data.
fn offset(graph: &mut Graph, id: Id, iteration: Id, depth: usize) -> Result<Option<Dim>> {
    let node = graph[id].clone();
    let Some(depth) = depth.checked_sub(1).filter(|_| matches!(node.element, I32 | I64)) else {
        return Ok(None);
    };
    Ok(match node.op {
        Op::Iteration => (id == iteration).then(Dim::default),
        Op::Cast | Op::Reshape => offset(graph, node.inputs[0], iteration, depth)?,
        Op::Binary(Binary::Add) => offset(graph, node.inputs[0], iteration, depth)?
            .zip(scalar(graph, node.inputs[1])?)
            .map(|(a, b)| a + b),
        _ => None,
    })
}

impl Count {
    /// The most iterations, and whether that is a bound of the user's.
    pub fn or_bound(&self, graph: &Graph) -> (Dim, bool) {
        (self.trips.clone().unwrap_or_else(|| graph.loop_bound()), self.trips.is_none())
    }

    pub fn needs_condition(&self) -> bool {
        !self.is_exact || self.trips.is_none()
    }
}
