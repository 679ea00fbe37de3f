//! Chooses how each axis of a resized tensor is computed.
//!
//! ```text
//! Resizing   =>   a view that repeats, for the nearest element at a whole scale
//!            =>   Gather, by constant indices, or by computed ones if the length varies
//!            =>   Resize, for one or two axes that are blended linearly
//!            =>   a weighted sum of Gathers, for wider filters
//! ```

mod sampling;

use qmote_kernels::functions::FunctionId;

use self::sampling::filtered;
use crate::error::{Result, bail};
use crate::graph::{Dim, Filter, Graph, Grid, Id, Nearest, Node, Op, Resizing, Sample, Scaling};

pub fn expand(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let Op::Resizing(how) = &node.op else { return Ok(None) };
    build(graph, node, how).map(Some)
}

pub fn build(graph: &mut Graph, node: &Node, how: &Resizing) -> Result<Id> {
    let (mut x, mut blended) = (node.inputs[0], Vec::new());
    for (axis, (&Scaling { scale, nearest }, to)) in how.axes.iter().zip(&node.shape).enumerate() {
        let from = graph[x].shape[axis].clone();
        if let Some(times) = scale.and_then(|scale| repeats(how, nearest, scale)) {
            x = if times == 1 { x } else { graph.upsample(x, axis, times)? };
            continue;
        }
        let (Some(scale), Some(from), Some(to)) = (scale, from.fixed(), to.fixed()) else {
            x = varying(graph, (x, axis), how, [&from, to])?;
            continue;
        };
        let (grid, lengths) = (how.grid, [from, to]);
        let stretch = if how.antialias && scale < 1.0 && to > 0 { 1.0 / scale } else { 1.0 };
        match how.filter {
            Filter::Nearest => {
                let place = |index| grid.place_with_ties(index, scale, lengths, how.is_sized);
                let indices = (0..to).map(|index| nearest.to(place(index)) as i64);
                x = graph.resample(x, axis, &Vec::from_iter(indices))?;
            }
            Filter::Linear if stretch == 1.0 => {
                let sample = |index| Sample::at(grid.place(index, scale, lengths).into(), from);
                blended.push((axis, Vec::from_iter((0..to).map(sample))));
            }
            filter => {
                let places = Vec::from_iter((0..to).map(|at| grid.unclamped(at, scale, lengths)));
                x = graph.in_f32([x], |graph, [x]| {
                    filtered(graph, (x, axis), (filter, stretch), &places, how.excludes_outside)
                })?;
            }
        }
    }
    for axes in blended.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|run| run.chunks(2)) {
        let samples = axes.iter().map(|(_, samples)| samples.clone()).collect();
        x = graph.in_f32([x], |graph, [x]| graph.interpolate(x, axes[0].0, samples))?;
    }
    graph.reshape(x, node.shape.clone())
}

/// How often each element stands in the result, if that is all that happens at any length.
fn repeats(how: &Resizing, nearest: Nearest, scale: f32) -> Option<usize> {
    let times = scale as usize;
    // On the grids that do not depend on the length, one inner element tells about all.
    let is_copy = |index| nearest.to(how.grid.place(index, scale, [3, 3 * times])) == 1.0;
    let is_plain = how.filter == Filter::Nearest && how.grid != Grid::Corners;
    let is_whole = scale.fract() == 0.0 && times > 0;
    (scale == 1.0 || is_plain && is_whole && (times..2 * times).all(is_copy)).then_some(times)
}

/// Resizes an axis whose places are known only in a run.
fn varying(
    graph: &mut Graph,
    (x, axis): (Id, usize),
    how: &Resizing,
    lengths: [&Dim; 2],
) -> Result<Id> {
    let Scaling { scale, nearest } = how.axes[axis];
    let rounding = match (how.filter, nearest) {
        (Filter::Linear, _) if !how.antialias => Some(None),
        (Filter::Nearest, Nearest::Floor) => Some(Some(FunctionId::Floor)),
        (Filter::Nearest, Nearest::Ceil) => Some(Some(FunctionId::Ceil)),
        _ => None,
    };
    let Some(rounding) = rounding.filter(|_| how.grid != Grid::Symmetric) else {
        let [from, to] = lengths;
        bail!("it resizes {from} to {to}, which varies; fix that size with --dim or --shape");
    };
    let places = how.grid.places(graph, lengths, scale.filter(|_| !how.is_sized))?;
    graph.sample_at(x, axis, places, rounding)
}

impl Nearest {
    fn to(self, place: f32) -> f32 {
        match self {
            Self::TiesDown => (place - 0.5).ceil(),
            Self::TiesUp => place.round(),
            Self::Floor => place.floor(),
            Self::Ceil => place.ceil(),
        }
    }
}
