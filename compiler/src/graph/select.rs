//! Builders that choose elements by their values, or put them at indices.

use qmote_format::DType::*;

use super::{Binary, Dim, Graph, Id, Op, dense_strides, volume};
use crate::error::{Result, bail, ensure};

/// What decides which boxes are kept. Each is a scalar.
pub struct Suppression {
    pub overlap: Id,
    /// What a score must exceed.
    pub score: Id,
    /// That of soft suppression, which only TFLite has. Its rules apply if this is there.
    pub sigma: Option<Id>,
    /// The most boxes of a class, in this run and in any.
    pub limit: (Id, Dim),
}

impl Graph {
    /// The `count` extremes along `axis`, and their indices.
    pub fn top_k(&mut self, x: Id, axis: usize, count: Dim, largest: bool) -> Result<[Id; 2]> {
        let last = self.rank(x) - 1;
        let x = self.swap_axes(x, axis, last)?;
        let (mut shape, keys) = (
            self[x].shape.clone(),
            self.cast(x, if matches!(self[x].element, I32 | I64) { I64 } else { F32 })?,
        );
        let length = std::mem::replace(&mut shape[last], count.clone());
        self.require_at_most(&count, &length, || format!("the best {count} of {length}"))?;
        let indices = self.add(Op::TopK { largest }, &[keys], I64, shape)?;
        let values = self.along_rows_at(x, indices)?;
        Ok([self.swap_axes(values, axis, last)?, self.swap_axes(indices, axis, last)?])
    }

    /// The elements of each row of `x` at the same row of `indices`, which are in range.
    fn along_rows_at(&mut self, x: Id, indices: Id) -> Result<Id> {
        let (mut column, all) = (self[x].shape.clone(), volume(&self[x].shape));
        let length = self.sizes(Vec::from_iter(column.pop()), Vec::new())?;
        let rows = self.count_up(volume(&column), I64)?;
        column.push(1.into());
        let starts =
            self.binary(Binary::Mul, rows, length).and_then(|it| self.reshape(it, column))?;
        let (flat, at) = (self.reshape(x, vec![all])?, self.binary(Binary::Add, indices, starts)?);
        self.gather(flat, at, 0)
    }

    /// `table`, in which the entry at each of `indices` is replaced by its update, or merged with
    /// it. The entries are what follows the first `axes` axes, and an index counts through those.
    pub fn scatter(
        &mut self,
        [table, indices, updates]: [Id; 3],
        axes: usize,
        merge: Option<Binary>,
    ) -> Result<Id> {
        let (element, shape) = (self.common_element(table, &[updates])?, self[table].shape.clone());
        let computed = match element {
            _ if merge.is_none() => element,
            F32 | F16 => F32,
            I8 | U8 | I16 | I32 | I64 | Bool => I64,
        };
        let count = volume(&self[indices].shape);
        let inputs = [
            self.cast(table, computed).and_then(|it| self.flatten(it, axes))?,
            self.cast(indices, I64).and_then(|it| self.reshape(it, vec![count.clone()]))?,
            self.cast(updates, computed)
                .and_then(|it| self.reshape(it, vec![count, volume(&shape[axes..])]))?,
        ];
        let merged = self.add_alike(Op::Scatter(merge), &inputs)?;
        self.reshape(merged, shape).and_then(|it| self.cast(it, element))
    }

    /// The flat indices of the elements that are not 0. Their number depends on data.
    pub fn flat_nonzero(&mut self, x: Id) -> Result<Id> {
        let length = volume(&self[x].shape);
        let mask = self.cast(x, Bool).and_then(|it| self.reshape(it, vec![length.clone()]))?;
        let indices = self.add(Op::Compact, &[mask], I64, vec![length.clone()])?;
        let count = self.add(Op::Second, &[indices], I64, Vec::new())?;
        let count = self.measure(count, Some(length.largest()))?;
        self.slice(indices, 0, 0, count)
    }

    /// For each axis of `shape`, where these flat indices lie along it.
    pub fn unravel(&mut self, mut flat: Id, shape: &[Dim]) -> Result<Vec<Id>> {
        let mut along = Vec::new();
        for stride in dense_strides(shape) {
            let stride = self.sizes(vec![stride], Vec::new())?;
            along.push(self.binary(Binary::Div, flat, stride)?);
            let whole = self.binary(Binary::Mul, along[along.len() - 1], stride)?;
            flat = self.binary(Binary::Sub, flat, whole)?;
        }
        Ok(along)
    }

    /// Vectors side by side along a new `axis`, 0 or 1.
    pub fn stack(&mut self, vectors: &[Id], axis: usize) -> Result<Id> {
        let layers =
            vectors.iter().map(|&it| self.unsqueeze(it, axis)).collect::<Result<Vec<_>>>()?;
        self.concat(&layers, axis)
    }

    /// Of boxes `[images, boxes, 4]` and scores `[images, classes, boxes]`: for each image and class
    /// the indices of those that are kept and then -1, and their scores and then 0.
    pub fn suppress(&mut self, [boxes, scores]: [Id; 2], by: Suppression) -> Result<[Id; 2]> {
        self.expect(boxes, &[F32])?;
        let [images, classes, count] = &self[scores].shape.clone()[..] else {
            bail!("its scores need three axes, not {:?}", self[scores].shape);
        };
        ensure!(self.rank(boxes) == 3, "its boxes need three axes, not {:?}", self[boxes].shape);
        self.unify(&self[boxes].shape[2].clone(), &4.into())?;
        let boxes = self.reshape(boxes, vec![images.clone(), count.clone(), 4.into()])?;
        let sigma = by.sigma.map_or_else(|| self.scalar(0_f32), Ok)?;
        self.common_element(boxes, &[scores, by.overlap, by.score, sigma])?;
        let thresholds = [by.overlap, by.score, sigma].map(|it| self.reshape(it, vec![1.into()]));
        let thresholds = self.concat(&thresholds.into_iter().collect::<Result<Vec<_>>>()?, 0)?;
        let limit = self.cast(by.limit.0, I64).and_then(|it| self.reshape(it, Vec::new()))?;

        let (op, shape) = (
            Op::Suppress { requeues: by.sigma.is_some() },
            vec![images.clone(), classes.clone(), by.limit.1],
        );
        let kept = self.add(op, &[boxes, scores, thresholds, limit], I64, shape.clone())?;
        Ok([kept, self.add(Op::Second, &[kept], F32, shape)?])
    }
}
