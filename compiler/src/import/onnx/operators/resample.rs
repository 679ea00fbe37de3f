//! Operators that change the resolution of images.

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Binary, Dim, Filter, Graph, Grid, Id, Nearest, Resizing, Scaling, WindowAxis};

pub const OPERATORS: &[Operator] = &[
    operator("DepthToSpace", depth_to_space),
    operator("SpaceToDepth", space_to_depth),
    operator("Resize", resize).limits(
        "No cropping. Along an axis that varies, `linear`, or `nearest` by `floor` or `ceil`. `floor` and `ceil` round a \
         coordinate that is computed in `f32`, as in ONNX Runtime",
    ),
    operator("Upsample", resize).limits("As `Resize`"),
];

fn space_to_depth(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, side) = (node.input(0)?, Dim::from(required(node.int("blocksize")?, "blocksize")?));
    let [batch, channels, height, width] = graph.image(x)?;
    let [down, across] = [height, width].map(|length| length.quotient(&side));
    let blocks = graph
        .reshape(x, [&batch, &channels, &down, &side, &across, &side].map(Dim::from).into())?;
    let blocks = graph.transpose(blocks, &[0, 3, 5, 1, 2, 4])?;
    one(graph.reshape(blocks, vec![batch, channels * &side * &side, down, across]))
}

fn depth_to_space(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, side) = (node.input(0)?, Dim::from(required(node.int("blocksize")?, "blocksize")?));
    let [batch, depth, height, width] = &graph[x].shape.clone()[..] else {
        bail!("it takes four dimensions, not {:?}", graph[x].shape);
    };
    let channels = depth.quotient(&(&side * &side));
    let (parts, order) = match node.choice("mode", &[("DCR", false), ("CRD", true)])? {
        false => ([batch, &side, &side, &channels, height, width], [0, 3, 4, 1, 5, 2]),
        true => ([batch, &channels, &side, &side, height, width], [0, 1, 4, 2, 5, 3]),
    };
    let blocks = graph.reshape(x, parts.map(Dim::from).into())?;
    let blocks = graph.transpose(blocks, &order)?;
    one(graph.reshape(blocks, vec![batch.clone(), channels, height * &side, width * &side]))
}

type Choice = fn(f32, f32) -> f32;

/// Either a scale or a size for each axis of `x`, or both where the aspect ratio is kept.
fn extents(graph: &mut Graph, node: &Node, x: Id) -> Result<(Vec<f32>, Vec<Dim>)> {
    let (shape, is_old) = (graph[x].shape.clone(), node.opset() < 11);
    let given =
        node.constant(graph, if is_old { 1 } else { 2 })?.and_then(|scales| scales.values::<f32>());
    let given = node.floats("scales")?.map(Vec::from).or(given).unwrap_or_default();
    let wanted = node.dims(graph, 3)?.unwrap_or_default();
    let axes = node
        .ints("axes")?
        .map_or_else(|| Ok((0..shape.len()).collect()), |it| crate::graph::axes(it, shape.len()))?;
    let counts = [given.len(), wanted.len()];
    ensure!(
        counts.contains(&0) && counts.contains(&axes.len()),
        "it needs either a scale or a size for each axis"
    );

    let (mut scales, mut sizes) = (vec![1.0; shape.len()], shape.clone());
    axes.iter().zip(&given).for_each(|(&axis, &scale)| scales[axis] = scale);
    axes.iter().zip(&wanted).for_each(|(&axis, size)| sizes[axis] = size.clone());
    let policies: [(_, Option<Choice>); 3] =
        [("stretch", None), ("not_larger", Some(f32::min)), ("not_smaller", Some(f32::max))];
    let Some(pick) =
        node.choice("keep_aspect_ratio_policy", &policies)?.filter(|_| given.is_empty())
    else {
        return Ok(if given.is_empty() { (Vec::new(), sizes) } else { (scales, Vec::new()) });
    };
    let ratios =
        axes.iter().map(|&axis| Some(sizes[axis].fixed()? as f32 / shape[axis].fixed()? as f32));
    let scale = ratios.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().reduce(pick));
    let scale = scale.ok_or_else(|| error!("to keep the aspect ratio, its sizes must be fixed"))?;
    for axis in axes {
        (scales[axis], sizes[axis]) =
            (scale, ((scale * shape[axis].largest() as f32).round() as i64).into());
    }
    Ok((scales, sizes))
}

fn resize(graph: &mut Graph, node: &Node) -> Outputs {
    // These concern only cropping.
    let _ = (node.optional(1), node.float("extrapolation_value")?);
    let cubic = Filter::Cubic(node.float("cubic_coeff_a")?.unwrap_or(-0.75));
    let filter = node.choice(
        "mode",
        &[
            ("nearest", Filter::Nearest),
            ("linear", Filter::Linear),
            ("bilinear", Filter::Linear),
            ("cubic", cubic),
        ],
    )?;
    let (antialias, excludes_outside) =
        (node.flag("antialias", false)?, node.flag("exclude_outside", false)?);
    let grids = [
        ("half_pixel", Grid::Centres),
        ("pytorch_half_pixel", Grid::CentresOrFirst),
        ("half_pixel_symmetric", Grid::Symmetric),
        ("align_corners", Grid::Corners),
        ("asymmetric", Grid::Starts),
        ("tf_half_pixel_for_nn", Grid::CentresToStarts),
    ];
    let is_old = node.opset() < 11;
    let grid =
        if is_old { Grid::Starts } else { node.choice("coordinate_transformation_mode", &grids)? };
    let roundings = [
        ("round_prefer_floor", Nearest::TiesDown),
        ("round_prefer_ceil", Nearest::TiesUp),
        ("floor", Nearest::Floor),
        ("ceil", Nearest::Ceil),
    ];
    let nearest = node.choice("nearest_mode", &roundings)?;

    let x = node.input(0)?;
    let (scales, sizes) = extents(graph, node, x)?;
    let (mut axes, mut shape) = (Vec::new(), Vec::new());
    for (axis, from) in graph[x].shape.clone().iter().enumerate() {
        let scale = scales.get(axis).copied().or_else(|| ratio(&sizes[axis], from));
        if let Some(scale) = scale.filter(|&scale| scale != 1.0) {
            let most = from.largest() as f32 * scale;
            let is_possible = (0.0..WindowAxis::LIMIT as f32).contains(&most) && !from.is(0);
            ensure!(is_possible, "it cannot scale {from} by {scale}");
        }
        let nearest = match scale {
            _ if !is_old => nearest,
            Some(..1.0) => Nearest::Ceil,
            _ => Nearest::Floor,
        };
        axes.push(Scaling { scale, nearest });
        shape.push(sizes.get(axis).cloned().map_or_else(|| scaled(graph, from, scales[axis]), Ok)?);
    }
    let is_sized = scales.is_empty();
    let how = Resizing { axes, filter, grid, is_sized, antialias, excludes_outside };
    one(graph.resize(x, how, &shape))
}

/// `to / from`, if it is the same in each run.
fn ratio(to: &Dim, from: &Dim) -> Option<f32> {
    let times = to.quotient(from);
    let whole = times.fixed().filter(|_| &times * from == *to).map(|times| times as f32);
    whole.or_else(|| Some(to.fixed()? as f32 / from.fixed()? as f32))
}

/// `length × scale`, rounded down.
fn scaled(graph: &mut Graph, length: &Dim, scale: f32) -> Result<Dim> {
    if scale.fract() == 0.0 {
        return Ok(length * scale as usize);
    } else if let Some(length) = length.fixed() {
        return Ok(((length as f32 * scale) as usize).into());
    }
    let length = graph.float_of(length.clone())?;
    graph.with_float(Binary::Mul, length, scale).and_then(|it| super::select::size(graph, it))
}
