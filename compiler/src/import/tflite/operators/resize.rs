//! Operators that change the height and the width of images. Quantized values keep their scale.

use qmote_format::DType::{F32, I8, I16};
use qmote_kernels::functions::FunctionId;
use qmote_kernels::resize::WEIGHT_BITS;

use super::{Node, Operator, OptionsOf, Outputs, one, operator};
use crate::error::{Result, bail, ensure};
use crate::graph::{Binary, Graph, Id, Sample, WindowAxis};

const FIXED: &str = "If a height or a width varies, no `align_corners` for the nearest pixel, and no blending of quantized values";

pub const OPERATORS: &[Operator] = &[
    operator("RESIZE_NEAREST_NEIGHBOR", nearest).limits(FIXED),
    operator("RESIZE_BILINEAR", bilinear).limits(FIXED),
];

/// Where the pixels of one axis come from.
struct Sampling {
    axis: usize,
    from: i64,
    to: i64,
    aligns_corners: bool,
    centres_pixels: bool,
}

impl Sampling {
    /// Down and across. The options are of this kind, and have their two flags from `first` on.
    fn both(graph: &mut Graph, node: &Node, kind: OptionsOf, first: usize) -> Result<[Self; 2]> {
        let (options, [_, height, width, _]) = (node.options(kind)?, graph.image(node.input(0)?)?);
        let (aligns_corners, centres_pixels) = (options.get(first)?, options.get(first + 1)?);
        let (Some(height), Some(width)) = (height.known(), width.known()) else {
            bail!("its images must have a fixed size, not {height} by {width}");
        };
        let sizes = [&[height, width][..], &node.integers(graph, 1)?].concat();
        let is_possible =
            sizes.len() == 4 && sizes.iter().all(|it| (1..WindowAxis::LIMIT).contains(it));
        ensure!(is_possible, "{:?} cannot become {:?}", &sizes[..2], &sizes[2..]);
        Ok([1, 2].map(|axis| {
            let (from, to) = (sizes[axis - 1], sizes[axis + 1]);
            Self { axis, from, to, aligns_corners, centres_pixels }
        }))
    }

    /// The distance between samples, as a fraction.
    fn step(&self) -> [i64; 2] {
        [self.from, self.to].map(|length| length - i64::from(self.aligns_corners && self.to > 1))
    }

    /// Each sample's distance from the image's edge, or without centring from the first pixel.
    fn places(&self) -> impl Iterator<Item = f32> {
        let ([from, to], start) = (self.step(), if self.centres_pixels { 0.5 } else { 0.0 });
        (0..self.to).map(move |at| (at as f32 + start) * (from as f32 / to as f32))
    }

    fn pick(&self, graph: &mut Graph, x: Id, pixels: impl Iterator<Item = i64>) -> Result<Id> {
        let pixels = Vec::from_iter(pixels.map(|pixel| pixel.clamp(0, self.from - 1)));
        graph.resample(x, self.axis, &pixels)
    }

    fn float_samples(&self) -> Vec<Sample> {
        let start = if self.centres_pixels { 0.5 } else { 0.0 };
        self.places().map(|place| Sample::at((place - start).into(), self.from as usize)).collect()
    }

    /// As in TFLite Micro, places have 10 bits after the point.
    fn int8_samples(&self) -> Vec<Sample> {
        const ONE: i64 = 1 << WEIGHT_BITS;
        let step = (ONE * self.step()[0] + self.step()[1] / 2) / self.step()[1];
        let start = if self.centres_pixels { step / 2 - ONE / 2 } else { 0 };
        let places = (0..self.to).map(|at| (start + at * step) as f64 / ONE as f64);
        places.map(|place| Sample::at(place, self.from as usize)).collect()
    }
}

/// The result, if a size varies. The options are as for [`Sampling::both`].
fn varying(
    graph: &mut Graph,
    node: &Node,
    (kind, first): (OptionsOf, usize),
    rounding: Option<FunctionId>,
) -> Result<Option<Id>> {
    let (mut x, options, sizes) = (node.input(0)?, node.options(kind)?, node.dims(graph, 1)?);
    let lengths = graph.image(x)?[1..3].to_vec();
    if lengths.iter().chain(&sizes).all(|it| it.known().is_some()) || sizes.len() != 2 {
        return Ok(None);
    }
    let (aligns_corners, start) =
        (options.get::<bool>(first)?, if options.get(first + 1)? { 0.5 } else { 0.0 });
    let is_supported = if rounding.is_some() { !aligns_corners } else { graph[x].is_float() };
    ensure!(is_supported, Unsupported, "its images must have a fixed size, not {lengths:?}");
    for (axis, (from, to)) in (1..).zip(lengths.iter().zip(sizes)) {
        let [from, gaps] = [from, &to].map(|it| graph.float_of(it - i32::from(aligns_corners)));
        let step = graph
            .with_float(Binary::Max, gaps?, 1.0)
            .and_then(|it| graph.binary(Binary::Div, from?, it))?;
        let indices =
            graph.count_up(to, F32).and_then(|it| graph.with_float(Binary::Add, it, start))?;
        let places = graph.binary(Binary::Mul, indices, step)?;
        let places =
            graph.with_float(Binary::Sub, places, if rounding.is_some() { 0.0 } else { start })?;
        x = graph.sample_at(x, axis, places, rounding)?;
    }
    Ok(Some(x))
}

fn nearest(graph: &mut Graph, node: &Node) -> Outputs {
    if let Some(y) =
        varying(graph, node, (OptionsOf::ResizeNearestNeighbor, 0), Some(FunctionId::Floor))?
    {
        return Ok(vec![y]);
    }
    one(Sampling::both(graph, node, OptionsOf::ResizeNearestNeighbor, 0)?.iter().try_fold(
        node.input(0)?,
        |x, by| {
            let pixel = if by.aligns_corners { f32::round } else { f32::floor };
            by.pick(graph, x, by.places().map(|place| pixel(place) as i64))
        },
    ))
}

fn bilinear(graph: &mut Graph, node: &Node) -> Outputs {
    if let Some(y) = varying(graph, node, (OptionsOf::ResizeBilinear, 2), None)? {
        return Ok(vec![y]);
    }
    let (both, x) = (Sampling::both(graph, node, OptionsOf::ResizeBilinear, 2)?, node.input(0)?);
    if graph[x].element == I16 {
        let (steps, samples) =
            (graph.cast(x, F32)?, both.iter().map(Sampling::int8_samples).collect());
        return one(graph
            .interpolate(steps, 1, samples)
            .and_then(|it| graph.encode_16(it, 1.0, 0)));
    } else if node.is_quantized()? {
        let x = graph.with_sign(x, I8)?;
        let values = graph.interpolate(x, 1, both.iter().map(Sampling::int8_samples).collect())?;
        return node.give(graph, values);
    }
    graph.expect(x, &[F32])?;
    one(graph.interpolate(x, 1, both.iter().map(Sampling::float_samples).collect()))
}
