//! Convolutions and pooling. TFLite puts channels last, as the runtime does.

use super::blocks::{block, spread};
use super::pieces::amounts;
use super::product::{Form, Product};
use super::{Node, Operator, OptionsOf, Outputs, operator};
use crate::error::{Result, Within, bail, ensure, error};
use crate::graph::quantized::Merge;
use crate::graph::{Border, Dim, Graph, Id, KernelAxis, Pooling, Window, WindowAxis};
use crate::import::tflite::options::{Bounds, OperatorOptions, bounded};

const CONSTANT: &str = "With int8 weights, those are constant";

pub const OPERATORS: &[Operator] = &[
    operator("CONV_2D", convolution).limits(CONSTANT),
    operator("DEPTHWISE_CONV_2D", convolution).limits("As `CONV_2D`. A hybrid one runs in float"),
    operator("TRANSPOSE_CONV", transposed).limits(CONSTANT),
    operator("AVERAGE_POOL_2D", |graph, node| pool(graph, node, Pooling::Mean, Merge::Mean)),
    operator("MAX_POOL_2D", |graph, node| pool(graph, node, Pooling::Maximum, Merge::Maximum)),
];

pub fn image(graph: &Graph, x: Id) -> Result<[Dim; 4]> {
    match graph[x].shape.clone().try_into() {
        Ok(shape) => Ok(shape),
        Err(shape) => bail!("it takes images of four axes, not {shape:?}"),
    }
}

/// How windows move, down and then across.
struct Movement {
    is_same: bool,
    sweeps: [KernelAxis; 2],
}

impl Movement {
    /// All these options start with the padding, and the strides across and down.
    fn new(options: &OperatorOptions, taps: [i64; 2], dilations: [i32; 2]) -> Result<Self> {
        let strides = [options.get::<i32>(2)?, options.get(1)?];
        let steps = [0, 1].map(|axis| [taps[axis], strides[axis].into(), dilations[axis].into()]);
        ensure!(
            steps.as_flattened().iter().all(|step| (1..WindowAxis::LIMIT).contains(step)),
            "a window of {taps:?} with strides {strides:?} and dilations {dilations:?} is not possible"
        );
        let is_same = match options.get::<i8>(0)? {
            0 => true,
            1 => false,
            other => bail!("padding {other} is not supported"),
        };
        let sweeps = steps.map(|steps| {
            let [taps, stride, dilation] = steps.map(|step| step as usize);
            KernelAxis { taps, stride, dilation }
        });
        Ok(Self { is_same, sweeps })
    }

    /// `padding` counts only if the options ask for none of their own.
    fn over(&self, graph: &mut Graph, x: Id, padding: &[[Dim; 2]]) -> Result<Window> {
        let shape = image(graph, x)?;
        let [down, across] = [0, 1].map(|axis| {
            let (length, sweep) = (shape[axis + 1].clone(), self.sweeps[axis]);
            match self.is_same {
                true => Ok(graph.covering_axis(&length, sweep, true)),
                false => {
                    let padding = padding.get(axis).cloned().unwrap_or_default();
                    graph.padded_axis(&length, sweep, padding, false)
                }
            }
        });
        Ok(Window([down?, across?]))
    }
}

struct Convolution<'a> {
    node: &'a Node<'a>,
    is_depthwise: bool,
    /// That of the weights.
    shape: [usize; 4],
    movement: Movement,
    bounds: Bounds,
}

impl<'a> Convolution<'a> {
    fn new(graph: &Graph, node: &'a Node) -> Result<Self> {
        let (weights, is_depthwise) = (&graph[node.input(1)?], node.operator.name != "CONV_2D");
        let shape = weights.fixed_shape().and_then(|shape| <[usize; 4]>::try_from(shape).ok());
        let shape = shape.filter(|shape| !shape.contains(&0) && (!is_depthwise || shape[0] == 1));
        let shape =
            shape.ok_or_else(|| error!("weights of {:?} are not possible", weights.shape))?;
        // The depthwise options have a multiplier before these, which the shapes tell too.
        let (options, at) = if is_depthwise {
            (node.options(OptionsOf::DepthwiseConv2D)?, 4)
        } else {
            (node.options(OptionsOf::Conv2D)?, 3)
        };
        let dilations = [options.or(at + 2, 1)?, options.or(at + 1, 1)?];
        let movement = Movement::new(&options, [shape[1] as i64, shape[2] as i64], dilations)?;
        Ok(Self { node, is_depthwise, shape, movement, bounds: options.activation(at)? })
    }

    fn build(&self, graph: &mut Graph, x: Id, window: Window) -> Outputs {
        let (weights, channels) = (self.node.input(1)?, graph[x].shape[3].clone());
        let (matrix, axis, form) = if self.is_depthwise {
            (graph.flatten(weights, 3)?, 3, Form::Depthwise(window))
        } else {
            let groups = (channels.largest() / self.shape[3]).clamp(1, self.shape[0]);
            graph
                .unify(&channels, &(groups * self.shape[3]).into())
                .within("its input's channels do not match the weights")?;
            let filters = graph.flatten(weights, 1)?;
            (graph.swap_axes(filters, 0, 1)?, 0, Form::Windows(window, groups))
        };
        Product { node: self.node, x, matrix, axis, form, bounds: self.bounds }.build(graph)
    }
}

/// The operator of this name that makes the first input of `node`. A convolution of sequences
/// takes them as images of one line, so the step to such an image or back may lie between.
fn before<'a>(graph: &Graph, node: &Node<'a>, name: &str) -> Option<Node<'a>> {
    node.maker(0, name).or_else(|| {
        let between =
            ["EXPAND_DIMS", "SQUEEZE", "RESHAPE"].iter().find_map(|it| node.maker(0, it))?;
        let mut shapes = [node.input(0).ok()?, between.input(0).ok()?].map(|x| &graph[x].shape[..]);
        shapes.sort_by_key(|shape| shape.len());
        let [[batch, length, channels], image] = shapes else { return None };
        let is_line = image.iter().eq([batch, &1.into(), length, channels]);
        between.maker(0, name).filter(|_| is_line)
    })
}

/// Images as they are, and sequences as images of one line, with no padding above or below.
fn as_images(graph: &mut Graph, x: Id, padding: &mut Vec<[Dim; 2]>) -> Result<Id> {
    if graph.rank(x) != 3 {
        return Ok(x);
    }
    padding.insert(0, Default::default());
    graph.unsqueeze(x, 1)
}

/// `x`, which `node` takes, or else what a `PAD` made it from, whose amounts `padding` takes in.
fn unpadded(graph: &mut Graph, node: &Node, x: Id, padding: &mut Vec<[Dim; 2]>) -> Result<Id> {
    if let Some(pad) = before(graph, node, "PAD").filter(|it| it.operator.inputs.len() == 2)
        && let source = pad.input(0)?
        && let [batch, inner @ .., channels] = &amounts(graph, &pad, 1, graph.rank(source))?[..]
        && batch.iter().chain(channels).all(|amount| amount.is(0))
        && matches!(inner.len(), 1 | 2)
    {
        let mut more = inner.to_vec();
        let x = as_images(graph, source, &mut more)?;
        padding.resize(2, Default::default());
        let pairs = padding.as_flattened_mut().iter_mut().zip(more.as_flattened());
        pairs.for_each(|(amount, more)| *amount = &*amount + more);
        return Ok(x);
    }
    Ok(x)
}

/// A `PAD` before it, as exports from PyTorch and causal convolutions have, costs no copy.
fn convolution(graph: &mut Graph, node: &Node) -> Outputs {
    let convolution = Convolution::new(graph, node)?;
    let (mut x, mut padding) = (node.input(0)?, Vec::new());
    if !convolution.movement.is_same && graph.rank(x) == 4 {
        x = unpadded(graph, node, x, &mut padding)?;
    }
    let window = convolution.movement.over(graph, x, &padding)?;
    convolution.build(graph, x, window)
}

/// The result of a `BATCH_TO_SPACE_ND`, if it ends TensorFlow's form of a dilated convolution.
///
/// ```text
/// SPACE_TO_BATCH_ND ── convolution ── BATCH_TO_SPACE_ND   =>   convolution, dilated by the block
/// ```
pub fn dilated(graph: &mut Graph, last: &Node) -> Result<Option<Vec<Id>>> {
    let middle = ["CONV_2D", "DEPTHWISE_CONV_2D"].iter().find_map(|it| before(graph, last, it));
    let first = middle.and_then(|it| before(graph, &it, "SPACE_TO_BATCH_ND"));
    let Some((first, middle)) = first.zip(middle) else {
        return Ok(None);
    };
    let mut convolution = Convolution::new(graph, &middle)?;
    let ((sizes, mut padding), (same_sizes, crops)) = (block(graph, &first)?, block(graph, last)?);
    let movement = &mut convolution.movement;
    let pads_more = padding
        .as_flattened()
        .iter()
        .zip(crops.as_flattened())
        .all(|(pad, crop)| crop.never_exceeds(pad));
    let is_plain =
        !movement.is_same && movement.sweeps.iter().all(|it| it.stride == 1 && it.dilation == 1);
    let (x, rank) = (first.input(0)?, graph.rank(last.input(0)?));
    if sizes != same_sizes
        || !pads_more
        || !is_plain
        || graph.rank(x) != rank
        || sizes.len() + 2 > rank
    {
        return Ok(None);
    }
    let axes = movement.sweeps.iter_mut().skip(usize::from(rank == 3));
    axes.zip(sizes).for_each(|(sweep, size)| sweep.dilation = size);
    for (pad, crop) in padding.as_flattened_mut().iter_mut().zip(crops.as_flattened()) {
        *pad = &*pad - crop;
    }
    let x = as_images(graph, x, &mut padding)?;
    let x = unpadded(graph, &first, x, &mut padding)?;
    let window = convolution.movement.over(graph, x, &padding)?;
    let y = convolution.build(graph, x, window)?[0];
    Ok(Some(vec![if rank == 3 { graph.squeeze(y, &[1])? } else { y }]))
}

/// One plain convolution gives each block of stride by stride pixels as channels, so that no
/// product is spent on the zeros between pixels.
fn transposed(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut weights, x, options) =
        (node.input(1)?, node.input(2)?, node.options(OptionsOf::TransposeConv)?);
    let (wanted, input) = (node.dims(graph, 0)?, image(graph, x)?);
    let Some(&[filters, down, across, depth]) = graph[weights].fixed_shape().as_deref() else {
        bail!("weights of {:?} are not possible", graph[weights].shape);
    };
    ensure!(wanted.len() == 4, "its output needs four axes, not {wanted:?}");
    graph
        .unify(&input[3], &depth.into())
        .within("its input's channels do not match the weights")?;
    let movement = Movement::new(&options, [down as i64, across as i64], [1, 1])?;
    let block = movement.sweeps.map(|sweep| sweep.stride);
    let zero = node.tensor(1)?.zero(graph)?;

    let [down, across] = [1, 2].map(|axis| {
        let (sweep, length) = (movement.sweeps[axis - 1], &wanted[axis]);
        let KernelAxis { taps, stride, .. } = sweep;
        let [start, _] = match movement.is_same {
            true => graph.covering_axis(length, sweep, true).padding,
            false => Default::default(),
        };
        let reach = taps.div_ceil(stride);
        let filling = [0.into(), (reach * stride - taps).into()];
        weights = graph.pad(weights, axis, filling, Border::Constant(zero))?;
        let blocks = (&start + length).quotient_up(stride);
        let padding = [(reach - 1).into(), graph.most(&(blocks - &input[axis]), &0.into())];
        let sweep = KernelAxis { taps: reach, stride: 1, dilation: 1 };
        graph.padded_axis(&input[axis], sweep, padding, false).map(|slide| (slide, start))
    });
    let [(down, top), (across, left)] = [down?, across?];

    // A later tap of the file's kernel meets an earlier pixel.
    let split = [filters, down.taps, block[0], across.taps, block[1], depth].map(Dim::from);
    let mut weights = graph.reshape(weights, split.into())?;
    for (axis, taps) in [(1, down.taps), (3, across.taps)] {
        weights = graph.stride(weights, axis, [taps - 1, taps].map(Dim::from), -1)?;
    }
    let weights = graph.transpose(weights, &[1, 3, 5, 2, 4, 0])?;
    let (matrix, form) =
        (graph.flatten(weights, 3)?, Form::Blocks(Window([down, across]), block[0] * block[1]));
    let product = Product { node, x, matrix, axis: 0, form, bounds: options.activation(3)? };
    let blocks = product.build(graph)?[0];
    let whole = spread(graph, blocks, block)?;
    let lines = graph.slice(whole, 1, top, &wanted[1])?;
    Ok(vec![graph.slice(lines, 2, left, &wanted[2])?])
}

fn pool(graph: &mut Graph, node: &Node, pooling: Pooling, merge: Merge) -> Outputs {
    let (x, options) = (node.input(0)?, node.options(OptionsOf::Pool2D)?);
    let taps = [options.get::<i32>(4)?.into(), options.get::<i32>(3)?.into()];
    let window = Movement::new(&options, taps, [1, 1])?.over(graph, x, &[])?;
    if node.is_quantized()? {
        let (x, output) = (node.coded(graph, 0)?, node.wanted(options.activation(5)?)?);
        let codes = graph.qpool(x.id, merge, window, output.output_stage)?;
        return node.give(graph, codes);
    }
    let pooled = graph.pool(x, pooling, window)?;
    bounded(graph, pooled, options.activation(5)?)
}
