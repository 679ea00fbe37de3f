//! Small patterns that passes share.

use qmote_format::DType;

use crate::error::Result;
use crate::graph::{Binary, Function, Graph, Id, Node, Op, volume};

/// The two inputs of `node`, if it is this operation.
pub fn operands(node: &Node, operation: Binary) -> Option<[Id; 2]> {
    (node.op == Op::Binary(operation)).then(|| [node.inputs[0], node.inputs[1]])
}

/// Tries `pattern` on the inputs of a commutative operation, in both orders.
pub fn either<T>(
    node: &Node,
    operation: Binary,
    pattern: impl Fn(Id, Id) -> Option<T>,
) -> Option<T> {
    let [a, b] = operands(node, operation)?;
    pattern(a, b).or_else(|| pattern(b, a))
}

/// The input of `node`, if it is this function.
pub fn argument(node: &Node, function: impl Into<Function>) -> Option<Id> {
    (node.op == Op::Unary(function.into())).then(|| node.inputs[0])
}

/// The value of an `f32` constant with one element.
pub fn scalar(graph: &Graph, id: Id) -> Option<f32> {
    graph[graph.unshaped(id)]
        .tensor()
        .filter(|tensor| tensor.bytes.len() == 4)?
        .values::<f32>()?
        .pop()
}

/// The node whose result is input `id` of `node`, perhaps reshaped, if nothing else uses that and
/// `node` does not broadcast it.
pub fn producer(graph: &Graph, id: Id, node: &Node) -> Option<Node> {
    let mut producer = graph.exclusive(id).filter(|_| graph.fills(id, &node.shape))?;
    while producer.op == Op::Reshape {
        producer = graph.exclusive(producer.inputs[0])?;
    }
    Some(producer.clone())
}

/// Lets a changed [`producer`] take the place of `node`.
pub fn replace(graph: &mut Graph, node: &Node, producer: Option<Node>) -> Result<Option<Id>> {
    let Some(producer) = producer else { return Ok(None) };
    let id = graph.insert(producer)?;
    graph.reshape(id, node.shape.clone()).map(Some)
}

/// Whether a tensor of the shape of `id`, broadcast to `node`, has one value for all columns of
/// `layer` or one for each. `node` has the elements of `layer`.
pub fn serves_columns(graph: &Graph, id: Id, node: &Node, layer: &Node) -> bool {
    let (shape, count) = (&graph[id].shape, volume(&graph[id].shape));
    let trailing = node.shape.iter().rev().take_while(|dim| dim.is(1)).count();
    count.is(1)
        || shape.iter().rev().nth(trailing) == Some(&count) && layer.shape.last() == Some(&count)
}

/// An `f32` constant with one value for all columns of a layer, or one for each.
pub struct PerColumn {
    values: Vec<f32>,
    columns: usize,
}

impl PerColumn {
    pub fn of(graph: &Graph, id: Id, layer: &Node) -> Option<Self> {
        Some(Self { values: graph[id].tensor()?.values()?, columns: layer.shape.last()?.fixed()? })
    }

    /// That of an input of `node`, if it [`serves_columns`].
    pub fn serving(graph: &Graph, id: Id, node: &Node, layer: &Node) -> Option<Self> {
        serves_columns(graph, id, node, layer).then(|| Self::of(graph, id, layer))?
    }

    pub fn ones(columns: usize) -> Self {
        Self { values: vec![1.0], columns }
    }

    /// A value for each column.
    pub fn expand(&self, graph: &Graph) -> Result<Vec<f32>> {
        graph.allowance.repeat(&self.values, self.columns)
    }
}

/// What the input `id` of a layer holds, before it is given a sign and a quantization.
pub fn untyped(graph: &mut Graph, id: Id) -> Result<Id> {
    let x = if graph[id].op == Op::Annotate { graph[id].inputs[0] } else { id };
    let is_flipped = graph[graph.unshaped(graph.as_view(x).0)].op == Op::FlipSign;
    if is_flipped { graph.with_sign(x, DType::U8) } else { Ok(x) }
}

/// `x` with the sign and the quantization of `like`.
pub fn retyped(graph: &mut Graph, x: Id, like: Id) -> Result<Id> {
    let Some(quantization) = graph[like].quantization.clone() else { return Ok(x) };
    let signed = graph.signed(x)?;
    graph.annotate(signed, &quantization)
}
