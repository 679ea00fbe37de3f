//! Computes at pack time what does not depend on the inputs.
//!
//! It packs that part of the graph and runs it on the runtime, so no arithmetic exists twice.

use bytemuck::Pod;
use bytes::Bytes;
use qmote::{Element, Model};

use crate::error::{Error, Result, Within, ensure};
use crate::graph::quantized::QOp;
use crate::graph::{Graph, Id, Node, Op, Tensor, Weights, check_size, span_bytes};
use crate::summary::Summary;
use crate::{AlignedBytes, Options, limits, pack_graph, passes};

/// Multiplying and adding this often takes about as long as computing a byte.
const MACS_PER_BYTE: u64 = 4;

/// The value of a node, or `None` if it depends on the inputs. The graph remembers it.
pub fn value(graph: &mut Graph, id: Id) -> Result<Option<Tensor>> {
    let node = &graph[id];
    let Some(shape) = node.fixed_shape().filter(|_| node.is_constant) else { return Ok(None) };
    check_size(node.element, &node.shape)?;
    // Whoever asks will copy it.
    graph.allowance.spend(span_bytes(node.element, &node.shape) as u64)?;
    let bytes = match &node.op {
        Op::Constant(bytes) => bytes.clone(),
        _ => part_of_constant(graph, node).map_or_else(|| run(graph.extract(id)?), Ok)?,
    };
    if !node.op.has_second_result() {
        graph.settle(id, Op::Constant(bytes.clone()));
    }
    Ok(Some(Tensor { element: graph[id].element, shape, bytes }))
}

/// [`value`], but the node stays as it is, for patterns that still want to see into it.
pub fn peek(graph: &Graph, id: Id) -> Result<Option<Tensor>> {
    if !graph[id].is_constant {
        return Ok(None);
    }
    let mut copy = graph.extract(id)?;
    let result = copy.outputs[0].1;
    value(&mut copy, result)
}

/// The elements of a node, or `None` if it depends on the inputs or has another type.
pub fn values<T: Element + Pod>(graph: &mut Graph, id: Id) -> Result<Option<Vec<T>>> {
    Ok(value(graph, id)?.and_then(|tensor| tensor.values()))
}

/// The weights, if they are one constant matrix with a zero point for all or for each column.
pub fn weights(graph: &mut Graph, quantized: Id, zeros: Id) -> Result<Option<Weights>> {
    let (Some(quantized), Some(zeros)) = (value(graph, quantized)?, value(graph, zeros)?) else {
        return Ok(None);
    };
    let (&[depth, columns], Some(values), Some(zeros)) =
        (&quantized.shape[..], quantized.values(), zeros.values())
    else {
        return Ok(None);
    };
    ensure!(
        [1, columns].contains(&zeros.len()),
        "its {columns} columns have {} zero points",
        zeros.len()
    );
    Weights::new(depth, values, zeros.into_iter().cycle().take(columns).collect()).map(Some)
}

/// The bytes of `node`, if they lie one after the other in a constant.
fn part_of_constant(graph: &Graph, node: &Node) -> Option<Bytes> {
    let Op::View(view) = &node.op else { return None };
    let Op::Constant(whole) = &graph[node.inputs[0]].op else { return None };
    let start = view.contiguous_start(node)?;
    let part = start..start.checked_add(node.bytes())?;
    (part.end <= whole.len()).then(|| whole.slice(part))
}

/// The only output of a graph without inputs.
fn run(mut graph: Graph) -> Result<Bytes> {
    if graph.nodes().any(|(_, node)| node.op.is_as_stated()) {
        graph = passes::quantize(graph)?.rewrite(|_, _| Ok(None))?;
    }
    let graph = &graph;
    graph.nodes().try_for_each(|(_, node)| graph.allowance.spend(cost(graph, node)))?;
    let packed = pack_graph(graph, &Options::default().whole_layers())?;
    let model = Model::new_without_checksum(&packed).map_err(Error::new)?;
    let work = Summary::new(&model).macs() / MACS_PER_BYTE + model.arena_bytes() as u64;
    graph.allowance.spend(work)?;
    let mut arena = AlignedBytes::try_zeroed(model.arena_bytes()).within("computing a constant")?;
    let mut instance = model.instance(&mut arena).map_err(Error::new)?;
    instance.run().map_err(Error::new)?;
    let output =
        instance.output_bytes(0, graph[graph.outputs[0].1].element.into()).map_err(Error::new)?;
    limits::copied(output).map(Bytes::from).within("computing a constant")
}

/// The bytes that a node reads and writes.
fn cost(graph: &Graph, node: &Node) -> u64 {
    let bytes = |node: &Node| span_bytes(node.element, &node.shape) as u64;
    let taps = match &node.op {
        Op::Constant(_) | Op::Reshape => return 0,
        Op::Pool { window, .. } | Op::Quantized(QOp::Pool { window, .. }) => window.taps() as u64,
        _ => 1,
    };
    let inputs = node.inputs.iter().map(|&input| bytes(&graph[input]));
    inputs.fold(bytes(node).saturating_mul(taps), u64::saturating_add)
}
