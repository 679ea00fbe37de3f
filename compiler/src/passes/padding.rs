//! Moves zeros that are padded around images into the window of the convolution that reads them.
//! Exports from PyTorch have them, and so do causal convolutions.
//!
//! ```text
//! Concat(zeros, x, zeros) ── Linear   =>   x ── Linear, with more padding
//! ```

use qmote_format::DType::{self, *};

use super::matching::{retyped, untyped};
use crate::error::Result;
use crate::fold;
use crate::graph::{Dim, Graph, Id, Linear, Node, Op, Part, Tensor, View, dense_strides, volume};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::Linear(linear) = &node.op else { return Ok(None) };
    let (Some(mut window), typed) = (linear.form.window().cloned(), node.inputs[0]) else {
        return Ok(None);
    };
    let mut x = untyped(graph, typed)?;
    let Some(zero) = zero(&graph[typed], graph[x].element) else { return Ok(None) };
    while let Some((inner, axis, amounts)) = unpadded(graph, x, &zero)? {
        let padding = window.0[axis - 1].padding.iter_mut().zip(amounts);
        padding.for_each(|(amount, more)| *amount = &*amount + more);
        x = inner;
    }
    if Some(&window) == linear.form.window() {
        return Ok(None);
    }
    let inputs = [&[retyped(graph, x, typed)?], &node.inputs[1..]].concat();
    let op = Op::Linear(Linear { form: linear.form.over(window), bounds: linear.bounds }.into());
    graph.insert(Node { op, inputs, ..node.clone() }).map(Some)
}

/// What stands for 0 in `images`, as this type holds it.
fn zero(images: &Node, element: DType) -> Option<Tensor> {
    let zero_point = || images.per_tensor().ok().map(|by| by.zero);
    match element {
        F32 => Some(Tensor::scalar(0_f32)),
        I8 => zero_point().map(Tensor::scalar),
        U8 => zero_point().map(|zero| Tensor::scalar(zero as u8 ^ 0x80)),
        I16 => Some(Tensor::scalar(0_i16)),
        F16 | I32 | I64 | Bool => None,
    }
}

/// If the images `x` are others with `zero` around their height or width: those, that axis, and the
/// amounts before and after.
fn unpadded(graph: &mut Graph, x: Id, zero: &Tensor) -> Result<Option<(Id, usize, [Dim; 2])>> {
    let ((source, view), mut shape) = (graph.as_view(x), graph[x].shape.clone());
    let concat = graph[graph.unshaped(source)].clone();
    let Op::Concat { axis, parts } = &concat.op else { return Ok(None) };
    let Some(origins) = origins(&view, &shape, &concat.shape) else { return Ok(None) };
    let Some(spatial) = (1..3).find(|&at| origins[at] == Some(*axis)) else { return Ok(None) };

    let (mut amounts, mut inner) = (<[Dim; 2]>::default(), None::<(Id, &Part)>);
    for (&input, part) in concat.inputs.iter().zip(parts) {
        if is_only(graph, input, zero)? {
            let amount = &mut amounts[usize::from(inner.is_some())];
            *amount = &*amount + &part.length;
        } else if inner.replace((input, part)).is_some() {
            return Ok(None);
        }
    }
    let Some((input, Part { view, length })) = inner else { return Ok(None) };
    let stride = |origin: Option<usize>| origin.map_or(0.into(), |at| view.strides[at].clone());
    let view =
        View { offset: view.offset.clone(), strides: origins.into_iter().map(stride).collect() };
    shape[spatial] = length.clone();
    Ok(Some((graph.view(input, view, shape)?, spatial, amounts)))
}

/// If a view of this shape is all of a tensor of the shape `whole`, with its axes in any order: for
/// each axis that is longer than 1, which of those it is.
fn origins(view: &View, shape: &[Dim], whole: &[Dim]) -> Option<Vec<Option<usize>>> {
    view.memory_order(shape, &volume(whole))?;
    let strides = dense_strides(whole);
    let origin = |(length, stride): (&Dim, &Dim)| match length.is(1) {
        true => Some(None),
        false => whole.iter().zip(&strides).position(|axis| axis == (length, stride)).map(Some),
    };
    shape.iter().zip(&view.strides).map(origin).collect()
}

/// Whether `id` is a constant with the one element `value`.
fn is_only(graph: &Graph, id: Id, value: &Tensor) -> Result<bool> {
    let is_scalar = graph[id].is_constant && volume(&graph[id].shape).is(1);
    Ok(is_scalar && fold::peek(graph, id)?.is_some_and(|own| own.bytes == value.bytes))
}
