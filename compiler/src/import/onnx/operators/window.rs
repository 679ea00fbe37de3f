//! Convolutions and pooling. ONNX puts channels first and the runtime last, so each is imported
//! between two transposes; those of neighbouring layers cancel.

use qmote_format::DType::*;
use qmote_kernels::Quantization;

use super::quantized::signed_zeros;
use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, Within, ensure, error};
use crate::fold;
use crate::graph::{
    Dim, Form, Gives, Graph, Id, KernelAxis, Operands, Pooling, TransposedAxis, UNBOUNDED, Window,
    WindowAxis, inverse, volume,
};

const UP_TO_THREE: &str = "Up to three spatial dimensions";
const DIMENSIONS: &str = "One or two spatial dimensions";

pub const OPERATORS: &[Operator] = &[
    operator("Conv", conv).limits(UP_TO_THREE),
    operator("ConvInteger", conv_integer).limits(
        "One or two spatial dimensions; constant weights and zero points for them. A depthwise one adds in `f32`, exactly",
    ),
    operator("ConvTranspose", conv_transpose).limits(DIMENSIONS),
    operator("MaxPool", max_pool).limits("Up to three spatial dimensions; no `Indices`"),
    operator("AveragePool", |graph, node| {
        let counts_padding = node.flag("count_include_pad", false)?;
        graph.expect(node.input(0)?, &[F32, F16])?;
        pool(graph, node, if counts_padding { Pooling::MeanWithPadding } else { Pooling::Mean })
    })
    .limits(UP_TO_THREE),
];

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Given,
    None,
    /// As many windows as strides fit. An odd element goes after the image, or before it.
    Same {
        odd_after: bool,
    },
}

/// The order that puts the channels of volumes last.
const VOLUMES: [usize; 5] = [0, 2, 3, 4, 1];

const MODES: [(&str, Padding); 5] = [
    ("NOTSET", Padding::Given),
    ("", Padding::Given),
    ("VALID", Padding::None),
    ("SAME_UPPER", Padding::Same { odd_after: true }),
    ("SAME_LOWER", Padding::Same { odd_after: false }),
];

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

/// The window of a node with this many taps along each spatial axis. Any that it lacks come first.
fn window<const N: usize>(
    graph: &mut Graph,
    node: &Node,
    taps: &[i64],
    rounds_up: bool,
) -> Result<[WindowAxis; N]> {
    let lengths = graph[node.input(0)?].shape[2..].to_vec();
    let count = lengths.len();
    let taps = numbers("kernel_shape", Some(taps), count, 1)?;
    let strides = numbers("strides", node.ints("strides")?, count, 1)?;
    let dilations = numbers("dilations", node.ints("dilations")?, count, 1)?;
    let pads = numbers("pads", node.ints("pads")?, 2 * count, 0)?;
    let mode = node.choice("auto_pad", &MODES)?;
    ensure!(
        mode == Padding::Given || pads.iter().all(|&pad| pad == 0),
        "it has both pads and auto_pad"
    );

    let mut axes = std::array::from_fn(|_| WindowAxis::none(1.into()));
    for (axis, (along, length)) in axes[N - count..].iter_mut().zip(&lengths).enumerate() {
        let kernel =
            KernelAxis { taps: taps[axis], stride: strides[axis], dilation: dilations[axis] };
        *along = match mode {
            Padding::Same { odd_after } => graph.covering_axis(length, kernel, odd_after),
            _ => {
                let padding = [pads[axis], pads[axis + count]].map(Dim::from);
                graph.padded_axis(length, kernel, padding, rounds_up)?
            }
        };
    }
    Ok(axes)
}

fn max_pool(graph: &mut Graph, node: &Node) -> Outputs {
    // It concerns only the indices, which are refused as an output.
    node.int("storage_order")?;
    graph.expect(node.input(0)?, &[F32, F16, I8, U8])?;
    pool(graph, node, Pooling::Maximum)
}

fn pool(graph: &mut Graph, node: &Node, pooling: Pooling) -> Outputs {
    let (taps, rounds_up) =
        (required(node.ints("kernel_shape")?, "kernel_shape")?, node.flag("ceil_mode", false)?);
    if graph.rank(node.input(0)?) == 5 {
        let (x, window) =
            (graph.transpose(node.input(0)?, &VOLUMES)?, window(graph, node, taps, rounds_up)?);
        return one(graph
            .pool_volumes(x, pooling, window)
            .and_then(|y| graph.transpose(y, &inverse(&VOLUMES))));
    }
    let x = channels_last(graph, node.input(0)?)?;
    let window = Window(window(graph, node, taps, rounds_up)?);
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

/// The form of a convolution.
fn form(graph: &mut Graph, node: &Node) -> Result<Form> {
    let (shape, taps) = kernel(graph, node)?;
    let groups = groups(graph, node, &shape)?;
    Ok(Form::grouped(Window(window(graph, node, &taps, false)?), groups, shape[1]))
}

/// Those of a convolution whose weights have this shape.
fn groups(graph: &mut Graph, node: &Node, shape: &[usize]) -> Result<usize> {
    let x = node.input(0)?;
    let groups = usize::try_from(node.int("group")?.unwrap_or(1)).unwrap_or(0);
    ensure!(
        (1..=shape[0]).contains(&groups) && shape[0].is_multiple_of(groups),
        "its {} filters do not make {groups} groups",
        shape[0]
    );
    graph
        .unify(&graph[x].shape[1].clone(), &(Dim::from(shape[1]) * groups))
        .within("its input's channels do not match the weights")?;
    Ok(groups)
}

/// The weights as a matrix with a column for each filter.
fn matrix(graph: &mut Graph, weights: Id) -> Result<Id> {
    let weights = channels_last(graph, weights)?;
    graph.filter_matrix(weights)
}

/// The result of a node that is a layer of this form, on these floats and its bias.
fn in_floats(graph: &mut Graph, node: &Node, [x, weights]: [Id; 2], form: Form) -> Outputs {
    let bias = node.optional(2);
    let y = graph.in_f32([x, weights, bias.unwrap_or(x)], |graph, [x, weights, addend]| {
        let (bias, gives) = (bias.map(|_| addend), Gives::Floats);
        graph.linear(form, Operands { x, weights, channels: None, bias, bounds: UNBOUNDED, gives })
    })?;
    one(channels_first(graph, node, y))
}

fn conv_volumes(graph: &mut Graph, node: &Node) -> Result<Id> {
    let ((shape, taps), bias) = (kernel(graph, node)?, node.optional(2));
    let (groups, window) = (groups(graph, node, &shape)?, window(graph, node, &taps, false)?);
    let (x, weights) = (
        graph.transpose(node.input(0)?, &VOLUMES)?,
        graph.transpose(node.input(1)?, &[0, 3, 4, 2, 1])?,
    );
    let y = graph.in_f32([x, weights, bias.unwrap_or(x)], |graph, [x, weights, addend]| {
        graph.convolve_volumes(([x, weights], bias.map(|_| addend)), window, (groups, UNBOUNDED))
    })?;
    graph.transpose(y, &inverse(&VOLUMES))
}

fn conv(graph: &mut Graph, node: &Node) -> Outputs {
    if graph.rank(node.input(0)?) == 5 {
        return one(conv_volumes(graph, node));
    }
    let (x, form) = (channels_last(graph, node.input(0)?)?, form(graph, node)?);
    let matrix = matrix(graph, node.input(1)?)?;
    in_floats(graph, node, [x, matrix], form)
}

fn conv_transpose(graph: &mut Graph, node: &Node) -> Outputs {
    let (mode, groups) = (node.choice("auto_pad", &MODES)?, node.int("group")?.unwrap_or(1));
    let (x, (shape, taps)) = (channels_last(graph, node.input(0)?)?, kernel(graph, node)?);
    let count = taps.len();
    let taps = numbers("kernel_shape", Some(&taps), count, 1)?;
    let strides = numbers("strides", node.ints("strides")?, count, 1)?;
    let dilations = numbers("dilations", node.ints("dilations")?, count, 1)?;
    let pads = numbers("pads", node.ints("pads")?, 2 * count, 0)?;
    let extra = numbers("output_padding", node.ints("output_padding")?, count, 0)?;

    // It may start with the batch and the channels.
    let sizes = node.ints("output_shape")?.map(|all| &all[all.len().saturating_sub(count)..]);
    let sizes =
        if sizes.is_some() { numbers("output_shape", sizes, count, 1)? } else { Vec::new() };
    let one_line = KernelAxis { taps: 1, stride: 1, dilation: 1 };
    let mut axes =
        [one_line; 2].map(|kernel| TransposedAxis { kernel, start: 0.into(), length: 1.into() });
    for (at, axis) in axes[2 - count..].iter_mut().enumerate() {
        let kernel = KernelAxis { taps: taps[at], stride: strides[at], dilation: dilations[at] };
        let whole =
            (&graph[x].shape[3 - count + at] - 1) * kernel.stride + kernel.span() + extra[at];
        let (start, length) = match (sizes.get(at), mode) {
            (None, Padding::Given) => (pads[at].into(), whole - pads[at] - pads[at + count]),
            (None, Padding::None) => (0.into(), whole),
            (given, _) => {
                let covering =
                    || graph.least(&(&graph[x].shape[3 - count + at] * kernel.stride), &whole);
                let length = given.map_or_else(covering, |&it| Dim::from(it));
                let total = graph.most(&(whole - &length), &0.into());
                let odd_after = mode == Padding::Same { odd_after: true };
                (if odd_after { total.quotient(&2.into()) } else { total.quotient_up(2) }, length)
            }
        };
        graph.require_at_most(&1.into(), &length, || format!("a result of {length} >= 1"))?;
        *axis = TransposedAxis { kernel, start, length };
    }
    let groups = usize::try_from(groups).ok().filter(|&it| it > 0 && shape[0].is_multiple_of(it));
    let groups =
        groups.ok_or_else(|| error!("its {} channels do not make its groups", shape[0]))?;
    // From the filters of each channel to the channels of each filter.
    let sizes =
        |first: &[usize]| Vec::from_iter(first.iter().chain(&shape[2..]).map(|&it| Dim::from(it)));
    let by_group = graph.reshape(node.input(1)?, sizes(&[groups, shape[0] / groups, shape[1]]))?;
    let filters = graph
        .swap_axes(by_group, 1, 2)
        .and_then(|it| graph.reshape(it, sizes(&[groups * shape[1], shape[0] / groups])))?;
    let (weights, form) = (matrix(graph, filters)?, Form::Transposed(axes, groups));
    in_floats(graph, node, [x, weights], form)
}

fn conv_integer(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, weights) = (node.input(0)?, node.input(1)?);
    let zero = signed_zeros(graph, node.optional(2), graph.expect(x, &[I8, U8])?)?;
    let zeros = signed_zeros(graph, node.optional(3), graph.expect(weights, &[I8, U8])?)?;
    let x = graph.with_sign(x, I8).and_then(|x| channels_last(graph, x))?;
    let (zero, form) = (graph.reshape(zero, Vec::new())?, form(graph, node)?);
    let weights = matrix(graph, weights)?;
    let zeros = graph.reshape(zeros, vec![volume(&graph[zeros].shape)])?;
    let zeros = graph.expand(zeros, &[graph[weights].shape[1].clone()])?;
    let zeros = fold::values::<i8>(graph, zeros)?.filter(|_| graph[weights].is_constant);
    let zeros = zeros
        .ok_or_else(|| node.depends_on_data(if graph[weights].is_constant { 3 } else { 1 }))?
        .into_iter();
    let channels = Some(zeros.map(|zero| Quantization { scale: 1.0, zero }).collect());
    let (bias, gives) = (Some(zero), Gives::Accumulators);
    let y =
        graph.linear(form, Operands { x, weights, channels, bias, bounds: UNBOUNDED, gives })?;
    one(channels_first(graph, node, y))
}
