//! Fourier transforms and their windows.

use std::f64::consts::TAU;

use qmote_format::DType::F32;

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Dim, Fft, Graph, Tensor, axis};

pub const OPERATORS: &[Operator] = &[
    operator("DFT", dft).limits("A fixed length"),
    operator("STFT", stft).limits("A fixed length and step of its frames"),
    operator("HannWindow", |graph, node| window(graph, node, [0.5, 0.5, 0.0])),
    operator("HammingWindow", |graph, node| window(graph, node, [25.0 / 46.0, 21.0 / 46.0, 0.0])),
    operator("BlackmanWindow", |graph, node| window(graph, node, [0.42, 0.5, 0.08])),
];

/// An input that is one size, if it is there.
fn size(graph: &mut Graph, node: &Node, input: usize) -> Result<Option<Dim>> {
    match node.dims(graph, input)?.as_deref() {
        None => Ok(None),
        Some([only]) => Ok(Some(only.clone())),
        Some(_) => bail!("its input {input} must be one number"),
    }
}

fn fixed(size: &Dim) -> Result<usize> {
    size.fixed().ok_or_else(|| error!("it needs a size that is fixed and not negative, not {size}"))
}

fn dft(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, rank) = (node.input(0)?, graph.rank(node.input(0)?));
    let along = match node.opset() {
        ..20 => node.axis(1, rank)?,
        _ => match node.integers(graph, 2)?.as_deref() {
            None => axis(-2, rank)?,
            Some(&[number]) => axis(number, rank)?,
            Some(numbers) => bail!("it needs one axis, not {numbers:?}"),
        },
    };
    let (is_real, is_inverse) = (node.flag("onesided", false)?, node.flag("inverse", false)?);
    let own = graph[x].shape[along].clone();
    let default = if is_real && is_inverse { (own - 1) * 2 } else { own };
    let length = fixed(&size(graph, node, 1)?.unwrap_or(default))?;
    one(graph
        .in_f32([x], |graph, [x]| graph.dft_along(x, along, Fft { length, is_real, is_inverse })))
}

fn stft(graph: &mut Graph, node: &Node) -> Outputs {
    let (signal, window) = (node.input(0)?, node.optional(2));
    // PyTorch leaves out the last axis of a real signal, and ONNX Runtime takes that.
    let signal = if graph.rank(signal) == 2 { graph.unsqueeze(signal, 2)? } else { signal };
    ensure!(graph.rank(signal) == 3, "its signal needs three axes, not {:?}", graph[signal].shape);
    let default = match window {
        Some(window) => graph.fixed_length(window)?.into(),
        None => graph[signal].shape[1].clone(),
    };
    let length = fixed(&size(graph, node, 3)?.unwrap_or(default))?;
    let step = fixed(&required(size(graph, node, 1)?, "frame_step")?)?;
    let fft = Fft { length, is_real: node.flag("onesided", true)?, is_inverse: false };
    one(graph.in_f32([signal, window.unwrap_or(signal)], |graph, [signal, weights]| {
        let mut frames = graph.frames(signal, 1, [length, step])?;
        if window.is_some() {
            let column = graph.reshape(weights, vec![length.into(), 1.into()])?;
            frames = graph.binary(Binary::Mul, frames, column)?;
        }
        graph.dft(frames, fft)
    }))
}

/// `a - b cos(t) + c cos(2t)`, over one turn.
fn window(graph: &mut Graph, node: &Node, [a, b, c]: [f64; 3]) -> Outputs {
    let length = fixed(&required(size(graph, node, 0)?, "size")?)?;
    let period = length as f64 - f64::from(!node.flag("periodic", true)?);
    graph.allowance.spend((length as u64).saturating_mul(16))?;
    let value = |index: usize| {
        let angle = TAU * index as f64 / period;
        (a - b * libm::cos(angle) + c * libm::cos(2.0 * angle)) as f32
    };
    let values = graph.constant(Tensor::vector(&Vec::from_iter((0..length).map(value))))?;
    one(graph.cast(values, node.element("output_datatype")?.unwrap_or(F32)))
}
