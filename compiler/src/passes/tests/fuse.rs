//! The passes that merge nodes, or that compute them ahead of time.

use std::f32::consts::SQRT_2;

use insta::assert_snapshot;
use qmote_format::DType::{F16, F32, I8, I32};
use qmote_format::instructions::QOperation;
use qmote_kernels::Quantization;
use qmote_kernels::functions::FunctionId::{self, *};

use super::{change, fits, folded, graph, misses};
use crate::error::Result;
use crate::graph::Binary::{Add, Div, Mul, Sub};
use crate::graph::quantized::{OutputQuantization, QTensor};
use crate::graph::{
    Binary, Function, Graph, Id, KernelAxis, Op, Pooling, Tensor, UNBOUNDED, View, Weights, Window,
};
use crate::passes::*;

/// A layer of `[2, 4]`, then what `build` makes of it.
fn after_layer(build: impl FnOnce(&mut Graph, Id) -> Result<Id>) -> Graph {
    folded(|graph| {
        let y = graph.floats(&[2, 3]).and_then(|x| graph.layer(x, 4))?;
        build(graph, y)
    })
}

fn with_constant(operation: Binary, shape: &[usize], is_shown: bool) -> Graph {
    after_layer(|graph, y| {
        let (y, constant) =
            (if is_shown { graph.shown(y) } else { y }, graph.filled(shape, 2_f32)?);
        graph.binary(operation, y, constant)
    })
}

#[test]
fn only_what_needs_no_input_is_folded() {
    let sum = graph(|graph| {
        let (x, four) = (graph.floats(&[2])?, graph.scalar(4_f32)?);
        let two = graph.unary(Sqrt, four)?;
        graph.binary(Add, x, two)
    });
    assert_snapshot!(change(sum, constants::fold));
}

#[test]
fn a_constant_for_each_column_is_a_bias() {
    assert_snapshot!(fits(with_constant(Add, &[4], false), bias::fuse));
    misses(with_constant(Add, &[2, 1], false), bias::fuse);
    misses(with_constant(Add, &[3, 1, 4], false), bias::fuse);
    misses(with_constant(Add, &[4], true), bias::fuse);
}

#[test]
fn a_factor_for_each_column_scales_the_weights() {
    assert_snapshot!(fits(with_constant(Mul, &[4], false), scale::fuse));
    misses(with_constant(Mul, &[2, 1], false), scale::fuse);
    misses(with_constant(Mul, &[4], true), scale::fuse);
}

#[test]
fn a_whole_tensor_is_a_residual() {
    let added = |shape: &[usize]| {
        after_layer(|graph, y| graph.floats(shape).and_then(|x| graph.binary(Add, x, y)))
    };
    assert_snapshot!(fits(added(&[2, 4]), residual::fuse));
    misses(added(&[4]), residual::fuse);
    misses(added(&[3, 2, 4]), residual::fuse);
}

#[test]
fn a_clamp_and_one_function_join_the_epilogue() {
    let functions = [Function::clip(0.0, 6.0), Tanh.into(), Exp.into()];
    let all = after_layer(|graph, y| functions.iter().try_fold(y, |y, &it| graph.unary(it, y)));
    assert_snapshot!(fits(all, activation::fuse));
    let shown = after_layer(|graph, y| {
        graph.shown(y);
        graph.unary(Tanh, y)
    });
    misses(shown, activation::fuse);
}

#[test]
fn one_over_a_root_is_rsqrt() {
    let over_root = |dividend: i64, element| {
        folded(|graph| {
            let root = graph.input(element, &[4]).and_then(|x| graph.unary(Sqrt, x))?;
            graph.number(dividend, element).and_then(|it| graph.binary(Div, it, root))
        })
    };
    assert_snapshot!(fits(over_root(1, F32), rsqrt::fuse));
    misses(over_root(2, F32), rsqrt::fuse);
    misses(over_root(1, F16), rsqrt::fuse);
}

#[test]
fn a_value_times_its_hard_gate_is_hard_swish() {
    let gated = |slope: f32, is_own: bool| {
        folded(|graph| {
            let (x, other) = (graph.floats(&[4])?, graph.floats(&[4])?);
            let gate = Function { id: HardSigmoid, parameters: [slope, 0.5] };
            let gate = graph.unary(gate, if is_own { x } else { other })?;
            graph.binary(Mul, gate, x)
        })
    };
    assert_snapshot!(fits(gated(1.0 / 6.0, true), hard_swish::fuse));
    misses(gated(0.2, true), hard_swish::fuse);
    misses(gated(1.0 / 6.0, false), hard_swish::fuse);
}

#[test]
fn gelu_needs_its_constants() {
    let spelled = |divisor: f32, gate: FunctionId, half: f32| {
        folded(|graph| {
            let x = graph.floats(&[4])?;
            let y = graph.with_float(Div, x, divisor).and_then(|y| graph.unary(gate, y))?;
            let y = graph.with_float(Add, y, 1.0).and_then(|y| graph.binary(Mul, x, y))?;
            graph.with_float(Mul, y, half)
        })
    };
    assert_snapshot!(fits(spelled(SQRT_2, Erf, 0.5), gelu::fuse));
    misses(spelled(1.41, Erf, 0.5), gelu::fuse);
    misses(spelled(SQRT_2, Tanh, 0.5), gelu::fuse);
    misses(spelled(SQRT_2, Erf, 0.51), gelu::fuse);
}

#[test]
fn layer_norm_needs_both_means_along_rows() {
    let spelled = |axes: [usize; 2]| {
        folded(|graph| {
            let x = graph.floats(&[4, 4])?;
            let centred = graph.mean(x, &axes[..1]).and_then(|mean| graph.binary(Sub, x, mean))?;
            let squares = graph.binary(Mul, centred, centred)?;
            let sum =
                graph.mean(squares, &axes[1..]).and_then(|it| graph.with_float(Add, it, 1e-5))?;
            graph.unary(Sqrt, sum).and_then(|root| graph.binary(Div, centred, root))
        })
    };
    assert_snapshot!(fits(spelled([1, 1]), layer_norm::fuse));
    misses(spelled([0, 0]), layer_norm::fuse);
    misses(spelled([1, 0]), layer_norm::fuse);
}

/// Attention whose softmax is along this axis, with its three inputs from these of two tensors.
fn attended(axis: usize, sources: [usize; 3]) -> Graph {
    folded(|graph| {
        let inputs = [graph.floats(&[1, 3, 4])?, graph.floats(&[1, 3, 4])?];
        let [queries, keys, values] = sources.map(|at| graph.layer(inputs[at], 2));
        let keys = graph.swap_axes(keys?, 1, 2)?;
        let scores = graph.matmul(queries?, keys).and_then(|it| graph.with_float(Mul, it, 0.5))?;
        let weights = graph.softmax(scores, axis)?;
        graph.matmul(weights, values?)
    })
}

#[test]
fn attention_needs_its_softmax_over_the_keys() {
    assert_snapshot!(fits(attended(2, [0; 3]), attention::fuse));
    misses(attended(1, [0; 3]), attention::fuse);
}

#[test]
fn projections_of_one_input_are_one_gemm() {
    let fused = |sources| attended(2, sources).rewrite(attention::fuse).unwrap();
    assert_snapshot!(change(fused([0; 3]), |graph| graph.rewrite(projections::join)));
    misses(fused([0, 0, 1]), projections::join);
}

#[test]
fn scaled_accumulators_are_one_gemm() {
    let scaled = |shape: &[usize]| {
        folded(|graph| {
            let inputs = [graph.input(I8, &[2, 3])?, graph.scalar(0_i8)?];
            let weights = Weights::new(3, vec![1; 12], vec![0; 4])?;
            let y = graph.integer_gemm(inputs, weights.into(), None)?;
            let (y, scales) = (graph.cast(y, F32)?, graph.floats(shape)?);
            graph.binary(Mul, y, scales)
        })
    };
    assert_snapshot!(fits(scaled(&[]), scaled_gemm::fuse));
    misses(scaled(&[2, 4]), scaled_gemm::fuse);
}

#[test]
fn whole_numbers_skip_their_trip_through_integers() {
    let summed = |weight: f32| {
        folded(|graph| {
            let x = graph.input(I8, &[1, 3, 3, 2]).and_then(|x| graph.cast(x, F32))?;
            let (weights, window) = (graph.filled(&[9, 2], weight)?, graph.windows(x, 1)?);
            let y = graph.depthwise(x, weights, window).and_then(|y| graph.cast(y, I32))?;
            graph.cast(y, F32)
        })
    };
    assert_snapshot!(fits(summed(3.0), whole_numbers::keep));
    misses(summed(0.5), whole_numbers::keep);
    misses(summed(1e9), whole_numbers::keep);
}

#[test]
fn a_transpose_of_a_view_is_one_view() {
    // The builders merge views by themselves, so only `add` can stack two.
    let stacked = |strides: [usize; 2], shape: [usize; 2]| {
        graph(|graph| {
            let x = graph.floats(&[2, 3]).and_then(|x| graph.swap_axes(x, 0, 1))?;
            let view = View { offset: 0.into(), strides: strides.map(Into::into).into() };
            graph.add(Op::View(view), &[x], F32, shape.map(Into::into).into())
        })
    };
    assert_snapshot!(fits(stacked([1, 2], [2, 3]), transposes::merge));
    misses(stacked([1, 2], [2, 2]), transposes::merge);
}

#[test]
fn a_very_deep_gemm_adds_up_blocks() {
    let deep =
        |depth: usize| folded(|graph| graph.floats(&[1, depth]).and_then(|x| graph.layer(x, 1)));
    let text = deep(40_000).rewrite(deep_gemm::split).unwrap().to_string();
    assert_eq!([" = MatMul(", " residual"].map(|it| text.matches(it).count()), [10, 9]);
    misses(deep(32_768), deep_gemm::split);
}

#[test]
fn what_serves_channels_moves_before_the_copies_of_a_convolution() {
    let spread = |shape: &[usize], first_channel: usize| {
        folded(|graph| {
            let (x, weights) = (graph.floats(&[1, 4, 4, 1])?, graph.filled(&[9, 12], 1_f32)?);
            let y = graph.windows(x, 1).and_then(|window| graph.convolve(x, weights, window))?;
            let y = graph.depth_to_space(y, [2, 2])?;
            let y = graph.slice(y, 3, first_channel, 3 - first_channel)?;
            graph.filled(shape, 2_f32).and_then(|factors| graph.binary(Mul, y, factors))
        })
    };
    assert_snapshot!(fits(spread(&[3], 0), hoist::before_copies));
    misses(spread(&[4, 1], 0), hoist::before_copies);
    misses(spread(&[2], 1), hoist::before_copies);
}

/// The product of quantized values and of a table of them, or of other ones.
fn gated(is_own_gate: bool) -> Graph {
    folded(|graph| {
        let by = Quantization { scale: 0.125, zero: 3 };
        let (x, other) = (graph.input(I8, &[2, 8])?, graph.input(I8, &[2, 8])?);
        let gate = graph.look_up(if is_own_gate { x } else { other }, |value| value / 2)?;
        let sides = [x, gate].map(|id| QTensor::new(id, by));
        graph.qbinary(Some(QOperation::Mul), sides, OutputQuantization::new(by, UNBOUNDED))
    })
}

#[test]
fn a_function_of_one_quantized_tensor_is_a_table() {
    assert_snapshot!(fits(gated(true), tables::fuse));
    misses(gated(false), tables::fuse);
}

#[test]
fn floats_between_two_quantizers_are_a_table_unless_their_constants_differ() {
    let shifted = |offsets: [f32; 8]| {
        folded(|graph| {
            let by = Quantization { scale: 0.125, zero: 3 };
            let x = graph.input(I8, &[2, 8]).and_then(|x| graph.decode(QTensor::new(x, by)))?;
            let offsets = graph.constant(Tensor::vector(&offsets))?;
            let y = graph.binary(Add, x, offsets).and_then(|x| graph.unary(Tanh, x))?;
            graph.encode(y, by)
        })
    };
    assert_snapshot!(fits(shifted([0.5; 8]), tables::fuse));
    misses(shifted(std::array::from_fn(|at| at as f32)), tables::fuse);
}

#[test]
fn a_large_maximum_is_taken_along_each_axis_in_turn() {
    let pooled = |pooling: Pooling, taps: usize, stride: usize| {
        folded(|graph| {
            let (x, kernel) =
                (graph.floats(&[1, 20, 20, 4])?, KernelAxis { taps, stride, dilation: 1 });
            let axis = graph.padded_axis(&20.into(), kernel, Default::default(), false)?;
            graph.pool(x, pooling, Window([axis.clone(), axis]))
        })
    };
    assert_snapshot!(fits(pooled(Pooling::Maximum, 5, 1), separable::split));
    misses(pooled(Pooling::Maximum, 3, 1), separable::split);
    misses(pooled(Pooling::Maximum, 5, 5), separable::split);
    misses(pooled(Pooling::Mean, 5, 1), separable::split);
}

#[test]
fn both_of_the_layer_norms_that_keras_writes_are_found() {
    // With `is_right` false, each takes one wrong operand.
    let spelled = |is_expanded: bool, is_right: bool| {
        folded(|graph| {
            let (x, other) = (graph.floats(&[4, 8])?, graph.floats(&[4, 8])?);
            let (mean, scale) = (graph.mean(x, &[1])?, graph.filled(&[8], 2_f32)?);
            let centred = graph.binary(Sub, x, mean)?;
            let mut variance =
                graph.binary(Mul, centred, centred).and_then(|it| graph.mean(it, &[1]))?;
            if !is_expanded {
                let rest = graph.mean(if is_right { centred } else { x }, &[1])?;
                let less =
                    graph.binary(Mul, rest, rest).and_then(|it| graph.binary(Sub, variance, it))?;
                variance = graph.bounded(less, [0.0, f32::INFINITY])?;
            }
            let root =
                graph.with_float(Add, variance, 1e-3).and_then(|it| graph.unary(Rsqrt, it))?;
            let factor = graph.binary(Mul, root, scale)?;
            if !is_expanded {
                return graph.binary(Mul, centred, factor);
            }
            let product = graph.binary(Mul, if is_right { x } else { other }, factor)?;
            let (shift, bias) = (graph.binary(Mul, mean, factor)?, graph.filled(&[8], 3_f32)?);
            graph.binary(Sub, bias, shift).and_then(|offset| graph.binary(Add, product, offset))
        })
    };
    assert_snapshot!(
        [false, true].map(|form| fits(spelled(form, true), layer_norm::fuse)).join("\n")
    );
    misses(spelled(false, false), layer_norm::fuse);
    misses(spelled(true, false), layer_norm::fuse);
}
