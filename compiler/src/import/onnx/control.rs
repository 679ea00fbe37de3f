//! `If`, `Loop` and `Scan`.

use qmote_format::DType::{Bool, I64};

use super::node::{Node, required};
use super::{Importer, order, proto, refuse_unsupported};
use crate::error::{Result, Within, ensure, error};
use crate::graph::{Binary, Body, Dim, Graph, Id, axis};
use crate::import::counted::{self, Count};
use crate::import::symbolic;
use crate::limits;

impl<'a> Importer<'a> {
    /// The outputs of a subgraph, for these inputs. It sees the values around it. Within a `branch`
    /// that may not run, nothing is computed from those before the branch.
    fn call(
        &mut self,
        graph: &'a proto::Graph,
        inputs: &[Id],
        branch: Option<&Body>,
    ) -> Result<Vec<Id>> {
        let wanted: Vec<&str> = graph.outputs.iter().map(|output| output.name.as_str()).collect();
        let needed = order::needed(graph, &wanted)?;
        refuse_unsupported(&needed.nodes)?;
        limits::check_nesting(self.outer.len() + 1)?;
        ensure!(
            graph.inputs.len() == inputs.len(),
            "its subgraph must take {} inputs",
            inputs.len()
        );
        let label = self.graph.label.clone();
        self.outer.push(std::mem::take(&mut self.values));
        if let Some(body) = branch {
            let mut names = Vec::from_iter(needed.names.iter().copied());
            names.sort_unstable();
            for (name, id) in
                Vec::from_iter(names.into_iter().filter_map(|name| Some((name, self.value(name)?))))
            {
                self.values.insert(name, self.graph.capture(body, id)?);
            }
        }
        self.values.extend(
            graph.inputs.iter().map(|input| input.name.as_str()).zip(inputs.iter().copied()),
        );
        self.body(graph, &needed)?;
        let value = |name| self.value(name).ok_or_else(|| error!("nothing makes '{name}'"));
        let outputs = wanted.into_iter().map(value).collect();
        (self.values, self.graph.label) = (self.outer.pop().unwrap_or_default(), label);
        outputs
    }

    pub(super) fn branch(&mut self, node: &Node<'a>) -> Result<Vec<Id>> {
        let (then, otherwise) = (node.graph("then_branch")?, node.graph("else_branch")?);
        let condition = self
            .graph
            .reshape(node.input(0)?, Vec::new())
            .within("its condition must be one boolean")?;
        if let Some(holds) = known(&mut self.graph, condition)? {
            return self.call(if holds { then } else { otherwise }, &[], None);
        }
        let mut results: Option<Vec<Id>> = None;
        for (branch, condition) in [(then, condition), (otherwise, self.graph.not(condition)?)] {
            let body = self.graph.open_loop()?;
            let own = self.call(branch, &[], Some(&body))?;
            results = Some(self.graph.close_branch(body, condition, &own, results.as_deref())?);
        }
        Ok(results.unwrap_or_default())
    }

    pub(super) fn repeat(&mut self, node: &Node<'a>) -> Result<Vec<Id>> {
        let (step, most, given) = (node.graph("body")?, node.optional(0), node.optional(1));
        let (mut body, yes) = (self.graph.open_loop()?, self.graph.scalar(true)?);
        // Any iteration that runs has a condition that holds.
        let mut inputs = vec![body.iteration, yes];
        for index in 2..node.input_count() {
            inputs.push(self.graph.carry(&mut body, node.input(index)?)?);
        }
        let outputs = self.call(step, &inputs, None)?;
        ensure!(
            outputs.len() > body.carried.len(),
            "its body must give a condition and each value"
        );
        let rows = set_nexts(&mut body, &outputs[1..]);
        body.rows = rows.to_vec();

        let graph = &mut self.graph;
        let (mut condition, mut count) =
            ([given.unwrap_or(yes), outputs[0]], Count { trips: None, is_exact: true });
        if let Some(most) = most {
            let most = graph.reshape(most, Vec::new())?;
            let is_below = graph.binary(Binary::Less, body.iteration, most)?;
            count = counted::count(graph, is_below, body.iteration)?;
            if !count.is_exact {
                let done =
                    [graph.scalar(0_i64)?, graph.with_number(Binary::Add, body.iteration, 1)?];
                for (condition, done) in condition.iter_mut().zip(done) {
                    let is_below = graph.binary(Binary::Less, done, most)?;
                    *condition = graph.logical(Binary::Min, *condition, is_below)?;
                }
            }
        }
        for holds in condition {
            count.is_exact &= graph[holds].element == Bool && known(graph, holds)? == Some(true);
        }
        body.condition = count.needs_condition().then_some(condition);
        let (trips, is_bound) = count.or_bound(graph);
        let mut finals = graph.close_loop(body, trips.clone(), is_bound)?;
        for stack in finals.stacks {
            let length = if count.needs_condition() {
                graph.measure(finals.count, Some(trips.largest()))?
            } else {
                trips.clone()
            };
            finals.carried.push(graph.slice(stack, 0, 0, length)?);
        }
        Ok(finals.carried)
    }

    pub(super) fn scan(&mut self, node: &Node<'a>) -> Result<Vec<Id>> {
        ensure!(
            node.opset() >= 9,
            Unsupported,
            "its old form is not supported; export with opset 9 or later"
        );
        let (step, mut inputs) = (node.graph("body")?, node.inputs()?);
        let count = usize::try_from(required(node.int("num_scan_inputs")?, "num_scan_inputs")?)
            .unwrap_or(0);
        ensure!((1..=inputs.len()).contains(&count), "it cannot scan {count} of its inputs");
        let setting = |name: &str, at: usize| {
            node.ints(name).map(|all| all.and_then(|it| it.get(at).copied()).unwrap_or(0))
        };

        let (graph, sequences) = (&mut self.graph, inputs.split_off(inputs.len() - count));
        let (mut body, mut trips) = (graph.open_loop()?, None::<Dim>);
        let mut inputs = inputs
            .into_iter()
            .map(|first| graph.carry(&mut body, first))
            .collect::<Result<Vec<_>>>()?;
        for (at, sequence) in sequences.into_iter().enumerate() {
            let along = axis(setting("scan_input_axes", at)?, graph.rank(sequence))?;
            let length = graph[sequence].shape[along].clone();
            trips = Some(graph.unify(trips.as_ref().unwrap_or(&length), &length)?);
            let ordered = directed(graph, sequence, along, setting("scan_input_directions", at)?)?;
            inputs.push(graph.gather(ordered, body.iteration, along)?);
        }
        let outputs = self.call(step, &inputs, None)?;
        ensure!(outputs.len() >= body.carried.len(), "its body must give each state");
        body.rows = set_nexts(&mut body, &outputs).to_vec();

        let graph = &mut self.graph;
        let mut finals = graph.close_loop(body, trips.unwrap_or_default(), false)?;
        let _ = (node.ints("scan_output_axes")?, node.ints("scan_output_directions")?);
        for (at, stack) in finals.stacks.into_iter().enumerate() {
            let mut order = Vec::from_iter(1..graph.rank(stack));
            order.insert(axis(setting("scan_output_axes", at)?, graph.rank(stack))?, 0);
            let stack = directed(graph, stack, 0, setting("scan_output_directions", at)?)?;
            finals.carried.push(graph.transpose(stack, &order)?);
        }
        Ok(finals.carried)
    }
}

/// Gives each carried value its next from the start of `outputs`, and returns the rest.
fn set_nexts<'a>(body: &mut Body, outputs: &'a [Id]) -> &'a [Id] {
    body.carried.iter_mut().zip(outputs).for_each(|(pair, &next)| pair[1] = next);
    &outputs[body.carried.len()..]
}

fn known(graph: &mut Graph, condition: Id) -> Result<Option<bool>> {
    let integer = graph.cast(condition, I64)?;
    Ok(symbolic::elements(graph, integer)?.and_then(|all| all.first()?.known()).map(|it| it != 0))
}

/// Reversed along `axis`, unless the direction is 0.
fn directed(graph: &mut Graph, x: Id, axis: usize, direction: i64) -> Result<Id> {
    let length = graph[x].shape[axis].clone();
    if direction == 0 { Ok(x) } else { graph.stride(x, axis, [&length - 1, length], -1) }
}
