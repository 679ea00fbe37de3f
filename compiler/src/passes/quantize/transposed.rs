//! A transposed convolution as a plain one. That gives each block of stride by stride pixels as
//! channels, so no multiplication is spent on the zeros between pixels.

use qmote_kernels::Quantization;

use super::{Site, linear};
use crate::error::Result;
use crate::graph::{
    Border, Bounds, Dim, Form, Graph, Id, KernelAxis, Linear, Node, Tensor, TransposedAxis, Window,
    WindowAxis, volume,
};

/// The pixels of a block, along one axis, that the same number of taps reach.
struct Phases {
    first: usize,
    count: usize,
    window: WindowAxis,
}

/// One axis of the plain convolution.
struct Blocks {
    stride: usize,
    taps: usize,
    phases: Vec<Phases>,
    /// Where the part that is kept starts in the blocks.
    start: Dim,
}

pub fn build(
    graph: &mut Graph,
    site: &Site,
    (axes, groups): (&[TransposedAxis; 2], usize),
    bounds: Bounds,
) -> Result<Id> {
    let ([mut x, matrix], channels) = ([0, 1].map(|at| site.node.inputs[at]), site.types[1]);
    let (image, filters) = (graph.image(x)?, graph[matrix].shape[1].clone());
    let [depth, width] = [&image[3], &filters].map(|all| all.quotient(&groups.into()));
    let zeros =
        |all: &[Quantization]| Tensor::vector(&Vec::from_iter(all.iter().map(|it| it.zero)));
    let zero = Border::Constant(graph.constant(channels.map_or(Tensor::scalar(0_f32), zeros))?);
    let [down, across] = axes.each_ref().map(|axis| Dim::from(axis.kernel.taps));
    let mut weights = graph.reshape(matrix, vec![down, across, depth.clone(), filters.clone()])?;

    // A weight of 0 that the model lacks would turn an infinite float into NaN.
    let is_float = channels.is_none();
    let [down, across] = [0, 1].map(|axis| -> Result<_> {
        let mut kernel @ KernelAxis { taps, stride, dilation } = axes[axis].kernel;
        if stride > 1 && dilation > 1 && is_float {
            (x, kernel.stride) = (dilate(graph, x, axis + 1, stride, zero)?, 1);
        } else if stride > 1 && dilation > 1 {
            weights = dilate(graph, weights, axis, dilation, zero)?;
            (kernel.taps, kernel.dilation) = ((taps - 1) * dilation + 1, 1);
        }
        let missing = kernel.taps.next_multiple_of(kernel.stride) - kernel.taps;
        weights = graph.pad(weights, axis, [0.into(), missing.into()], zero)?;
        let (axis, input) =
            (TransposedAxis { kernel, ..axes[axis].clone() }, &graph[x].shape[axis + 1]);
        Ok(blocks(graph, &axis, input, if is_float { missing } else { 0 }))
    });
    let (down, across) = (down?, across?);

    // A later tap of the model's kernel meets an earlier pixel.
    let split = [down.taps, down.stride, across.taps, across.stride].map(Dim::from);
    let mut weights =
        graph.reshape(weights, [&split[..], &[depth, groups.into(), width]].concat())?;
    for (axis, taps) in [(0, down.taps), (2, across.taps)] {
        weights = graph.stride(weights, axis, [taps - 1, taps].map(Dim::from), -1)?;
    }
    let lines = down.phases.iter().map(|down| {
        let parts = across
            .phases
            .iter()
            .map(|across| part(graph, site, [x, weights], [down, across], bounds));
        parts.collect::<Result<Vec<_>>>().and_then(|parts| graph.concat(&parts, 4))
    });
    let lines = lines.collect::<Result<Vec<_>>>()?;
    let whole = graph.concat_in((0..7).collect(), &lines, 2)?;
    let [height, width] = [1, 3].map(|axis| volume(&graph[whole].shape[axis..axis + 2]));
    let whole = graph.reshape(whole, vec![image[0].clone(), height, width, filters])?;
    let lines = graph.slice(whole, 1, down.start, &axes[0].length)?;
    graph.slice(lines, 2, across.start, &axes[1].length)
}

/// Some pixels of every block, as `[batch, blocks, pixels, blocks, pixels, groups, filters]`. The
/// weights are `[taps, pixels, taps, pixels, depth, groups, filters]`.
fn part(
    graph: &mut Graph,
    site: &Site,
    [x, mut weights]: [Id; 2],
    phases: [&Phases; 2],
    bounds: Bounds,
) -> Result<Id> {
    for (axis, Phases { first, count, window }) in [0, 2].into_iter().zip(phases) {
        weights =
            graph.slice(weights, axis, &graph[weights].shape[axis] - window.taps, window.taps)?;
        weights = graph.slice(weights, axis + 1, *first, *count)?;
    }
    let [depth, groups, width] = [4, 5, 6].map(|axis| graph[weights].shape[axis].largest());
    let (window, pixels) =
        (Window(phases.map(|it| it.window.clone())), phases[0].count * phases[1].count);
    let tiled = |bias| {
        let by_group = graph.reshape(bias, vec![groups.into(), width.into()])?;
        let all = graph.tile(by_group, 1, &pixels.into())?;
        graph.reshape_open(all, vec![(-1).into()])
    };
    let bias = site.bias().map(tiled).transpose()?;
    let shape = window.result(&graph[x].shape, Dim::from(groups) * pixels * width);

    let y = if window.taps() == 0 {
        let bias = bias.map_or_else(|| graph.scalar(0_f32), Ok)?;
        graph.bounded(bias, bounds).and_then(|it| graph.expand(it, &shape))?
    } else {
        // The columns of a group stay together, with all its pixels.
        let weights =
            graph.transpose(weights, &[0, 2, 4, 5, 1, 3, 6]).and_then(|it| graph.flatten(it, 3))?;
        let repeated = |all: &[Quantization]| {
            let each = all
                .chunks(width.max(1))
                .map(|it| graph.allowance.repeat(it, width.saturating_mul(pixels)));
            each.collect::<Result<Vec<_>>>().map(|all| all.concat())
        };
        let channels = site.types[1].map(repeated).transpose()?;
        let node =
            Node { inputs: [x, weights].into_iter().chain(bias).collect(), ..site.node.clone() };
        let site = Site { node: &node, types: vec![site.types[0], channels.as_deref()] };
        linear::build(graph, &site, &Linear { form: Form::grouped(window, groups, depth), bounds })?
    };
    let columns = [groups, phases[0].count, phases[1].count, width].map(Dim::from);
    let split = graph.reshape(y, [&shape[..3], &columns].concat())?;
    graph.transpose(split, &[0, 1, 4, 2, 5, 3, 6])
}

/// The windows whose blocks hold the part of the result that is kept. The last `short` pixels of a
/// block get windows of their own, without the tap that does not reach them.
fn blocks(graph: &Graph, axis: &TransposedAxis, input: &Dim, short: usize) -> Blocks {
    let KernelAxis { taps, stride, dilation } = axis.kernel;
    let taps = taps.div_ceil(stride);
    let least_reach = (taps - 1).saturating_sub((short > 0).into()) * dilation;
    let skipped = axis.start.fixed().map_or(0, |start| least_reach.min(start / stride));
    let end = (&axis.start + &axis.length).quotient_up(stride);
    let phases = [(0, stride - short, taps), (stride - short, short, taps - 1)].map(
        |(first, count, taps)| {
            let before = (taps.saturating_sub(1) * dilation).saturating_sub(skipped);
            let padding = [before.into(), graph.most(&(&end - input), &0.into())];
            Phases {
                first,
                count,
                window: WindowAxis { taps, stride: 1, dilation, padding, output: &end - skipped },
            }
        },
    );
    let phases = phases.into_iter().filter(|it| it.count > 0).collect();
    Blocks { stride, taps, phases, start: &axis.start - skipped * stride }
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
