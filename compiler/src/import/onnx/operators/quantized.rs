//! Quantizers and integer GEMMs.
//!
//! The fused forms are imported spelled out, so that one pass serves both.

use std::ops::Range;

use qmote_format::DType::{self, *};
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Graph, Id, volume};
use crate::import::onnx::tensor::UINT16;

const QUANTIZED: &str =
    "Values of 8 or 16 bits, per tensor or per axis. Between 16-bit ones, layers run in float";

pub const OPERATORS: &[Operator] = &[
    operator("QuantizeLinear", quantize_linear).limits(QUANTIZED),
    operator("DequantizeLinear", dequantize_linear)
        .limits("Values of 8, 16 or 32 bits, or weights of 4; per tensor, per axis or per block"),
    operator("com.microsoft.QuantizeLinear", quantize_linear).limits(QUANTIZED),
    operator("com.microsoft.DequantizeLinear", dequantize_linear).limits("As `DequantizeLinear`"),
    operator("DynamicQuantizeLinear", dynamic_quantize_linear),
    operator("MatMulInteger", |graph, node| {
        let (a, b) = (node.input(0)?, node.input(1)?);
        one(integer_matmul(graph, [a, b], [node.optional(2), node.optional(3)]))
    })
    .limits("Fast where the right side is one constant matrix"),
    operator("com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float),
    operator("com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul),
];

/// The signed zero points that go with quantized values of type `element`: those given, or else its
/// 0.
pub fn signed_zeros(graph: &mut Graph, zeros: Option<Id>, element: DType) -> Result<Id> {
    let Some(zeros) = zeros else { return graph.scalar(if element == U8 { i8::MIN } else { 0 }) };
    graph.expect(zeros, &[element])?;
    graph.with_sign(zeros, I8)
}

/// Vectors of scales and signed zero points, and the axes of `x` that they run along.
fn channels(graph: &mut Graph, node: &Node, element: DType) -> Result<([Id; 2], Range<usize>)> {
    let (x, scales) = (node.input(0)?, node.input(1)?);
    graph.expect(scales, &[F32, F16])?;
    let count = volume(&graph[scales].shape);
    let axes = match count.is(1) {
        true => node.int("axis").map(|_| 0..0)?,
        false => node.axis(1, graph.rank(x)).map(|axis| axis..axis + 1)?,
    };
    let zeros =
        signed_zeros(graph, node.optional(2).filter(|_| matches!(element, I8 | U8)), element)?;
    let (scales, zeros) = (graph.cast(scales, F32)?, graph.flatten(zeros, 0)?);
    Ok(([scales, graph.expand(zeros, &[count])?], axes))
}

/// A value for each index of these axes of `x`, to be broadcast to it.
fn along(graph: &mut Graph, values: Id, x: Id, axes: &Range<usize>) -> Result<Id> {
    let mut shape = vec![1.into(); graph.rank(x)];
    shape[axes.clone()].clone_from_slice(&graph[x].shape[axes.clone()]);
    graph.reshape(values, shape)
}

/// Unsigned 16-bit values are held as `i32`.
fn quantize_linear(graph: &mut Graph, node: &Node) -> Outputs {
    // This concerns only 8-bit floats, which are refused as a type.
    node.int("saturate")?;
    node.only("block_size", 0)?;
    if let Some(other) = node.element("precision")?.filter(|&precision| precision != F32) {
        bail!("precision={other} is not supported");
    }
    let is_unsigned = node.int("output_dtype")? == Some(UINT16.into());
    let declared = if is_unsigned { Some(I32) } else { node.element("output_dtype")? };
    let element = declared.or(node.optional(2).map(|zeros| graph[zeros].element)).unwrap_or(U8);
    ensure!(
        matches!(element, I8 | U8 | I16 | I32),
        "it can make values of 8 or 16 bits, not {element}"
    );
    let ([scales, zeros], axes) = channels(graph, node, element)?;
    let x = graph.cast(node.input(0)?, F32)?;
    if let I16 | I32 = element {
        let [low, high] = if element == I16 { [-32768.0, 32767.0] } else { [0.0, 65535.0] };
        let scales = along(graph, scales, x, &axes)?;
        let mut steps = graph
            .binary(Binary::Div, x, scales)
            .and_then(|it| graph.unary(FunctionId::Round, it))?;
        if let Some(zeros) = node.optional(2) {
            let zeros = graph.cast(zeros, F32).and_then(|it| along(graph, it, x, &axes))?;
            steps = graph.binary(Binary::Add, steps, zeros)?;
        }
        return one(graph.bounded(steps, [low, high]).and_then(|it| graph.cast(it, element)));
    }
    let quantized = graph.quantize([x, scales, zeros], axes)?;
    one(graph.with_sign(quantized, element))
}

fn dequantize_linear(graph: &mut Graph, node: &Node) -> Outputs {
    let quantized = node.input(0)?;
    let element = graph.expect(quantized, &[I8, U8, I16, I32])?;
    let to = node.element("output_dtype")?.unwrap_or(graph[node.input(1)?].element);
    if let Some(block) = node.int("block_size")?.filter(|&block| block != 0) {
        let block = usize::try_from(block).map_err(|_| error!("its block_size is {block}"))?;
        let (inputs, axis) = ([quantized, node.input(1)?], node.axis(1, graph.rank(quantized))?);
        let values = super::blocks::dequantize(graph, inputs, node.optional(2), (axis, block))?;
        return one(graph.cast(values, to));
    }
    let ([scales, zeros], axes) = channels(graph, node, element)?;
    let values = if let I16 | I32 = element {
        let mut centred = graph.cast(quantized, I32)?;
        if let Some(zeros) = node.optional(2) {
            let zeros = along(graph, zeros, quantized, &axes)?;
            centred = graph.centred(centred, zeros, I32)?;
        }
        let (centred, scales) =
            (graph.cast(centred, F32)?, along(graph, scales, quantized, &axes)?);
        graph.binary(Binary::Mul, centred, scales)?
    } else {
        let quantized = graph.with_sign(quantized, I8)?;
        graph.dequantize([quantized, scales, zeros], axes)?
    };
    one(graph.cast(values, to))
}

fn dynamic_quantize_linear(graph: &mut Graph, node: &Node) -> Outputs {
    let x = graph.quantize_dynamically(node.input(0)?, 0)?;
    Ok(vec![graph.with_sign(x.values, U8)?, x.scales, graph.with_sign(x.zeros, U8)?])
}

/// `(a - a_zero) · (b - b_zero)`, as `i32`.
pub fn integer_matmul(
    graph: &mut Graph,
    [a, b]: [Id; 2],
    [a_zeros, b_zeros]: [Option<Id>; 2],
) -> Result<Id> {
    let mut a_zeros = signed_zeros(graph, a_zeros, graph.expect(a, &[I8, U8])?)?;
    let b_zeros = signed_zeros(graph, b_zeros, graph.expect(b, &[I8, U8])?)?;
    let (a, b) = (graph.with_sign(a, I8)?, graph.with_sign(b, I8)?);
    ensure!(graph.rank(a) > 0, "it cannot multiply a scalar");

    // A vector of zero points for `a` runs down its rows.
    let count = volume(&graph[a_zeros].shape);
    if count.is(1) {
        a_zeros = graph.reshape(a_zeros, Vec::new())?;
    } else {
        if graph.rank(a_zeros) == 1 {
            a_zeros = graph.reshape(a_zeros, vec![count, 1.into()])?;
        }
        let mut column = graph[a].shape.clone();
        *column.last_mut().expect("the rank is not 0") = 1.into();
        a_zeros = graph.expand(a_zeros, &column)?;
        ensure!(
            graph[a_zeros].shape.last().is_some_and(|dim| dim.is(1)),
            "its zero points vary along a row"
        );
        a_zeros = graph.reshape(a_zeros, column)?;
    }

    graph.integer_matmul([a, b, a_zeros, b_zeros])
}

/// `f32(sums) * (a_scales * b_scales) + bias`.
pub fn scale(graph: &mut Graph, accumulators: Id, scales: [Id; 2], bias: Option<Id>) -> Result<Id> {
    let shape = graph[accumulators].shape.clone();
    let result = graph.in_f32(
        [scales[0], scales[1], bias.unwrap_or(scales[0])],
        |graph, [a, b, addend]| {
            let (accumulators, factors) =
                (graph.cast(accumulators, F32)?, graph.binary(Binary::Mul, a, b)?);
            let scaled = graph.binary(Binary::Mul, accumulators, factors)?;
            if bias.is_some() { graph.binary(Binary::Add, scaled, addend) } else { Ok(scaled) }
        },
    )?;
    graph.reshape(result, shape)
}

fn matmul_integer_to_float(graph: &mut Graph, node: &Node) -> Outputs {
    let (a, b) = (node.input(0)?, node.input(1)?);
    let accumulators = integer_matmul(graph, [a, b], [node.optional(4), node.optional(5)])?;
    one(scale(graph, accumulators, [node.input(2)?, node.input(3)?], node.optional(6)))
}

fn dynamic_quantize_matmul(graph: &mut Graph, node: &Node) -> Outputs {
    let a = graph.quantize_dynamically(node.input(0)?, 0)?;
    let accumulators =
        integer_matmul(graph, [a.values, node.input(1)?], [Some(a.zeros), node.optional(3)])?;
    one(scale(graph, accumulators, [a.scales, node.input(2)?], node.optional(4)))
}
