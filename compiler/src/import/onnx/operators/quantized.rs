//! Quantizers and integer GEMMs.
//!
//! The fused forms are imported spelled out, so that one pass serves both.

use std::ops::Range;

use qmote_format::DType::{self, *};

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, bail, ensure};
use crate::fold;
use crate::graph::{Binary, Graph, Id, Weights, volume};

const EIGHT_BITS: &str = "8-bit values, per tensor or per axis";

pub const OPERATORS: &[Operator] = &[
    operator("QuantizeLinear", quantize_linear).limits(EIGHT_BITS),
    operator("DequantizeLinear", dequantize_linear)
        .limits("8- and 32-bit values, per tensor or per axis"),
    operator("com.microsoft.QuantizeLinear", quantize_linear).limits(EIGHT_BITS),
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
    node.only("block_size", 0)?;
    let (x, scales) = (node.input(0)?, node.input(1)?);
    graph.expect(scales, &[F32, F16])?;
    let count = volume(&graph[scales].shape);
    let axes = match count.is(1) {
        true => node.int("axis").map(|_| 0..0)?,
        false => node.axis(1, graph.rank(x)).map(|axis| axis..axis + 1)?,
    };
    let zeros = signed_zeros(graph, node.optional(2).filter(|_| element != I32), element)?;
    let (scales, zeros) = (graph.cast(scales, F32)?, graph.flatten(zeros, 0)?);
    Ok(([scales, graph.expand(zeros, &[count])?], axes))
}

fn quantize_linear(graph: &mut Graph, node: &Node) -> Outputs {
    // This concerns only 8-bit floats, which are refused as a type.
    node.int("saturate")?;
    if let Some(other) = node.element("precision")?.filter(|&precision| precision != F32) {
        bail!("precision={other} is not supported");
    }
    let declared = node.element("output_dtype")?;
    let element = declared.or(node.optional(2).map(|zeros| graph[zeros].element)).unwrap_or(U8);
    ensure!(matches!(element, I8 | U8), "it can make i8 or u8, not {element}");
    let ([scales, zeros], axes) = channels(graph, node, element)?;
    let x = graph.cast(node.input(0)?, F32)?;
    let quantized = graph.quantize([x, scales, zeros], axes)?;
    one(graph.with_sign(quantized, element))
}

fn dequantize_linear(graph: &mut Graph, node: &Node) -> Outputs {
    let quantized = node.input(0)?;
    let element = graph.expect(quantized, &[I8, U8, I32])?;
    let ([scales, zeros], axes) = channels(graph, node, element)?;
    let values = if element == I32 {
        let mut shape = vec![1.into(); graph.rank(quantized)];
        shape[axes.clone()].clone_from_slice(&graph[quantized].shape[axes]);
        let centred = match node.optional(2) {
            Some(zeros) => {
                let zeros = graph.reshape(zeros, shape.clone())?;
                graph.binary(Binary::Sub, quantized, zeros)?
            }
            None => quantized,
        };
        let (centred, scales) = (graph.cast(centred, F32)?, graph.reshape(scales, shape)?);
        graph.binary(Binary::Mul, centred, scales)?
    } else {
        let quantized = graph.with_sign(quantized, I8)?;
        graph.dequantize([quantized, scales, zeros], axes)?
    };
    let scale_type = graph[node.input(1)?].element;
    one(graph.cast(values, node.element("output_dtype")?.unwrap_or(scale_type)))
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

    if let Some(weights) = constant_weights(graph, b, b_zeros)? {
        return graph.integer_gemm([a, a_zeros], weights.into(), None);
    }
    let depth = graph[a].shape[graph.rank(a) - 1].largest();
    ensure!(
        depth <= i32::MAX as usize / (255 * 255),
        "a sum of {depth} products can overflow 32 bits"
    );
    let (a, b) = (graph.centred(a, a_zeros, I32)?, graph.centred(b, b_zeros, I32)?);
    graph.matmul(a, b)
}

/// The weights, if they are one constant matrix with a zero point for all or for each column.
pub fn constant_weights(graph: &mut Graph, quantized: Id, zeros: Id) -> Result<Option<Weights>> {
    let (Some(quantized), Some(zeros)) =
        (fold::value(graph, quantized)?, fold::value(graph, zeros)?)
    else {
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
