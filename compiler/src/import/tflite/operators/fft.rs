//! Fourier transforms, and the parts of their results.

use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId;

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Fft, Graph, Id};
use crate::import::tflite::carried::COMPLEX64;

const SIGNAL: &str = "Of `f32`, `i16` or `i32`";

pub const OPERATORS: &[Operator] = &[
    operator("RFFT2D", rfft_2d),
    operator("REAL", |graph, node| one(pairs(graph, node).and_then(|it| part(graph, it, 0)))),
    operator("IMAG", |graph, node| one(pairs(graph, node).and_then(|it| part(graph, it, 1)))),
    operator("COMPLEX_ABS", magnitude)
        .limits("The squares of the parts must be within the range of `f32`"),
    operator("SignalRfft", |graph, node| signal_fft(graph, node, false)).limits(SIGNAL),
    operator("SignalIrfft", |graph, node| signal_fft(graph, node, true)).limits(SIGNAL),
];

/// The complex input as floats, with a last axis of 2.
fn pairs(graph: &mut Graph, node: &Node) -> Result<Id> {
    let x = node.input(0)?;
    ensure!(node.tensor(0)?.kind == COMPLEX64, "its input must be complex");
    graph.expect(x, &[I64])?;
    graph.bitcast(x, F32, [&graph[x].shape[..], &[2.into()]].concat())
}

fn part(graph: &mut Graph, pairs: Id, index: usize) -> Result<Id> {
    let last = graph.rank(pairs) - 1;
    graph.slice(pairs, last, index, 1).and_then(|it| graph.squeeze(it, &[last]))
}

fn magnitude(graph: &mut Graph, node: &Node) -> Outputs {
    let squares = pairs(graph, node).and_then(|it| graph.binary(Binary::Mul, it, it))?;
    let (re, im) = (part(graph, squares, 0)?, part(graph, squares, 1)?);
    one(graph.binary(Binary::Add, re, im).and_then(|it| graph.unary(FunctionId::Sqrt, it)))
}

fn rfft_2d(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, rank) = (node.input(0)?, graph.rank(node.input(0)?));
    graph.expect(x, &[F32])?;
    ensure!(rank >= 2 && node.result()?.kind == COMPLEX64, "it takes matrices to complex ones");
    let [height @ (1..), width @ (1..)] = node.integers(graph, 1)?[..] else {
        bail!("it needs two positive lengths");
    };
    let across = Fft { length: width as usize, is_real: true, is_inverse: false };
    let lines = graph.unsqueeze(x, rank).and_then(|it| graph.dft(it, across))?;
    let down = Fft { length: height as usize, is_real: false, ..across };
    let y = graph.dft_along(lines, rank - 2, down)?;
    one(graph.bitcast(y, I64, graph[y].shape[..rank].to_vec()))
}

fn signal_fft(graph: &mut Graph, node: &Node, is_inverse: bool) -> Outputs {
    let length = node.custom_options().size("fft_length")?;
    let y = graph.fft(node.input(0)?, Fft { length, is_real: true, is_inverse })?;
    match is_inverse && graph[y].is_float() {
        true => one(graph.with_float(Binary::Div, y, length as f32)),
        false => Ok(vec![y]),
    }
}
