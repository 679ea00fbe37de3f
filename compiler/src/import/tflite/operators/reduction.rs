//! Operators that work along whole axes.

use qmote_format::DType::{I8, I16, I64};
use qmote_kernels::functions::FunctionId;

use super::{NOT_IN_INT8, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Graph, Id, Kind, Reduction, UNBOUNDED, axes, axis};

const FIXED_AXES: &str = "In int8 along an axis that varies, it runs in float";

pub const OPERATORS: &[Operator] = &[
    operator("MEAN", |graph, node| reduce(graph, node, None)).limits(FIXED_AXES),
    operator("SUM", |graph, node| reduce(graph, node, Some(Binary::Add))).limits(FIXED_AXES),
    operator("REDUCE_MAX", |graph, node| reduce(graph, node, Some(Binary::Max))).limits(FIXED_AXES),
    operator("REDUCE_MIN", |graph, node| reduce(graph, node, Some(Binary::Min))).limits(FIXED_AXES),
    operator("REDUCE_PROD", |graph, node| reduce(graph, node, Some(Binary::Mul)))
        .limits(NOT_IN_INT8),
    operator("REDUCE_ANY", |graph, node| reduce(graph, node, Some(Binary::Max))),
    operator("REDUCE_ALL", |graph, node| reduce(graph, node, Some(Binary::Min))),
    operator("CUMSUM", |graph, node| {
        let (x, options) = (node.plain(0)?, node.options(OptionsOf::Cumsum)?);
        let axis = node.axis(graph, 1, graph.rank(x))?;
        one(graph.running_sum(x, axis, [options.get(0)?, options.get(1)?]))
    })
    .limits(NOT_IN_INT8),
    operator("ARG_MAX", |graph, node| arg_max(graph, node, true)),
    operator("ARG_MIN", |graph, node| arg_max(graph, node, false)),
    operator("SOFTMAX", softmax),
    operator("LOG_SOFTMAX", |graph, node| {
        along_rows(graph, node, Graph::log_softmax, Kind::LogSoftmax)
    }),
    operator("L2_NORMALIZATION", |graph, node| {
        ensure!(
            node.options(OptionsOf::L2Norm)?.activation(0)? == UNBOUNDED,
            "it has no fused activation"
        );
        along_rows(graph, node, to_unit_length, Kind::L2Norm)
    }),
];

/// Without an operation, the mean.
fn reduce(graph: &mut Graph, node: &Node, operation: Option<Binary>) -> Outputs {
    let x = if operation == Some(Binary::Mul) { node.plain(0)? } else { node.input(0)? };
    let (rank, numbers) = (graph.rank(x), node.integers(graph, 1)?);
    let mut axes = axes(&numbers, rank)?;
    axes.sort_unstable();
    axes.dedup();
    let reduction = match operation {
        None => Reduction::Mean,
        Some(Binary::Max) => Reduction::Max,
        Some(Binary::Min) => Reduction::Min,
        Some(_) => Reduction::Sum,
    };
    let merged = match operation {
        _ if node.is_quantized()? => {
            node.static_along(graph, Kind::Reduce(reduction, axes.clone()), UNBOUNDED)?[0]
        }
        Some(operation) => graph.reduce(operation, x, &axes)?,
        None => graph.mean(x, &axes)?,
    };
    one(if node.options(OptionsOf::Reducer)?.get(0)? {
        Ok(merged)
    } else {
        graph.squeeze(merged, &axes)
    })
}

fn arg_max(graph: &mut Graph, node: &Node, largest: bool) -> Outputs {
    let x = node.input(0)?;
    let axis = node.axis(graph, 1, graph.rank(x))?;
    let index = graph.arg_max(x, axis, [largest, false])?;
    let index = graph.squeeze(index, &[axis])?;
    one(graph.cast(index, node.result()?.element().unwrap_or(I64)))
}

fn softmax(graph: &mut Graph, node: &Node) -> Outputs {
    let beta = node.options(OptionsOf::Softmax)?.get::<f32>(0)?;
    ensure!(beta.is_finite(), "it needs a finite beta");
    if node.tensor(0)?.element() == Some(I8) && node.result()?.element() == Some(I16) {
        let (x, (scale, zero)) = (node.quantized(graph, 0)?, node.result()?.scale_and_zero()?);
        let is_usual =
            (scale * 65536.0 - 1.0).abs() < 1e-3 && zero == -32768 && graph.rank(x.id) > 0;
        ensure!(
            is_usual,
            "from 8 bits to 16, it needs an axis, the scale 1/65536 and the zero point -32768"
        );
        return one(graph.softmax_to_16(x, beta));
    }
    let of_floats =
        |graph: &mut Graph, x, axis| graph.scaled(x, beta).and_then(|x| graph.softmax(x, axis));
    along_rows(graph, node, of_floats, Kind::Softmax(beta))
}

/// Builds along the last axis.
fn along_rows(
    graph: &mut Graph,
    node: &Node,
    of_floats: impl FnOnce(&mut Graph, Id, usize) -> Result<Id>,
    kind: Kind,
) -> Outputs {
    let last = axis(-1, graph.rank(node.input(0)?))?;
    match node.is_quantized()? {
        true => node.static_along(graph, kind, UNBOUNDED),
        false => one(of_floats(graph, node.input(0)?, last)),
    }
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
