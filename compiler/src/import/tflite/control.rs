//! `WHILE` and `IF`.

use super::importer::{Importer, Needed};
use super::node::Node;
use super::options::OptionsOf;
use super::schema::Subgraph;
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Id, volume};
use crate::import::{counted, symbolic};
use crate::limits;

/// Importing a tensor or an operator takes about as long as computing this many bytes.
const ITEM_COST: u64 = 512;

impl<'a> Importer<'a> {
    /// The subgraph that this field of the options names.
    fn called(
        &self,
        node: &Node,
        kind: OptionsOf,
        field: usize,
    ) -> Result<(usize, &'a Subgraph<'a>)> {
        let index = node.options(kind)?.get::<i32>(field)?;
        let subgraph = self.file.subgraphs.get(index as usize);
        Ok((index as usize, subgraph.ok_or_else(|| error!("it cannot call subgraph {index}"))?))
    }

    /// The outputs of a subgraph, for these inputs.
    fn call(&mut self, (index, subgraph): (usize, &Subgraph), inputs: &[Id]) -> Result<Vec<Id>> {
        ensure!(
            inputs.len() == subgraph.inputs.len(),
            "subgraph {index} takes {} inputs",
            subgraph.inputs.len()
        );
        self.graph
            .allowance
            .spend(ITEM_COST * (1 + subgraph.tensors.len() + subgraph.operators.len()) as u64)?;
        self.depth += 1;
        limits::check_nesting(self.depth)?;
        let (label, inputs) =
            (self.graph.label.clone(), subgraph.inputs.iter().copied().zip(inputs.iter().copied()));
        let values = self.subgraph(index, inputs, &Needed::new(subgraph, &subgraph.outputs))?;
        (self.depth, self.graph.label) = (self.depth - 1, label);
        let output = |&at: &usize| {
            values[at].ok_or_else(|| error!("nothing makes '{}'", subgraph.tensors[at].name))
        };
        subgraph.outputs.iter().map(output).collect()
    }

    fn holds(&mut self, condition: (usize, &Subgraph), values: &[Id]) -> Result<Id> {
        match self.call(condition, values)?[..] {
            [only] if volume(&self.graph[only].shape).is(1) => Ok(only),
            _ => bail!("its condition must be one boolean"),
        }
    }

    pub(super) fn repeat(&mut self, node: &Node) -> Result<Vec<Id>> {
        let [condition, step] = [0, 1].map(|field| self.called(node, OptionsOf::While, field));
        let (condition, step, firsts) = (condition?, step?, node.inputs()?);
        let counts = [step.1.inputs.len(), step.1.outputs.len()];
        ensure!(counts == [firsts.len(); 2], "its body must take and give {} values", firsts.len());

        let mut body = self.graph.open_loop()?;
        let roles = Vec::from_iter((0..firsts.len()).map(|at| role(step.1, at)));
        let currents = firsts.iter().zip(&roles).map(|(&first, role)| match role {
            Role::Fixed => Ok(first),
            Role::Counter => self.counter(first, body.iteration),
            Role::Carried => self.graph.carry(&mut body, first),
        });
        let currents = currents.collect::<Result<Vec<_>>>()?;
        let nexts = self.call(step, &currents)?;
        let carried = nexts.iter().zip(&roles).filter(|(_, role)| **role == Role::Carried);
        body.carried.iter_mut().zip(carried).for_each(|(pair, (&next, _))| pair[1] = next);

        let asked = self.holds(condition, &currents)?;
        let count = counted::count(&mut self.graph, asked, body.iteration)?;
        if count.needs_condition() {
            body.condition =
                Some([self.holds(condition, &firsts)?, self.holds(condition, &nexts)?]);
        }
        let (trips, is_bound) = count.or_bound(&self.graph);
        let finals = self.graph.close_loop(body, trips, is_bound)?;
        let mut carried = finals.carried.into_iter();
        let results = firsts.into_iter().zip(roles).map(|(first, role)| match role {
            Role::Fixed => Ok(first),
            Role::Counter => self.counter(first, finals.count),
            Role::Carried => Ok(carried.next().unwrap_or(first)),
        });
        results.collect()
    }

    /// What a counter holds after `count` iterations.
    fn counter(&mut self, first: Id, count: Id) -> Result<Id> {
        let count = self.graph.cast(count, self.graph[first].element)?;
        match symbolic::elements(&mut self.graph, first)?.as_deref() {
            Some([start]) if start.is(0) => self.graph.with_rank(count, self.graph.rank(first)),
            _ => self.graph.binary(Binary::Add, count, first),
        }
    }

    pub(super) fn branch(&mut self, node: &Node) -> Result<Vec<Id>> {
        let ([then, otherwise], inputs) =
            ([0, 1].map(|field| self.called(node, OptionsOf::If, field)), node.inputs()?);
        if let Some([holds]) = symbolic::elements(&mut self.graph, inputs[0])?.as_deref()
            && let Some(holds) = holds.known()
        {
            return self.call(if holds != 0 { then? } else { otherwise? }, &inputs[1..]);
        }
        let mut results: Option<Vec<Id>> = None;
        for (branch, condition) in [(then?, inputs[0]), (otherwise?, self.graph.not(inputs[0])?)] {
            let body = self.graph.open_loop()?;
            let captured = inputs[1..]
                .iter()
                .map(|&it| self.graph.capture(&body, it))
                .collect::<Result<Vec<_>>>()?;
            let own = self.call(branch, &captured)?;
            results = Some(self.graph.close_branch(body, condition, &own, results.as_deref())?);
        }
        Ok(results.unwrap_or_default())
    }
}

/// What a loop's body does to one of its values.
#[derive(PartialEq)]
enum Role {
    Fixed,
    /// It adds 1.
    Counter,
    Carried,
}

fn role(body: &Subgraph, at: usize) -> Role {
    match (body.inputs[at], body.outputs[at]) {
        (input, output) if input == output => Role::Fixed,
        (input, output) if body.incremented(output) == Some(input) => Role::Counter,
        _ => Role::Carried,
    }
}
