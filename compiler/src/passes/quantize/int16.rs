//! `Static` nodes and layers on 16-bit values, with the bits of TFLite Micro, or of LiteRT's reference
//! kernels where only those have the operator.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::sync::Arc;

use qmote_format::DType::I16;
use qmote_format::instructions::QOperation;
use qmote_kernels::functions::FunctionId;
use qmote_kernels::int16::{Q16Operation, Q16Pair};
use qmote_kernels::quantized::Multiplier;

use super::Site;
use crate::error::{OrDecline, Result, decline_unless};
use crate::graph::quantized::{
    Activation, Layer16, Merge, Op16, OutputQuantization, QTensor, clamp_16, factor, gain_16,
    multiplier,
};
use crate::graph::{
    Form, Graph, Id, Kind, Op, Pooling, Reduction, Static, UNBOUNDED, Window, WindowAxis, volume,
};

const NO_INTEGERS: &str = "TFLite has no integer form of it in 16 bits";
/// The scale of a sigmoid, a hyperbolic tangent and a softmax.
const FRACTION: f32 = 1.0 / 32768.0;

pub fn build(graph: &mut Graph, site: &Site, op: &Static) -> Result<Id> {
    let (inputs, by) = (site.operands(), site.node.per_tensor()?);
    let (x, clamp) = (inputs[0], clamp_16(by.scale, op.bounds));
    let ratio = f64::from(x.scale) / f64::from(by.scale);
    // From fractions, unless that is the result's scale, as TFLite demands.
    let from_fractions = |graph: &mut Graph, y: Id| match (by.scale / FRACTION - 1.0).abs() < 1e-3 {
        true => Ok(y),
        false => graph.rescale_sides(y, [f64::from(FRACTION / by.scale); 2], clamp),
    };
    match op.kind {
        Kind::Add => binary(graph, None, [x, inputs[1]], by.scale, clamp),
        Kind::Binary(operation) => binary(graph, Some(operation), [x, inputs[1]], by.scale, clamp),
        Kind::Activation(Activation::Rescale | Activation::RescaleInFloat) => {
            graph.rescale_sides(x.id, [ratio; 2], clamp)
        }
        Kind::Activation(Activation::Abs) => graph.rescale_sides(x.id, [ratio, -ratio], clamp),
        Kind::Activation(Activation::Rectify { slope }) => {
            let sloped = f64::from(x.scale) * f64::from(slope) / f64::from(by.scale);
            if slope >= 0.0 {
                return graph.rescale_sides(x.id, [ratio, sloped], clamp);
            }
            // The reference rounds before it changes the sign, where its ABS rounds after.
            let y = graph.rescale_sides(x.id, [ratio, -sloped], [i16::MIN, i16::MAX])?;
            graph.rescale_sides(y, [1.0, -1.0], clamp)
        }
        Kind::Activation(which @ (Activation::Sigmoid | Activation::Tanh)) => {
            let y = graph.each_16(curve(x.scale, which == Activation::Tanh), [x.id], I16)?;
            from_fractions(graph, y)
        }
        Kind::Activation(Activation::Rsqrt) => {
            let factor = 1.0 / (f64::from(x.scale).sqrt() * f64::from(by.scale));
            graph.each_16(Op16::Rsqrt(gain_16(factor / f64::from(1 << 20))?), [x.id], I16)
        }
        Kind::Function(function) => {
            let least = (-32768.0 - 0.5) * by.scale;
            let function: &dyn Fn(f32) -> f32 = match function.id {
                FunctionId::Exp => &libm::expf,
                FunctionId::Log => &|x| if x > 0.0 { libm::logf(x) } else { least },
                FunctionId::Gelu => &|x| 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2),
                FunctionId::GeluTanh => &|x| {
                    let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044_715 * x * x * x);
                    0.5 * x * (1.0 + libm::tanhf(inner))
                },
                _ => return None.or_decline(NO_INTEGERS),
            };
            graph.each_16(
                Op16::Table(table([(x.scale, 0), (by.scale, 0)], function).into()),
                [x.id],
                I16,
            )
        }
        Kind::Pool(pooling, ref window) => {
            let merge = if pooling == Pooling::Maximum { Merge::Maximum } else { Merge::Mean };
            let pooled = graph.qpool(x.id, merge, window.clone(), Graph::FULL_RANGE)?;
            graph.rescale_sides(pooled, [1.0; 2], clamp)
        }
        Kind::Reduce(reduction @ (Reduction::Sum | Reduction::Mean), ref axes) => graph.qsum(
            x,
            axes,
            reduction == Reduction::Mean,
            OutputQuantization::new(by, UNBOUNDED),
        ),
        Kind::Reduce(Reduction::Max, ref axes) => {
            graph.qreduce(x.id, axes, |_| Ok(Merge::Maximum), Graph::FULL_RANGE)
        }
        Kind::Reduce(Reduction::Min, ref axes) => {
            graph.reduce(crate::graph::Binary::Min, x.id, axes)
        }
        Kind::Softmax(beta) => {
            decline_unless!(
                site.node.shape.last().is_some_and(|it| it.largest() < 1 << 16),
                "its rows are too long"
            );
            let (step, halves) = (1.0 / 65535.0_f32, (2.0 / 65535.0, 0));
            let tables = [
                table([(10.0 / 65535.0, 32767), halves], &libm::expf),
                table([(step, -32768), halves], &|x| 1.0 / (1.0 + x)),
            ];
            let by = gain_16(f64::from(x.scale) * f64::from(beta) / (10.0 / 65535.0))?;
            let op = Op::Int16(Op16::Softmax(by, tables.concat().into()));
            graph
                .add(op, &[x.id], I16, site.node.shape.clone())
                .and_then(|y| from_fractions(graph, y))
        }
        Kind::MatMul => {
            let rank = graph.rank(inputs[1].id);
            decline_unless!(
                site.bias().is_none() && rank.min(graph.rank(x.id)) >= 2,
                "{NO_INTEGERS}"
            );
            let by = multiplier_of_sums(factor([x.scale, inputs[1].scale, by.scale]))?;
            let inputs = [x.id, graph.swap_axes(inputs[1].id, rank - 2, rank - 1)?];
            let y =
                graph.add(Op::Int16(Op16::MatMul(by)), &inputs, I16, site.node.shape.clone())?;
            graph.rescale_sides(y, [1.0; 2], clamp)
        }
        Kind::Values(ref values) => {
            let step =
                |value: &f32| ((value / by.scale).round() as i16).max(clamp[0]).min(clamp[1]);
            graph.each_16(Op16::Table(values.iter().map(step).collect()), [x.id], I16)
        }
        Kind::Activation(Activation::HardSwish | Activation::Elu)
        | Kind::LogSoftmax
        | Kind::L2Norm => None.or_decline(NO_INTEGERS),
    }
}

/// Without an operation, the sum.
fn binary(
    graph: &mut Graph,
    operation: Option<QOperation>,
    [a, b]: [QTensor; 2],
    scale: f32,
    clamp: [i16; 2],
) -> Result<Id> {
    use QOperation::*;

    let [left, right, result] = [a.scale, b.scale, scale].map(f64::from);
    let (common, bits) =
        (2.0 * left.max(right), if operation == Some(SquaredDifference) { 0 } else { 15 });
    let to_common =
        |scale: f64| multiplier(scale / common).map(|it| Multiplier { left: bits, ..it });
    let (unit, unused) = (common / f64::from(1 << bits), Multiplier::default());
    let multipliers = match operation {
        None | Some(Sub) => {
            decline_unless!(
                unit < result,
                "the scale of an input is too far above that of its output"
            );
            [to_common(left)?, to_common(right)?, gain_16(unit / result)?]
        }
        Some(SquaredDifference) => {
            [to_common(left)?, to_common(right)?, gain_16(unit * unit / result)?]
        }
        Some(Mul | PRelu) => [gain_16(left / result)?, unused, gain_16(left * right / result)?],
        Some(Min | Max | Div) => [unused; 3],
    };
    let operation = match operation {
        None => Q16Operation::Add,
        Some(Sub) => Q16Operation::Sub,
        Some(SquaredDifference) => Q16Operation::SquaredDifference,
        Some(Mul) => Q16Operation::Mul,
        Some(PRelu) => Q16Operation::PRelu,
        Some(Min) => Q16Operation::Min,
        Some(Max) => Q16Operation::Max,
        Some(Div) => return None.or_decline("its quotients are more exact in float"),
    };
    graph.each_16(Op16::Binary(operation, Q16Pair { multipliers, clamp }), [a.id, b.id], I16)
}

/// The curve's index is three times a value with 12 bits after the point.
fn curve(scale: f32, is_tanh: bool) -> Op16 {
    let power = libm::log2f(scale) + 12.0;
    let exact = (0..=u8::from(is_tanh)).find(|&it| (power - f32::from(it)).abs() < 1e-3);
    let real = f64::from(scale) * 4096.0 * 3.0;
    let shift = (0..30).find(|&shift| real * f64::from(1 << shift) > 32767.0 / 2.0).unwrap_or(30);
    match exact {
        Some(power) => Op16::Curve { is_tanh, factor: 3 << power, shift: 0 },
        None => Op16::Curve {
            is_tanh,
            factor: (real * f64::from(1 << shift)).min(32767.0) as u32,
            shift,
        },
    }
}

/// The table of a function between two scales with their zero points. Each entry is moved by half
/// of what the straight line to the next misses in its middle.
fn table(ends: [(f32, i32); 2], function: &dyn Fn(f32) -> f32) -> Vec<i16> {
    let [[start, end], [low, high]] =
        ends.map(|(scale, zero)| [-32768, 32767].map(|it| scale * (it - zero) as f32));
    let (step, per_unit) = ((end - start) / 512.0, 65536.0 / (high - low));
    let entries = (0..512_u16).map(f32::from).map(|index| {
        let at = start + index * step;
        let [here, middle, next] =
            [at, at + step / 2.0, start + (index + 1.0) * step].map(|x| function(x) * per_unit);
        let miss = ((next + here.round()) / 2.0).round() - middle.round();
        // Far past the highest value, both may be infinite.
        here.round() - if miss.is_nan() { 0.0 } else { (miss / 2.0).round() }
    });
    entries.chain([(function(end) * per_unit).round()]).map(|it| it as i16).collect()
}

/// That of 64-bit accumulators.
pub fn multiplier_of_sums(factor: f64) -> Result<Multiplier> {
    decline_unless!(factor < 8192.0, "its scales need a factor of {factor:e}");
    multiplier(factor)
}

/// One group of a layer.
pub fn layer(graph: &mut Graph, x: Id, form: &Form, layer: Layer16) -> Result<Id> {
    let (depth, columns) = (layer.weights.depth, layer.weights.columns);
    decline_unless!(
        depth > 0 && columns > 0 && layer.weights.zeros.is_none(),
        "its weights are not symmetric"
    );
    decline_unless!(
        layer.bias.iter().all(|it| it.unsigned_abs() < 1 << 46),
        "its bias is too large"
    );
    let layer = Arc::new(layer);
    let (images, op) = match form {
        Form::Depthwise(window) if !graph[x].shape[3].is(1) => {
            decline_unless!(depth < 512, "a sum of {depth} products can overflow");
            let images = graph.repeat(x, 3, columns / graph[x].shape[3].largest().max(1))?;
            graph.unify(&graph[images].shape[3].clone(), &columns.into())?;
            (images, Op16::Depthwise { layer, window: window.clone().into() })
        }
        Form::Windows(window, _) | Form::Depthwise(window) => {
            (x, Op16::Conv { layer, window: window.clone().into() })
        }
        Form::Rows | Form::Transposed(..) => {
            let rows = volume(&graph[x].shape[..graph.rank(x) - 1]);
            let images = graph.reshape(x, vec![1.into(), 1.into(), rows.clone(), depth.into()])?;
            (
                images,
                Op16::Conv { layer, window: Window([1.into(), rows].map(WindowAxis::none)).into() },
            )
        }
    };
    let pixels =
        op.window().map(|it| it.result(&graph[images].shape, columns.into())).unwrap_or_default();
    let y = graph.add(Op::Int16(op), &[images], I16, pixels)?;
    let rows = [&graph[x].shape[..graph.rank(x) - 1], &[columns.into()]].concat();
    if form.window().is_some() { Ok(y) } else { graph.reshape(y, rows) }
}
