//! Operators that merge the elements along some axes.

use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Function, Graph, Id, axis};

pub const OPERATORS: &[Operator] = &[
    operator("ReduceSum", |graph, node| reduce(graph, node, sum)),
    operator("ReduceMean", |graph, node| reduce(graph, node, Graph::mean)),
    operator("ReduceMax", |graph, node| reduce(graph, node, maximum)),
    operator("ReduceMin", |graph, node| {
        reduce(graph, node, |graph, x, axes| graph.reduce(Binary::Min, x, axes))
    }),
    operator("ReduceProd", |graph, node| {
        reduce(graph, node, |graph, x, axes| graph.reduce(Binary::Mul, x, axes))
    }),
    operator("ReduceL2", |graph, node| reduce(graph, node, length)),
    operator("ReduceL1", |graph, node| reduce(graph, node, sum_of_magnitudes))
        .limits("f32 and f16"),
    operator("ReduceLogSumExp", |graph, node| reduce(graph, node, log_sum_exp))
        .limits("f32 and f16"),
    operator("ReduceSumSquare", |graph, node| reduce(graph, node, sum_of_squares)),
    operator("CumSum", running_sum).limits("A constant axis"),
    operator("GlobalMaxPool", |graph, node| global(graph, node, maximum)),
    operator("GlobalAveragePool", |graph, node| global(graph, node, Graph::mean)),
    operator("ArgMax", |graph, node| arg_max(graph, node, true)),
    operator("ArgMin", |graph, node| arg_max(graph, node, false)),
];

/// Builds a reduction that keeps its axes.
type Reduction = fn(&mut Graph, Id, &[usize]) -> Result<Id>;

fn sum(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    graph.reduce(Binary::Add, x, axes)
}

fn maximum(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    graph.reduce(Binary::Max, x, axes)
}

pub fn sum_of_magnitudes(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    let magnitudes = graph.unary(FunctionId::Abs, x)?;
    sum(graph, magnitudes, axes)
}

fn log_sum_exp(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    graph.in_f32([x], |graph, [x]| {
        // An infinite maximum would turn itself into NaN.
        let top = maximum(graph, x, axes)?;
        let top = graph.unary(Function::clip(f32::MIN, f32::MAX), top)?;
        let shifted = graph.binary(Binary::Sub, x, top)?;
        let exponentials = graph.unary(FunctionId::Exp, shifted)?;
        let total = sum(graph, exponentials, axes)?;
        let logarithm = graph.unary(FunctionId::Log, total)?;
        graph.binary(Binary::Add, logarithm, top)
    })
}

fn sum_of_squares(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    let squares = graph.binary(Binary::Mul, x, x)?;
    sum(graph, squares, axes)
}

pub fn length(graph: &mut Graph, x: Id, axes: &[usize]) -> Result<Id> {
    let wide = graph.cast(x, if graph[x].is_float() { F32 } else { I64 })?;
    let (total, half) = (sum_of_squares(graph, wide, axes)?, graph.scalar(0.5_f32)?);
    let root = graph.pow(total, half)?;
    graph.cast(root, graph[x].element)
}

/// `result`, without `axes` unless the node keeps them.
fn finish(graph: &mut Graph, node: &Node, result: Id, axes: &[usize]) -> Outputs {
    one(if node.flag("keepdims", true)? { Ok(result) } else { graph.squeeze(result, axes) })
}

fn reduce(graph: &mut Graph, node: &Node, reduction: Reduction) -> Outputs {
    let (x, none_means_none) = (node.input(0)?, node.flag("noop_with_empty_axes", false)?);
    let rank = graph.rank(x);
    let mut axes = node.axes(graph, 1, |_| rank)?.unwrap_or_default();
    if axes.is_empty() && !none_means_none {
        axes.extend(0..rank);
    }
    let result = reduction(graph, x, &axes)?;
    finish(graph, node, result, &axes)
}

fn global(graph: &mut Graph, node: &Node, reduction: Reduction) -> Outputs {
    let x = node.input(0)?;
    ensure!(graph.rank(x) >= 2, "it needs a batch and channels, not {:?}", graph[x].shape);
    one(reduction(graph, x, &Vec::from_iter(2..graph.rank(x))))
}

fn arg_max(graph: &mut Graph, node: &Node, largest: bool) -> Outputs {
    let x = node.input(0)?;
    let axis = node.axis(0, graph.rank(x))?;
    let indices = graph.arg_max(x, axis, [largest, node.flag("select_last_index", false)?])?;
    finish(graph, node, indices, &[axis])
}

fn running_sum(graph: &mut Graph, node: &Node) -> Outputs {
    let Some(&[number]) = node.integers(graph, 1)?.as_deref() else {
        bail!("its axis must be one integer");
    };
    let (x, flags) =
        (node.input(0)?, [node.flag("exclusive", false)?, node.flag("reverse", false)?]);
    one(graph.running_sum(x, axis(number, graph.rank(x))?, flags))
}
