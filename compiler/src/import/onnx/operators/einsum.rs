//! `Einsum`, as transposes, sums and batched GEMMs.

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, ensure, error};
use crate::graph::{Binary, Dim, Graph, Id, volume};

pub const OPERATORS: &[Operator] =
    &[operator("Einsum", einsum).limits("No diagonals: a letter stands once in each term")];

const MOST_TERMS: usize = 16;

/// A letter, or for an axis of the ellipsis a negative number, which counts from its end.
type Label = i32;

/// A tensor with a label for each axis.
struct Term {
    id: Id,
    labels: Vec<Label>,
}

fn einsum(graph: &mut Graph, node: &Node) -> Outputs {
    let equation = required(node.text("equation")?, "equation")?.replace(' ', "");
    let (left, right) = equation.split_once("->").unzip();
    let (texts, inputs) = (Vec::from_iter(left.unwrap_or(&equation).split(',')), node.inputs()?);
    ensure!(texts.len() == inputs.len(), "'{equation}' does not have {} terms", inputs.len());
    ensure!(inputs.len() <= MOST_TERMS, TooLarge, "it has more than {MOST_TERMS} terms, the limit");
    let mut terms = Vec::new();
    for (text, id) in texts.into_iter().zip(inputs) {
        let letters = text.chars().filter(|&letter| letter != '.').count();
        let labels = labels(text, graph.rank(id).saturating_sub(letters))?;
        ensure!(labels.len() == graph.rank(id), "'{text}' does not fit {:?}", graph[id].shape);
        terms.push(Term { id, labels });
    }

    let all = Vec::from_iter(terms.iter().flat_map(|term| term.labels.clone()));
    let count = |label: Label| all.iter().filter(|&&other| other == label).count();
    let mut implied = Vec::from_iter(all.iter().copied().filter(|&it| it < 0 || count(it) == 1));
    implied.sort_unstable();
    implied.dedup();
    let unnamed = implied.iter().filter(|&&label| label < 0).count();
    let wanted = right.map_or(Ok(implied), |text| labels(text, unnamed))?;
    ensure!(wanted.iter().all(|&it| count(it) > 0), "'{equation}' gives an axis that no term has");

    let mut result = terms.remove(0);
    for (index, term) in terms.iter().enumerate() {
        let later = terms[index + 1..].iter().flat_map(|term| &term.labels);
        result = result.times(graph, term, &Vec::from_iter(later.chain(&wanted).copied()))?;
    }
    one(result.arranged(graph, &wanted))
}

/// Those of a term whose ellipsis, if it has one, stands for `unnamed` axes.
fn labels(text: &str, unnamed: usize) -> Result<Vec<Label>> {
    let mut labels = Vec::new();
    for (index, letters) in text.splitn(2, "...").enumerate() {
        ensure!(letters.bytes().all(|it| it.is_ascii_alphabetic()), "'{text}' is not a term");
        labels.extend(-((index * unnamed) as Label)..0);
        labels.extend(letters.bytes().map(Label::from));
    }
    let repeats = (0..labels.len()).any(|axis| labels[..axis].contains(&labels[axis]));
    (!repeats).then_some(labels).ok_or_else(|| error!("the diagonal '{text}' is not supported"))
}

impl Term {
    /// With the axes of `labels` in that order, and summed along the others.
    fn arranged(&self, graph: &mut Graph, labels: &[Label]) -> Result<Id> {
        let axes = 0..self.labels.len();
        let others = Vec::from_iter(axes.filter(|&axis| !labels.contains(&self.labels[axis])));
        let axis = |label: &Label| self.labels.iter().position(|own| own == label);
        let order = Vec::from_iter(labels.iter().filter_map(axis).chain(others.iter().copied()));
        let accumulators = graph.reduce(Binary::Add, self.id, &others)?;
        let ordered = graph.transpose(accumulators, &order)?;
        graph.reshape(ordered, graph[ordered].shape[..labels.len()].into())
    }

    /// The product with `other`, summed along the axes that are not `kept`.
    fn times(&self, graph: &mut Graph, other: &Self, kept: &[Label]) -> Result<Self> {
        let those = |term: &Self, [is_shared, is_kept]: [bool; 2]| {
            let shared = |label| self.labels.contains(&label) && other.labels.contains(&label);
            let fits = |it: &&Label| shared(**it) == is_shared && kept.contains(it) == is_kept;
            Vec::from_iter(term.labels.iter().filter(fits).copied())
        };
        let (batch, depth) = (those(self, [true, true]), those(self, [true, false]));
        let (rows, columns) = (those(self, [false, true]), those(other, [false, true]));

        let mut matrices = |term: &Self, [down, across]: [&[Label]; 2]| {
            let x = term.arranged(graph, &[&batch, down, across].concat())?;
            let shape = graph[x].shape.clone();
            let (batch, rest) = shape.split_at(batch.len());
            let (down, across) = rest.split_at(down.len());
            let x = graph.reshape(x, [batch, &[volume(down), volume(across)]].concat())?;
            Ok::<(Id, [Vec<Dim>; 2]), crate::Error>((x, [down.into(), across.into()]))
        };
        let (a, [down, _]) = matrices(self, [&rows, &depth])?;
        let (b, [_, across]) = matrices(other, [&depth, &columns])?;
        let product = graph.matmul(a, b)?;
        let shape = [&graph[product].shape[..batch.len()], &down, &across].concat();
        Ok(Self { id: graph.reshape(product, shape)?, labels: [batch, rows, columns].concat() })
    }
}
