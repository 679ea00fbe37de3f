//! Products with weights: in float, in static int8, or hybrid, with int8 weights between floats.

use qmote_format::DType::{F32, I8, I32};
use qmote_kernels::Quantization;

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::graph::quantized::{Layer, QTensor};
use crate::graph::{Binary, Epilogue, Graph, Id, Op, Weights, Window};
use crate::import::tflite::options::{Bounds, UNBOUNDED, bounded};
use crate::{fold, limits};

pub const OPERATORS: &[Operator] = &[
    operator("FULLY_CONNECTED", fully_connected)
        .limits("Fast in int8, and hybrid, only with constant weights"),
    operator("BATCH_MATMUL", batch_matmul)
        .limits("Fast in int8 where the right side is one constant matrix"),
];

/// What weights are multiplied by.
#[derive(Clone)]
pub enum Form {
    Rows,
    /// In this many groups of channels.
    Windows(Window, usize),
    Depthwise(Window),
    /// Of a transposed convolution. The channels come once for each of this many pixels.
    Blocks(Window, usize),
}

/// An operator whose inputs are values, weights and perhaps a bias.
pub struct Product<'a> {
    pub node: &'a Node<'a>,
    pub x: Id,
    /// The weights, with a column for each channel of the output.
    pub matrix: Id,
    /// The axis of those channels in the file's weights.
    pub axis: usize,
    pub form: Form,
    pub bounds: Bounds,
}

impl Product<'_> {
    pub fn build(&self, graph: &mut Graph) -> Outputs {
        let node = self.node;
        if node.tensor(self.source())?.is_quantized() {
            let codes = self.by_groups(graph, Self::fixed)?;
            return node.give(graph, codes);
        }
        graph.expect(self.x, &[F32])?;
        let is_hybrid = node.tensor(1)?.is_quantized();
        let mut y = self.by_groups(graph, if is_hybrid { Self::hybrid } else { Self::float })?;
        if let Some(bias) = self.bias(graph)? {
            y = graph.binary(Binary::Add, y, bias)?;
        }
        bounded(graph, y, self.bounds)
    }

    /// The input that holds the values.
    fn source(&self) -> usize {
        if let Form::Blocks(..) = self.form { 2 } else { 0 }
    }

    /// How often the columns repeat the channels of the file's weights.
    fn repeats(&self) -> usize {
        if let Form::Blocks(_, pixels) = self.form { pixels } else { 1 }
    }

    /// The input that follows the values and the weights.
    fn bias_input(&self) -> usize {
        self.source().max(1) + 1
    }

    /// One for each column.
    fn bias(&self, graph: &mut Graph) -> Result<Option<Id>> {
        let Some(bias) = self.node.optional(self.bias_input())? else { return Ok(None) };
        let bias = graph.with_rank(bias, 1)?;
        let bias = graph.tile(bias, 0, &self.repeats().into())?;
        graph.reshape(bias, vec![graph[self.matrix].shape[1].clone()]).map(Some)
    }

    /// Joins what `build` makes of each group's channels, columns of weights and first column.
    fn by_groups(
        &self,
        graph: &mut Graph,
        build: fn(&Self, &mut Graph, [Id; 2], usize) -> Result<Id>,
    ) -> Result<Id> {
        let Form::Windows(_, groups @ 2..) = self.form else {
            return build(self, graph, [self.x, self.matrix], 0);
        };
        limits::check_nodes(groups)?;
        let mut split = |x: Id, axis: usize| {
            graph.split(x, axis, &vec![graph[x].shape[axis].quotient(&groups.into()); groups])
        };
        let (inputs, matrices) = (split(self.x, 3)?, split(self.matrix, 1)?);
        let width = graph[matrices[0]].shape[1].largest();
        let parts =
            (0..groups).map(|at| build(self, graph, [inputs[at], matrices[at]], at * width));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        graph.concat(&parts, 3)
    }

    fn window(&self) -> Option<Window> {
        match &self.form {
            Form::Rows => None,
            Form::Windows(window, _) | Form::Blocks(window, _) | Form::Depthwise(window) => {
                Some(window.clone())
            }
        }
    }

    fn float(&self, graph: &mut Graph, [x, matrix]: [Id; 2], _: usize) -> Result<Id> {
        graph.expect(matrix, &[F32])?;
        let (channels, columns) = (graph[x].shape.last().cloned(), graph[matrix].shape[1].clone());
        match self.form.clone() {
            Form::Rows => graph.matmul(x, matrix),
            Form::Depthwise(window) if channels != Some(1.into()) => {
                let times = columns.largest() / graph[x].shape[3].largest().max(1);
                let copies = graph.repeat(x, 3, times)?;
                graph.unify(&graph[copies].shape[3].clone(), &columns)?;
                graph.depthwise(copies, matrix, window)
            }
            Form::Windows(window, _) | Form::Blocks(window, _) | Form::Depthwise(window) => {
                graph.convolve(x, matrix, window)
            }
        }
    }

    /// Constant int8 weights, and the quantization of each of their columns.
    fn weights(
        &self,
        graph: &mut Graph,
        matrix: Id,
        first: usize,
    ) -> Result<(Weights, Vec<Quantization>)> {
        let codes = graph.with_sign(matrix, I8)?;
        let tensor = fold::value(graph, codes)?.ok_or_else(|| self.node.depends_on_data(1))?;
        let all = self.node.tensor(1)?.channels(graph, self.axis)?;
        let all = graph.allowance.repeat(&all, all.len().saturating_mul(self.repeats()))?;
        let channels = all.get(first..first + tensor.shape[1]);
        let channels = channels.ok_or_else(|| error!("its weights have too few scales"))?.to_vec();
        let zeros = channels.iter().map(|it| it.zero).collect();
        Ok((Weights::new(tensor.shape[0], tensor.values().unwrap_or_default(), zeros)?, channels))
    }

    fn hybrid(&self, graph: &mut Graph, [x, matrix]: [Id; 2], first: usize) -> Result<Id> {
        let (weights, channels) = self.weights(graph, matrix, first)?;
        if let Form::Depthwise(_) = self.form {
            // It has few weights and gains no speed from int8.
            let floats = graph.decode_channels(matrix, &channels, 1)?;
            return self.float(graph, [x, floats], first);
        }
        let scales = channels.iter().map(|it| it.scale).collect();
        hybrid_product(graph, x, weights, scales, self.window())
    }

    fn fixed(&self, graph: &mut Graph, [x, matrix]: [Id; 2], first: usize) -> Result<Id> {
        let (node, columns) = (self.node, graph[matrix].shape[1].largest());
        let x = QTensor { id: graph.with_sign(x, I8)?, ..node.coded(graph, self.source())? };
        let output = node.wanted(self.bounds)?;
        let bias = match self.bias(graph)? {
            Some(bias) => {
                graph.expect(bias, &[I32])?;
                let all: Option<Vec<i32>> = fold::values(graph, bias)?;
                let all = all.ok_or_else(|| node.depends_on_data(self.bias_input()))?;
                all.into_iter().skip(first).take(columns).collect()
            }
            None => vec![0; columns],
        };
        if matches!(self.form, Form::Rows) && !graph[matrix].is_constant {
            let matrix = QTensor { id: graph.with_sign(matrix, I8)?, ..node.coded(graph, 1)? };
            let factor = factor([x.scale, matrix.scale, output.scale]);
            return graph.qmatmul([x, matrix], &bias, factor, output);
        }
        let (weights, channels) = self.weights(graph, matrix, first)?;
        let factor = |it: &Quantization| factor([x.scale, it.scale, output.scale]);
        let layer = Layer { weights, bias, factors: channels.iter().map(factor).collect() };
        match self.form.clone() {
            Form::Depthwise(window) => graph.qdepthwise(x, layer, window, output),
            _ => graph.qgemm(x, layer, self.window(), output),
        }
    }
}

/// The product of floats, quantized row by row, with int8 weights that have these scales.
///
/// The file may ask for symmetric activations. They are asymmetric, which is more exact.
pub fn hybrid_product(
    graph: &mut Graph,
    x: Id,
    weights: Weights,
    scales: Vec<f32>,
    window: Option<Window>,
) -> Result<Id> {
    let shape = graph.product_shape(x, &weights, window.as_ref())?;
    let x = graph.quantize_dynamically(x, graph.row_axes(x, window.is_some()))?;
    let (scales, epilogue, window) = (Some(scales.into()), Epilogue::NONE, window.map(Into::into));
    let op = Op::DynamicGemm { weights: weights.into(), scales, epilogue, window };
    graph.add(op, &[x.codes, x.zeros, x.scales], F32, shape)
}

/// What takes a sum to the scale of the output.
pub fn factor([input, weights, output]: [f32; 3]) -> f64 {
    f64::from(input) * f64::from(weights) / f64::from(output)
}

fn fully_connected(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, weights, options) =
        (node.input(0)?, node.input(1)?, node.options(OptionsOf::FullyConnected)?);
    ensure!(options.get::<i8>(1)? == 0, "shuffled weights are not supported");
    ensure!(options.get::<&[u8]>(5)?.is_empty(), "its quant_spec is not supported");
    ensure!(
        graph.rank(weights) == 2 && graph.rank(x) > 0,
        "its weights must be a matrix, and its input no scalar"
    );
    let matrix = graph.swap_axes(weights, 0, 1)?;
    let x = match options.get(2)? {
        true => x,
        false => graph.reshape_open(x, vec![(-1).into(), graph[matrix].shape[0].clone()])?,
    };
    Product { node, x, matrix, axis: 0, form: Form::Rows, bounds: options.activation(0)? }
        .build(graph)
}

fn batch_matmul(graph: &mut Graph, node: &Node) -> Outputs {
    let options = node.options(OptionsOf::BatchMatMul)?;
    ensure!(node.operator.inputs.len() == 2, "it takes two inputs");
    let [a, b] = [0, 1].map(|side| {
        let (x, is_turned) = (node.input(side)?, options.get(side)?);
        let last = graph.rank(x).checked_sub(1).filter(|&last| last > 0);
        let last = last.ok_or_else(|| error!("its inputs must have two axes or more"))?;
        if is_turned { graph.swap_axes(x, last - 1, last) } else { Ok(x) }
    });
    let (a, b, rank) = (a?, b?, node.tensor(1)?.shape.len());
    let (batch, matrix) = graph[b].shape.split_at(graph.rank(b) - 2);
    if graph[b].is_constant && crate::graph::volume(batch).is(1) {
        let (matrix, x) = (graph.reshape(b, matrix.to_vec())?, graph.with_rank(a, graph.rank(b))?);
        let axis = rank.saturating_sub(if options.get(1)? { 2 } else { 1 });
        return Product { node, x, matrix, axis, form: Form::Rows, bounds: UNBOUNDED }.build(graph);
    }
    let mut coded = |side: usize, x: Id| -> Result<QTensor> {
        Ok(QTensor { id: graph.with_sign(x, I8)?, ..node.coded(graph, side)? })
    };
    match [node.is_quantized()?, node.tensor(1)?.is_quantized()] {
        [true, _] => {
            let (inputs, output) = ([coded(0, a)?, coded(1, b)?], node.wanted(UNBOUNDED)?);
            let factor = factor([inputs[0].scale, inputs[1].scale, output.scale]);
            let codes = graph.qmatmul(inputs, &[], factor, output)?;
            node.give(graph, codes)
        }
        [false, true] => {
            let b = coded(1, b).and_then(|b| graph.decode(b))?;
            one(graph.matmul(a, b))
        }
        [false, false] => one(graph.matmul(a, b)),
    }
}
