//! Replaces what does not depend on the inputs by its value.
//!
//! ```text
//! Transpose(constant)  =>  constant
//! ```

use crate::error::{Result, Within};
use crate::fold;
use crate::graph::{Graph, Id, Op};

/// A broadcast of more bytes than this is cheaper to redo than to store.
const LARGEST_BROADCAST: usize = 1024;

pub fn fold(mut graph: Graph) -> Result<Graph> {
    let live = graph.ancestry(graph.results());
    let users = live.into_iter().filter(|&id| !graph[id].is_constant);
    let mut used: Vec<Id> =
        users.flat_map(|id| graph[id].inputs.clone()).chain(graph.results()).collect();
    used.sort();
    for id in used {
        let node = &graph[id];
        let grows = matches!(node.op, Op::View(_))
            && node.bytes() > graph[node.inputs[0]].bytes().max(LARGEST_BROADCAST);
        let (id, name) = (if grows { node.inputs[0] } else { id }, node.name.clone());
        fold::value(&mut graph, id).within(format_args!("node '{name}'"))?;
    }
    graph.rewrite(|_, _| Ok(None))
}
