//! A transposed convolution as a plain one. That gives each block of stride by stride pixels as
//! channels, so no multiplication is spent on the zeros between pixels.

use qmote_kernels::Quantization;

use super::{Site, linear};
use crate::error::Result;
use crate::graph::{
    Border, Bounds, Dim, Form, Graph, Id, KernelAxis, Linear, Node, Tensor, TransposedAxis, Window,
    WindowAxis,
};

pub fn build(
    graph: &mut Graph,
    site: &Site,
    axes: &[TransposedAxis; 2],
    bounds: Bounds,
) -> Result<Id> {
    let ([x, matrix], channels) = ([0, 1].map(|at| site.node.inputs[at]), site.types[1]);
    let (image, filters) = (graph.image(x)?, graph[matrix].shape[1].clone());
    let zeros =
        |all: &[Quantization]| Tensor::vector(&Vec::from_iter(all.iter().map(|it| it.zero)));
    let zero = Border::Constant(graph.constant(channels.map_or(Tensor::scalar(0_f32), zeros))?);
    let [down, across] = axes.each_ref().map(|axis| Dim::from(axis.kernel.taps));
    let mut weights =
        graph.reshape(matrix, vec![down, across, image[3].clone(), filters.clone()])?;

    let [down, across] = [0, 1].map(|axis| -> Result<_> {
        let KernelAxis { mut taps, stride, mut dilation } = axes[axis].kernel;
        if stride > 1 && dilation > 1 {
            weights = dilate(graph, weights, axis, dilation, zero)?;
            (taps, dilation) = ((taps - 1) * dilation + 1, 1);
        }
        let reach = taps.div_ceil(stride);
        weights = graph.pad(weights, axis, [0.into(), (reach * stride - taps).into()], zero)?;
        Ok(blocks(graph, &axes[axis], &image[axis + 1], [reach, dilation]))
    });
    let ([(down, top), (across, left)], block) =
        ([down?, across?], axes.each_ref().map(|axis| axis.kernel.stride));

    // A later tap of the model's kernel meets an earlier pixel.
    let split = [down.taps, block[0], across.taps, block[1]].map(Dim::from);
    let mut weights =
        graph.reshape(weights, [&split[..], &[image[3].clone(), filters]].concat())?;
    for (axis, taps) in [(0, down.taps), (2, across.taps)] {
        weights = graph.stride(weights, axis, [taps - 1, taps].map(Dim::from), -1)?;
    }
    let weights = graph.transpose(weights, &[0, 2, 4, 1, 3, 5])?;
    let (weights, pixels) = (graph.flatten(weights, 3)?, block[0] * block[1]);
    let bias = site.bias().map(|bias| graph.tile(bias, 0, &pixels.into())).transpose()?;
    let repeated = |all: &[_]| graph.allowance.repeat(all, all.len().saturating_mul(pixels));
    let channels = channels.map(repeated).transpose()?;

    let node = Node { inputs: [x, weights].into_iter().chain(bias).collect(), ..site.node.clone() };
    let site = Site { node: &node, types: vec![site.types[0], channels.as_deref()] };
    let plain = Linear { form: Form::Windows(Window([down, across]), 1), bounds };
    let whole = linear::build(graph, &site, &plain).and_then(|y| graph.depth_to_space(y, block))?;
    let lines = graph.slice(whole, 1, top, &axes[0].length)?;
    graph.slice(lines, 2, left, &axes[1].length)
}

/// The windows whose blocks hold the part of the result that is kept, and where it starts in them.
fn blocks(
    graph: &Graph,
    axis: &TransposedAxis,
    input: &Dim,
    [taps, dilation]: [usize; 2],
) -> (WindowAxis, Dim) {
    let (stride, reach) = (axis.kernel.stride, (taps - 1) * dilation);
    let skipped = axis.start.fixed().map_or(0, |start| reach.min(start / stride));
    let end = (&axis.start + &axis.length).quotient_up(stride);
    let padding = [(reach - skipped).into(), graph.most(&(&end - input), &0.into())];
    let windows = WindowAxis { taps, stride: 1, dilation, padding, output: end - skipped };
    (windows, &axis.start - skipped * stride)
}

/// `x` with its elements `dilation` apart along `axis`.
fn dilate(graph: &mut Graph, x: Id, axis: usize, dilation: usize, gap: Border) -> Result<Id> {
    let (mut shape, singles) = (graph[x].shape.clone(), graph.unsqueeze(x, axis + 1)?);
    let spaced = graph.pad(singles, axis + 1, [0.into(), (dilation - 1).into()], gap)?;
    shape[axis] = &shape[axis] * dilation;
    let length = &shape[axis] - (dilation - 1);
    let spaced = graph.reshape(spaced, shape)?;
    graph.slice(spaced, axis, 0, length)
}
