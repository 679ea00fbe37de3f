//! Convolutions and pooling. ONNX puts channels first and the runtime last, so each is imported
//! between two transposes; those of neighbouring layers cancel.

use qmote_format::DType::*;

use super::quantized::{centred, constant_weights, signed_zeros};
use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, Within, ensure, error};
use crate::graph::{
    Binary, Border, Dim, Graph, Id, KernelAxis, Pooling, Window, WindowAxis, volume,
};

const DIMENSIONS: &str = "One or two spatial dimensions";

pub const OPERATORS: &[Operator] = &[
    operator("Conv", conv).limits(DIMENSIONS),
    operator("ConvInteger", conv_integer).limits(
        "One or two spatial dimensions; constant weights. A depthwise one adds in `f32`, exactly",
    ),
    operator("ConvTranspose", conv_transpose)
        .limits("One or two spatial dimensions and one group; no `auto_pad` or `output_shape`"),
    operator("MaxPool", max_pool).limits("One or two spatial dimensions; no `Indices`"),
    operator("AveragePool", |graph, node| {
        let counts_padding = node.flag("count_include_pad", false)?;
        graph.expect(node.input(0)?, &[F32, F16])?;
        pool(graph, node, if counts_padding { Pooling::MeanWithPadding } else { Pooling::Mean })
    })
    .limits(DIMENSIONS),
];

/// Sums of this many products of 8-bit differences are exact in `f32`.
const EXACT_TAPS: usize = (1 << 24) / (255 * 255);

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Given,
    None,
    /// As many windows as strides fit. An odd element goes after the image, or before it.
    Same {
        odd_after: bool,
    },
}

/// `[n, channels, width]` or `[n, channels, height, width]` as `[n, height, width, channels]`.
fn channels_last(graph: &mut Graph, x: Id) -> Result<Id> {
    let rank = graph.rank(x);
    ensure!(
        matches!(rank, 3 | 4),
        "it takes one or two spatial dimensions, not {:?}",
        graph[x].shape
    );
    let x = if rank == 3 { graph.unsqueeze(x, 2)? } else { x };
    graph.transpose(x, &[0, 2, 3, 1])
}

/// The reverse of [`channels_last`], to the rank of the node's input.
fn channels_first(graph: &mut Graph, node: &Node, x: Id) -> Result<Id> {
    let x = graph.transpose(x, &[0, 3, 1, 2])?;
    if graph.rank(node.input(0)?) == 3 { graph.squeeze(x, &[2]) } else { Ok(x) }
}

/// The values of the attribute `name`, of which `least` is also the default.
fn numbers(name: &str, given: Option<&[i64]>, length: usize, least: i64) -> Result<Vec<usize>> {
    let values = given.map_or_else(|| vec![least; length], Vec::from);
    let are_valid = values.len() == length
        && values.iter().all(|value| (least..WindowAxis::LIMIT).contains(value));
    ensure!(are_valid, "{name}={values:?} is not possible; it needs {length} from {least} up");
    Ok(Vec::from_iter(values.into_iter().map(|value| value as usize)))
}

/// The window of a node with this many taps along each spatial axis.
fn window(graph: &mut Graph, node: &Node, taps: &[i64], rounds_up: bool) -> Result<Window> {
    let lengths = graph[node.input(0)?].shape[2..].to_vec();
    let count = lengths.len();
    let taps = numbers("kernel_shape", Some(taps), count, 1)?;
    let strides = numbers("strides", node.ints("strides")?, count, 1)?;
    let dilations = numbers("dilations", node.ints("dilations")?, count, 1)?;
    let pads = numbers("pads", node.ints("pads")?, 2 * count, 0)?;
    let modes = [
        ("NOTSET", Padding::Given),
        ("", Padding::Given),
        ("VALID", Padding::None),
        ("SAME_UPPER", Padding::Same { odd_after: true }),
        ("SAME_LOWER", Padding::Same { odd_after: false }),
    ];
    let mode = node.choice("auto_pad", &modes)?;
    ensure!(
        mode == Padding::Given || pads.iter().all(|&pad| pad == 0),
        "it has both pads and auto_pad"
    );

    let mut axes = [WindowAxis::none(1.into()), WindowAxis::none(1.into())];
    for (axis, (slide, length)) in axes[2 - count..].iter_mut().zip(&lengths).enumerate() {
        let sweep =
            KernelAxis { taps: taps[axis], stride: strides[axis], dilation: dilations[axis] };
        *slide = match mode {
            Padding::Same { odd_after } => graph.covering_axis(length, sweep, odd_after),
            _ => {
                let padding = [pads[axis], pads[axis + count]].map(Dim::from);
                graph.padded_axis(length, sweep, padding, rounds_up)?
            }
        };
    }
    Ok(Window(axes))
}

fn max_pool(graph: &mut Graph, node: &Node) -> Outputs {
    // It concerns only the indices, which are refused as an output.
    node.int("storage_order")?;
    graph.expect(node.input(0)?, &[F32, F16, I8, U8])?;
    pool(graph, node, Pooling::Maximum)
}

fn pool(graph: &mut Graph, node: &Node, pooling: Pooling) -> Outputs {
    let x = channels_last(graph, node.input(0)?)?;
    let taps = required(node.ints("kernel_shape")?, "kernel_shape")?;
    let window = window(graph, node, taps, node.flag("ceil_mode", false)?)?;
    let pooled = graph.pool(x, pooling, window)?;
    one(channels_first(graph, node, pooled))
}

/// The shape of a convolution's weights, and their taps along each spatial axis.
fn kernel(graph: &Graph, node: &Node) -> Result<(Vec<usize>, Vec<i64>)> {
    let (x, weights) = (node.input(0)?, node.input(1)?);
    let shape = graph[weights].fixed_shape().filter(|shape| shape.len() == graph.rank(x));
    let shape = shape
        .ok_or_else(|| error!("weights of {:?} do not fit its input", graph[weights].shape))?;
    let taps = Vec::from_iter(shape[2..].iter().map(|&taps| taps as i64));
    ensure!(
        node.ints("kernel_shape")?.is_none_or(|given| given == taps),
        "its kernel_shape is not that of its weights"
    );
    Ok((shape, taps))
}

/// The geometry of a convolution.
struct Convolution {
    window: Window,
    groups: usize,
    /// The channels that each group reads, and those that it makes.
    channels: [usize; 2],
}

impl Convolution {
    fn new(graph: &mut Graph, node: &Node) -> Result<Self> {
        let (x, (shape, taps)) = (node.input(0)?, kernel(graph, node)?);
        let groups = usize::try_from(node.int("group")?.unwrap_or(1)).unwrap_or(0);
        ensure!(
            (1..=shape[0]).contains(&groups) && shape[0] % groups == 0,
            "its {} filters do not make {groups} groups",
            shape[0]
        );
        graph
            .unify(&graph[x].shape[1].clone(), &(Dim::from(shape[1]) * groups))
            .within("its input's channels do not match the weights")?;
        Ok(Self {
            window: window(graph, node, &taps, false)?,
            groups,
            channels: [shape[1], shape[0] / groups],
        })
    }

    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.channels[0] == 1
    }

    /// The weights as a matrix with a column for each filter.
    fn matrix(graph: &mut Graph, weights: Id) -> Result<Id> {
        let weights = channels_last(graph, weights)?;
        let filters = graph.flatten(weights, 1)?;
        graph.swap_axes(filters, 0, 1)
    }

    /// Joins what `convolve` makes of each group's channels, matrix and first filter.
    fn by_groups(
        &self,
        graph: &mut Graph,
        [x, matrix]: [Id; 2],
        convolve: impl Fn(&mut Graph, [Id; 2], usize) -> Result<Id>,
    ) -> Result<Id> {
        let [reads, makes] = self.channels;
        let results = (0..self.groups).map(|group| {
            let inputs = [
                graph.slice(x, 3, group * reads, reads)?,
                graph.slice(matrix, 1, group * makes, makes)?,
            ];
            convolve(graph, inputs, group * makes)
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        graph.concat(&results, 3)
    }

    fn in_floats(&self, graph: &mut Graph, [x, matrix]: [Id; 2]) -> Result<Id> {
        if !self.is_depthwise() {
            return self.by_groups(graph, [x, matrix], |graph, [x, matrix], _| {
                graph.convolve(x, matrix, self.window.clone())
            });
        }
        let copies = graph.repeat(x, 3, self.channels[1])?;
        graph.depthwise(copies, matrix, self.window.clone())
    }
}

fn conv(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, convolution) = (channels_last(graph, node.input(0)?)?, Convolution::new(graph, node)?);
    biased(graph, node, &convolution, [x, node.input(1)?])
}

/// The result of a node that convolves these floats, and adds its third input.
fn biased(graph: &mut Graph, node: &Node, convolution: &Convolution, inputs: [Id; 2]) -> Outputs {
    let ([x, weights], bias) = (inputs, node.optional(2));
    let y = graph.in_f32([x, weights, bias.unwrap_or(x)], |graph, [x, weights, addend]| {
        let matrix = Convolution::matrix(graph, weights)?;
        let y = convolution.in_floats(graph, [x, matrix])?;
        if bias.is_none() {
            return Ok(y);
        }
        let addend = graph.reshape(addend, vec![graph[y].shape[3].clone()])?;
        graph.binary(Binary::Add, y, addend)
    })?;
    one(channels_first(graph, node, y))
}

/// A convolution with mirrored weights, of the image with zeros between its pixels.
fn conv_transpose(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("group", 1)?;
    node.choice("auto_pad", &[("NOTSET", ())])?;
    let (mut x, mut weights) = (channels_last(graph, node.input(0)?)?, node.input(1)?);
    let (shape, taps) = kernel(graph, node)?;
    let (count, zero) = (taps.len(), Border::Constant(graph.number(0, graph[x].element)?));
    let taps = numbers("kernel_shape", Some(&taps), count, 1)?;
    let strides = numbers("strides", node.ints("strides")?, count, 1)?;
    let dilations = numbers("dilations", node.ints("dilations")?, count, 1)?;
    let pads = numbers("pads", node.ints("pads")?, 2 * count, 0)?;
    let extra = numbers("output_padding", node.ints("output_padding")?, count, 0)?;
    graph.unify(&graph[x].shape[3].clone(), &shape[0].into())?;

    let mut axes = [WindowAxis::none(1.into()), WindowAxis::none(1.into())];
    for (index, axis) in (3 - count..3).enumerate() {
        let (taps, stride, dilation) = (taps[index], strides[index], dilations[index]);
        weights = graph.stride(weights, 2 + index, [(taps - 1).into(), taps.into()], -1)?;
        let (mut spread, pixels) = (graph[x].shape.clone(), graph.unsqueeze(x, axis + 1)?);
        let pixels = graph.pad(pixels, axis + 1, [0.into(), (stride - 1).into()], zero)?;
        spread[axis] = &spread[axis] * stride;
        x = graph.reshape(pixels, spread)?;
        let reach = Dim::from(taps - 1) * dilation;
        let after = &reach + extra[index] - pads[index + count] - (stride - 1);
        x = graph.pad(x, axis, [reach - pads[index], after], zero)?;
        let (length, none) = (graph[x].shape[axis].clone(), Default::default());
        let sweep = KernelAxis { taps, stride: 1, dilation };
        axes[axis - 1] = graph.padded_axis(&length, sweep, none, false)?;
    }
    let convolution =
        Convolution { window: Window(axes), groups: 1, channels: [shape[0], shape[1]] };
    let weights = graph.swap_axes(weights, 0, 1)?;
    biased(graph, node, &convolution, [x, weights])
}

fn conv_integer(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, weights) = (node.input(0)?, node.input(1)?);
    let zero = signed_zeros(graph, node.optional(2), graph.expect(x, &[I8, U8])?)?;
    let zeros = signed_zeros(graph, node.optional(3), graph.expect(weights, &[I8, U8])?)?;
    let (x, weights) = (graph.with_sign(x, I8)?, graph.with_sign(weights, I8)?);
    let (x, zero) = (channels_last(graph, x)?, graph.reshape(zero, Vec::new())?);
    let convolution = Convolution::new(graph, node)?;
    let matrix = Convolution::matrix(graph, weights)?;
    let zeros = graph.reshape(zeros, vec![volume(&graph[zeros].shape)])?;
    let zeros = graph.expand(zeros, &[graph[matrix].shape[1].clone()])?;

    let sums = if convolution.is_depthwise() && convolution.window.taps() <= EXACT_TAPS {
        let inputs = [centred(graph, x, zero, F32)?, centred(graph, matrix, zeros, F32)?];
        let sums = convolution.in_floats(graph, inputs)?;
        graph.cast(sums, I32)?
    } else {
        convolution.by_groups(graph, [x, matrix], |graph, [x, matrix], first| {
            let zeros = graph.slice(zeros, 0, first, convolution.channels[1])?;
            let weights =
                constant_weights(graph, matrix, zeros)?.ok_or_else(|| node.depends_on_data(1))?;
            graph.dense([x, zero], weights.into(), Some(convolution.window.clone()))
        })?
    };
    one(channels_first(graph, node, sums))
}
