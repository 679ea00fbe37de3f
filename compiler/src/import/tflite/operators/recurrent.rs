//! The fused LSTM: in float, hybrid, or in int8 with a 16-bit cell. As in TFLite, its state carries
//! over from run to run.

use qmote_format::DType::{F32, I8, I16, I32};

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::fold;
use crate::graph::quantized::StaticLstm;
use crate::graph::{Binary, Cell, Graph, Id, Matrix, Op, Recurrence, State, Weights};

pub const OPERATORS: &[Operator] = &[operator("UNIDIRECTIONAL_SEQUENCE_LSTM", lstm).limits(
    "Constant weights, a fixed batch and `TANH`; no peepholes, projection, layer normalization or coupled gates",
)];

/// The first input of each kind. The gates are input, forget, candidate and output.
const WEIGHTS: usize = 1;
const RECURRENT: usize = 5;
const BIAS: usize = 12;
const HIDDEN: usize = 18;
const CELL: usize = 19;

/// The order of the gates in the runtime's float LSTM.
const FLOAT_ORDER: [usize; 4] = [0, 3, 1, 2];

fn lstm(graph: &mut Graph, node: &Node) -> Outputs {
    let options = node.options(OptionsOf::UnidirectionalSequenceLstm)?;
    let has = |inputs: std::ops::Range<usize>| inputs.into_iter().any(|at| node.tensor(at).is_ok());
    for (is_used, what) in [
        (has(9..12), "peepholes are"),
        (has(16..18), "projection is"),
        (has(20..24), "layer normalization is"),
        (!has(WEIGHTS..WEIGHTS + 1), "coupled input and forget gates are"),
        (options.get(5)?, "diagonal recurrent weights are"),
        (options.get::<i8>(0)? != 4, "an activation other than TANH is"),
    ] {
        ensure!(!is_used, "{what} not supported");
    }
    let are_variables = node.tensor(HIDDEN)?.is_variable && node.tensor(CELL)?.is_variable;
    ensure!(are_variables, "its hidden state and its cell must be variables");
    let (x, cell_clip) = (node.input(0)?, options.get::<f32>(1)?);
    ensure!(graph.rank(x) == 3, "its input needs three dimensions");
    ensure!((0.0..).contains(&cell_clip), "its cell_clip is {cell_clip}");

    let hidden = node.tensor(RECURRENT)?.shape.first().copied().filter(|&hidden| hidden > 0);
    let layer = Fused { node, hidden: hidden.ok_or_else(|| error!("it has no units"))? };
    match node.is_quantized()? {
        true => layer.in_int8(graph, options.get(3)?, cell_clip),
        false => one(layer.of_floats(graph, options.get(3)?, cell_clip)),
    }
}

struct Fused<'a> {
    node: &'a Node<'a>,
    hidden: usize,
}

impl Fused<'_> {
    /// Four inputs from `first` on as one matrix, with a column for each unit and gate. Without an
    /// order, each unit's gates are side by side; with one, each gate's units.
    fn matrix(&self, graph: &mut Graph, first: usize, order: Option<[usize; 4]>) -> Result<Id> {
        let gates = order.unwrap_or([0, 1, 2, 3]).map(|gate| {
            let values = self.node.input(first + gate)?;
            ensure!(
                graph[values].shape.first().is_some_and(|dim| *dim == self.hidden.into()),
                "its gates differ in size"
            );
            graph.reshape_open(values, vec![self.hidden.into(), 1.into(), (-1).into()])
        });
        let gates = gates.into_iter().collect::<Result<Vec<_>>>()?;
        let all = graph.concat(&gates, usize::from(order.is_none()))?;
        let rows = graph.flatten(all, 2)?;
        let matrix = graph.swap_axes(rows, 0, 1)?;
        if first != WEIGHTS {
            let depth = if first == BIAS { 1 } else { self.hidden };
            graph.unify(&graph[matrix].shape[0].clone(), &depth.into())?;
        }
        Ok(matrix)
    }

    /// [`matrix`](Self::matrix) of constant int8 weights, with the scale of each column.
    fn weights(
        &self,
        graph: &mut Graph,
        first: usize,
        order: Option<[usize; 4]>,
    ) -> Result<(Weights, Vec<f32>)> {
        let matrix = self.matrix(graph, first, order)?;
        graph.expect(matrix, &[I8])?;
        let tensor = fold::value(graph, matrix)?.ok_or_else(|| self.node.depends_on_data(first))?;
        let gates = (0..4).map(|gate| self.node.tensor(first + gate)?.channels(graph, 0));
        let gates = gates.collect::<Result<Vec<_>>>()?;
        let column = |at: usize| match order {
            Some(order) => gates[order[at / self.hidden]].get(at % self.hidden),
            None => gates[at % 4].get(at / 4),
        };
        let columns = (0..4 * self.hidden).map(|at| column(at).map(|it| (it.scale, it.zero)));
        let columns: Option<(Vec<_>, Vec<_>)> = columns.collect();
        let (scales, zeros) = columns.ok_or_else(|| error!("its weights have too few scales"))?;
        Ok((Weights::new(tensor.shape[0], tensor.values().unwrap_or_default(), zeros)?, scales))
    }

    fn in_int8(&self, graph: &mut Graph, time_major: bool, cell_clip: f32) -> Outputs {
        let (node, cell) = (self.node, self.node.tensor(CELL)?);
        let (x, hidden) = (node.quantized(graph, 0)?, node.tensor(HIDDEN)?.quantization()?);
        let (&[cell_scale], true) = (&cell.scales[..], cell.element() == Some(I16)) else {
            return Err(error!("its cell must be int16, with one scale"));
        };
        graph.expect(x.id, &[I8])?;
        let bias = self.matrix(graph, BIAS, None)?;
        graph.expect(bias, &[I32])?;
        let bias = fold::values(graph, bias)?;
        let bias = bias.ok_or_else(|| node.depends_on_data(BIAS))?;
        let [fresh, recalled] = [WEIGHTS, RECURRENT].map(|first| {
            (0..4).try_for_each(|gate| node.tensor(first + gate)?.quantization().map(drop))?;
            self.weights(graph, first, None)
        });
        let (fresh, recalled) = (fresh?, recalled?);
        let (weights, scales) = ([fresh.0, recalled.0], [fresh.1, recalled.1]);
        let lstm = StaticLstm { time_major, weights, scales, bias, cell_scale, cell_clip };
        graph.static_lstm(x, lstm, hidden).and_then(|values| node.give(graph, values))
    }

    fn of_floats(&self, graph: &mut Graph, time_major: bool, cell_clip: f32) -> Result<Id> {
        let (node, order) = (self.node, Some(FLOAT_ORDER));
        let time_first =
            |graph: &mut Graph, x| if time_major { Ok(x) } else { graph.swap_axes(x, 0, 1) };
        let x = time_first(graph, node.input(0)?)?;
        graph.expect(x, &[F32])?;
        let (products, matrix) = if node.tensor(WEIGHTS)?.is_quantized() {
            let (weights, scales) = self.weights(graph, WEIGHTS, order)?;
            let products = graph.dynamic_gemm(x, weights, scales.into(), None)?;
            let (weights, scales) = self.weights(graph, RECURRENT, order)?;
            (products, Matrix::Int8(weights.into(), scales.into()))
        } else {
            let (weights, recurrent) =
                (self.matrix(graph, WEIGHTS, order)?, self.matrix(graph, RECURRENT, order)?);
            graph.expect(recurrent, &[F32])?;
            let floats = fold::values(graph, recurrent)?;
            let floats: Vec<f32> = floats.ok_or_else(|| node.depends_on_data(RECURRENT))?;
            (graph.matmul(x, weights)?, Matrix::Float(floats.into()))
        };
        let bias = self.matrix(graph, BIAS, order)?;
        let gates = graph.binary(Binary::Add, products, bias)?;

        let batch = graph[x].shape[1].clone();
        ensure!(batch.fixed().is_some(), "its state needs a fixed batch, not {batch}");
        let current = graph.add(Op::Input, &[], F32, vec![2.into(), batch, self.hidden.into()])?;
        let recurrence = Recurrence {
            cell: Cell::Lstm,
            hidden: self.hidden,
            reverse: false,
            per_row: true,
            cell_clip,
            matrices: vec![matrix],
            bias: None,
        };
        let [all, next] = graph.recur(recurrence, [gates, current], None)?;
        graph.states.push(State { current, next, initial: Default::default() });
        time_first(graph, all)
    }
}
