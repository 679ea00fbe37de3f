//! Repeats elements by a view, where constant indices take each one equally often.
//!
//! ```text
//! Gather(x, [0, 0, 1, 1, ..])   =>   View(x), with a stride of 0
//! ```

use crate::error::Result;
use crate::graph::{Graph, Id, Node, Op};

pub fn find(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let (&Op::Gather { axis }, &[x, indices]) = (&node.op, &node.inputs[..]) else {
        return Ok(None);
    };
    let indices = graph[indices].tensor().filter(|it| it.shape.len() == 1);
    let (Some(indices), Some(length @ 1..)) =
        (indices.and_then(|it| it.integers()), graph[x].shape[axis].fixed())
    else {
        return Ok(None);
    };
    let times = indices.len() / length;
    let repeats = (0..length as i64).flat_map(|index| std::iter::repeat_n(index, times));
    (times > 0 && repeats.eq(indices)).then(|| graph.upsample(x, axis, times)).transpose()
}
