//! Hands a kernel long runs of both sides of a pair, however the right one is broadcast.

use bytemuck::Pod;
use qmote_format::Slot;
use qmote_format::instructions::Axis;

use crate::ops::slices::{self, BLOCK_BYTES, rows_mut, take, take_mut};
use crate::ops::walk::{Loop, Walk};
use crate::ops::{Context, Damaged, IS_BOARD, Outcome, Output};

/// Short runs of the right side are laid out, one after the other, in so much of the stack.
const STAGE_BYTES: usize = if IS_BOARD { 128 } else { 4096 };
/// A kernel is fastest on a multiple of this many elements.
const WHOLE_VECTORS: usize = 64;

/// Changes a run of the left input, from the right values for it: as many, or one for all.
type Update<'a, T, R> = &'a dyn Fn(&mut [T], &[R]);

/// Calls `update` with each run of the left input, already in the output.
pub fn each_run<T: Pod, R: Pod>(
    context: &Context,
    axes: &[Axis],
    (left, right): (Slot<T>, Slot<R>),
    output: Output<T>,
    update: Update<T, R>,
) -> Outcome {
    let mut walk = Walk::new(axes, context.sizes)?;
    let length = walk.count()?;
    let (left, right) = (context.source(left, length)?, context.whole(right)?);
    let (output, inner) = (output.shaped(&[length])?, walk.take_inner());
    if length > 2 * inner.length && inner.length <= STAGE_BYTES / size_of::<R>() / 4 {
        return staged(walk, inner, (left.unwrap_or_default(), right), output, update);
    }
    let step = usize::from(inner.strides[1] != 0);
    let (mut lefts, block) =
        (left.map(|left| slices::rows(left, inner.length)), BLOCK_BYTES / size_of::<T>());
    for (run, [_, start]) in rows_mut(output, inner.length).zip(walk.offsets([0; 2])) {
        let left = lefts.as_mut().and_then(Iterator::next);
        for (index, values) in slices::filled(left, run, block).enumerate() {
            let start = start.wrapping_add(index * block * step);
            update(values, slices::part(right, start, (values.len() * step).max(1))?);
        }
    }
    Ok(())
}

/// Joins the runs of the two innermost loops. A row that repeats is laid out only once.
#[inline(never)]
fn staged<T: Pod, R: Pod>(
    mut walk: Walk,
    inner: Loop,
    (mut left, right): (&[T], &[R]),
    output: &mut [T],
    update: Update<T, R>,
) -> Outcome {
    let mut stage = [0_u64; STAGE_BYTES / 8];
    let stage: &mut [R] = bytemuck::cast_slice_mut(&mut stage);
    let (outer, length) = (walk.take_inner(), inner.length.max(1));
    let (most, unit) = (stage.len() / length, (WHOLE_VECTORS >> length.trailing_zeros().min(6)));
    let count = if most < unit { most } else { most & !(unit - 1) };
    let (stride, mut held) = (outer.strides[1] as usize, None);
    for (mut plane, [_, mut start]) in
        rows_mut(output, outer.length * length).zip(walk.offsets([0; 2]))
    {
        while !plane.is_empty() {
            let size = plane.len().min(count * length);
            let stage = stage.get_mut(..size).ok_or(Damaged)?;
            if stride != 0 || held.replace(start) != Some(start) {
                for row in rows_mut(stage, length) {
                    match inner.strides[1] {
                        0 => row.fill(*right.get(start).ok_or(Damaged)?),
                        _ => slices::copy(slices::part(right, start, length)?, row),
                    }
                    start = start.wrapping_add(stride);
                }
            }
            let values = take_mut(&mut plane, size);
            slices::copy(take(&mut left, size), values);
            update(values, stage);
        }
    }
    Ok(())
}

/// [`each_run`] with a function of two elements, where there is no kernel.
#[inline(always)]
pub fn each_pair<T: Pod, R: Pod>(
    context: &Context,
    axes: &[Axis],
    inputs: (Slot<T>, Slot<R>),
    output: Output<T>,
    function: impl Fn(T, R) -> T,
) -> Outcome {
    each_run(context, axes, inputs, output, &|left, right| match *right {
        [same] if !IS_BOARD => left.iter_mut().for_each(|left| *left = function(*left, same)),
        _ if !IS_BOARD => slices::merge(left, right, &function),
        _ => left
            .iter_mut()
            .zip(right.iter().cycle())
            .for_each(|(left, &it)| *left = function(*left, it)),
    })
}
