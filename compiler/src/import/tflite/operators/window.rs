//! Convolutions and pooling. TFLite puts channels last, as the runtime does.

use super::gemm::Positions;
use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, Within, bail, ensure, error};
use crate::graph::{
    Dim, Form, Graph, Id, KernelAxis, Kind, Op, Pooling, TransposedAxis, Window, WindowAxis,
};
use crate::import::tflite::options::OperatorOptions;

const CONSTANT: &str = "With int8 weights, those are constant";

pub const OPERATORS: &[Operator] = &[
    operator("CONV_2D", convolution).limits(CONSTANT),
    operator("DEPTHWISE_CONV_2D", depthwise).limits("As `CONV_2D`. A hybrid one runs in float"),
    operator("TRANSPOSE_CONV", transposed).limits(
        "As `CONV_2D`. A shape that is an input of the model is ignored, as in TFLite Micro",
    ),
    operator("CONV_3D", volumes).limits(super::NOT_IN_INT8),
    operator("AVERAGE_POOL_2D", |graph, node| pool(graph, node, Pooling::Mean)),
    operator("MAX_POOL_2D", |graph, node| pool(graph, node, Pooling::Maximum)),
];

/// How windows move, down and then across.
struct Movement {
    is_same: bool,
    kernel: [KernelAxis; 2],
}

impl Movement {
    /// All these options start with the padding, and the strides across and down.
    fn new(options: &OperatorOptions, taps: [i64; 2], dilations: [i32; 2]) -> Result<Self> {
        let strides = [options.get::<i32>(2)?, options.get(1)?];
        let axes = [0, 1].map(|axis| [taps[axis], strides[axis].into(), dilations[axis].into()]);
        ensure!(
            axes.as_flattened().iter().all(|size| (1..WindowAxis::LIMIT).contains(size)),
            "a window of {taps:?} with strides {strides:?} and dilations {dilations:?} is not possible"
        );
        let is_same = match options.get::<i8>(0)? {
            0 => true,
            1 => false,
            other => bail!("padding {other} is not supported"),
        };
        let kernel = axes.map(|sizes| {
            let [taps, stride, dilation] = sizes.map(|size| size as usize);
            KernelAxis { taps, stride, dilation }
        });
        Ok(Self { is_same, kernel })
    }

    /// That of a convolution whose fused activation is this option. The dilations follow it.
    fn of_kernel(options: &OperatorOptions, shape: [usize; 4], activation: usize) -> Result<Self> {
        let dilations = [options.or(activation + 2, 1)?, options.or(activation + 1, 1)?];
        Self::new(options, [shape[1] as i64, shape[2] as i64], dilations)
    }

    fn over(&self, graph: &mut Graph, x: Id) -> Result<Window> {
        let shape = graph.image(x)?;
        let [down, across] = [0, 1].map(|axis| {
            let (length, kernel) = (&shape[axis + 1], self.kernel[axis]);
            match self.is_same {
                true => Ok(graph.covering_axis(length, kernel, true)),
                false => graph.padded_axis(length, kernel, Default::default(), false),
            }
        });
        Ok(Window([down?, across?]))
    }
}

/// The weights of a convolution, and their shape.
fn kernel(graph: &Graph, node: &Node) -> Result<(Id, [usize; 4])> {
    let weights = node.input(1)?;
    let shape = graph[weights].fixed_shape().and_then(|shape| <[usize; 4]>::try_from(shape).ok());
    let impossible = || error!("weights of {:?} are not possible", graph[weights].shape);
    Ok((weights, shape.filter(|shape| !shape.contains(&0)).ok_or_else(impossible)?))
}

fn convolution(graph: &mut Graph, node: &Node) -> Outputs {
    const ACTIVATION: usize = 3;
    let (x, options) = (node.input(0)?, node.options(OptionsOf::Conv2D)?);
    let (weights, shape @ [filters, .., depth]) = kernel(graph, node)?;
    let window = Movement::of_kernel(&options, shape, ACTIVATION)?.over(graph, x)?;
    let channels = graph[x].shape[3].clone();
    let groups = (channels.largest() / depth).clamp(1, filters);
    let fits = graph.unify(&channels, &(groups * depth).into());
    fits.within("its input's channels do not match the weights")?;
    ensure!(filters.is_multiple_of(groups), "its {filters} filters do not make {groups} groups");
    let matrix = graph.filter_matrix(weights)?;
    let bounds = options.activation(ACTIVATION)?;
    let operands = Positions::USUAL.operands(graph, node, [x, matrix], bounds)?;
    graph.linear(Form::grouped(window, groups, depth), operands).and_then(|y| node.give(graph, y))
}

/// The options give the padding; the strides deep, across and down; the activation; and the dilations.
fn volumes(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, weights, options) = (node.plain(0)?, node.plain(1)?, node.options(OptionsOf::Conv3D)?);
    let taps = graph[weights].fixed_shape().filter(|it| it.len() == 5 && graph.rank(x) == 5);
    let taps =
        taps.ok_or_else(|| error!("weights of {:?} do not fit its input", graph[weights].shape))?;
    let [deep, down, across] = [(0, 1), (1, 3), (2, 2)].map(|(axis, field)| {
        let sizes = [
            taps[axis] as i64,
            options.get::<i32>(field)?.into(),
            options.or::<i32>(field + 4, 1)?.into(),
        ];
        ensure!(
            sizes.iter().all(|size| (1..WindowAxis::LIMIT).contains(size)),
            "taps, a stride and a dilation of {sizes:?} are not possible"
        );
        let ([taps, stride, dilation], length) =
            (sizes.map(|size| size as usize), graph[x].shape[axis + 1].clone());
        match options.get::<i8>(0)? {
            0 => Ok(graph.covering_axis(&length, KernelAxis { taps, stride, dilation }, true)),
            _ => graph.padded_axis(
                &length,
                KernelAxis { taps, stride, dilation },
                Default::default(),
                false,
            ),
        }
    });
    let inputs = ([x, graph.transpose(weights, &[4, 1, 2, 0, 3])?], node.optional(2)?);
    one(graph.convolve_volumes(inputs, [deep?, down?, across?], (1, options.activation(4)?)))
}

fn depthwise(graph: &mut Graph, node: &Node) -> Outputs {
    // Before it comes a multiplier, which the shapes tell too.
    const ACTIVATION: usize = 4;
    let (x, options) = (node.input(0)?, node.options(OptionsOf::DepthwiseConv2D)?);
    let (weights, shape) = kernel(graph, node)?;
    ensure!(shape[0] == 1, "weights of {shape:?} are not possible");
    let window = Movement::of_kernel(&options, shape, ACTIVATION)?.over(graph, x)?;
    let (matrix, bounds) = (graph.flatten(weights, 3)?, options.activation(ACTIVATION)?);
    let positions = Positions { channel_axis: 3, ..Positions::USUAL };
    let operands = positions.operands(graph, node, [x, matrix], bounds)?;
    graph.linear(Form::Depthwise(window), operands).and_then(|y| node.give(graph, y))
}

/// That of a transposed convolution. If it is given as an input of the model, a shape that the file
/// fixes counts instead, as in TFLite Micro.
fn result_shape(graph: &mut Graph, node: &Node) -> Result<Vec<Dim>> {
    let is_input = graph[node.input(0)?].op == Op::Input;
    let declared =
        node.result()?.declared_shape().and_then(|all| all.into_iter().collect::<Option<Vec<_>>>());
    match declared.filter(|_| is_input) {
        Some(sizes) => Ok(sizes.into_iter().map(Dim::from).collect()),
        None => node.dims(graph, 0),
    }
}

fn transposed(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, options) = (node.input(2)?, node.options(OptionsOf::TransposeConv)?);
    let ((weights, [_, down, across, _]), result) =
        (kernel(graph, node)?, result_shape(graph, node)?);
    graph.image(x)?;
    ensure!(result.len() == 4, "its output needs four axes, not {result:?}");
    let movement = Movement::new(&options, [down as i64, across as i64], [1, 1])?;
    let axes = [0, 1].map(|axis| {
        let (kernel, length) = (movement.kernel[axis], result[axis + 1].clone());
        let [start, _] = match movement.is_same {
            true => graph.covering_axis(&length, kernel, true).padding,
            false => Default::default(),
        };
        TransposedAxis { kernel, start, length }
    });
    let positions = Positions { input: 2, bias: 3, channel_axis: 0 };
    let matrix = graph.filter_matrix(weights)?;
    let operands = positions.operands(graph, node, [x, matrix], options.activation(3)?)?;
    graph.linear(Form::Transposed(axes, 1), operands).and_then(|y| node.give(graph, y))
}

fn pool(graph: &mut Graph, node: &Node, pooling: Pooling) -> Outputs {
    let (x, options) = (node.input(0)?, node.options(OptionsOf::Pool2D)?);
    let taps = [options.get::<i32>(4)?.into(), options.get::<i32>(3)?.into()];
    let (window, bounds) =
        (Movement::new(&options, taps, [1, 1])?.over(graph, x)?, options.activation(5)?);
    if node.is_quantized()? {
        return node.static_along(graph, Kind::Pool(pooling, window), bounds);
    }
    let pooled = graph.pool(x, pooling, window)?;
    one(graph.bounded(pooled, bounds))
}
