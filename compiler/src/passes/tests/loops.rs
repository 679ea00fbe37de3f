//! The passes on loops and on scattering.

use insta::assert_snapshot;
use qmote_kernels::functions::FunctionId::{self, Sigmoid, Sin, Tanh};

use super::{change, fits, graph, misses};
use crate::error::Result;
use crate::graph::{Binary, Form, Gives, Graph, Id, Operands, Tensor, UNBOUNDED};
use crate::passes::{recurrence, scatter};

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
