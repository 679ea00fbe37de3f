//! Operators that work along whole axes.

use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId;

use super::{NO_CODES, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::graph::quantized::{Activation, Merge, QTensor};
use crate::graph::{Binary, Graph, Id, axes, axis};
use crate::import::tflite::options::UNBOUNDED;

const FIXED_AXES: &str = "In int8, along axes of fixed size";

pub const OPERATORS: &[Operator] = &[
    operator("MEAN", |graph, node| reduce(graph, node, None)).limits(FIXED_AXES),
    operator("SUM", |graph, node| reduce(graph, node, Some(Binary::Add))).limits(FIXED_AXES),
    operator("REDUCE_MAX", |graph, node| reduce(graph, node, Some(Binary::Max))).limits(FIXED_AXES),
    operator("REDUCE_MIN", |graph, node| reduce(graph, node, Some(Binary::Min))).limits(FIXED_AXES),
    operator("REDUCE_PROD", |graph, node| reduce(graph, node, Some(Binary::Mul))).limits(NO_CODES),
    operator("REDUCE_ANY", |graph, node| reduce(graph, node, Some(Binary::Max))),
    operator("REDUCE_ALL", |graph, node| reduce(graph, node, Some(Binary::Min))),
    operator("CUMSUM", |graph, node| {
        let (x, options) = (node.plain(0)?, node.options(OptionsOf::Cumsum)?);
        let axis = node.axis(graph, 1, graph.rank(x))?;
        one(graph.running_sum(x, axis, [options.get(0)?, options.get(1)?]))
    })
    .limits(NO_CODES),
    operator("ARG_MAX", |graph, node| locate(graph, node, true)),
    operator("ARG_MIN", |graph, node| locate(graph, node, false)),
    operator("SOFTMAX", softmax),
    operator("LOG_SOFTMAX", |graph, node| {
        along_rows(graph, node, Graph::log_softmax, Graph::qlog_softmax)
    }),
    operator("L2_NORMALIZATION", |graph, node| {
        ensure!(
            node.options(OptionsOf::L2Norm)?.activation(0)? == UNBOUNDED,
            "it has no fused activation"
        );
        along_rows(graph, node, to_unit_length, Graph::ql2_norm)
    }),
];

/// Without an operation, the mean.
fn reduce(graph: &mut Graph, node: &Node, operation: Option<Binary>) -> Outputs {
    let x = if operation == Some(Binary::Mul) { node.plain(0)? } else { node.input(0)? };
    let (rank, numbers) = (graph.rank(x), node.integers(graph, 1)?);
    let mut axes = axes(&numbers, rank)?;
    axes.sort_unstable();
    axes.dedup();
    let merged = match operation {
        _ if node.is_quantized()? => of_codes(graph, node, operation, &axes)?,
        Some(operation) => graph.reduce(operation, x, &axes)?,
        None => graph.mean(x, &axes)?,
    };
    one(if node.options(OptionsOf::Reducer)?.get(0)? {
        Ok(merged)
    } else {
        graph.squeeze(merged, &axes)
    })
}

fn of_codes(
    graph: &mut Graph,
    node: &Node,
    operation: Option<Binary>,
    axes: &[usize],
) -> Result<Id> {
    let (x, output) = (node.coded(graph, 0)?, node.wanted(UNBOUNDED)?);
    let codes = match operation {
        Some(Binary::Max) => {
            graph.qreduce(x.id, axes, |_| Ok(Merge::Maximum), output.output_stage)?
        }
        Some(Binary::Min) => {
            let flipped = graph.look_up(x.id, |code| !code)?;
            let largest =
                graph.qreduce(flipped, axes, |_| Ok(Merge::Maximum), Graph::FULL_RANGE)?;
            graph.look_up(largest, |code| !code)?
        }
        _ => graph.qsum(x, axes, operation.is_none(), output)?,
    };
    Ok(node.give(graph, codes)?[0])
}

fn locate(graph: &mut Graph, node: &Node, largest: bool) -> Outputs {
    let mut x = node.input(0)?;
    let axis = node.axis(graph, 1, graph.rank(x))?;
    if graph[x].element.bytes() == 1 {
        // Half the size of the `i64` that integers are otherwise compared in.
        x = graph.cast(x, F32)?;
    }
    let index = graph.locate(x, axis, [largest, false])?;
    let index = graph.squeeze(index, &[axis])?;
    one(graph.cast(index, node.result()?.element().unwrap_or(I64)))
}

fn softmax(graph: &mut Graph, node: &Node) -> Outputs {
    let beta = node.options(OptionsOf::Softmax)?.get::<f32>(0)?;
    ensure!(beta.is_finite(), "it needs a finite beta");
    let of_floats =
        |graph: &mut Graph, x, axis| graph.scaled(x, beta).and_then(|x| graph.softmax(x, axis));
    along_rows(graph, node, of_floats, |graph, x| graph.qsoftmax(x, beta))
}

/// Builds along the last axis.
fn along_rows(
    graph: &mut Graph,
    node: &Node,
    of_floats: impl FnOnce(&mut Graph, Id, usize) -> Result<Id>,
    of_codes: impl FnOnce(&mut Graph, QTensor) -> Result<QTensor>,
) -> Outputs {
    let last = axis(-1, graph.rank(node.input(0)?))?;
    if !node.is_quantized()? {
        return one(of_floats(graph, node.input(0)?, last));
    }
    let y = node.coded(graph, 0).and_then(|x| of_codes(graph, x))?;
    let codes = graph.qunary(Activation::Rescale, y, node.wanted(UNBOUNDED)?)?;
    node.give(graph, codes)
}

fn to_unit_length(graph: &mut Graph, x: Id, axis: usize) -> Result<Id> {
    /// TFLite divides by no less.
    const SHORTEST: f32 = 1e-6;
    let squares = graph.binary(Binary::Mul, x, x)?;
    let sum = graph.reduce(Binary::Add, squares, &[axis])?;
    let length = graph.unary(FunctionId::Sqrt, sum)?;
    let length = graph.with_float(Binary::Max, length, SHORTEST)?;
    graph.binary(Binary::Div, x, length)
}
