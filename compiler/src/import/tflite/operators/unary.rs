//! Operators on each element, and conversions.

use qmote_format::DType::{F16, F32};
use qmote_kernels::functions::FunctionId::{self, *};

use super::{NO_CODES, Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, error};
use crate::fold;
use crate::graph::quantized::Activation;
use crate::graph::{Binary, Function, Graph, Id, Tensor};
use crate::import::tflite::options::{Bounds, UNBOUNDED, bounded};

pub const OPERATORS: &[Operator] = &[
    operator("LOGISTIC", |graph, node| unary(graph, node, Sigmoid.into(), Activation::Sigmoid)),
    operator("TANH", |graph, node| unary(graph, node, Tanh.into(), Activation::Tanh)),
    operator("HARD_SWISH", |graph, node| {
        unary(graph, node, HardSwish.into(), Activation::HardSwish)
    }),
    operator("ABS", |graph, node| unary(graph, node, Abs.into(), Activation::Abs)),
    operator("RSQRT", |graph, node| unary(graph, node, Rsqrt.into(), Activation::Rsqrt))
        .limits("In int8, a negative value gives the highest code"),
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
    .limits(NO_CODES),
    operator("QUANTIZE", quantize),
    operator("DEQUANTIZE", |graph, node| one(floats(graph, node, 0))),
    operator("CAST", |graph, node| {
        let to = node.result()?.element().ok_or_else(|| error!("it gives no tensor"))?;
        one(graph.saturating_cast(node.input(0)?, to))
    })
    .limits("A float saturates, and NaN becomes the integer 0"),
];

fn unary(graph: &mut Graph, node: &Node, function: Function, table: Activation) -> Outputs {
    match node.is_quantized()? {
        true => of_codes(graph, node, table, UNBOUNDED),
        false => one(graph.unary_of_numbers(function, node.input(0)?)),
    }
}

fn of_codes(graph: &mut Graph, node: &Node, table: Activation, bounds: Bounds) -> Outputs {
    let x = node.coded(graph, 0)?;
    let codes = graph.qunary(table, x, node.wanted(bounds)?)?;
    node.give(graph, codes)
}

/// On codes, it is the float function of each one's value, rounded to the nearest code.
fn plain(graph: &mut Graph, node: &Node, function: FunctionId) -> Outputs {
    if !node.is_quantized()? {
        return one(graph.unary_of_numbers(function, node.input(0)?));
    }
    let (x, output) = (node.coded(graph, 0)?, node.wanted(UNBOUNDED)?);
    let values = Vec::from_iter((-255..=255_i16).map(|steps| f32::from(steps) * x.scale));
    let values = graph.constant(Tensor::vector(&values))?;
    let results = graph.unary(function, values)?;
    let results = fold::values::<f32>(graph, results)?;
    let results = results.ok_or_else(|| error!("its table cannot be computed"))?;
    let inverse = 1.0 / output.scale;
    let nearest = |steps: i32| (results[(steps + 255) as usize] * inverse).round() as i32;
    let codes = graph.map_steps(x, output, nearest)?;
    node.give(graph, codes)
}

fn rectify(graph: &mut Graph, node: &Node, bounds: Bounds) -> Outputs {
    match node.is_quantized()? {
        true => of_codes(graph, node, Activation::Rescale, bounds),
        false => bounded(graph, node.input(0)?, bounds),
    }
}

fn quantize(graph: &mut Graph, node: &Node) -> Outputs {
    if node.is_quantized()? {
        return of_codes(graph, node, Activation::Rescale, UNBOUNDED);
    }
    let codes = graph.encode(node.input(0)?, node.result()?.quantization()?)?;
    node.give(graph, codes)
}

/// What an input of `f16` or of codes stands for.
pub fn floats(graph: &mut Graph, node: &Node, input: usize) -> Result<Id> {
    let (x, tensor) = (node.input(input)?, node.tensor(input)?);
    if graph[x].element == F16 {
        return graph.cast(x, F32);
    } else if tensor.scales.len() <= 1 {
        let x = node.coded(graph, input)?;
        return graph.decode(x);
    }
    let axis = crate::graph::axis(tensor.quantized_axis.into(), graph.rank(x))?;
    graph.decode_channels(x, &tensor.channels(graph, axis)?, axis)
}
