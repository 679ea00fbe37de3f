//! `GridSample`. Each tap is a lookup of whole pixels, with the channels last, times a weight.

use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId::{Abs, Floor, Round};

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure};
use crate::graph::{Binary, Dim, Graph, Id, inverse, volume};

pub const OPERATORS: &[Operator] = &[operator("GridSample", grid_sample)];

/// The coefficient of the cubic filter.
const A: f32 = -0.75;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    Zeros,
    Border,
    Reflection,
}

/// One spatial axis of the input.
struct Axis {
    /// The index of its last pixel, as a float.
    last: Id,
    /// How far its ends lie outside the centres of its outer pixels.
    margin: f32,
    padding: Padding,
}

impl Axis {
    /// From -1 and 1 at the ends to the index of a pixel.
    fn place(&self, graph: &mut Graph, coordinate: Id) -> Result<Id> {
        let (moved, length) =
            (graph.with_float(Binary::Add, coordinate, 1.0)?, self.length(graph)?);
        let twice = graph.binary(Binary::Mul, moved, length)?;
        graph.scaled(twice, 0.5).and_then(|it| graph.with_float(Binary::Sub, it, self.margin))
    }

    fn length(&self, graph: &mut Graph) -> Result<Id> {
        graph.with_float(Binary::Add, self.last, 2.0 * self.margin)
    }

    /// The pixel that a whole `index` stands for, as `i64`; with zeros for padding, whether it is one.
    fn pixel(&self, graph: &mut Graph, index: Id) -> Result<(Id, Option<Id>)> {
        let mut index = index;
        if self.padding == Padding::Reflection {
            // The distance from the start to the nearest multiple of twice the length.
            let period = self.length(graph).and_then(|it| graph.scaled(it, 2.0))?;
            let (period, moved) = (
                graph.with_float(Binary::Max, period, 1.0)?,
                graph.with_float(Binary::Add, index, self.margin)?,
            );
            let turns =
                graph.binary(Binary::Div, moved, period).and_then(|it| graph.unary(Round, it))?;
            let rest = graph
                .binary(Binary::Mul, turns, period)
                .and_then(|it| graph.binary(Binary::Sub, moved, it))?;
            index = graph
                .unary(Abs, rest)
                .and_then(|it| graph.with_float(Binary::Sub, it, self.margin))?;
        }
        let within = graph
            .with_float(Binary::Max, index, 0.0)
            .and_then(|it| graph.binary(Binary::Min, it, self.last))?;
        let is_inside =
            (self.padding == Padding::Zeros).then(|| graph.binary(Binary::Equal, within, index));
        Ok((graph.cast(within, I64)?, is_inside.transpose()?))
    }
}

/// The index and the weight of each of so many taps around `place`.
fn taps(graph: &mut Graph, place: Id, count: i8) -> Result<Vec<[Id; 2]>> {
    if count == 1 {
        return Ok(vec![[graph.unary(Round, place)?, graph.scalar(1_f32)?]]);
    }
    let below = graph.unary(Floor, place)?;
    let tap = |offset: i8| {
        let index = graph.with_float(Binary::Add, below, offset.into())?;
        let distance =
            graph.binary(Binary::Sub, place, index).and_then(|it| graph.unary(Abs, it))?;
        let coefficients: &[f32] = match (count, offset) {
            (2, _) => &[-1.0, 1.0],
            (_, 0 | 1) => &[A + 2.0, -(A + 3.0), 0.0, 1.0],
            _ => &[A, -5.0 * A, 8.0 * A, -4.0 * A],
        };
        let weight =
            coefficients[1..].iter().try_fold(graph.scalar(coefficients[0])?, |sum, &next| {
                graph
                    .binary(Binary::Mul, distance, sum)
                    .and_then(|it| graph.with_float(Binary::Add, it, next))
            });
        Ok([index, weight?])
    };
    (1 - count / 2..=count / 2).map(tap).collect()
}

fn grid_sample(graph: &mut Graph, node: &Node) -> Outputs {
    let count = node.choice(
        "mode",
        &[("linear", 2), ("bilinear", 2), ("nearest", 1), ("cubic", 4), ("bicubic", 4)],
    )?;
    let padding = node.choice(
        "padding_mode",
        &[
            ("zeros", Padding::Zeros),
            ("border", Padding::Border),
            ("reflection", Padding::Reflection),
        ],
    )?;
    let margin = if node.flag("align_corners", false)? { 0.0 } else { 0.5 };
    let (x, grid) = (node.input(0)?, graph.cast(node.input(1)?, F32)?);
    let (shape, rank) = (graph[x].shape.clone(), graph.rank(x));
    ensure!(
        (3..=5).contains(&rank) && graph.rank(grid) == rank,
        "a grid of {:?} does not fit {shape:?}",
        graph[grid].shape
    );
    let coordinates = graph.split(grid, rank - 1, &vec![1.into(); rank - 2])?;

    // The flat index of each tap's pixel, its weight, and whether it lies on the image.
    let mut pixels = graph[grid].shape.clone();
    pixels[rank - 1] = 1.into();
    let mut all = vec![(graph.positions(&pixels, 0)?, graph.scalar(1_f32)?, None::<Id>)];
    for (length, &coordinate) in shape[2..].iter().zip(coordinates.iter().rev()) {
        let [length, last] =
            [length.clone(), length - 1].map(|it: Dim| graph.sizes(vec![it], Vec::new()));
        let (length, axis) = (length?, Axis { last: graph.cast(last?, F32)?, margin, padding });
        let mut next = Vec::new();
        for [index, weight] in
            axis.place(graph, coordinate).and_then(|place| taps(graph, place, count))?
        {
            let (pixel, is_inside) = axis.pixel(graph, index)?;
            for &(outer, factor, was_inside) in &all {
                let at = graph
                    .binary(Binary::Mul, outer, length)
                    .and_then(|it| graph.binary(Binary::Add, it, pixel))?;
                let both = was_inside
                    .zip(is_inside)
                    .map(|(a, b)| graph.logical(Binary::Min, a, b))
                    .transpose()?;
                next.push((at, graph.binary(Binary::Mul, factor, weight)?, both.or(is_inside)));
            }
        }
        all = next;
    }

    let order = Vec::from_iter([0].into_iter().chain(2..rank).chain([1]));
    let y = graph.in_f32([x], |graph, [x]| {
        // A row of zeros follows the pixels, for the taps that fall on none.
        let (rows, zero) = (
            graph.transpose(x, &order).and_then(|it| graph.flatten(it, rank - 1))?,
            graph.scalar(0_f32)?,
        );
        let none = graph.sizes(vec![&shape[0] * volume(&shape[2..])], Vec::new())?;
        let room = [0.into(), i32::from(padding == Padding::Zeros).into()];
        let (rows, mut sum) =
            (graph.pad(rows, 0, room, crate::graph::Border::Constant(zero))?, None);
        for (at, weight, is_inside) in all {
            let at = is_inside.map_or(Ok(at), |it| graph.select(it, at, none))?;
            let values = graph.squeeze(at, &[rank - 1]).and_then(|it| graph.gather(rows, it, 0))?;
            let term = graph.binary(Binary::Mul, values, weight)?;
            sum = Some(sum.map_or(Ok(term), |sum| graph.binary(Binary::Add, sum, term))?);
        }
        Ok(sum.unwrap_or(zero))
    })?;
    one(graph.transpose(y, &inverse(&order)))
}
