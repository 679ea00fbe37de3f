//! Operators that change the resolution of images.

use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{Dim, Graph, Id, Sample, WindowAxis, inverse};

pub const OPERATORS: &[Operator] = &[
    operator("DepthToSpace", depth_to_space),
    operator("Resize", resize).limits(
        "From opset 11 on, `nearest` or `linear`; no cropping, `antialias` or `axes`. An axis that \
         varies can only repeat its elements. `floor` and `ceil` round a coordinate that is computed \
         in `f32`, as in ONNX Runtime",
    ),
];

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

/// Where an element of the result lies in the input.
#[derive(Clone, Copy, PartialEq)]
enum Grid {
    Centres,
    /// As `Centres`, but a single element is the first.
    CentresOrFirst,
    Corners,
    Starts,
}

impl Grid {
    fn place(self, index: usize, scale: f32, [from, to]: [usize; 2]) -> f32 {
        let place = match self {
            Self::CentresOrFirst | Self::Corners if to == 1 => 0.0,
            Self::Centres | Self::CentresOrFirst => (index as f32 + 0.5) / scale - 0.5,
            Self::Corners => index as f32 * (from - 1) as f32 / (to - 1) as f32,
            Self::Starts => index as f32 / scale,
        };
        place.clamp(0.0, (from - 1) as f32)
    }

    /// [`place`](Self::place), but exactly halfway between two elements where rounding in `f32` has
    /// only just missed that. Sizes tell it exactly. A scale is itself rounded, so it gets the
    /// tolerance that ONNX Runtime has.
    fn place_with_ties(self, index: usize, scale: f32, sizes: [usize; 2], is_sized: bool) -> f32 {
        let (place, [from, to]) = (self.place(index, scale, sizes), sizes.map(|it| it as u64));
        let (below, index) = (place as u64, index as u64);
        let is_tie = match self {
            _ if !is_sized => (place.fract() - 0.5).abs() <= 1e-6,
            Self::CentresOrFirst if to == 1 => false,
            Self::Centres | Self::CentresOrFirst => (2 * index + 1) * from == 2 * (below + 1) * to,
            Self::Corners => 2 * index * (from - 1) == (2 * below + 1) * (to - 1) && to > 1,
            Self::Starts => 2 * index * from == (2 * below + 1) * to,
        };
        if is_tie && below + 1 < from { below as f32 + 0.5 } else { place }
    }
}

fn resize(graph: &mut Graph, node: &Node) -> Outputs {
    ensure!(node.opset() >= 11, "its old form is not supported; export with opset 11 or later");
    node.only("antialias", 0)?;
    node.choice("keep_aspect_ratio_policy", &[("stretch", ())])?;
    // These concern only cropping and cubic weights.
    let _ = (node.optional(1), node.float("extrapolation_value")?);
    let _ = (node.float("cubic_coeff_a")?, node.int("exclude_outside")?);
    let is_linear = node.choice("mode", &[("nearest", false), ("linear", true)])?;
    let grids = [
        ("half_pixel", Grid::Centres),
        ("pytorch_half_pixel", Grid::CentresOrFirst),
        ("align_corners", Grid::Corners),
        ("asymmetric", Grid::Starts),
    ];
    let grid = node.choice("coordinate_transformation_mode", &grids)?;
    let roundings: [(_, Rounding); 4] = [
        ("round_prefer_floor", |place| (place - 0.5).ceil()),
        ("round_prefer_ceil", f32::round),
        ("floor", f32::floor),
        ("ceil", f32::ceil),
    ];
    let round = node.choice("nearest_mode", &roundings)?;

    let source = node.input(0)?;
    let scales = node.constant(graph, 2)?.and_then(|scales| scales.values::<f32>());
    let (scales, sizes) = (scales.unwrap_or_default(), node.dims(graph, 3)?.unwrap_or_default());
    let counts = [scales.len(), sizes.len()];
    ensure!(
        counts.contains(&0) && counts.contains(&graph.rank(source)),
        "it needs either a scale or a size for each axis"
    );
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
        let (scale, limit) = (scale.ok_or_else(varies)?, WindowAxis::LIMIT as f32);
        let most = from.largest() as f32 * scale;
        let is_possible = scale == 1.0 || (0.0..limit).contains(&most) && !from.is(0);
        ensure!(is_possible, "it cannot scale {from} by {scale}");

        // On the grids that do not depend on the length, one inner element tells about all.
        let times = scale as usize;
        let is_copy = |index| round(grid.place(index, scale, [3, 3 * times])) == 1.0;
        let is_plain = !is_linear && grid != Grid::Corners && scale.fract() == 0.0 && times > 0;
        x = if scale == 1.0 {
            x
        } else if is_plain && (times..2 * times).all(is_copy) {
            graph.upsample(x, at, times)?
        } else {
            let from = from.fixed().ok_or_else(varies)?;
            let to = sizes.get(axis).map_or(most as usize, Dim::largest);
            if is_linear {
                let sample = |index| Sample::at(grid.place(index, scale, [from, to]).into(), from);
                blended.push((at, Vec::from_iter((0..to).map(sample))));
                continue;
            }
            let place = |index| grid.place_with_ties(index, scale, [from, to], !sizes.is_empty());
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
