//! The passes on loops and on scattering.

use insta::assert_snapshot;
use qmote_format::DType::I8;
use qmote_format::instructions::QOperation::Mul;
use qmote_kernels::Quantization;
use qmote_kernels::functions::FunctionId::{self, Sigmoid, Sin, Tanh};

use super::{change, fits, graph, misses};
use crate::error::Result;
use crate::graph::quantized::{OutputQuantization, QTensor};
use crate::graph::{Binary, Form, Gives, Graph, Id, Operands, Tensor, UNBOUNDED};
use crate::passes::{constants, lstm_cell, quantize, recurrence, scatter};

/// The last hidden state of three steps of an LSTM, whose candidate has this activation.
fn lstm(g: &mut Graph, activation: FunctionId) -> Result<Id> {
    let (sequence, first, mut body) = (g.floats(&[3, 1, 5])?, g.floats(&[1, 2])?, g.open_loop()?);
    let (hidden, cell) = (g.carry(&mut body, first)?, g.carry(&mut body, first)?);
    let [fresh, recalled] =
        [(g.gather(sequence, body.iteration, 0)?, 5), (hidden, 2)].map(|(x, depth)| {
            let (weights, gives) = (g.filled(&[depth, 8], 0.5_f32)?, Gives::Floats);
            g.linear(
                Form::Rows,
                Operands { x, weights, channels: None, bias: None, bounds: UNBOUNDED, gives },
            )
        });
    let sums = g.binary(Binary::Add, fresh?, recalled?)?;
    let [input, forget, candidate, output] =
        [(0, Sigmoid), (2, Sigmoid), (4, activation), (6, Sigmoid)].map(|(start, function)| {
            g.slice(sums, 1, start, 2).and_then(|it| g.unary(function, it))
        });
    let (kept, added) =
        (g.binary(Binary::Mul, forget?, cell)?, g.binary(Binary::Mul, input?, candidate?)?);
    let cell = g.binary(Binary::Add, kept, added)?;
    let shown = g.unary(Tanh, cell)?;
    (body.carried[0][1], body.carried[1][1]) = (g.binary(Binary::Mul, output?, shown)?, cell);
    Ok(g.close_loop(body, 3.into(), false)?.carried[0])
}

#[test]
fn a_loop_around_a_cell_becomes_a_recurrence() {
    assert_snapshot!(change(graph(|g| lstm(g, Tanh)), |graph| graph.rewrite(recurrence::find)));
    misses(graph(|g| lstm(g, Sin)), recurrence::find);
}

fn scattered(indices: &[i64], merge: Option<Binary>) -> Graph {
    graph(|g| {
        let inputs = [
            g.floats(&[8, 3])?,
            g.constant(Tensor::vector(indices))?,
            g.floats(&[indices.len(), 3])?,
        ];
        g.scatter(inputs, 1, merge)
    })
}

#[test]
fn scattering_to_a_range_is_a_concatenation() {
    assert_snapshot!(fits(scattered(&[1, 2, 3], None), scatter::in_runs));
    misses(scattered(&[1, 2, 3], Some(Binary::Add)), scatter::in_runs);
    misses(scattered(&[6, 7, 8], None), scatter::in_runs);
}

#[test]
fn scattering_to_runs_takes_longer_rows() {
    assert_snapshot!(fits(scattered(&[6, 7, 2, 3], None), scatter::in_runs));
    misses(scattered(&[6, 7, 1, 2], None), scatter::in_runs);
}

/// The hidden state and the cell of one step of an int8 LSTM, whose gates take these quarters.
fn step(g: &mut Graph, quarters: [usize; 4]) -> Result<Id> {
    const BY: Quantization = Quantization { scale: 0.125, zero: 0 };
    let pair = |g: &mut Graph, operation, sides: [Id; 2]| {
        let sides = sides.map(|id| QTensor::new(id, BY));
        g.qbinary(operation, sides, OutputQuantization::new(BY, UNBOUNDED))
    };
    let [fresh, recalled] = [5, 2].map(|depth| {
        let x = g.input(I8, &[1, depth]).and_then(|x| g.annotate(x, &[BY]))?;
        let (weights, channels) = (g.filled(&[depth, 8], 1_i8)?, Some(vec![BY; 8]));
        let (bounds, gives) = (UNBOUNDED, Gives::Quantized(BY));
        g.linear(Form::Rows, Operands { x, weights, channels, bias: None, bounds, gives })
    });
    let (gates, earlier) = (pair(g, None, [fresh?, recalled?])?, g.input(I8, &[1, 2])?);
    let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| {
        let x = g.slice(gates, 1, 2 * quarters[gate], 2)?;
        g.look_up(x, |value| value / if gate == 2 { 3 } else { 2 })
    });
    let products = [[forget?, earlier], [input?, candidate?]].map(|it| pair(g, Some(Mul), it));
    let [kept, added] = products;
    let cell = pair(g, None, [kept?, added?]).map(|cell| g.shown(cell))?;
    let squashed = g.look_up(cell, |value| value / 4)?;
    pair(g, Some(Mul), [output?, squashed])
}

#[test]
fn a_step_of_an_unrolled_lstm_is_one_node() {
    let quantized = |quarters| quantize(graph(|g| step(g, quarters))).and_then(constants::fold);
    assert_snapshot!(change(quantized([0, 1, 2, 3]).unwrap(), lstm_cell::fuse));
    let swapped = quantized([1, 0, 2, 3]).unwrap();
    assert_eq!(swapped.to_string(), lstm_cell::fuse(swapped).unwrap().to_string());
}
