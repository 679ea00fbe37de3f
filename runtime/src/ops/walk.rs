//! Strided loops over two operands, of any rank.

use qmote_format::Damaged;
use qmote_format::instructions::Axis;

use crate::MAX_RANK;
use crate::sizes::Sizes;

/// An [`Axis`] at its actual size.
#[derive(Clone, Copy)]
pub struct Loop {
    pub length: usize,
    pub strides: [isize; 2],
}

/// Nested loops over two operands, outermost first.
#[derive(Clone)]
pub struct Walk(heapless::Vec<Loop, { 2 * MAX_RANK }>);

impl Walk {
    pub fn new(axes: &[Axis], sizes: Sizes) -> Result<Self, Damaged> {
        let mut loops = heapless::Vec::new();
        for &Axis { length, strides: [first, second] } in axes {
            let strides = [sizes.signed(first)? as isize, sizes.signed(second)? as isize];
            loops.push(Loop { length: sizes.get(length)?, strides }).map_err(|_| Damaged)?;
        }
        Ok(Self(loops))
    }

    /// The number of positions.
    pub fn count(&self) -> Result<usize, Damaged> {
        self.0.iter().try_fold(1_usize, |count, axis| count.checked_mul(axis.length)).ok_or(Damaged)
    }

    /// Removes the innermost loop, for the caller to run.
    pub fn take_inner(&mut self) -> Loop {
        self.0.pop().unwrap_or(Loop { length: 1, strides: [1, 1] })
    }

    /// Removes the innermost loop if it is of this kind.
    pub fn take_inner_if(&mut self, is_wanted: impl Fn(&Loop) -> bool) -> Option<Loop> {
        self.0.last().is_some_and(is_wanted).then(|| self.take_inner())
    }

    /// Removes the innermost of the loops of this kind.
    pub fn take_where(&mut self, is_wanted: impl Fn(&Loop) -> bool) -> Option<Loop> {
        let index = self.0.iter().rposition(is_wanted)?;
        self.0.get_mut(index..)?.rotate_left(1);
        self.0.pop()
    }

    /// Removes the innermost loop, or the next if that is longer and the innermost is short.
    pub fn take_long(&mut self) -> Loop {
        if let [.., next, inner] = &mut self.0[..]
            && inner.length < next.length.min(8)
        {
            core::mem::swap(next, inner);
        }
        self.take_inner()
    }

    /// The offsets of both operands at each position, without end. They may have wrapped, so
    /// index with `get`.
    pub fn offsets(&self, start: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
        let (mut counters, mut next) = ([0; 2 * MAX_RANK], start);
        core::iter::repeat_with(move || {
            let current = next;
            for (axis, counter) in self.0.iter().zip(&mut counters).rev() {
                let carry = *counter + 1 >= axis.length;
                let steps = if carry { (*counter as isize).wrapping_neg() } else { 1 };
                *counter = counter.wrapping_add_signed(steps);
                for (offset, stride) in next.iter_mut().zip(axis.strides) {
                    *offset = offset.wrapping_add_signed(stride.wrapping_mul(steps));
                }
                if !carry {
                    break;
                }
            }
            current
        })
    }
}
