//! Which nodes some values need, and in what order.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::proto::{Graph, Node};
use crate::error::{Result, ensure};

pub struct Needed<'a> {
    /// Each after those that it reads, and otherwise in the file's order.
    pub nodes: Vec<&'a Node>,
    /// Every name that is wanted or read.
    pub names: HashSet<&'a str>,
}

/// The names that a node reads, through its subgraphs too.
fn reads<'a>(node: &'a Node, names: &mut Vec<&'a str>) {
    names.extend(node.inputs.iter().map(String::as_str).filter(|name| !name.is_empty()));
    for graph in node.attributes.iter().filter_map(|attribute| attribute.graph.as_ref()) {
        let mut inner: Vec<&str> = graph.outputs.iter().map(|value| value.name.as_str()).collect();
        graph.nodes.iter().for_each(|node| reads(node, &mut inner));
        // A subgraph's own names hide those of the graph around it.
        let own: HashSet<&str> = (graph.inputs.iter().map(|value| &value.name))
            .chain(graph.initializers.iter().map(|tensor| &tensor.name))
            .chain(graph.nodes.iter().flat_map(|node| &node.outputs))
            .map(String::as_str)
            .collect();
        names.extend(inner.into_iter().filter(|name| !own.contains(name)));
    }
}

pub fn needed<'a>(graph: &'a Graph, wanted: &[&'a str]) -> Result<Needed<'a>> {
    let mut makers = HashMap::new();
    for (index, node) in graph.nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            ensure!(
                makers.insert(name.as_str(), index).is_none(),
                "two nodes make the value '{name}'"
            );
        }
    }

    // For each needed node, how many values it waits for and which nodes wait for it.
    let (mut waits, mut waiting) = (HashMap::new(), HashMap::<usize, Vec<usize>>::new());
    let (mut names, mut pending) = (HashSet::new(), wanted.to_vec());
    while let Some(name) = pending.pop() {
        names.insert(name);
        let Some(&index) = makers.get(name).filter(|index| !waits.contains_key(*index)) else {
            continue;
        };
        let first = pending.len();
        reads(&graph.nodes[index], &mut pending);
        let sources: Vec<usize> =
            pending[first..].iter().filter_map(|name| makers.get(name)).copied().collect();
        sources.iter().for_each(|&source| waiting.entry(source).or_default().push(index));
        waits.insert(index, sources.len());
    }

    let mut ready: BTreeSet<usize> =
        waits.iter().filter(|(_, count)| **count == 0).map(|(index, _)| *index).collect();
    let mut nodes = Vec::new();
    while let Some(index) = ready.pop_first() {
        nodes.push(&graph.nodes[index]);
        for reader in waiting.remove(&index).unwrap_or_default() {
            if *waits.entry(reader).and_modify(|count| *count -= 1).or_default() == 0 {
                ready.insert(reader);
            }
        }
    }
    ensure!(nodes.len() == waits.len(), "its nodes form a cycle");
    Ok(Needed { nodes, names })
}
