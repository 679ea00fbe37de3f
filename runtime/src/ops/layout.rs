//! Instructions that move elements, or make them from sizes.

use qmote_format::instructions::{Copy, Gather, IndexError, Iota, Sizes, Store};
use qmote_format::{Long, Slot};

use super::slices::{self, take, take_mut};
use super::walk::{Loop, Walk};
use super::{Context, Damaged, Fault, Op, Outcome, Output, Run};

impl Run for Copy {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let walk = Walk::new(op.axes(), context.sizes)?;
        if walk.count()? == 0 {
            return Ok(());
        }
        let start = [context.sizes.get(op.offsets[0])?, context.sizes.get(op.offsets[1])?];
        match op.element_bytes {
            1 => strided::<1>(context, op.x(), output, walk, start),
            2 => strided::<2>(context, op.x(), output, walk, start),
            4 => strided::<4>(context, op.x(), output, walk, start),
            8 => strided::<8>(context, op.x(), output, walk, start),
            _ => Err(Damaged.into()),
        }
    }
}

fn strided<const BYTES: usize>(
    context: &Context,
    x: Slot<u8>,
    output: Output,
    mut walk: Walk,
    start: [usize; 2],
) -> Outcome {
    let source = context.whole(x)?.as_chunks::<BYTES>().0;
    let output = output.whole()?.as_chunks_mut::<BYTES>().0;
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

impl Run for Store {
    fn run(op: Op<Self>, context: &Context, state: Output<u8>, _: Output) -> Outcome {
        let place = state.whole()?.get_mut(op.offset as usize..).ok_or(Damaged)?;
        slices::copy(context.input(op.x(), &[op.bytes as usize])?, place);
        Ok(())
    }
}

impl Run for Gather {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, error: Output) -> Outcome {
        let ([outer, length, bytes], count) =
            (context.sizes.split(&op.shape)?, context.sizes.get(op.count)?);
        let indices = context.input(op.indices(), &[count])?;
        let entry = |index: Long| {
            let index = i64::from(index);
            let from_start = if index < 0 { index + length as i64 } else { index };
            usize::try_from(from_start).ok().filter(|&entry| entry < length)
        };
        if let Some(&index) = indices.iter().find(|&&index| entry(index).is_none()) {
            error.cast().shaped(&[1])?.fill(IndexError { index, length: length as u32 });
            return Err(Fault::OutOfRange);
        }

        let mut tables = context.input(op.table(), &[outer, length, bytes])?;
        let mut output = output.shaped(&[outer, count, bytes])?;
        while !output.is_empty() {
            let table = take(&mut tables, length * bytes);
            for entry in indices.iter().filter_map(|&index| entry(index)) {
                slices::copy(
                    slices::part(table, entry * bytes, bytes)?,
                    take_mut(&mut output, bytes),
                );
            }
        }
        Ok(())
    }
}

impl Run for Sizes {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        for (element, &size) in output.shaped(&[op.sizes().len()])?.iter_mut().zip(op.sizes()) {
            *element = i64::from(context.sizes.signed(size)?).into();
        }
        Ok(())
    }
}

impl Run for Iota {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        for (element, index) in
            output.shaped(&[context.sizes.get(op.length)?])?.iter_mut().zip(0_i64..)
        {
            *element = index.into();
        }
        Ok(())
    }
}
