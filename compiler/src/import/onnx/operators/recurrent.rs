//! Recurrent layers. Each direction is one GEMM for all its inputs, and then a recurrence.

use std::ops::Range;

use qmote_format::DType::*;

use super::quantized::{integer_matmul, scale, signed_zeros};
use super::{Node, Operator, Outputs, operator};
use crate::error::{Result, Within, ensure, error};
use crate::fold;
use crate::graph::{Binary, Cell, Dim, Graph, Id, Matrix, Recurrence, volume};

const LSTM: &str = "Constant recurrent weights and the default activations; no peepholes, `clip` or `input_forget`";

pub const OPERATORS: &[Operator] = &[
    operator("LSTM", |graph, node| lstm(graph, node, false)).limits(LSTM),
    operator("com.microsoft.DynamicQuantizeLSTM", |graph, node| lstm(graph, node, true))
        .limits(LSTM),
    operator("GRU", gru)
        .limits("Constant recurrent weights and the default activations; no `clip`"),
];

/// The inputs of a node.
const WEIGHTS: usize = 1;
const RECURRENT: usize = 2;
const BIAS: usize = 3;
const LENGTHS: usize = 4;
const STATES: usize = 5;
const PEEPHOLES: usize = 7;
/// The scales and the zero points of the weights, and then those of the recurrent weights.
const QUANTIZATION: usize = 8;

fn lstm(graph: &mut Graph, node: &Node, is_int8: bool) -> Outputs {
    node.only("input_forget", 0)?;
    // Some exporters write peepholes that are all zero.
    if let Some(peepholes) = node.constant(graph, PEEPHOLES)? {
        ensure!(peepholes.bytes.iter().all(|&byte| byte == 0), "peepholes are not supported");
    }
    import(graph, node, Cell::Lstm, is_int8)
}

fn gru(graph: &mut Graph, node: &Node) -> Outputs {
    import(graph, node, Cell::Gru { reset_after: node.flag("linear_before_reset", false)? }, false)
}

fn import(graph: &mut Graph, node: &Node, cell: Cell, is_int8: bool) -> Outputs {
    let choices: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let (directions, batch_first) =
        (node.choice("direction", &choices)?, node.flag("layout", false)?);
    let defaults = &["Sigmoid", "Tanh", "Tanh"][..cell.gates() - 1];
    let mut activations =
        node.strings("activations")?.unwrap_or_default().iter().zip(defaults.iter().cycle());
    ensure!(
        activations.all(|(given, default)| given.eq_ignore_ascii_case(default.as_bytes())),
        "activations other than {defaults:?} are not supported"
    );
    // Those activations have no parameters.
    let _ = (node.floats("activation_alpha")?, node.floats("activation_beta")?);

    let (x, recurrent) = (node.input(0)?, node.input(RECURRENT)?);
    let element = graph.expect(x, &[F32, F16])?;
    ensure!(
        graph.rank(x) == 3 && graph.rank(recurrent) == 3,
        "its input and weights need three dimensions"
    );
    let hidden =
        graph[recurrent].shape[if is_int8 { 1 } else { 2 }].fixed().filter(|&hidden| hidden > 0);
    let hidden = hidden.ok_or_else(|| error!("its hidden size must be fixed, and not 0"))?;
    node.only("hidden_size", hidden as i64)?;
    let time_first =
        |graph: &mut Graph, x: Id| if batch_first { graph.swap_axes(x, 0, 1) } else { Ok(x) };
    let x = graph.cast(x, F32).and_then(|x| time_first(graph, x))?;

    let lengths = node.optional(LENGTHS).map(|it| checked_lengths(graph, it, x)).transpose()?;
    // For each output, the part of each direction.
    let mut parts = vec![Vec::new(); 1 + cell.states()];
    for (index, &reverse) in directions.iter().enumerate() {
        let direction = Direction { node, cell, hidden, is_int8, index, count: directions.len() };
        let shape = [1.into(), graph[x].shape[1].clone(), hidden.into()];
        let states = (STATES..STATES + cell.states()).map(|input| match node.optional(input) {
            Some(state) => {
                ensure!(graph.rank(state) == 3, "its initial state needs three dimensions");
                let state = graph.cast(state, F32).and_then(|state| time_first(graph, state))?;
                direction.part(graph, state, &shape)
            }
            None => graph.scalar(0_f32).and_then(|zero| graph.expand(zero, &shape)),
        });
        let states = states.collect::<Result<Vec<_>>>()?;
        let state = graph.concat(&states, 0)?;
        let (gates, recurrence) = direction.build(graph, x, reverse)?;
        let [all, mut last] = graph.recur(recurrence, [gates, state], lengths)?;
        if let Some(lengths) = lengths {
            // An empty sequence ends in zeros, whatever its first state.
            let is_empty = graph.with_number(Binary::Equal, lengths, 0)?;
            let (is_empty, zero) = (graph.unsqueeze(is_empty, 1)?, graph.scalar(0_f32)?);
            last = graph.select(is_empty, zero, last)?;
        }
        parts[0].push(graph.unsqueeze(all, 1)?);
        for state in 0..cell.states() {
            parts[1 + state].push(graph.slice(last, 0, state, 1)?);
        }
    }
    let outputs = parts.iter().enumerate().map(|(output, parts)| {
        let joined = graph.concat(parts, usize::from(output == 0))?;
        let ordered = match output == 0 && batch_first {
            true => graph.transpose(joined, &[2, 0, 1, 3])?,
            false => time_first(graph, joined)?,
        };
        graph.cast(ordered, element)
    });
    outputs.collect()
}

/// A length for each sequence of `x`. Looking it up among the possible ones makes any other a run
/// error.
fn checked_lengths(graph: &mut Graph, lengths: Id, x: Id) -> Result<Id> {
    let lengths = graph.reshape(lengths, vec![graph[x].shape[1].clone()])?;
    let possible = graph.count_up(&graph[x].shape[0] + 1, I64)?;
    let lengths = graph.cast(lengths, I64)?;
    // A negative index would count from the end.
    let (is_negative, invalid) =
        (graph.with_number(Binary::Less, lengths, 0)?, graph.scalar(i64::from(i32::MIN))?);
    let lengths = graph.select(is_negative, invalid, lengths)?;
    graph.gather(possible, lengths, 0)
}

/// One direction of a node.
struct Direction<'a, 'b> {
    node: &'a Node<'b>,
    cell: Cell,
    hidden: usize,
    is_int8: bool,
    index: usize,
    count: usize,
}

impl Direction<'_, '_> {
    /// This direction's part of a tensor whose first axis is the directions, in this shape.
    fn part(&self, graph: &mut Graph, x: Id, shape: &[Dim]) -> Result<Id> {
        let all = graph.reshape(x, [&[self.count.into()], shape].concat())?;
        let own = graph.slice(all, 0, self.index, 1)?;
        graph.reshape(own, shape.into())
    }

    /// Input `WEIGHTS` or `RECURRENT` as a matrix of this depth, with a column for each gate.
    fn matrix(&self, graph: &mut Graph, input: usize, depth: Dim) -> Result<Id> {
        let (all, columns) = (self.node.input(input)?, Dim::from(self.cell.gates() * self.hidden));
        let shape = if self.is_int8 { [depth, columns] } else { [columns, depth] };
        ensure!(graph.rank(all) == 3, "its weights need three dimensions");
        graph.unify(&graph[all].shape[2].clone(), &shape[1])?;
        let own = self.part(graph, all, &shape).within("its weights do not fit")?;
        if self.is_int8 {
            Ok(own)
        } else {
            graph.cast(own, F32).and_then(|own| graph.swap_axes(own, 0, 1))
        }
    }

    /// The scales and the zero points of input `WEIGHTS` or `RECURRENT`.
    fn quantization(&self, graph: &mut Graph, input: usize) -> Result<[Id; 2]> {
        let [scales, zeros] = [0, 1].map(|offset| {
            let all = self.node.input(QUANTIZATION + 2 * (input - WEIGHTS) + offset)?;
            self.part(graph, all, &[volume(&graph[all].shape).quotient(&self.count.into())])
        });
        Ok([scales?, zeros?])
    }

    /// What the input adds to the gates, and what the hidden state does.
    fn build(&self, graph: &mut Graph, x: Id, reverse: bool) -> Result<(Id, Recurrence)> {
        let (hidden, columns) = (self.hidden, self.cell.gates() * self.hidden);
        let weights = self.matrix(graph, WEIGHTS, graph[x].shape[2].clone())?;
        let mut gates = if self.is_int8 {
            let (x, [scales, zeros]) =
                (graph.quantize_dynamically(x, 0)?, self.quantization(graph, WEIGHTS)?);
            let accumulators =
                integer_matmul(graph, [x.values, weights], [Some(x.zeros), Some(zeros)])?;
            scale(graph, accumulators, [x.scales, scales], None)?
        } else {
            graph.matmul(x, weights)?
        };

        // Both biases go with the input, but for that of a GRU's candidate.
        let shared = if self.cell == Cell::Lstm { columns } else { 2 * hidden };
        let mut bias = None;
        if let Some(both) = self.node.optional(BIAS) {
            let both = graph
                .cast(both, F32)
                .and_then(|both| self.part(graph, both, &[(2 * columns).into()]))?;
            let (own, recurrent) =
                (graph.slice(both, 0, 0, shared)?, graph.slice(both, 0, columns, shared)?);
            let pieces = [
                graph.binary(Binary::Add, own, recurrent)?,
                graph.slice(both, 0, shared, columns - shared)?,
            ];
            let sum = graph.concat(&pieces, 0)?;
            gates = graph.binary(Binary::Add, gates, sum)?;
            if shared < columns {
                let rest = graph.slice(both, 0, columns + shared, hidden)?;
                bias =
                    Some(self.floats(graph, rest, BIAS)?.iter().map(|bias| bias + 0.0).collect());
            }
        }

        let products =
            [0..shared, shared..columns].into_iter().filter(|columns| !columns.is_empty());
        let matrices =
            products.map(|columns| self.recurrent(graph, columns)).collect::<Result<_>>()?;
        Ok((
            gates,
            Recurrence {
                cell: self.cell,
                hidden,
                reverse,
                per_row: false,
                cell_clip: 0.0,
                matrices,
                bias,
            },
        ))
    }

    /// The values of a constant that comes from this input.
    fn floats(&self, graph: &mut Graph, id: Id, input: usize) -> Result<Vec<f32>> {
        graph.expect(id, &[F32])?;
        let values = fold::values(graph, id)?;
        values.ok_or_else(|| self.node.depends_on_data(input))
    }

    fn recurrent(&self, graph: &mut Graph, columns: Range<usize>) -> Result<Matrix> {
        let all = self.matrix(graph, RECURRENT, self.hidden.into())?;
        let matrix = graph.slice(all, 1, columns.start, columns.len())?;
        if !self.is_int8 {
            return Ok(Matrix::Float(self.floats(graph, matrix, RECURRENT)?.into()));
        }
        let [scales, zeros] = self.quantization(graph, RECURRENT)?;
        let zeros = signed_zeros(graph, Some(zeros), graph.expect(matrix, &[I8, U8])?)?;
        let (matrix, scales) =
            (graph.with_sign(matrix, I8)?, graph.expand(scales, &[columns.len().into()])?);
        let weights = crate::fold::weights(graph, matrix, zeros)?
            .ok_or_else(|| self.node.depends_on_data(RECURRENT))?;
        Ok(Matrix::Int8(weights.into(), self.floats(graph, scales, QUANTIZATION + 2)?.into()))
    }
}
