//! Operators that rearrange elements, or make them from sizes. Quantized values stay as they are.

use qmote_format::DType::{I32, I64};

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::graph::{Binary, Dim, Graph, axes, axis};

pub const OPERATORS: &[Operator] = &[
    operator("RESHAPE", reshape),
    operator("SQUEEZE", squeeze)
        .limits("Without axes, a run in which a dimension that varies is 1 is an error"),
    operator("EXPAND_DIMS", |graph, node| {
        let x = node.input(0)?;
        let axis = node.axis(graph, 1, graph.rank(x) + 1)?;
        one(graph.unsqueeze(x, axis))
    }),
    operator("TRANSPOSE", |graph, node| {
        let (x, numbers) = (node.input(0)?, node.integers(graph, 1)?);
        one(graph.transpose(x, &axes(&numbers, graph.rank(x))?))
    }),
    operator("SHAPE", |graph, node| {
        let shape = graph[node.input(0)?].shape.clone();
        let sizes = graph.size_vector(shape)?;
        one(graph.cast(sizes, node.result()?.element().unwrap_or(I32)))
    }),
    operator("FILL", |graph, node| {
        let shape = node.dims(graph, 0)?;
        one(graph.expand(node.input(1)?, &shape))
    }),
    operator("ZEROS_LIKE", |graph, node| {
        let x = node.input(0)?;
        let zero = graph.number(0, graph[x].element)?;
        one(graph.expand(zero, &graph[x].shape.clone()))
    })
    .limits("In int8 it writes 0 and not the zero point, as TFLite Micro does"),
    operator("RANGE", range).limits("Integers, with a constant step"),
    operator("REVERSE_V2", |graph, node| {
        one(node.integers(graph, 1)?.into_iter().try_fold(node.input(0)?, |x, number| {
            let axis = axis(number, graph.rank(x))?;
            let length = graph[x].shape[axis].clone();
            graph.stride(x, axis, [&length - 1, length], -1)
        }))
    }),
    operator("BROADCAST_ARGS", |graph, node| {
        let (a, b) = (node.dims(graph, 0)?, node.dims(graph, 1)?);
        let shape = graph.broadcast(&a, &b)?;
        let sizes = graph.size_vector(shape)?;
        one(graph.cast(sizes, graph[node.input(0)?].element))
    }),
    operator("BROADCAST_TO", |graph, node| {
        let shape = node.dims(graph, 1)?;
        one(graph.expand(node.input(0)?, &shape))
    }),
];

/// The new shape is an input that is a vector, or else an option, or else that of the output.
fn reshape(graph: &mut Graph, node: &Node) -> Outputs {
    let shape = match (node.optional(1)?, node.options(OptionsOf::Reshape)?.list(0)?) {
        (Some(shape), _) if graph.rank(shape) == 1 => node.dims(graph, 1)?,
        // Old converters write a scalar's shape as [0].
        (_, sizes) if sizes.is_empty() || sizes == [0] => {
            node.result()?.shape.iter().map(|&size| Dim::from(size)).collect()
        }
        (_, sizes) => sizes.into_iter().map(Dim::from).collect(),
    };
    one(graph.reshape_open(node.input(0)?, shape))
}

fn squeeze(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, numbers) = (node.input(0)?, node.options(OptionsOf::Squeeze)?.list(0)?);
    match numbers.is_empty() {
        true => one(graph.squeeze_all(x, "SQUEEZE")),
        false => one(graph.squeeze(x, &axes(&numbers, graph.rank(x))?)),
    }
}

fn range(graph: &mut Graph, node: &Node) -> Outputs {
    let element = graph.expect(node.input(0)?, &[I32, I64])?;
    let step = node.dim(graph, 2)?.known().ok_or_else(|| node.depends_on_data(2))?;
    let distance = node.dim(graph, 1)? - node.dim(graph, 0)?;
    let indices = graph.count_up(graph.range_length(distance, step)?, element)?;
    let offsets = graph.with_number(Binary::Mul, indices, step)?;
    one(graph.binary(Binary::Add, offsets, node.input(0)?))
}
