//! The two cells.
//!
//! ```text
//! LSTM   c = σ(forget) · c + σ(input) · tanh(candidate);   h = σ(output) · tanh(c)
//! GRU    h = σ(update) · h + (1 - σ(update)) · tanh(W x + σ(reset) · U h   or   W x + U (σ(reset) · h))
//! ```

use qmote_kernels::functions::FunctionId::{self, Sigmoid, Tanh};

use super::terms::{self, Columns, Step, Terms};
use crate::error::Result;
use crate::fold;
use crate::graph::{Binary, Cell, Form, Gives, Graph, Id, Matrix, Operands, Recurrence, UNBOUNDED};
use crate::passes::matching::{argument, either, operands, scalar};

struct Gate {
    sequence: Id,
    weights: Columns,
    recurrent: Columns,
    biases: Vec<Columns>,
}

pub struct Found {
    cell: Cell,
    units: usize,
    /// In the order of the instruction.
    gates: Vec<Gate>,
    /// What a GRU adds before its reset gate applies.
    inner_biases: Vec<Columns>,
    pub sequence: Id,
    /// Which carried values are the hidden state and an LSTM's cell.
    pub states: Vec<usize>,
}

pub fn find(step: &Step, nexts: &[Id]) -> Option<Found> {
    let found = lstm(step, nexts).or_else(|| gru(step, nexts[step.hidden]))?;
    found.gates.iter().all(|gate| gate.sequence == found.sequence).then_some(found)
}

fn found(step: &Step, cell: Cell, gates: Vec<Gate>, states: Vec<usize>) -> Option<Found> {
    let units = step.shape[1].fixed().filter(|&units| units > 0)?;
    Some(Found {
        cell,
        units,
        sequence: gates[0].sequence,
        gates,
        inner_biases: Vec::new(),
        states,
    })
}

/// A sum of a layer of this step's input, a layer of what `recalls` accepts, and constants.
fn gate_of(step: &Step, terms: Terms, recalls: impl Fn(Id) -> bool) -> Option<Gate> {
    let (&[a, b], []) = (&terms.products[..], &terms.others[..]) else { return None };
    let (fresh, recalled) = if recalls(b.0) { (a, b) } else { (b, a) };
    let sequence = step.sequence(fresh.0).filter(|_| recalls(recalled.0))?;
    Some(Gate { sequence, weights: fresh.1, recurrent: recalled.1, biases: terms.biases })
}

/// `function` of a gate of the input and the hidden state.
fn gate(step: &Step, id: Id, function: FunctionId) -> Option<Gate> {
    let terms = step.terms(argument(&step.graph[id], function)?)?;
    gate_of(step, terms, |it| step.carried(it) == Some(step.hidden))
}

fn lstm(step: &Step, nexts: &[Id]) -> Option<Found> {
    let graph = step.graph;
    either(&graph[nexts[step.hidden]], Binary::Mul, |output, shown| {
        let cell = argument(&graph[shown], Tanh)?;
        either(&graph[cell], Binary::Add, |kept, added| {
            let (forget, state) = either(&graph[kept], Binary::Mul, |forget, state| {
                let state =
                    step.carried(state).filter(|&at| nexts[at] == cell && at != step.hidden)?;
                Some((gate(step, forget, Sigmoid)?, state))
            })?;
            let (input, candidate) = either(&graph[added], Binary::Mul, |input, candidate| {
                gate(step, input, Sigmoid).zip(gate(step, candidate, Tanh))
            })?;
            let gates = vec![input, gate(step, output, Sigmoid)?, forget, candidate];
            found(step, Cell::Lstm, gates, vec![step.hidden, state])
        })
    })
}

fn gru(step: &Step, next: Id) -> Option<Found> {
    let (graph, is_hidden) = (step.graph, |id: Id| step.carried(id) == Some(step.hidden));
    let times_hidden =
        |id: Id| either(&graph[id], Binary::Mul, |gate, it| is_hidden(it).then_some(gate));
    either(&graph[next], Binary::Add, |kept, added| {
        let update = times_hidden(kept)?;
        let mut terms = either(&graph[added], Binary::Mul, |rest, candidate| {
            let [one, same] = operands(&graph[rest], Binary::Sub)?;
            (scalar(graph, one)? == 1.0 && same == update).then_some(())?;
            step.terms(argument(&graph[candidate], Tanh)?)
        })?;
        let (reset_after, mut inner_biases) = (!terms.others.is_empty(), Vec::new());
        let (reset, candidate) = if let Some(gated) = terms.others.pop() {
            let (reset, inner) = either(&graph[gated], Binary::Mul, |reset, inner| {
                let inner = step.terms(inner).filter(|it| it.others.is_empty())?;
                matches!(inner.products[..], [(only, _)] if is_hidden(only))
                    .then_some((reset, inner))
            })?;
            terms.products.extend(inner.products);
            inner_biases = inner.biases;
            (reset, gate_of(step, terms, is_hidden)?)
        } else {
            let reset = terms.products.iter().find_map(|&(x, _)| times_hidden(x))?;
            (reset, gate_of(step, terms, |it| times_hidden(it).is_some())?)
        };
        let gates = vec![gate(step, update, Sigmoid)?, gate(step, reset, Sigmoid)?, candidate];
        Some(Found {
            inner_biases,
            ..found(step, Cell::Gru { reset_after }, gates, vec![step.hidden])?
        })
    })
}

impl Found {
    /// What the inputs of all steps add to the gates, and the recurrence. `None` if only some of the
    /// weights of a GEMM are quantized.
    pub fn build(&self, graph: &mut Graph, x: Id) -> Result<Option<(Id, Recurrence)>> {
        let (units, each) =
            (self.units, |part: fn(&Gate) -> Columns| Vec::from_iter(self.gates.iter().map(part)));
        let Some((weights, channels)) = terms::joined(graph, &each(|it| it.weights), units)? else {
            return Ok(None);
        };
        let recurrent = each(|it| it.recurrent);
        let gemms = recurrent.chunks(if self.cell == Cell::Lstm { 4 } else { 2 });
        let matrices = gemms
            .map(|parts| terms::matrix(graph, parts, units))
            .collect::<Result<Option<Vec<_>>>>()?;
        let Some(matrices) = matrices.filter(|all| {
            !matches!(
                all[..],
                [Matrix::Float(_), Matrix::Int8(..)] | [Matrix::Int8(..), Matrix::Float(_)]
            )
        }) else {
            return Ok(None);
        };

        let biases = self
            .gates
            .iter()
            .map(|it| terms::bias(graph, &it.biases, units))
            .collect::<Result<Vec<_>>>()?;
        let bias = Some(graph.concat(&biases, 0)?);
        let operands =
            Operands { x, weights, channels, bias, bounds: UNBOUNDED, gives: Gives::Floats };
        let (gates, inner) =
            (graph.linear(Form::Rows, operands)?, terms::bias(graph, &self.inner_biases, units)?);
        let bias = fold::peek(graph, inner)?
            .and_then(|it| it.values())
            .filter(|_| !self.inner_biases.is_empty());
        let (cell, bias) = (self.cell, bias.map(Into::into));
        Ok(Some((
            gates,
            Recurrence {
                cell,
                hidden: units,
                reverse: false,
                per_row: true,
                cell_clip: 0.0,
                matrices,
                bias,
            },
        )))
    }
}
