//! Finds what each input of a decoder is for, by where its values go. Names play no part.

use std::collections::{HashMap, HashSet, VecDeque};

use qmote_format::DType::{Bool, F16, F32, I32, I64};

use super::proto::{Graph, Node};
use crate::import::context::Role;
use crate::import::interface::{Declared, DeclaredDim};

/// These move the elements of their first input, or convert them.
const MOVES: &[&str] = &[
    "Identity",
    "Cast",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Slice",
    "Split",
    "Gather",
    "Tile",
];
/// These lie between positions and their angles, or their table.
const SCALES: &[&str] = &["Add", "Mul", "Div", "MatMul", "Einsum", "Concat"];

/// The nodes of a graph and of its branches, by the values that they read and make.
#[derive(Default)]
struct Flow<'a> {
    readers: HashMap<&'a str, Vec<(&'a Node, usize)>>,
    makers: HashMap<&'a str, &'a Node>,
    /// What an `If` calls the outputs of its branches.
    aliases: HashMap<&'a str, &'a str>,
    /// The first size of each constant.
    lengths: HashMap<&'a str, i64>,
}

impl<'a> Flow<'a> {
    fn add(&mut self, graph: &'a Graph) {
        let lengths =
            graph.initializers.iter().filter_map(|it| Some((&*it.name, *it.dims.first()?)));
        self.lengths.extend(lengths);
        for node in &graph.nodes {
            for (index, name) in node.inputs.iter().enumerate() {
                self.readers.entry(name).or_default().push((node, index));
            }
            self.makers.extend(node.outputs.iter().map(|name| (&**name, node)));
            let branches = node.attributes.iter().filter(|_| node.op_type == "If");
            for branch in branches.filter_map(|it| it.graph.as_ref()) {
                self.aliases.extend(
                    branch.outputs.iter().zip(&node.outputs).map(|(a, b)| (&*a.name, &**b)),
                );
                self.add(branch);
            }
        }
    }

    /// The values that `start` becomes, the nearest first. `next` gives those that a node makes of
    /// one of its inputs.
    fn spread(
        &self,
        start: &'a str,
        next: impl Fn(&'a Node, usize) -> &'a [String],
    ) -> Vec<&'a str> {
        let (mut found, mut seen, mut pending) =
            (Vec::new(), HashSet::from([""]), VecDeque::from([start]));
        while let Some(name) = pending.pop_front() {
            if seen.insert(name) {
                found.push(name);
                pending.extend(self.aliases.get(name));
                let made = self.readers_of(name).flat_map(|(node, index)| next(node, index));
                pending.extend(made.map(String::as_str));
            }
        }
        found
    }

    fn readers_of(&self, name: &str) -> impl Iterator<Item = (&'a Node, usize)> {
        self.readers.get(name).into_iter().flatten().copied()
    }

    /// The nodes that read `start` after any moves, and any of these operators.
    fn uses(&self, start: &'a str, through: &[&str]) -> Vec<(&'a Node, usize)> {
        let names = self.spread(start, |node, index| {
            if through.contains(&&*node.op_type) { &node.outputs } else { moved(node, index) }
        });
        names.into_iter().flat_map(|name| self.readers_of(name)).collect()
    }

    /// The output that is this input with more tokens.
    fn present(&self, past: &'a str, outputs: &HashSet<&str>) -> Option<&'a str> {
        let grown = self.spread(past, |node, index| {
            let output = match (&*node.op_type, index) {
                ("Concat", _) => 0,
                ("GroupQueryAttention", 3 | 4) => index - 2,
                ("Attention", 4 | 5) => index - 3,
                ("MultiHeadAttention", 6 | 7) => index - 5,
                _ => return moved(node, index),
            };
            node.outputs.get(output..=output).unwrap_or_default()
        });
        let same = HashSet::<&str>::from_iter(self.spread(past, moved));
        grown.into_iter().find(|name| outputs.contains(name) && !same.contains(name))
    }

    /// The first table that an input is looked up in, and its entries if they are plain to see.
    fn table(&self, name: &'a str, through: &[&str]) -> Option<(&'a str, Option<i64>)> {
        let is_lookup = |(node, index): &(&Node, usize)| {
            *index == 1
                && matches!(&*node.op_type, "Gather" | "GatherElements" | "GatherBlockQuantized")
        };
        let table = self.uses(name, through).into_iter().find(is_lookup)?.0.inputs.first()?;
        let sources =
            std::iter::successors(Some(table), |it| self.makers.get(&***it)?.inputs.first());
        Some((table, sources.take(MOVES.len()).find_map(|it| self.lengths.get(&**it).copied())))
    }

    fn turns_angles(&self, name: &'a str) -> bool {
        self.uses(name, SCALES).into_iter().any(|(node, index)| {
            matches!(
                (&*node.op_type, index),
                ("Cos" | "Sin" | "RotaryEmbedding", _) | ("GroupQueryAttention", 9)
            )
        })
    }

    fn is_added_to_scores(&self, name: &'a str) -> bool {
        self.uses(name, &["Add", "Where"]).into_iter().any(|(node, index)| {
            let place = (&*node.op_type, index);
            matches!(
                place,
                ("Softmax", _)
                    | ("Attention", 3)
                    | ("MultiHeadAttention", 5)
                    | ("GroupQueryAttention", 10)
            )
        })
    }
}

fn moved(node: &Node, index: usize) -> &[String] {
    if index == 0 && MOVES.contains(&&*node.op_type) { &node.outputs } else { &[] }
}

fn last_name<'a>(input: &Declared<'a>) -> Option<&'a str> {
    if let Some(DeclaredDim::Named(name)) = input.dims().last() { Some(name) } else { None }
}

/// The inputs that have a role. The rest, such as an encoder's results and its mask, stay inputs.
pub fn find<'a>(graph: &'a Graph, inputs: &[Declared<'a>]) -> Vec<(Declared<'a>, Role<'a>)> {
    let mut flow = Flow::default();
    flow.add(graph);
    let outputs = HashSet::from_iter(graph.outputs.iter().map(|it| &*it.name));
    let widths = graph
        .outputs
        .iter()
        .filter_map(|it| it.kind.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims.last()?.value);
    let widths = HashSet::<i64>::from_iter(widths);
    let is_integer = |input: &Declared| matches!(input.element, I32 | I64);
    let varies =
        |input: &Declared| input.dims().iter().any(|dim| !matches!(dim, DeclaredDim::Fixed(_)));

    // Positions can have a table too. That of the tokens has an entry for each logit.
    let matrices = inputs.iter().filter(|it| is_integer(it) && it.dims().len() == 2);
    let lookups = matrices.filter_map(|it| Some((it.name, flow.table(it.name, &[])?)));
    let tokens =
        lookups.min_by_key(|(_, (_, entries))| !entries.is_some_and(|it| widths.contains(&it)));

    let role = |input: &Declared<'a>| {
        let (name, rank) = (input.name, input.dims().len());
        let table = is_integer(input).then(|| flow.table(name, &["Add"])).flatten();
        match (input.element, table) {
            _ if tokens.is_some_and(|it| it.0 == name) => Some(Role::Tokens),
            // The types of tokens have a few entries, or share the table of the words.
            (_, Some((_, Some(..=4)))) => None,
            (_, Some(table)) if tokens.is_some_and(|it| it.1 == table) => None,
            (_, Some(_)) if rank > 0 => Some(Role::Positions),
            (I32 | I64, _) if rank == 1 && varies(input) || rank > 0 && flow.turns_angles(name) => {
                Some(Role::Positions)
            }
            (Bool, _) if rank < 2 && flow.uses(name, &[]).iter().any(|it| it.0.op_type == "If") => {
                Some(Role::Switch)
            }
            _ if !varies(input) => None,
            (F32 | F16, _)
                if rank > 2
                    && let Some(present) = flow.present(name, &outputs) =>
            {
                Some(Role::Past(present))
            }
            (F32 | F16 | Bool, _) if rank == 4 && flow.is_added_to_scores(name) => Some(Role::Mask),
            _ if rank != 2 => None,
            (F32 | F16, _) if !matches!(input.dims()[1], DeclaredDim::Named(_)) => None,
            _ => Some(Role::Mask),
        }
    };
    let roles = Vec::from_iter(inputs.iter().map(role));

    // The mask of an encoder is as long as its results.
    let others =
        inputs.iter().zip(&roles).filter(|(_, role)| role.is_none()).flat_map(|(it, _)| it.dims());
    let theirs = Vec::from_iter(
        others
            .filter_map(|dim| if let DeclaredDim::Named(name) = dim { Some(*name) } else { None }),
    );
    let own = inputs
        .iter()
        .find(|it| tokens.is_some_and(|tokens| tokens.0 == it.name))
        .and_then(last_name);
    let is_theirs = |input: &Declared| {
        last_name(input).is_some_and(|name| theirs.contains(&name) && Some(name) != own)
    };
    let found = inputs.iter().zip(roles).filter_map(|(input, role)| Some((input.clone(), role?)));
    found.filter(|(input, role)| *role != Role::Mask || !is_theirs(input)).collect()
}
