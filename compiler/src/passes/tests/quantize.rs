//! The passes that choose a layer's arithmetic.

use insta::assert_snapshot;
use qmote_format::DType::I8;
use qmote_kernels::Quantization;

use super::{change, fits, folded, graph, misses};
use crate::graph::quantized::{QTensor, StaticLstm};
use crate::graph::{
    Binary, Form, Gives, Goal, Graph, Kind, Operands, Rounding, UNBOUNDED, Weights,
};
use crate::passes::{quantize, quantize_weights, quantizer_range};
use crate::{Options, Quantize};

const BY: Quantization = Quantization { scale: 0.5, zero: 0 };

/// A convolution of four channels in groups, with this bias if it is static.
fn conv(groups: usize, bias: Option<i32>) -> Graph {
    graph(|graph| {
        let (x, gives) = match bias {
            Some(_) => (
                graph.input(I8, &[1, 3, 3, 4]).and_then(|x| graph.annotate(x, &[BY]))?,
                Gives::Quantized(BY),
            ),
            None => (graph.floats(&[1, 3, 3, 4])?, Gives::Floats),
        };
        graph.label = "conv".into();
        let form = Form::grouped(graph.windows(x, 1)?, groups, 4 / groups);
        let (weights, channels) = (graph.filled(&[36 / groups, 4], 1_i8)?, Some(vec![BY; 4]));
        let bias = bias.map(|bias| graph.filled(&[4], bias)).transpose()?;
        graph.linear(form, Operands { x, weights, channels, bias, bounds: [0.0, 6.0], gives })
    })
}

fn reason(graph: Graph, name: &str) -> Option<String> {
    quantize(graph).unwrap().float_reasons.get(name).cloned()
}

#[test]
fn a_static_convolution_has_a_gemm_for_each_group() {
    assert_snapshot!(change(conv(2, Some(7)), quantize));
    assert_eq!(reason(conv(2, Some(7)), "conv"), None);
}

#[test]
fn groups_of_one_channel_are_depthwise() {
    assert_snapshot!(change(conv(4, Some(7)), quantize));
}

#[test]
fn an_input_of_floats_is_quantized_in_each_run() {
    assert_snapshot!(change(conv(1, None), quantize));
    assert!(reason(conv(4, None), "conv").unwrap().contains("depthwise"));
}

#[test]
fn a_bias_that_can_overflow_is_added_in_float() {
    assert_snapshot!(change(conv(1, Some(i32::MAX)), quantize));
    assert!(reason(conv(1, Some(i32::MAX)), "conv").unwrap().contains("overflows 32 bits"));
}

#[test]
fn a_sum_that_would_lose_an_input_stays_in_float() {
    let sum = |scale: f32, rounding: Rounding| {
        graph(|graph| {
            let [a, b] = [graph.input(I8, &[4])?, graph.input(I8, &[4])?];
            let inputs = [QTensor::new(a, BY), QTensor::new(b, Quantization { scale, ..BY })];
            graph.static_each(Kind::Add, inputs, Goal { by: BY, bounds: UNBOUNDED, rounding })
        })
    };
    assert_snapshot!(change(sum(1e6, Rounding::Micro), quantize));
    // TFLite Micro's bits are kept for as long as it has any.
    assert_eq!(reason(sum(1e5, Rounding::Micro), ""), None);
    assert!(reason(sum(1e5, Rounding::Nearest), "").unwrap().contains("too far above"));
}

#[test]
fn an_integer_product_is_a_gemm_if_its_weights_are_constant() {
    let product = |is_constant: bool| {
        graph(|graph| {
            let (a, zero) = (graph.input(I8, &[2, 4])?, graph.scalar(1_i8)?);
            let b = if is_constant {
                graph.filled(&[4, 3], 2_i8)?
            } else {
                graph.input(I8, &[4, 3])?
            };
            graph.integer_matmul([a, b, zero, zero])
        })
    };
    assert_snapshot!(change(product(true), quantize));
    assert_snapshot!(change(product(false), quantize));
}

#[test]
fn quantized_values_are_compared_through_tables() {
    let less = graph(|graph| {
        let [a, b] = [graph.input(I8, &[4])?, graph.input(I8, &[4])?];
        let inputs = [QTensor::new(a, BY), QTensor::new(b, Quantization { scale: 0.25, ..BY })];
        graph.static_compare(Binary::Less, inputs)
    });
    assert_snapshot!(change(less, quantize));
}

#[test]
fn an_lstm_gets_its_multipliers_if_its_cell_has_a_power_of_two() {
    let lstm = |cell_scale: f32| {
        graph(|graph| {
            let x = QTensor::new(graph.input(I8, &[1, 3, 2])?, BY);
            let [fresh, recalled] =
                [2, 1].map(|depth| Weights::new(depth, vec![1; 4 * depth], vec![0; 4]));
            let (weights, scales) = ([fresh?, recalled?], [vec![0.01; 4], vec![0.01; 4]]);
            let (time_major, bias) = (false, vec![0; 4]);
            let lstm = StaticLstm { time_major, weights, scales, bias, cell_scale, cell_clip: 0.0 };
            graph.static_lstm(x, lstm, BY)
        })
    };
    assert_snapshot!(change(lstm(1.0 / 4096.0), quantize));
    assert!(quantize(lstm(1.0 / 3000.0)).is_err_and(|it| it.to_string().contains("power of two")));
}

fn perceptron(is_constant: bool) -> Graph {
    folded(|graph| {
        let (x, weights) = (graph.floats(&[2, 4])?, graph.floats(&[4, 3])?);
        graph.label = "layer".into();
        if is_constant { graph.layer(x, 3) } else { graph.matmul(x, weights) }
    })
}

#[test]
fn float_weights_become_int8_on_request() {
    let options = Options::default().quantize(Quantize::Int8);
    assert_snapshot!(change(perceptron(true), |graph| quantize_weights::run(graph, &options)));
    let kept = options.clone().keep_float("layer");
    for (graph, options, why) in
        [(perceptron(false), &options, "constant"), (perceptron(true), &kept, "--keep-float")]
    {
        let (before, after) = (graph.to_string(), quantize_weights::run(graph, options).unwrap());
        assert_eq!(after.to_string(), before);
        assert!(after.float_reasons["layer"].contains(why));
    }
}

#[test]
fn a_dynamic_quantizer_takes_the_range_that_is_asked_for() {
    let options = Options::default().quantize(Quantize::Int8);
    let by_rows = || quantize_weights::run(perceptron(true), &options).unwrap();
    assert_snapshot!(fits(by_rows(), |graph, node| quantizer_range::set(graph, node, false)));
    misses(by_rows(), |graph, node| quantizer_range::set(graph, node, true));
    misses(perceptron(true), |graph, node| quantizer_range::set(graph, node, false));
}
