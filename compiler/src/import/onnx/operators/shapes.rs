//! Operators that make a tensor from nothing, or from sizes.

use qmote_format::DType::*;
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Dim, Graph, Tensor, volume};
use crate::import::symbolic;

pub const OPERATORS: &[Operator] = &[
    operator("Constant", constant).limits("No strings or sparse values"),
    operator("ConstantOfShape", constant_of_shape),
    operator("Shape", shape),
    operator("Size", |graph, node| {
        one(graph.sizes(vec![volume(&graph[node.input(0)?].shape)], Vec::new()))
    }),
    operator("Range", range).limits("For integers, a constant step"),
];

fn constant(graph: &mut Graph, node: &Node) -> Outputs {
    let forms = [
        node.tensor("value")?,
        node.float("value_float")?.map(Tensor::scalar),
        node.floats("value_floats")?.map(Tensor::vector),
        node.int("value_int")?.map(Tensor::scalar),
        node.ints("value_ints")?.map(Tensor::vector),
    ];
    node.refuse_unread()?;
    one(graph.constant(required(forms.into_iter().flatten().next(), "value")?))
}

fn constant_of_shape(graph: &mut Graph, node: &Node) -> Outputs {
    let value = graph.constant(node.tensor("value")?.unwrap_or(Tensor::scalar(0_f32)))?;
    let (value, shape) =
        (graph.reshape(value, Vec::new())?, required(node.dims(graph, 0)?, "shape")?);
    one(graph.expand(value, &shape))
}

fn shape(graph: &mut Graph, node: &Node) -> Outputs {
    let shape = &graph[node.input(0)?].shape;
    let rank = shape.len() as i64;
    let clamped = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (node.int("start")?.unwrap_or(0), node.int("end")?.unwrap_or(rank));
    let sizes = shape.get(clamped(start)..clamped(end)).unwrap_or_default().to_vec();
    one(graph.size_vector(sizes))
}

fn range(graph: &mut Graph, node: &Node) -> Outputs {
    let (start, step) = (node.input(0)?, node.input(2)?);
    let element = graph.common_element(start, &[node.input(1)?, step])?;
    let length = match element {
        F32 => float_length(graph, node)?,
        F16 => bail!("it takes f32 or integers, not f16"),
        I8 | U8 | I16 | I32 | I64 | Bool => integer_length(graph, node)?,
    };
    let (indices, step) = (graph.count_up(length, element)?, graph.reshape(step, Vec::new())?);
    let (offsets, start) =
        (graph.binary(Binary::Mul, indices, step)?, graph.reshape(start, Vec::new())?);
    one(graph.binary(Binary::Add, offsets, start))
}

fn float_length(graph: &mut Graph, node: &Node) -> Result<Dim> {
    if !node.inputs()?.iter().all(|&input| graph[input].is_constant) {
        let distance = graph.binary(Binary::Sub, node.input(1)?, node.input(0)?)?;
        let steps = graph.binary(Binary::Div, distance, node.input(2)?)?;
        let steps = graph
            .unary(FunctionId::Ceil, steps)
            .and_then(|it| graph.with_float(Binary::Max, it, 0.0))?;
        let steps = graph.cast(steps, I64)?;
        let length = symbolic::measured(graph, steps)?.and_then(|mut only| only.pop());
        return length.ok_or_else(|| error!("its inputs must be scalars"));
    }
    let mut number = |index: usize| {
        let value = node.constant(graph, index)?.and_then(|tensor| tensor.values::<f32>()?.pop());
        value.map(f64::from).ok_or_else(|| error!("its inputs must be scalars"))
    };
    let length = ((number(1)? - number(0)?) / number(2)?).ceil();
    ensure!(length.is_finite(), "it has no end");
    Ok((length.max(0.0) as i64).into())
}

fn integer_length(graph: &mut Graph, node: &Node) -> Result<Dim> {
    let mut number = |index: usize| {
        let value = node.dims(graph, index)?.and_then(|mut dims| dims.pop());
        value.ok_or_else(|| error!("its inputs must be scalars"))
    };
    let (distance, step) = (number(1)? - number(0)?, number(2)?);
    let step = step.known().ok_or_else(|| node.depends_on_data(2))?;
    graph.range_length(distance, step)
}
