//! Builders that change the length of axes by picking or blending their elements.

use qmote_format::DType::{F32, I64};
use qmote_kernels::functions::FunctionId;

use super::{Binary, Dim, Graph, Id, Op, Tensor, inverse, permuted, volume};
use crate::error::Result;

/// An element of a linearly resized axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The two elements that it lies between.
    pub pixels: [u32; 2],
    /// The weight of the second. For `i8` it is a multiple of 1/1024.
    pub share: f32,
}

impl Sample {
    /// What lies at `place` on an axis of this length. Past an end, that is the element there.
    pub fn at(place: f64, length: usize) -> Self {
        let place = place.clamp(0.0, length.saturating_sub(1) as f64);
        Self {
            pixels: [place.floor(), place.ceil()].map(|it| it as u32),
            share: place.fract() as f32,
        }
    }
}

/// A change of resolution, as a model states it. The shape of its node has the new lengths.
#[derive(Clone, Debug, PartialEq)]
pub struct Resizing {
    pub axes: Vec<Scaling>,
    pub filter: Filter,
    pub grid: Grid,
    /// Whether the model gives lengths, from which the scales follow.
    pub is_sized: bool,
    /// Whether the filter widens where an axis shrinks.
    pub antialias: bool,
    /// Whether the filter gives no weight to what lies past an end.
    pub excludes_outside: bool,
}

/// One axis of a [`Resizing`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// `None` if it depends on sizes that vary.
    pub scale: Option<f32>,
    pub nearest: Nearest,
}

/// Which element is the nearest to a place between two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nearest {
    TiesDown,
    TiesUp,
    Floor,
    Ceil,
}

/// Where an element of the result lies in the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grid {
    Centres,
    /// As `Centres`, but a single element is the first.
    CentresOrFirst,
    /// As `Centres`, moved so that what rounding the size cuts off is shared by both ends.
    Symmetric,
    Corners,
    Starts,
    /// The centres of the result, and the starts of the input.
    CentresToStarts,
}

/// The weight of an element by its distance from a place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    Nearest,
    Linear,
    /// With its coefficient.
    Cubic(f32),
}

impl Graph {
    /// `x` resized to `shape`.
    pub fn resize(&mut self, x: Id, how: Resizing, shape: &[Dim]) -> Result<Id> {
        let order = self.memory_order(x);
        let (x, axes) = (self.transpose(x, &order)?, permuted(&how.axes, &order));
        let op = Op::Resizing(Resizing { axes, ..how }.into());
        let y = self.add(op, &[x], self[x].element, permuted(shape, &order))?;
        self.transpose(y, &inverse(&order))
    }

    /// Each index of `axis` this many times in a row, for a tensor of any rank.
    pub fn upsample(&mut self, x: Id, axis: usize, times: usize) -> Result<Id> {
        let (mut shape, rows) = (self[x].shape.clone(), self.flatten(x, axis + 1)?);
        let rows = self.tile(rows, 1, &times.into())?;
        shape[axis] = &shape[axis] * times;
        self.reshape(rows, shape)
    }

    /// These indices of `axis`, which is what resizing takes from its input.
    pub fn resample(&mut self, x: Id, axis: usize, indices: &[i64]) -> Result<Id> {
        self.constant(Tensor::vector(indices)).and_then(|at| self.gather(x, at, axis))
    }

    /// Resizes an axis whose length varies. `places` is a vector of floats, which say where each element
    /// of the result lies. `rounding` picks the nearest; without it, the two around it are blended.
    pub fn sample_at(
        &mut self,
        x: Id,
        axis: usize,
        places: Id,
        rounding: Option<FunctionId>,
    ) -> Result<Id> {
        let last = self.float_of(&self[x].shape[axis] - 1)?;
        let places = self
            .binary(Binary::Min, places, last)
            .and_then(|it| self.with_float(Binary::Max, it, 0.0))?;
        let pick = |graph: &mut Self, x: Id, rounding: FunctionId| {
            let indices = graph.unary(rounding, places).and_then(|it| graph.cast(it, I64))?;
            graph.gather(x, indices, axis)
        };
        if let Some(rounding) = rounding {
            return pick(self, x, rounding);
        }
        let share = self
            .unary(FunctionId::Floor, places)
            .and_then(|it| self.binary(Binary::Sub, places, it))?;
        let share = (1..self.rank(x) - axis).try_fold(share, |it, at| self.unsqueeze(it, at))?;
        let rest = self.scalar(1_f32).and_then(|one| self.binary(Binary::Sub, one, share))?;
        self.in_f32([x], |graph, [x]| {
            let [near, far] =
                [(FunctionId::Floor, rest), (FunctionId::Ceil, share)].map(|(rounding, weight)| {
                    pick(graph, x, rounding).and_then(|it| graph.binary(Binary::Mul, it, weight))
                });
            graph.binary(Binary::Add, near?, far?)
        })
    }

    /// A size as an `f32` scalar.
    pub fn float_of(&mut self, size: Dim) -> Result<Id> {
        self.sizes(vec![size], Vec::new()).and_then(|it| self.cast(it, F32))
    }

    /// Resizes `axis` linearly, and the next axis too if there are samples for it. `x` holds `f32`
    /// or `i8`, and those axes have a fixed length.
    pub fn interpolate(&mut self, x: Id, axis: usize, samples: Vec<Vec<Sample>>) -> Result<Id> {
        let (mut shape, end) = (self[x].shape.clone(), axis + samples.len());
        let stays = |(samples, length): (&Vec<Sample>, &Dim)| {
            length.is(samples.len() as i64)
                && samples.iter().zip(0..).all(|(it, at)| it.pixels == [at; 2])
        };
        if samples.iter().zip(&shape[axis..]).all(stays) {
            return Ok(x);
        }
        let (outer, inner) = (volume(&shape[..axis]), volume(&shape[end..]));
        let mut from = shape[axis..end].to_vec();
        shape.splice(axis..end, samples.iter().map(|it| Dim::from(it.len())));
        self.allowance.spend(samples.iter().map(|it| size_of_val(&it[..]) as u64).sum())?;
        let axes = <[_; 2]>::try_from(samples).unwrap_or_else(|mut only| {
            from.insert(0, 1.into());
            [vec![Sample::at(0.0, 1)], only.pop().unwrap_or_default()]
        });
        let images =
            |sizes: [Dim; 2]| [&[outer.clone()][..], &sizes, std::slice::from_ref(&inner)].concat();
        let x = self.reshape(x, images([from[0].clone(), from[1].clone()]))?;
        let resized = images(axes.each_ref().map(|it| it.len().into()));
        let y = self.add(Op::Resize(axes.into()), &[x], self[x].element, resized)?;
        self.reshape(y, shape)
    }
}
