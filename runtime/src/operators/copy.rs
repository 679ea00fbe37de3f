//! Operators that only move elements.

use super::slices;
use super::walk::{Loop, Walk};
use super::{Context, Damaged, Outcome, Output};
use crate::format::parameters::{Axis, Copy, Store};

pub fn copy(context: &Context, output: Output, _: Output) -> Outcome {
    let (copy, axes) = context.parameters_and::<Copy, Axis>()?;
    let walk = Walk::new(axes, context.sizes)?;
    if walk.count()? == 0 {
        return Ok(());
    }
    let start = [context.sizes.get(copy.offsets[0])?, context.sizes.get(copy.offsets[1])?];
    match copy.element_bytes {
        1 => strided::<1>(context, output, walk, start),
        2 => strided::<2>(context, output, walk, start),
        4 => strided::<4>(context, output, walk, start),
        8 => strided::<8>(context, output, walk, start),
        _ => Err(Damaged.into()),
    }
}

fn strided<const BYTES: usize>(
    context: &Context,
    output: Output,
    mut walk: Walk,
    start: [usize; 2],
) -> Outcome {
    let source = context.whole::<u8>(0)?.as_chunks::<BYTES>().0;
    let output = output.whole::<u8>()?.as_chunks_mut::<BYTES>().0;
    if walk.count()? > output.len() {
        return Err(Damaged.into());
    }
    let Loop { length, strides: [stride, output_stride] } = walk.take_inner();
    for [from, to] in walk.offsets(start).take(walk.count()?) {
        let output = output.get_mut(to..).ok_or(Damaged)?;
        if (stride, output_stride) == (1, 1) {
            slices::copy(slices::part(source, from, length)?, output);
            continue;
        }
        let mut from = from;
        for element in output.iter_mut().step_by(output_stride.max(1) as usize).take(length) {
            *element = *source.get(from).ok_or(Damaged)?;
            from = from.wrapping_add_signed(stride);
        }
    }
    Ok(())
}

pub fn store(context: &Context, state: Output, _: Output) -> Outcome {
    let store = context.parameters::<Store>()?;
    let place = state.whole::<u8>()?.get_mut(store.offset as usize..).ok_or(Damaged)?;
    slices::copy(context.input(0, &[store.bytes as usize])?, place);
    Ok(())
}
