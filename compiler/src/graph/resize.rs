//! Builders that change the length of axes by picking or blending their elements.

use super::{Dim, Graph, Id, Op, Tensor, volume};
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

impl Graph {
    /// Each index of `axis` this many times in a row, for a tensor of any rank.
    pub fn upsample(&mut self, x: Id, axis: usize, times: usize) -> Result<Id> {
        let (mut shape, rows) = (self[x].shape.clone(), self.flatten(x, axis + 1)?);
        let rows = self.tile(rows, 1, &times.into())?;
        shape[axis] = &shape[axis] * times;
        self.reshape(rows, shape)
    }

    /// These indices of `axis`, which is what resizing takes from its input.
    pub fn resample(&mut self, x: Id, axis: usize, indices: &[i64]) -> Result<Id> {
        let length = self[x].shape[axis].fixed().filter(|&length| length > 0);
        let times =
            length.filter(|&it| indices.len().is_multiple_of(it)).map(|it| indices.len() / it);
        let repeats = |&times: &usize| {
            times > 0 && indices.iter().enumerate().all(|(at, &index)| index == (at / times) as i64)
        };
        match times.filter(repeats) {
            Some(times) => self.upsample(x, axis, times),
            None => self.constant(Tensor::vector(indices)).and_then(|at| self.gather(x, at, axis)),
        }
    }

    /// Resizes `axis` linearly, and the next axis too if there are samples for it. `x` holds `f32`
    /// or `i8`, and those axes have a fixed length.
    pub fn interpolate(&mut self, x: Id, axis: usize, samples: Vec<Vec<Sample>>) -> Result<Id> {
        let (mut shape, end) = (self[x].shape.clone(), axis + samples.len());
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
