//! Functions of one element.

use qmote::f16;
use qmote_format::DType::{F16, F32};
use qmote_kernels::functions::FunctionId::{self, *};

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::fold;
use crate::graph::{Binary, Function, Graph, Id, volume};

pub const OPERATORS: &[Operator] = &[
    operator("Abs", |graph, node| one(graph.unary_of_numbers(Abs, node.input(0)?))),
    operator("Neg", |graph, node| one(graph.unary_of_numbers(Neg, node.input(0)?))),
    operator("Sign", |graph, node| one(graph.unary_of_numbers(Sign, node.input(0)?))),
    operator("Floor", |graph, node| plain(graph, node, Floor)),
    operator("Ceil", |graph, node| plain(graph, node, Ceil)),
    operator("Round", |graph, node| plain(graph, node, Round)),
    operator("Sqrt", |graph, node| plain(graph, node, Sqrt)),
    operator("Reciprocal", |graph, node| plain(graph, node, Reciprocal)),
    operator("Exp", |graph, node| plain(graph, node, Exp)),
    operator("Log", |graph, node| plain(graph, node, Log)),
    operator("Sin", |graph, node| plain(graph, node, Sin)),
    operator("Cos", |graph, node| plain(graph, node, Cos)),
    operator("Erf", |graph, node| plain(graph, node, Erf)),
    operator("Sigmoid", |graph, node| plain(graph, node, Sigmoid)),
    operator("HardSwish", |graph, node| plain(graph, node, HardSwish)),
    operator("Tanh", |graph, node| plain(graph, node, Tanh)),
    operator("Softplus", |graph, node| plain(graph, node, Softplus)),
    operator("LeakyRelu", |graph, node| with(graph, node, LeakyRelu, &[("alpha", 0.01)])),
    operator("Elu", |graph, node| with(graph, node, Elu, &[("alpha", 1.0)])),
    operator("HardSigmoid", |graph, node| {
        with(graph, node, HardSigmoid, &[("alpha", 0.2), ("beta", 0.5)])
    }),
    operator("Gelu", |graph, node| {
        plain(graph, node, node.choice("approximate", &[("none", Gelu), ("tanh", GeluTanh)])?)
    }),
    operator("com.microsoft.Gelu", |graph, node| plain(graph, node, Gelu)),
    operator("com.microsoft.BiasGelu", |graph, node| biased(graph, node, Gelu)),
    operator("com.microsoft.FastGelu", |graph, node| biased(graph, node, GeluTanh)),
    operator("Selu", |graph, node| {
        let alpha = node.float("alpha")?.unwrap_or(1.673_263_2);
        scaled_elu(graph, node, [1.0, alpha, node.float("gamma")?.unwrap_or(1.050_701)])
    }),
    operator("Celu", |graph, node| {
        let alpha = node.float("alpha")?.unwrap_or(1.0);
        ensure!(alpha.is_normal() && alpha > 0.0, "alpha={alpha} is not supported");
        scaled_elu(graph, node, [alpha, 1.0, alpha])
    })
    .limits("A positive `alpha`"),
    operator("Softsign", |graph, node| {
        gated(graph, node, Binary::Div, |graph, x| {
            graph.unary(Abs, x).and_then(|size| graph.with_float(Binary::Add, size, 1.0))
        })
    }),
    operator("Mish", |graph, node| {
        gated(graph, node, Binary::Mul, |graph, x| {
            graph.unary(Softplus, x).and_then(|soft| graph.unary(Tanh, soft))
        })
    }),
    operator("Swish", |graph, node| swish(graph, node, 1.0)),
    operator("com.microsoft.QuickGelu", |graph, node| swish(graph, node, 1.702)),
    operator("Relu", relu),
    operator("Clip", clip),
];

fn plain(graph: &mut Graph, node: &Node, id: FunctionId) -> Outputs {
    with(graph, node, id, &[])
}

/// `attributes` are the function's parameters, with their defaults.
fn with(graph: &mut Graph, node: &Node, id: FunctionId, attributes: &[(&str, f32)]) -> Outputs {
    let mut function = Function::from(id);
    for (parameter, &(name, default)) in function.parameters.iter_mut().zip(attributes) {
        *parameter = node.float(name)?.unwrap_or(default);
    }
    one(graph.unary(function, node.input(0)?))
}

fn biased(graph: &mut Graph, node: &Node, id: FunctionId) -> Outputs {
    let x = node.input(0)?;
    let x = node.optional(1).map_or(Ok(x), |bias| graph.binary(Binary::Add, x, bias))?;
    one(graph.unary(id, x))
}

/// `factor · Elu(x / divisor)`.
fn scaled_elu(graph: &mut Graph, node: &Node, [divisor, alpha, factor]: [f32; 3]) -> Outputs {
    one(graph.in_f32([node.input(0)?], |graph, [x]| {
        let x = graph.scaled(x, 1.0 / divisor)?;
        let y = graph.unary(Function { id: Elu, parameters: [alpha, 0.0] }, x)?;
        graph.scaled(y, factor)
    }))
}

/// The input, times or over what `gate` makes of it.
fn gated(
    graph: &mut Graph,
    node: &Node,
    operation: Binary,
    gate: impl FnOnce(&mut Graph, Id) -> Result<Id>,
) -> Outputs {
    one(graph.in_f32([node.input(0)?], |graph, [x]| {
        gate(graph, x).and_then(|gate| graph.binary(operation, x, gate))
    }))
}

fn swish(graph: &mut Graph, node: &Node, default: f32) -> Outputs {
    let alpha = node.float("alpha")?.unwrap_or(default);
    gated(graph, node, Binary::Mul, |graph, x| {
        graph.scaled(x, alpha).and_then(|x| graph.unary(Sigmoid, x))
    })
}

/// Integers have no unary kernels, so for them this and `Clip` become binary operations.
fn relu(graph: &mut Graph, node: &Node) -> Outputs {
    let x = node.input(0)?;
    match graph[x].is_float() {
        true => one(graph.unary(Function::clip(0.0, f32::INFINITY), x)),
        false => one(graph.with_number(Binary::Max, x, 0)),
    }
}

/// The bounds are attributes before opset 11 and inputs from then on.
fn clip(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut x, inputs) = (node.input(0)?, [node.optional(1), node.optional(2)]);
    for bound in inputs.into_iter().flatten() {
        ensure!(volume(&graph[bound].shape).is(1), "its bounds must be scalars");
    }
    if graph[x].is_float() && inputs.iter().flatten().all(|&bound| graph[bound].is_constant) {
        let largest = if graph[x].element == F16 { f16::MAX.into() } else { f32::MAX };
        let mut bounds =
            [node.float("min")?.unwrap_or(-largest), node.float("max")?.unwrap_or(largest)];
        for (bound, input) in bounds.iter_mut().zip(inputs) {
            let Some(input) = input else { continue };
            let input = graph.cast(input, F32)?;
            *bound =
                fold::values(graph, input)?.and_then(|mut values| values.pop()).unwrap_or(*bound);
        }
        return one(graph.unary(Function::clip(bounds[0], bounds[1]), x));
    }
    for (operation, bound) in [Binary::Max, Binary::Min].into_iter().zip(inputs) {
        let Some(bound) = bound else { continue };
        let bound = graph.reshape(bound, Vec::new())?;
        x = graph.binary(operation, x, bound)?;
    }
    Ok(vec![x])
}
