//! Operators on each element, and conversions.

use qmote_format::DType::{F16, F32, I8, I16, I32, I64, U8};
use qmote_kernels::functions::FunctionId::{self, *};

use super::{NOT_IN_INT8, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, error};
use crate::graph::quantized::{Activation, Rescaling};
use crate::graph::{Binary, Bounds, Function, Graph, Id, Kind, UNBOUNDED};
use crate::import::tflite::carried::UINT32;

pub const OPERATORS: &[Operator] = &[
    operator("LOGISTIC", |graph, node| unary(graph, node, Sigmoid.into(), Activation::Sigmoid)),
    operator("TANH", |graph, node| unary(graph, node, Tanh.into(), Activation::Tanh)),
    operator("HARD_SWISH", |graph, node| {
        unary(graph, node, HardSwish.into(), Activation::HardSwish)
    }),
    operator("ABS", |graph, node| unary(graph, node, Abs.into(), Activation::Abs)),
    operator("RSQRT", |graph, node| unary(graph, node, Rsqrt.into(), Activation::Rsqrt))
        .limits("In int8, a negative value gives the highest value"),
    operator("RELU", |graph, node| rectify(graph, node, [0.0, f32::INFINITY])),
    operator("RELU6", |graph, node| rectify(graph, node, [0.0, 6.0])),
    operator("RELU_N1_TO_1", |graph, node| rectify(graph, node, [-1.0, 1.0])),
    operator("RELU_0_TO_1", |graph, node| rectify(graph, node, [0.0, 1.0])),
    operator("LEAKY_RELU", |graph, node| {
        let slope = node.options(OptionsOf::LeakyRelu)?.get(0)?;
        let function = Function { id: LeakyRelu, parameters: [slope, 0.0] };
        unary(graph, node, function, Activation::Rectify { slope })
    }),
    operator("ELU", |graph, node| {
        let function = Function { id: Elu, parameters: [1.0, 0.0] };
        unary(graph, node, function, Activation::Elu)
    }),
    operator("GELU", |graph, node| {
        plain(graph, node, if node.options(OptionsOf::Gelu)?.get(0)? { GeluTanh } else { Gelu })
    }),
    operator("NEG", |graph, node| plain(graph, node, Neg)),
    operator("SIGN", |graph, node| plain(graph, node, Sign)),
    operator("FLOOR", |graph, node| plain(graph, node, Floor)),
    operator("CEIL", |graph, node| plain(graph, node, Ceil)),
    operator("ROUND", |graph, node| plain(graph, node, Round)),
    operator("SQRT", |graph, node| plain(graph, node, Sqrt)),
    operator("EXP", |graph, node| plain(graph, node, Exp)),
    operator("LOG", |graph, node| plain(graph, node, Log)),
    operator("SIN", |graph, node| plain(graph, node, Sin)),
    operator("COS", |graph, node| plain(graph, node, Cos)),
    operator("SQUARE", |graph, node| {
        one(graph.binary(Binary::Mul, node.plain(0)?, node.input(0)?))
    })
    .limits(NOT_IN_INT8),
    operator("DENSIFY", |_, node| one(node.input(0)))
        .limits("The packed file holds the weights dense"),
    operator("QUANTIZE", quantize),
    operator("DEQUANTIZE", |graph, node| one(floats(graph, node, 0))),
    operator("CAST", cast).limits("A float saturates, and NaN becomes the integer 0"),
];

fn cast(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut x, result) = (node.input(0)?, node.result()?);
    let to = result.element().ok_or_else(|| error!("it gives no tensor"))?;
    if node.tensor(0)?.kind == UINT32 && !matches!(to, I8 | U8 | I16 | I32) {
        let signed = graph.cast(x, I64)?;
        let wraps =
            graph.with_number(Binary::Less, signed, 0).and_then(|it| graph.cast(it, I64))?;
        let lost = graph.with_number(Binary::Mul, wraps, 1 << 32)?;
        x = graph.binary(Binary::Add, signed, lost)?;
    } else if result.kind == UINT32 && graph[x].is_float() {
        let whole = graph.saturating_cast(x, I64)?;
        let raised = graph.with_number(Binary::Max, whole, 0)?;
        x = graph.with_number(Binary::Min, raised, u32::MAX.into())?;
    }
    one(graph.saturating_cast(x, to))
}

fn unary(graph: &mut Graph, node: &Node, function: Function, table: Activation) -> Outputs {
    match node.is_quantized()? {
        true => node.static_each::<1>(graph, Kind::Activation(table), UNBOUNDED),
        false => one(graph.unary_of_numbers(function, node.input(0)?)),
    }
}

fn plain(graph: &mut Graph, node: &Node, function: FunctionId) -> Outputs {
    match node.is_quantized()? {
        true => node.static_each::<1>(graph, Kind::Function(function.into()), UNBOUNDED),
        false => one(graph.unary_of_numbers(function, node.input(0)?)),
    }
}

fn rectify(graph: &mut Graph, node: &Node, bounds: Bounds) -> Outputs {
    match node.is_quantized()? {
        true => node.static_each::<1>(graph, Kind::Activation(Activation::Rescale), bounds),
        false => one(graph.bounded(node.input(0)?, bounds)),
    }
}

fn quantize(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, to) = (node.input(0)?, node.result()?.element().unwrap_or(F32));
    if [graph[x].element, to].iter().any(|it| matches!(it, I16 | I32)) {
        let (scale, zero) = node.result()?.scale_and_zero()?;
        if graph.expect(x, &[F32, I8, U8, I16, I32])? == F32 {
            return one(graph.encode_16(x, scale, zero));
        }
        let from = node.tensor(0)?.scale_and_zero()?;
        let factor = f64::from(from.0) / f64::from(scale);
        return one(graph.rescale(x, Rescaling { factor, zeros: [from.1, zero], to }));
    } else if node.is_quantized()? {
        return rectify(graph, node, UNBOUNDED);
    }
    let y = graph.encode(node.input(0)?, node.result()?.quantization()?)?;
    node.give(graph, y)
}

/// What an input of `f16` or of quantized values stands for.
pub fn floats(graph: &mut Graph, node: &Node, input: usize) -> Result<Id> {
    let (x, tensor) = (node.input(input)?, node.tensor(input)?);
    if graph[x].element == F16 {
        return graph.cast(x, F32);
    } else if graph[x].element == I16 {
        let (scale, zero) = tensor.scale_and_zero()?;
        return graph.decode_16(x, scale, zero);
    } else if tensor.scales.len() <= 1 {
        let x = node.quantized(graph, input)?;
        return graph.decode(x);
    }
    let axis = crate::graph::axis(tensor.quantized_axis.into(), graph.rank(x))?;
    graph.decode_channels(x, &tensor.channels(graph, axis)?, axis)
}
