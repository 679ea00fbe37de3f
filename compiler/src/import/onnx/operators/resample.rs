//! Operators that change the resolution of images.

use qmote_kernels::functions::FunctionId;

use super::sampling::{Filter, Grid, filtered};
use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Dim, Graph, Id, Sample, WindowAxis, inverse};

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

type Rounding = fn(f32) -> f32;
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
    let (is_smooth, excludes_outside) =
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
    let roundings: [(_, Rounding); 4] = [
        ("round_prefer_floor", |place| (place - 0.5).ceil()),
        ("round_prefer_ceil", f32::round),
        ("floor", f32::floor),
        ("ceil", f32::ceil),
    ];
    let round = node.choice("nearest_mode", &roundings)?;

    let source = node.input(0)?;
    let (scales, sizes) = extents(graph, node, source)?;
    let order = graph.memory_order(source);
    let (mut x, mut blended) = (graph.transpose(source, &order)?, Vec::new());
    for (at, &axis) in order.iter().enumerate() {
        let from = graph[x].shape[at].clone();
        let scale = scales.get(axis).copied().or_else(|| {
            let (to, times) = (&sizes[axis], sizes[axis].quotient(&from));
            let whole = times.fixed().filter(|_| &times * &from == *to).map(|times| times as f32);
            whole.or_else(|| Some(to.fixed()? as f32 / from.fixed()? as f32))
        });
        let varies = || error!("its axis {axis} varies; fix that size with --dim or --shape");
        let rounding = match (filter, &*node.text("nearest_mode")?.unwrap_or_default()) {
            (Filter::Linear, _) if !is_smooth => Some(None),
            (Filter::Nearest, "floor") => Some(Some(FunctionId::Floor)),
            (Filter::Nearest, "ceil") => Some(Some(FunctionId::Ceil)),
            _ => None,
        };
        let by_formulas = |graph: &mut Graph, x: Id| {
            let rounding = rounding.filter(|_| grid != Grid::Symmetric).ok_or_else(varies)?;
            let places = grid.places(graph, &from, scales.get(axis).copied(), sizes.get(axis))?;
            graph.sample_at(x, at, places, rounding)
        };
        let Some(scale) = scale else {
            x = by_formulas(graph, x)?;
            continue;
        };
        let limit = WindowAxis::LIMIT as f32;
        let most = from.largest() as f32 * scale;
        let is_possible = scale == 1.0 || (0.0..limit).contains(&most) && !from.is(0);
        ensure!(is_possible, "it cannot scale {from} by {scale}");

        let round = if !is_old {
            round
        } else if scale < 1.0 {
            f32::ceil
        } else {
            f32::floor
        };
        // On the grids that do not depend on the length, one inner element tells about all.
        let times = scale as usize;
        let is_copy = |index| round(grid.place(index, scale, [3, 3 * times])) == 1.0;
        let is_plain =
            filter == Filter::Nearest && grid != Grid::Corners && scale.fract() == 0.0 && times > 0;
        x = if scale == 1.0 {
            x
        } else if is_plain && (times..2 * times).all(is_copy) {
            graph.upsample(x, at, times)?
        } else {
            let Some(from) = from.fixed() else {
                x = by_formulas(graph, x)?;
                continue;
            };
            let to = sizes.get(axis).map_or(most as usize, Dim::largest);
            let stretch = if is_smooth && scale < 1.0 && to > 0 { 1.0 / scale } else { 1.0 };
            if matches!(filter, Filter::Cubic(_)) || filter == Filter::Linear && stretch > 1.0 {
                let places =
                    Vec::from_iter((0..to).map(|index| grid.unclamped(index, scale, [from, to])));
                x = graph.in_f32([x], |graph, [x]| {
                    filtered(graph, (x, at), (filter, stretch), &places, excludes_outside)
                })?;
                continue;
            } else if filter == Filter::Linear {
                let sample = |index| Sample::at(grid.place(index, scale, [from, to]).into(), from);
                blended.push((at, Vec::from_iter((0..to).map(sample))));
                continue;
            }
            let place = |index| grid.place_with_ties(index, scale, [from, to], scales.is_empty());
            picked(graph, x, at, (0..to).map(place).map(round))?
        };
    }
    for axes in blended.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|run| run.chunks(2)) {
        let samples = axes.iter().map(|(_, samples)| samples.clone()).collect();
        x = graph.in_f32([x], |graph, [x]| graph.interpolate(x, axes[0].0, samples))?;
    }
    one(graph.transpose(x, &inverse(&order)))
}

fn picked(graph: &mut Graph, x: Id, axis: usize, at: impl Iterator<Item = f32>) -> Result<Id> {
    graph.resample(x, axis, &Vec::from_iter(at.map(|at| at as i64)))
}
