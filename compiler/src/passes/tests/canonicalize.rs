//! The passes that bring the formats to one form.

use insta::assert_snapshot;
use qmote_format::DType::{I8, U8};
use qmote_kernels::Quantization;
use qmote_kernels::functions::FunctionId;

use super::{fits, graph, misses};
use crate::error::Result;
use crate::graph::quantized::QTensor;
use crate::graph::{Binary, Blocks, Border, Form, Function, Gives, Graph, Id, Operands, UNBOUNDED};
use crate::graph::{Filter, Grid, Nearest, Resizing, Scaling};
use crate::passes::{dilation, padding, qdq, resize, upsample};

const BY: Quantization = Quantization { scale: 0.5, zero: -3 };

/// A convolution in float, or in int8 if `x` has a quantization.
fn conv(graph: &mut Graph, x: Id, stride: usize) -> Result<Id> {
    let form = Form::Windows(graph.windows(x, stride)?, 1);
    let shape = [9 * graph[x].shape[3].largest(), 2];
    let (weights, channels, gives) = match graph[x].quantization {
        Some(_) => (graph.filled(&shape, 1_i8)?, Some(vec![BY; 2]), Gives::Quantized(BY)),
        None => (graph.filled(&shape, 1_f32)?, None, Gives::Floats),
    };
    graph.linear(form, Operands { x, weights, channels, bias: None, bounds: UNBOUNDED, gives })
}

fn padded(graph: &mut Graph, x: Id, axes: &[usize], border: Border) -> Result<Id> {
    axes.iter().try_fold(x, |x, &axis| graph.pad(x, axis, [1.into(), 2.into()], border))
}

#[test]
fn padding_joins_the_window() {
    let channels_first = |axes: &'static [usize], value: Option<f32>| {
        graph(|graph| {
            let border = value.map(|value| graph.scalar(value)).transpose()?;
            let x = graph.floats(&[1, 2, 5, 6])?;
            let x = padded(graph, x, axes, border.map_or(Border::Edge, Border::Constant))?;
            let x = graph.transpose(x, &[0, 2, 3, 1])?;
            conv(graph, x, 2)
        })
    };
    assert_snapshot!(fits(channels_first(&[2, 3], Some(0.0)), padding::fuse));
    misses(channels_first(&[2, 3], Some(1.0)), padding::fuse);
    misses(channels_first(&[2, 3], None), padding::fuse);
    misses(channels_first(&[1], Some(0.0)), padding::fuse);
    misses(channels_first(&[0], Some(0.0)), padding::fuse);
}

#[test]
fn quantized_padding_must_be_the_zero_point() {
    let unsigned = |value: u8| {
        graph(|graph| {
            let (x, border) = (graph.input(U8, &[1, 5, 6, 2])?, graph.scalar(value)?);
            let x = padded(graph, x, &[1], Border::Constant(border))?;
            let x = graph.with_sign(x, I8).and_then(|x| graph.annotate(x, &[BY]))?;
            conv(graph, x, 1)
        })
    };
    assert_snapshot!(fits(unsigned(125), padding::fuse));
    misses(unsigned(0), padding::fuse);
    misses(unsigned(BY.zero as u8), padding::fuse);
}

#[test]
fn blocks_around_a_convolution_dilate_it() {
    let around = |stride: usize, back: [usize; 2], crop: usize| {
        graph(|graph| {
            let blocks = |sizes: [usize; 2], margin: usize| Blocks {
                sizes: sizes.into(),
                margins: vec![[margin.into(), margin.into()]; 2],
            };
            let inputs = [graph.floats(&[1, 20, 20, 2])?, graph.scalar(0_f32)?];
            let x = graph.space_to_batch(inputs, blocks([2, 2], 2))?;
            let y = conv(graph, x, stride)?;
            graph.batch_to_space(y, blocks(back, crop))
        })
    };
    assert_snapshot!(fits(around(1, [2, 2], 1), dilation::fuse));
    misses(around(2, [2, 2], 1), dilation::fuse);
    misses(around(1, [4, 1], 1), dilation::fuse);
    misses(around(1, [2, 2], 3), dilation::fuse);
}

/// What `build` makes of a dequantized input, quantized.
fn between_quantizers(build: impl FnOnce(&mut Graph, Id) -> Result<Id>) -> Graph {
    graph(|graph| {
        let x = graph.input(I8, &[1, 4]).and_then(|x| graph.decode(QTensor::new(x, BY)))?;
        graph.label = "layer".into();
        let inputs = [build(graph, x)?, graph.scalar(0.25_f32)?, graph.scalar(0_i8)?];
        graph.quantize(inputs, 0..0)
    })
}

fn canonical(graph: Graph) -> String {
    format!("{graph}=>\n{}", qdq::run(graph.rewrite(|_, _| Ok(None)).unwrap()).unwrap())
}

#[test]
fn a_layer_between_quantizers_takes_their_scales_as_types() {
    assert_snapshot!(canonical(between_quantizers(|graph, x| {
        let weights = graph.filled(&[4, 2], 1_i8)?;
        let weights = graph.decode(QTensor::new(weights, BY))?;
        let y = graph.matmul(x, weights).and_then(|y| graph.with_float(Binary::Add, y, 1.0))?;
        graph.unary(Function::clip(0.0, 6.0), y)
    })));
}

#[test]
fn any_function_of_one_tensor_is_its_values() {
    assert_snapshot!(canonical(between_quantizers(|graph, x| {
        let gate = graph.unary(FunctionId::Sigmoid, x)?;
        graph.binary(Binary::Mul, x, gate)
    })));
}

#[test]
fn what_cannot_be_followed_stays_in_float_with_its_reason() {
    let reason = |graph: Graph| {
        let (before, after) = (graph.to_string(), qdq::run(graph).unwrap());
        assert_eq!(after.to_string(), before);
        after.float_reasons["layer"].clone()
    };
    assert_eq!(
        reason(between_quantizers(|graph, x| graph.layer(x, 2))),
        "the model gives 'layer' float weights"
    );
    let with_floats = between_quantizers(|graph, x| {
        let other = graph.floats(&[1, 4])?;
        graph.binary(Binary::Sub, x, other)
    });
    assert_eq!(reason(with_floats), "'layer' has no integer form for such inputs");
    let product = between_quantizers(|graph, x| graph.reduce(Binary::Mul, x, &[1]));
    assert_eq!(reason(product), "'layer' has no integer form");
}

#[test]
fn a_whole_scale_repeats_elements_unless_the_grid_shifts_them() {
    let resized = |grid: Grid, nearest: Nearest| {
        graph(|graph| {
            let (x, filter) = (graph.floats(&[2, 3])?, Filter::Nearest);
            let axes = [1.0, 2.0].map(|scale| Scaling { scale: Some(scale), nearest }).into();
            let (is_sized, antialias, excludes_outside) = (false, false, false);
            let how = Resizing { axes, filter, grid, is_sized, antialias, excludes_outside };
            graph.resize(x, how, &[2.into(), 6.into()])
        })
    };
    assert_snapshot!(fits(resized(Grid::Starts, Nearest::Floor), resize::expand));
    assert_snapshot!(fits(resized(Grid::Starts, Nearest::Ceil), resize::expand));
}

#[test]
fn indices_that_take_each_element_equally_often_are_a_view() {
    let picked = |indices: &'static [i64]| {
        graph(|graph| graph.floats(&[2, 3]).and_then(|x| graph.resample(x, 0, indices)))
    };
    assert_snapshot!(fits(picked(&[0, 0, 1, 1]), upsample::find));
    for indices in [&[0, 1, 0, 1][..], &[0, 0, 1], &[0, 0, 0, 1], &[0], &[]] {
        misses(picked(indices), upsample::find);
    }
}
