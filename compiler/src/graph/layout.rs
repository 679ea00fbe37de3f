//! Builders that see a tensor's elements in another order or shape. A chain of them is one view.

use qmote::MAX_RANK;
use qmote_format::DType;

use super::{Dim, Graph, Id, Node, Op, View, dense_strides, volume};
use crate::error::{Result, Within, ensure, error};

/// An axis that may be negative, counted from the front.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    let index = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    index
        .filter(|&index| index < rank)
        .ok_or_else(|| error!("a tensor of {rank} dimensions has no axis {axis}"))
}

/// [`axis`] of each.
pub fn axes(numbers: &[i64], rank: usize) -> Result<Vec<usize>> {
    numbers.iter().map(|&number| axis(number, rank)).collect()
}

/// The strides with which a dense tensor of `shape` is read as one of the broadcast shape `to`.
pub fn broadcast_strides(shape: &[Dim], to: &[Dim]) -> Vec<Dim> {
    View::dense(shape).stretched(shape, to.len()).strides
}

/// `items` in this order.
pub fn permuted<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&index| items[index].clone()).collect()
}

/// The order that undoes `order`.
pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<usize> = (0..order.len()).collect();
    inverse.sort_by_key(|&index| order[index]);
    inverse
}

impl View {
    /// A whole tensor as it lies.
    pub fn dense(shape: &[Dim]) -> Self {
        Self { offset: 0.into(), strides: dense_strides(shape) }
    }

    pub fn is_known(&self) -> bool {
        self.strides.iter().chain([&self.offset]).all(|dim| dim.known().is_some())
    }

    /// Whether the elements of a view of this shape lie one after the other.
    pub fn is_contiguous(&self, shape: &[Dim]) -> bool {
        let mut axes = shape.iter().zip(&self.strides).zip(dense_strides(shape));
        axes.all(|((dim, stride), dense)| dim.is(1) || *stride == dense)
    }

    /// If the elements of `node`, which is this view, lie one after the other: their first byte.
    pub fn contiguous_start(&self, node: &Node) -> Option<usize> {
        let start = self.offset.fixed().filter(|_| self.is_contiguous(&node.shape))?;
        start.checked_mul(node.element.bytes())
    }

    /// With leading axes added up to `rank`, and a stride of 0 for each axis that can repeat.
    pub fn stretched(self, shape: &[Dim], rank: usize) -> Self {
        let own = shape.iter().zip(self.strides);
        let own = own.map(|(dim, stride)| if dim.is(1) { 0.into() } else { stride });
        let strides = vec![Dim::from(0); rank - shape.len()].into_iter().chain(own).collect();
        Self { offset: self.offset, strides }
    }

    /// The same elements in another shape, if strides can express that.
    fn reshaped(&self, old: &[Dim], new: &[Dim]) -> Option<Self> {
        // The runs of axes that step evenly through memory, innermost last.
        let mut runs: Vec<(Dim, &Dim)> = Vec::new();
        for (length, stride) in old.iter().zip(&self.strides).filter(|(length, _)| !length.is(1)) {
            match runs.last_mut() {
                Some(run) if *run.1 == stride * length => *run = (&run.0 * length, stride),
                _ => runs.push((length.clone(), stride)),
            }
        }
        let (mut strides, mut covered) = (vec![Dim::from(0); new.len()], Dim::from(1));
        for (length, stride) in new.iter().zip(&mut strides).rev().filter(|(dim, _)| !dim.is(1)) {
            let run = runs.last()?;
            (*stride, covered) = (run.1 * &covered, &covered * length);
            if covered == run.0 {
                runs.pop();
                covered = 1.into();
            }
        }
        runs.is_empty().then(|| Self { offset: self.offset.clone(), strides })
    }

    /// If this is all of a tensor of `elements` elements, the order of its axes in memory. Axes of
    /// length 1 keep their places.
    pub fn memory_order(&self, shape: &[Dim], elements: &Dim) -> Option<Vec<usize>> {
        let places: Vec<usize> = (0..shape.len()).filter(|&axis| !shape[axis].is(1)).collect();
        let (mut left, mut stride) = (places.clone(), Dim::from(1));
        let mut order: Vec<usize> = (0..shape.len()).collect();
        for &place in places.iter().rev() {
            order[place] =
                left.remove(left.iter().rposition(|&axis| self.strides[axis] == stride)?);
            stride = stride * &shape[order[place]];
        }
        (self.offset.is(0) && stride == *elements).then_some(order)
    }

    /// The axes from the longest stride to the shortest, if those are known and no axis repeats.
    /// Axes of length 1 keep their places.
    fn order_by_strides(&self, shape: &[Dim]) -> Option<Vec<usize>> {
        let places = Vec::from_iter((0..shape.len()).filter(|&axis| !shape[axis].is(1)));
        let stride = |&axis: &usize| Some((-self.strides[axis].known()?.abs(), axis));
        let mut strides = places.iter().map(stride).collect::<Option<Vec<_>>>()?;
        strides.sort();
        let mut order = Vec::from_iter(0..shape.len());
        places.iter().zip(&strides).for_each(|(&place, &(_, axis))| order[place] = axis);
        strides.iter().all(|&(stride, _)| stride != 0).then_some(order)
    }
}

impl Graph {
    pub fn reshape(&mut self, x: Id, shape: Vec<Dim>) -> Result<Id> {
        let old = self[x].shape.clone();
        self.unify(&volume(&old), &volume(&shape))
            .within(format_args!("{old:?} cannot become {shape:?}"))?;
        let x = self.unshaped(x);
        if self[x].shape == shape {
            return Ok(x);
        } else if let Op::View(view) = &self[x].op
            && let Some(view) = view.reshaped(&self[x].shape, &shape)
        {
            return self.view(self[x].inputs[0], view, shape);
        }
        self.add(Op::Reshape, &[x], self[x].element, shape)
    }

    /// [`reshape`](Self::reshape), where one -1 stands for what is left.
    pub fn reshape_open(&mut self, x: Id, mut shape: Vec<Dim>) -> Result<Id> {
        ensure!(
            shape.len() <= MAX_RANK,
            TooLarge,
            "its shape has more than {MAX_RANK} dimensions, the limit"
        );
        if let Some(open) = shape.iter().position(|dim| dim.is(-1)) {
            shape.remove(open);
            ensure!(!shape.iter().any(|dim| dim.is(-1)), "its shape has more than one -1");
            shape.insert(open, volume(&self[x].shape).quotient(&volume(&shape)));
        }
        self.reshape(x, shape)
    }

    /// The bytes of `x` as elements of another type, in a shape that has as many bytes.
    pub fn bitcast(&mut self, x: Id, to: DType, shape: Vec<Dim>) -> Result<Id> {
        match &self[self.unshaped(x)] {
            Node { op: Op::Bitcast, inputs, .. } if self[inputs[0]].element == to => {
                self.reshape(inputs[0], shape)
            }
            _ => self.add(Op::Bitcast, &[x], to, shape),
        }
    }

    /// What `x` is a reshape of, or else itself.
    pub fn unshaped(&self, mut x: Id) -> Id {
        while self[x].op == Op::Reshape {
            x = self[x].inputs[0];
        }
        x
    }

    /// As a matrix whose rows are the axes before `axis`.
    pub fn flatten(&mut self, x: Id, axis: usize) -> Result<Id> {
        let (outer, inner) = self[x].shape.split_at(axis);
        self.reshape(x, vec![volume(outer), volume(inner)])
    }

    /// With an axis of length 1 at `axis`.
    pub fn unsqueeze(&mut self, x: Id, axis: usize) -> Result<Id> {
        let mut shape = self[x].shape.clone();
        shape.insert(axis, 1.into());
        self.reshape(x, shape)
    }

    /// Without those of its axes, which must have length 1.
    pub fn squeeze(&mut self, x: Id, axes: &[usize]) -> Result<Id> {
        let mut shape = Vec::new();
        for (axis, dim) in self[x].shape.clone().into_iter().enumerate() {
            if axes.contains(&axis) {
                self.unify(&dim, &1.into()).within(format_args!("axis {axis} cannot go"))?;
            } else {
                shape.push(dim);
            }
        }
        self.reshape(x, shape)
    }

    /// Without any axis of length 1. The rank is settled now, so a run in which an axis that varies
    /// has that length is refused, in the name of `operator`.
    pub fn squeeze_all(&mut self, x: Id, operator: &str) -> Result<Id> {
        let shape = Vec::from_iter(self[x].shape.iter().filter(|dim| !dim.is(1)).cloned());
        for dim in shape.iter().filter(|dim| dim.known().is_none()) {
            // Of 0, 1 and 2, only 1 is not half its square.
            let small = self.least(dim, &2.into());
            let text = || format!("{dim} != 1, for a {operator} without axes");
            self.require_at_most(&(&small * 2), &(&small * &small), text)?;
        }
        self.reshape(x, shape)
    }

    /// With leading axes of length 1, up to `rank`.
    pub fn with_rank(&mut self, x: Id, rank: usize) -> Result<Id> {
        let ones = vec![Dim::from(1); rank.saturating_sub(self.rank(x))];
        self.reshape(x, [&ones[..], &self[x].shape].concat())
    }

    /// `x` as a view of some tensor: the one that it is made from, or else itself.
    pub fn as_view(&self, x: Id) -> (Id, View) {
        match &self[x].op {
            Op::View(view) => (self[x].inputs[0], view.clone()),
            _ => (self.unshaped(x), View::dense(&self[x].shape)),
        }
    }

    pub fn view(&mut self, source: Id, mut view: View, shape: Vec<Dim>) -> Result<Id> {
        // Views of the same elements must be equal, to be made only once.
        view = view.stretched(&shape, shape.len());
        let whole = volume(&shape) == volume(&self[source].shape);
        if whole && view.offset.is(0) && view.is_contiguous(&shape) {
            return self.reshape(source, shape);
        }
        self.add(Op::View(view), &[source], self[source].element, shape)
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn transpose(&mut self, x: Id, order: &[usize]) -> Result<Id> {
        let rank = self.rank(x);
        let is_permutation = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        ensure!(is_permutation, "{order:?} is not an order of {rank} axes");
        let (source, View { offset, strides }) = self.as_view(x);
        let view = View { offset, strides: permuted(&strides, order) };
        self.view(source, view, permuted(&self[x].shape, order))
    }

    pub fn swap_axes(&mut self, x: Id, a: usize, b: usize) -> Result<Id> {
        let mut order: Vec<usize> = (0..self.rank(x)).collect();
        order.swap(a, b);
        self.transpose(x, &order)
    }

    /// The order of the axes in which `x` costs no copy, if it is a transpose, or the cheapest
    /// copy, if it is a part of one; else their own.
    ///
    /// Builders that can work in any order use this one, and transpose their result back. So a
    /// transpose sinks through them, until it meets the one that undoes it.
    pub fn memory_order(&self, x: Id) -> Vec<usize> {
        let (source, view) = self.as_view(x);
        let order = view.memory_order(&self[x].shape, &volume(&self[source].shape));
        let order = order.or_else(|| view.order_by_strides(&self[x].shape));
        order.filter(|_| !self[x].is_constant).unwrap_or_else(|| (0..self.rank(x)).collect())
    }

    /// The shape that tensors of these two shapes broadcast to.
    ///
    /// Only a fixed 1 is broadcast; variable dimensions must match in each run.
    pub fn broadcast(&mut self, a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
        let rank = a.len().max(b.len());
        let at = |shape: &[Dim], axis: usize| {
            (axis + shape.len()).checked_sub(rank).map_or(1.into(), |axis| shape[axis].clone())
        };
        let dims = (0..rank).map(|axis| match (at(a, axis), at(b, axis)) {
            (one, other) | (other, one) if one.is(1) => Ok(other),
            (a, b) => self.unify(&a, &b),
        });
        dims.collect::<Result<_>>().within(format_args!("{a:?} and {b:?} do not broadcast"))
    }

    /// Broadcasts `x` against `shape`.
    pub fn expand(&mut self, x: Id, shape: &[Dim]) -> Result<Id> {
        let own = self[x].shape.clone();
        let shape = self.broadcast(shape, &own)?;
        if shape == own {
            return Ok(x);
        }
        let (source, view) = self.as_view(x);
        self.view(source, view.stretched(&own, shape.len()), shape)
    }

    /// `x` with length 1 along each axis that only repeats.
    pub fn unrepeated(&mut self, x: Id) -> Result<Id> {
        let Op::View(view) = self[x].op.clone() else { return Ok(x) };
        let axes = self[x].shape.iter().zip(&view.strides);
        let shape = axes
            .map(|(dim, stride)| if stride.is(0) && !dim.is(0) { 1.into() } else { dim.clone() });
        let shape = shape.collect();
        self.view(self[x].inputs[0], view, shape)
    }
}
