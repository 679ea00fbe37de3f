//! The operator form of static quantization. Each is imported spelled out, as a float operator
//! between quantizers, so that one pass serves both forms.

use qmote_format::DType::{F32, I8, I32, U8};

use super::quantized::signed_zeros;
use super::{Node, Operator, Outputs, normalization, one, operator, spelled_out};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Graph, Id, inverse, volume};

pub const OPERATORS: &[Operator] = &[
    operator("QLinearConv", conv).limits("As `Conv`"),
    operator("QLinearMatMul", |graph, node| {
        let inputs = [values(graph, node, 0, Axis::None)?, values(graph, node, 3, Axis::Last)?];
        let y = spelled_out(graph, node, "MatMul", &inputs)?;
        quantized_output(graph, node, y, 6)
    }),
    operator("com.microsoft.QGemm", gemm),
    operator("com.microsoft.QLinearAdd", |graph, node| binary(graph, node, Binary::Add)),
    operator("com.microsoft.QLinearMul", |graph, node| binary(graph, node, Binary::Mul)),
    operator("com.microsoft.QLinearAveragePool", |graph, node| pool(graph, node, "AveragePool")),
    operator("com.microsoft.QLinearGlobalAveragePool", |graph, node| {
        pool(graph, node, "GlobalAveragePool")
    }),
    operator("com.microsoft.QLinearConcat", concat),
    operator("com.microsoft.QLinearSigmoid", |graph, node| unary(graph, node, "Sigmoid")),
    operator("com.microsoft.QLinearLeakyRelu", |graph, node| unary(graph, node, "LeakyRelu")),
    operator("com.microsoft.QLinearSoftmax", |graph, node| {
        let (x, opset) = (values(graph, node, 0, Axis::None)?, node.int("opset")?);
        let y = normalization::along_rows(graph, node, x, opset.unwrap_or(13), Graph::softmax)?;
        quantized_output(graph, node, y[0], 3)
    }),
];

/// The axis along which scales may vary.
#[derive(Clone, Copy)]
enum Axis {
    None,
    First,
    Last,
}

/// The floats that input `first` stands for. Its scales and zero points follow it.
fn values(graph: &mut Graph, node: &Node, first: usize, axis: Axis) -> Result<Id> {
    let (quantized, scales) = (node.input(first)?, node.input(first + 1)?);
    let zeros = signed_zeros(graph, node.optional(first + 2), graph.expect(quantized, &[I8, U8])?)?;
    let (count, rank) = (volume(&graph[scales].shape), graph.rank(quantized));
    let axes = match axis {
        Axis::First if rank > 0 && !count.is(1) => 0..1,
        Axis::Last if rank > 0 && !count.is(1) => rank - 1..rank,
        _ => 0..0,
    };
    let (zeros, scales) = (graph.flatten(zeros, 0)?, graph.cast(scales, F32)?);
    let inputs = [graph.with_sign(quantized, I8)?, scales, graph.expand(zeros, &[count])?];
    graph.dequantize(inputs, axes)
}

/// `y` with the scale at input `first` and the zero point after it, as the one output.
fn quantized_output(graph: &mut Graph, node: &Node, y: Id, first: usize) -> Outputs {
    let typed = node.optional(first + 1).or(node.optional(if first == 0 { 2 } else { 0 }));
    let element = typed.map_or(Ok(U8), |typed| graph.expect(typed, &[I8, U8]))?;
    let zero = signed_zeros(graph, node.optional(first + 1), element)?;
    let scale = graph.cast(node.input(first)?, F32)?;
    let quantized = graph.quantize([y, scale, zero], 0..0)?;
    one(graph.with_sign(quantized, element))
}

/// The floats that a bias of `i32` stands for, at the product of the scales of two inputs.
fn bias(graph: &mut Graph, node: &Node, accumulators: Id) -> Result<Id> {
    graph.expect(accumulators, &[I32])?;
    let [a, b] = [1, 4].map(|input| {
        let scales = graph.cast(node.input(input)?, F32)?;
        graph.reshape(scales, vec![volume(&graph[scales].shape)])
    });
    let (accumulators, scales) =
        (graph.cast(accumulators, F32)?, graph.binary(Binary::Mul, a?, b?)?);
    graph.binary(Binary::Mul, accumulators, scales)
}

fn conv(graph: &mut Graph, node: &Node) -> Outputs {
    let mut inputs =
        vec![values(graph, node, 0, Axis::None)?, values(graph, node, 3, Axis::First)?];
    inputs
        .extend(node.optional(8).map(|accumulators| bias(graph, node, accumulators)).transpose()?);
    let y = spelled_out(graph, node, "Conv", &inputs)?;
    quantized_output(graph, node, y, 6)
}

fn gemm(graph: &mut Graph, node: &Node) -> Outputs {
    let columns = if node.flag("transB", false)? { Axis::First } else { Axis::Last };
    let mut inputs = vec![values(graph, node, 0, Axis::None)?, values(graph, node, 3, columns)?];
    if let Some(accumulators) = node.optional(6) {
        // Unlike that of `Gemm`, this addend is within what `alpha` scales.
        let addend = bias(graph, node, accumulators)?;
        inputs.push(graph.with_float(Binary::Mul, addend, node.float("alpha")?.unwrap_or(1.0))?);
    }
    let y = spelled_out(graph, node, "Gemm", &inputs)?;
    if node.optional(7).is_some() { quantized_output(graph, node, y, 7) } else { Ok(vec![y]) }
}

fn binary(graph: &mut Graph, node: &Node, operation: Binary) -> Outputs {
    let (a, b) = (values(graph, node, 0, Axis::None)?, values(graph, node, 3, Axis::None)?);
    let y = graph.binary(operation, a, b)?;
    quantized_output(graph, node, y, 6)
}

fn unary(graph: &mut Graph, node: &Node, name: &str) -> Outputs {
    let x = values(graph, node, 0, Axis::None)?;
    let y = spelled_out(graph, node, name, &[x])?;
    quantized_output(graph, node, y, 3)
}

fn pool(graph: &mut Graph, node: &Node, name: &str) -> Outputs {
    let x = values(graph, node, 0, Axis::None)?;
    let mut order = Vec::from_iter(0..graph.rank(x));
    ensure!(order.len() > 2, "it needs a batch, channels and an image");
    order[1..].rotate_right(node.flag("channels_last", false)?.into());
    let x = graph.transpose(x, &order)?;
    let y = spelled_out(graph, node, name, &[x])?;
    let y = graph.transpose(y, &inverse(&order))?;
    quantized_output(graph, node, y, 3)
}

fn concat(graph: &mut Graph, node: &Node) -> Outputs {
    let firsts = (2..).step_by(3).take_while(|&first| node.optional(first).is_some());
    let inputs = firsts.map(|first| values(graph, node, first, Axis::None));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let y = spelled_out(graph, node, "Concat", &inputs)?;
    quantized_output(graph, node, y, 0)
}
