//! `SVDF`: a layer of features, and then a filter over the last few of each. Those are its state.

use qmote_format::DType::{F32, I8, I16, I32};

use super::gemm::Positions;
use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, bail, ensure};
use crate::graph::quantized::{Op16, Rescaling};
use crate::graph::{Binary, Dim, Form, Gives, Graph, Id, Op, Operands, State, UNBOUNDED};

pub const OPERATORS: &[Operator] =
    &[operator("SVDF", svdf).limits("A fixed batch. A hybrid one filters in float")];

const FEATURES: usize = 1;
const TIMES: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;

fn svdf(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, options) = (node.input(0)?, node.options(OptionsOf::Svdf)?);
    let (Some(&[batch, _]), &[filters, memory]) =
        (graph[x].fixed_shape().as_deref(), &node.tensor(TIMES)?.shape[..])
    else {
        bail!("its input and its weights must be matrices of a fixed size");
    };
    let rank = options.get::<i32>(0)?.max(0) as usize;
    ensure!(
        rank > 0 && memory > 0 && filters.is_multiple_of(rank),
        "{filters} filters do not have the rank {rank}"
    );
    ensure!(
        graph.rank(node.input(FEATURES)?) == 2 && node.tensor(STATE)?.is_variable,
        "it needs a matrix of features, and a variable"
    );
    let matrix = graph.swap_axes(node.input(FEATURES)?, 0, 1)?;
    let newest = match node.is_quantized()? {
        true => integer_features(graph, node, matrix)?,
        false => {
            let operands = Positions { bias: usize::MAX, ..Positions::USUAL }.operands(
                graph,
                node,
                [x, matrix],
                UNBOUNDED,
            )?;
            graph.linear(Form::Rows, operands)?
        }
    };

    let (element, shape) = (graph[newest].element, [batch, filters, memory].map(Dim::from));
    let current = graph.add(Op::Input, &[], element, shape.into())?;
    // One copy moves all filters along, and another writes the place that this frees in each.
    let flat = graph.reshape_open(current, vec![(-1).into()])?;
    let parts =
        [graph.slice(flat, 0, 1, batch * filters * memory - 1)?, graph.slice(flat, 0, 0, 1)?];
    let places = Vec::from_iter((1..=batch * filters).map(|filter| (filter * memory - 1) as i64));
    let inputs =
        [graph.concat(&parts, 0)?, graph.constant(crate::graph::Tensor::vector(&places))?, newest];
    let next = graph.scatter(inputs, 1, None)?;
    graph.states.push(State { current, next, initial: Default::default() });

    let unit = [filters / rank, rank * memory].map(Dim::from);
    let history = graph.reshape(next, [&[batch.into()], &unit[..]].concat())?;
    if element != F32 {
        return one(integer_filter(graph, node, history));
    }
    let times = if node.tensor(TIMES)?.is_quantized() {
        super::unary::floats(graph, node, TIMES)?
    } else {
        node.input(TIMES)?
    };
    let products =
        graph.reshape(times, unit.into()).and_then(|it| graph.binary(Binary::Mul, history, it))?;
    let sums = graph.reduce(Binary::Add, products, &[2]).and_then(|it| graph.squeeze(it, &[2]))?;
    let sums =
        node.optional(BIAS)?.map_or(Ok(sums), |bias| graph.binary(Binary::Add, sums, bias))?;
    one(graph.bounded(sums, options.activation(1)?))
}

/// TFLite works these factors out in `f32`.
fn factor(node: &Node, inputs: [usize; 2], result: f32) -> Result<f64> {
    let [a, b] = inputs.map(|input| node.tensor(input)?.scale_and_zero());
    Ok((a?.0 * b?.0 / result).into())
}

/// The state is held in 16 bits, and less its zero point.
fn integer_features(graph: &mut Graph, node: &Node, weights: Id) -> Result<Id> {
    let (x, (scale, zero)) = (node.quantized(graph, 0)?, node.tensor(STATE)?.scale_and_zero()?);
    graph.expect(x.id, &[I8])?;
    let channels = node.tensor(FEATURES)?.channels(graph, 0)?.into_iter();
    let channels = Some(channels.map(|it| qmote_kernels::Quantization { zero: 0, ..it }).collect());
    let bias = Some(graph.scalar(x.zero)?);
    let sums = graph.linear(
        Form::Rows,
        Operands {
            x: x.id,
            weights,
            channels,
            bias,
            bounds: UNBOUNDED,
            gives: Gives::Accumulators,
        },
    )?;
    let (factor, to) =
        (factor(node, [0, FEATURES], scale)?, graph.expect(node.input(TIMES)?, &[I8, I16])?);
    let values = graph.rescale(sums, Rescaling { factor, zeros: [0, zero], to })?;
    let values = graph.cast(values, I16)?;
    if zero == 0 { Ok(values) } else { graph.with_number(Binary::Sub, values, zero.into()) }
}

/// As in TFLite, the activation is left to the range of the result.
fn integer_filter(graph: &mut Graph, node: &Node, history: Id) -> Result<Id> {
    let (shape, (scale, zero)) = (graph[history].shape.clone(), node.result()?.scale_and_zero()?);
    let times =
        graph.cast(node.input(TIMES)?, I16).and_then(|it| graph.reshape(it, shape[1..].into()))?;
    let sums = graph.add(Op::Int16(Op16::Dot), &[history, times], I32, shape[..2].into())?;
    let sums =
        node.optional(BIAS)?.map_or(Ok(sums), |bias| graph.binary(Binary::Add, sums, bias))?;
    graph.rescale(
        sums,
        Rescaling { factor: factor(node, [STATE, TIMES], scale)?, zeros: [0, zero], to: I8 },
    )
}
