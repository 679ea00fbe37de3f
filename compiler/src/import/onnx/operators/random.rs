//! Noise. It depends only on a node's `seed`, or else on its name, so every run draws the same.

use std::f32::consts::TAU;

use qmote_format::DType::{F16, F32};
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Dim, Graph, Id, Op};

const SAME: &str = "Every run draws the same numbers, which are not ONNX Runtime's";

pub const OPERATORS: &[Operator] = &[
    operator("RandomUniform", |graph, node| draw(graph, node, None, uniform)).limits(SAME),
    operator("RandomUniformLike", |graph, node| draw(graph, node, Some(node.input(0)?), uniform))
        .limits(SAME),
    operator("RandomNormal", |graph, node| draw(graph, node, None, normal)).limits(SAME),
    operator("RandomNormalLike", |graph, node| draw(graph, node, Some(node.input(0)?), normal))
        .limits(SAME),
];

/// Gives a factor, the numbers that it multiplies and what is added then, from two uniform tensors.
type Distribution = fn(&mut Graph, &Node, [Id; 2]) -> Result<(f32, Id, f32)>;

fn draw(graph: &mut Graph, node: &Node, like: Option<Id>, distribution: Distribution) -> Outputs {
    let element = node.element("dtype")?.or(like.map(|it| graph[it].element)).unwrap_or(F32);
    ensure!(matches!(element, F32 | F16), "it can make f32 or f16, not {element}");
    let shape = match like {
        Some(like) => graph[like].shape.clone(),
        None => required(node.ints("shape")?, "shape")?.iter().map(|&it| Dim::from(it)).collect(),
    };
    graph.refuse_in_loop()?;
    let seed = node
        .float("seed")?
        .map_or_else(|| qmote_kernels::crc32(graph.label.as_bytes()), f32::to_bits);
    let [first, second] =
        [seed, !seed].map(|seed| graph.add(Op::Random { seed }, &[], F32, shape.clone()));
    let (factor, numbers, offset) = distribution(graph, node, [first?, second?])?;
    let y =
        graph.scaled(numbers, factor).and_then(|it| graph.with_float(Binary::Add, it, offset))?;
    one(graph.cast(y, element))
}

fn uniform(_: &mut Graph, node: &Node, [numbers, _]: [Id; 2]) -> Result<(f32, Id, f32)> {
    let low = node.float("low")?.unwrap_or(0.0);
    Ok((node.float("high")?.unwrap_or(1.0) - low, numbers, low))
}

/// By the method of Box and Muller.
fn normal(graph: &mut Graph, node: &Node, [first, second]: [Id; 2]) -> Result<(f32, Id, f32)> {
    let square = graph.unary(FunctionId::Log, first).and_then(|it| graph.scaled(it, -2.0))?;
    let (radius, angle) = (graph.unary(FunctionId::Sqrt, square)?, graph.scaled(second, TAU)?);
    let numbers =
        graph.unary(FunctionId::Cos, angle).and_then(|it| graph.binary(Binary::Mul, it, radius))?;
    Ok((node.float("scale")?.unwrap_or(1.0), numbers, node.float("mean")?.unwrap_or(0.0)))
}
