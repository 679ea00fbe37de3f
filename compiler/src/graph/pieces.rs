//! Builders that take tensors apart and put them together.

use qmote_format::DType::*;

use super::{Dim, Graph, Id, Op, Part, inverse, permuted};
use crate::error::{Result, Within, ensure};

/// What lies beyond the edge of a padded tensor.
#[derive(Clone, Copy)]
pub enum Border {
    /// This scalar.
    Constant(Id),
    /// The mirror image, without the edge itself.
    Reflect,
    Edge,
    Wrap,
}

impl Graph {
    /// `length` indices of `axis`, `step` apart from `start` on. They must exist.
    pub fn stride(
        &mut self,
        x: Id,
        axis: usize,
        [start, length]: [Dim; 2],
        step: i64,
    ) -> Result<Id> {
        let ((source, mut view), mut shape) = (self.as_view(x), self[x].shape.clone());
        if !length.is(0) {
            view.offset = view.offset + start * &view.strides[axis];
        }
        if length.largest() > 1 {
            view.strides[axis] = &view.strides[axis] * step;
        }
        shape[axis] = length;
        self.view(source, view, shape)
    }

    /// [`stride`](Self::stride) with a step of 1.
    pub fn slice(
        &mut self,
        x: Id,
        axis: usize,
        start: impl Into<Dim>,
        length: impl Into<Dim>,
    ) -> Result<Id> {
        self.stride(x, axis, [start.into(), length.into()], 1)
    }

    /// What Python makes of `start:end:step` along `axis`. The step is not 0.
    pub fn range_of(
        &mut self,
        x: Id,
        axis: usize,
        [start, end]: [&Dim; 2],
        step: i64,
    ) -> Result<Id> {
        let length = self[x].shape[axis].clone();
        // The first or last token of a sequence should have a fixed shape, and not `min(1,
        // length)`.
        if let Some(index) = start.known().filter(|_| step > 0 && length.known().is_none()) {
            let is_last = index == -1 && length.never_exceeds(end);
            let exists = index.unsigned_abs() < length.largest() as u64;
            if is_last || index != -1 && exists && (end - start).is(1) {
                return self.pick(x, axis, index);
            }
        }
        let last = if step > 0 { length.clone() } else { &length - 1 };
        let first = match step > 0 && start.is(0) {
            true => 0.into(),
            false => self.resolve_index(start, &length, [&0.into(), &last]),
        };
        self.range_from(x, axis, first, end, step)
    }

    /// An index that counts from the end of `length` if it is negative, held within two ends.
    pub fn resolve_index(&self, index: &Dim, length: &Dim, [low, high]: [&Dim; 2]) -> Dim {
        let zero = Dim::from(0);
        let from_end = match self.never_exceeds(&zero, index) {
            true => zero,
            false => self.least(&self.most(&-index, &zero), &1.into()),
        };
        self.least(&self.most(&(index + from_end * length), low), high)
    }

    /// [`range_of`](Self::range_of) from an index that is resolved.
    pub fn range_from(
        &mut self,
        x: Id,
        axis: usize,
        first: Dim,
        end: &Dim,
        step: i64,
    ) -> Result<Id> {
        let (length, zero) = (self[x].shape[axis].clone(), Dim::from(0));
        // Going backward, -1 stands for before the first.
        let distance = match step > 0 {
            true => self.resolve_index(end, &length, [&zero, &length]) - &first,
            false => &first - self.resolve_index(end, &length, [&(-1).into(), &(&length - 1)]),
        };
        let distance = if distance == length { distance } else { self.most(&distance, &zero) };
        // Any longer step takes one element too.
        let stride = (step.unsigned_abs().min(length.largest() as u64) as usize).max(1);
        self.stride(x, axis, [first, distance.quotient_up(stride)], stride as i64 * step.signum())
    }

    /// One index of `axis`, which may count from the end. The axis stays.
    pub fn pick(&mut self, x: Id, axis: usize, index: i64) -> Result<Id> {
        let length = self[x].shape[axis].clone();
        let (needed, start) = match index < 0 {
            true => (-&Dim::from(index), &length + index),
            false => (Dim::from(index) + 1, index.into()),
        };
        self.require_at_most(&needed, &length, || format!("index {index} of {length} entries"))?;
        self.slice(x, axis, start, 1)
    }

    /// It lies in memory in the order of its largest input.
    pub fn concat(&mut self, inputs: &[Id], axis: usize) -> Result<Id> {
        let largest = inputs.iter().rev().max_by_key(|&&x| self[x].bytes());
        self.concat_in(largest.map(|&x| self.memory_order(x)).unwrap_or_default(), inputs, axis)
    }

    /// [`concat`](Self::concat), with its axes in this order in memory.
    pub fn concat_in(&mut self, order: Vec<usize>, inputs: &[Id], axis: usize) -> Result<Id> {
        ensure!(!inputs.is_empty(), "it has no inputs");
        let element = self.common_element(inputs[0], inputs)?;
        let mut shape = self[inputs[0]].shape.clone();
        shape[axis] = 0.into();
        for &input in inputs {
            let own = self[input].shape.clone();
            ensure!(own.len() == shape.len(), "its inputs differ in their number of dimensions");
            for (index, (dim, own)) in shape.iter_mut().zip(&own).enumerate() {
                *dim = if index == axis { &*dim + own } else { self.unify(dim, own)? };
            }
        }
        let inputs: Vec<Id> =
            inputs.iter().copied().filter(|&x| !self[x].shape[axis].is(0)).collect();
        if let [only] = inputs[..] {
            return Ok(only);
        }

        let (mut sources, mut parts) = (Vec::new(), Vec::new());
        for input in inputs {
            let (length, ordered) =
                (self[input].shape[axis].clone(), self.transpose(input, &order)?);
            let (source, view) = self.as_view(ordered);
            sources.push(source);
            parts.push(Part { view, length });
        }
        let back = inverse(&order);
        let op = Op::Concat { axis: back[axis], parts };
        let joined = self.add(op, &sources, element, permuted(&shape, &order))?;
        self.transpose(joined, &back)
    }

    /// Consecutive parts of these lengths, which make up all of `axis`.
    pub fn split(&mut self, x: Id, axis: usize, lengths: &[Dim]) -> Result<Vec<Id>> {
        let (mut start, mut parts) = (Dim::from(0), Vec::new());
        for length in lengths {
            self.require_at_most(&0.into(), length, || format!("a part of {length} >= 0"))?;
            parts.push(self.slice(x, axis, &start, length)?);
            start = start + length;
        }
        let unified = self.unify(&start, &self[x].shape[axis].clone());
        unified.map(|_| parts).within("its parts do not add up")
    }

    /// `x`, `times` times over along `axis`.
    pub fn tile(&mut self, x: Id, axis: usize, times: &Dim) -> Result<Id> {
        if times.is(1) {
            return Ok(x);
        }
        let mut shape = self[x].shape.clone();
        let rows = self.flatten(x, axis)?;
        let rows = self.unsqueeze(rows, 1)?;
        let repeated = self.expand(rows, &[times.clone(), 1.into()])?;
        shape[axis] = &shape[axis] * times;
        self.reshape(repeated, shape)
    }

    /// Each index of `axis`, `times` times in a row.
    pub fn repeat(&mut self, x: Id, axis: usize, times: usize) -> Result<Id> {
        let (mut shape, singles) = (self[x].shape.clone(), self.unsqueeze(x, axis + 1)?);
        let mut copies = vec![Dim::from(1); shape.len() - axis];
        copies[0] = times.into();
        let repeated = self.expand(singles, &copies)?;
        shape[axis] = &shape[axis] * times;
        self.reshape(repeated, shape)
    }

    /// Adds elements before and after `axis`. A negative amount removes some.
    pub fn pad(&mut self, x: Id, axis: usize, amounts: [Dim; 2], border: Border) -> Result<Id> {
        let zero = Dim::from(0);
        let [cut, cut_end] = amounts.each_ref().map(|amount| self.most(&-amount, &zero));
        let length = &self[x].shape[axis] - &cut - cut_end;
        self.require_at_most(&zero, &length, || format!("{length} >= 0, to remove padding"))?;
        let x = self.slice(x, axis, cut, &length)?;

        let mut pieces = vec![x];
        for (amount, is_after) in amounts.iter().zip([false, true]) {
            let amount = self.most(amount, &zero);
            if amount.is(0) {
                continue;
            }
            let mut shape = self[x].shape.clone();
            shape[axis] = amount.clone();
            let needed = match border {
                Border::Constant(_) | Border::Edge => zero.clone(),
                Border::Reflect => &amount + 1,
                Border::Wrap => amount.clone(),
            };
            self.require_at_most(&needed, &length, || format!("{length} >= {needed}, to pad"))?;
            let piece = match (border, is_after) {
                (Border::Constant(value), _) => value,
                (Border::Edge, _) => self.pick(x, axis, if is_after { -1 } else { 0 })?,
                (Border::Reflect, false) => self.stride(x, axis, [amount.clone(), amount], -1)?,
                (Border::Reflect, true) => self.stride(x, axis, [&length - 2, amount], -1)?,
                (Border::Wrap, false) => self.slice(x, axis, &length - &amount, amount)?,
                (Border::Wrap, true) => self.slice(x, axis, 0, amount)?,
            };
            pieces.insert(if is_after { pieces.len() } else { 0 }, self.expand(piece, &shape)?);
        }
        self.concat(&pieces, axis)
    }

    /// `axis` cut to this length, or filled up to it with zeros.
    pub fn fit(&mut self, x: Id, axis: usize, length: usize) -> Result<Id> {
        let (zero, lacking) =
            (self.number(0, self[x].element)?, Dim::from(length) - &self[x].shape[axis]);
        let fitted = self.pad(x, axis, [0.into(), lacking], Border::Constant(zero))?;
        // Where the old length varies, the new one is a formula that only amounts to it.
        self.slice(fitted, axis, 0, length)
    }

    /// Splits `axis` in two: the frames that fit in it, `step` apart, and the `length` of each.
    pub fn frames(&mut self, x: Id, axis: usize, [length, step]: [usize; 2]) -> Result<Id> {
        ensure!(length > 0 && step > 0, "its frames need a positive length and step");
        let ((source, mut view), mut shape) = (self.as_view(x), self[x].shape.clone());
        let samples = std::mem::replace(&mut shape[axis], length.into());
        self.require_at_most(&length.into(), &samples, || {
            format!("a frame of {length} in {samples}")
        })?;
        // Any longer step gives one frame too.
        let step = step.min(samples.largest().max(1));
        shape.insert(axis, (samples - length).quotient(&step.into()) + 1);
        view.strides.insert(axis, &view.strides[axis] * step);
        self.view(source, view, shape)
    }

    /// Replaces `axis` of `table` by the axes of `indices`.
    pub fn gather(&mut self, table: Id, indices: Id, axis: usize) -> Result<Id> {
        self.expect(indices, &[I32, I64])?;
        // One constant index is a view, which merges with those around it.
        if let Some([index]) = self[indices]
            .tensor()
            .filter(|it| it.bytes.len() <= 8)
            .and_then(|it| it.integers())
            .as_deref()
            && !self[table].is_constant
        {
            let (picked, mut shape) = (self.pick(table, axis, *index)?, self[table].shape.clone());
            shape.splice(axis..=axis, self[indices].shape.clone());
            return self.reshape(picked, shape);
        }
        // A quantized table stays so: look the quantized values up, with their scales if those vary
        // by entry.
        if let Op::Dequantize { axes } = self[table].op.clone()
            && axis == 0
            && (axes.start > 0 || axes.end <= 1)
        {
            let (mut inputs, rank) =
                ([0, 1, 2].map(|at| self[table].inputs[at]), self.rank(indices));
            inputs[0] = self.gather(inputs[0], indices, 0)?;
            if axes == (0..1) {
                for input in &mut inputs[1..] {
                    let vector = self.reshape(*input, vec![self[table].shape[0].clone()])?;
                    *input = self.gather(vector, indices, 0)?;
                }
            }
            let moved = |axis: usize| if axis == 0 { 0 } else { axis - 1 + rank };
            return self.dequantize(inputs, moved(axes.start)..moved(axes.end));
        }
        let (indices, shape) = (self.cast(indices, I64)?, &self[table].shape);
        let shape = [&shape[..axis], &self[indices].shape, &shape[axis + 1..]].concat();
        self.add(Op::Gather { axis }, &[table, indices], self[table].element, shape)
    }
}
