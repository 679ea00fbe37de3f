//! Matrix multiplication, and the operands that it shares with convolutions.

use qmote_format::DType::{F32, I16, I32, I64};

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::graph::quantized::QTensor;
use crate::graph::{Bounds, Form, Gives, Graph, Id, Operands, UNBOUNDED, volume};

pub const OPERATORS: &[Operator] = &[
    operator("FULLY_CONNECTED", fully_connected).limits("Hybrid only with constant weights"),
    operator("BATCH_MATMUL", batch_matmul)
        .limits("Fast in int8 where the right matrices have a fixed size"),
];

/// Where an operator with weights has its operands. The weights are its input 1.
pub struct Positions {
    pub input: usize,
    pub bias: usize,
    /// The axis of the output's channels in the file's weights.
    pub channel_axis: usize,
}

impl Positions {
    pub const USUAL: Self = Self { input: 0, bias: 2, channel_axis: 0 };

    /// The operands of `node`, whose input and weights the caller has laid out.
    pub fn operands(
        &self,
        graph: &mut Graph,
        node: &Node,
        [x, weights]: [Id; 2],
        bounds: Bounds,
    ) -> Result<Operands> {
        let is_static = node.tensor(self.input)?.is_quantized();
        let mut channels = None;
        if is_static || node.tensor(1)?.is_quantized() {
            channels = Some(node.tensor(1)?.channels(graph, self.channel_axis)?);
            graph[weights].is_constant.then_some(()).ok_or_else(|| node.depends_on_data(1))?;
        }
        let (x, bias, gives) = if is_static {
            let x = laid_out(graph, node, self.input, x).and_then(|x| graph.typed(x))?;
            (
                x,
                self.accumulator_bias(graph, node)?,
                Gives::Quantized(node.result()?.quantization()?),
            )
        } else {
            graph.expect(x, &[F32])?;
            (x, node.optional(self.bias)?, Gives::Floats)
        };
        Ok(Operands { x, weights, channels, bias, bounds, gives })
    }

    /// For 16-bit values, its type is that of TFLite Micro's accumulators.
    fn accumulator_bias(&self, graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
        let Some(mut bias) = node.optional(self.bias)? else { return Ok(None) };
        let is_wide = node.tensor(self.input)?.element() == Some(I16);
        if is_wide && node.operator.name == "TRANSPOSE_CONV" && !graph[bias].is_float() {
            bias = graph.cast(bias, I64)?;
        }
        graph.expect(bias, if is_wide { &[I32, I64] } else { &[I32] })?;
        graph[bias].is_constant.then_some(Some(bias)).ok_or_else(|| node.depends_on_data(self.bias))
    }
}

/// `x`, which holds the elements of this input, with the quantization of that.
fn laid_out(graph: &mut Graph, node: &Node, input: usize, x: Id) -> Result<QTensor> {
    Ok(QTensor::new(graph.signed(x)?, node.tensor(input)?.quantization()?))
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
    let (matrix, bounds) = (graph.swap_axes(weights, 0, 1)?, options.activation(0)?);
    let x = match options.get(2)? {
        true => x,
        false => graph.reshape_open(x, vec![(-1).into(), graph[matrix].shape[0].clone()])?,
    };
    let y = if node.is_quantized()? && !graph[matrix].is_constant {
        let inputs = [laid_out(graph, node, 0, x)?, laid_out(graph, node, 1, matrix)?];
        graph.common_element(inputs[0].id, &[inputs[1].id])?;
        let columns = vec![graph[matrix].shape[1].clone()];
        let bias = Positions::USUAL.accumulator_bias(graph, node)?;
        let bias = bias.map(|bias| graph.reshape(bias, columns)).transpose()?;
        graph.static_matmul(inputs, bias, node.goal(bounds)?)?
    } else {
        let operands = Positions::USUAL.operands(graph, node, [x, matrix], bounds)?;
        graph.linear(Form::Rows, operands)?
    };
    node.give(graph, y)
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
    if graph[b].is_constant && volume(batch).is(1) && graph[b].element != I16 {
        let (matrix, x) = (graph.reshape(b, matrix.to_vec())?, graph.with_rank(a, graph.rank(b))?);
        let channel_axis = rank.saturating_sub(if options.get(1)? { 2 } else { 1 });
        let positions = Positions { channel_axis, ..Positions::USUAL };
        let operands = positions.operands(graph, node, [x, matrix], UNBOUNDED)?;
        return graph.linear(Form::Rows, operands).and_then(|y| node.give(graph, y));
    }
    match [node.is_quantized()?, node.tensor(1)?.is_quantized()] {
        [true, _] => {
            let inputs = [laid_out(graph, node, 0, a)?, laid_out(graph, node, 1, b)?];
            graph.common_element(inputs[0].id, &[inputs[1].id])?;
            let y = graph.static_matmul(inputs, None, node.goal(UNBOUNDED)?)?;
            node.give(graph, y)
        }
        [false, true] => {
            let b = laid_out(graph, node, 1, b).and_then(|b| graph.decode(b))?;
            one(graph.matmul(a, b))
        }
        [false, false] => one(graph.matmul(a, b)),
    }
}
