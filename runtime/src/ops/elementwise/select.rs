//! The choice between two tensors by a condition.

use qmote_format::instructions::Select;

use crate::ops::walk::{Loop, Walk};
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run, slices};

impl Run for Select {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let walk = Walk::new(op.axes(), context.sizes)?;
        match op.element_bytes {
            1 => overwrite::<u8>(op, context, output.cast(), walk),
            2 => overwrite::<u16>(op, context, output.cast(), walk),
            4 => overwrite::<u32>(op, context, output.cast(), walk),
            8 => overwrite::<[u8; 8]>(op, context, output.cast(), walk),
            _ => Err(Damaged.into()),
        }
    }
}

fn overwrite<T: bytemuck::Pod>(
    op: Op<Select>,
    context: &Context,
    output: Output<T>,
    mut walk: Walk,
) -> Outcome {
    let count = walk.count()?;
    let (conditions, chosen) =
        (context.whole(op.condition())?, context.whole::<T>(op.chosen().cast())?);
    let Loop { length, strides } = walk.take_inner();
    let runs = slices::filled(
        context.source(op.otherwise().cast(), count)?,
        output.shaped(&[count])?,
        length,
    );
    for (run, mut offsets) in runs.zip(walk.offsets([0; 2])) {
        if !IS_BOARD && let [1, step @ (0 | 1)] = strides {
            let conditions = slices::part(conditions, offsets[0], length)?;
            match slices::part(chosen, offsets[1], if step == 0 { 1 } else { length })? {
                [same] => choose(run, conditions, core::iter::repeat(same)),
                each => choose(run, conditions, each.iter()),
            }
            continue;
        }
        if !IS_BOARD && let [0, step @ (0 | 1)] = strides {
            match (conditions.get(offsets[0]).ok_or(Damaged)?, step) {
                (0, _) => {}
                (_, 0) => run.fill(*chosen.get(offsets[1]).ok_or(Damaged)?),
                _ => slices::copy(slices::part(chosen, offsets[1], length)?, run),
            }
            continue;
        }
        for element in run {
            if *conditions.get(offsets[0]).ok_or(Damaged)? != 0 {
                *element = *chosen.get(offsets[1]).ok_or(Damaged)?;
            }
            offsets = [0, 1].map(|side| offsets[side].wrapping_add_signed(strides[side]));
        }
    }
    Ok(())
}

/// Without a branch, so that it vectorizes.
#[inline(always)]
fn choose<'a, T: bytemuck::Pod>(
    run: &mut [T],
    conditions: &[u8],
    chosen: impl Iterator<Item = &'a T>,
) {
    for ((element, &condition), &chosen) in run.iter_mut().zip(conditions).zip(chosen) {
        *element = core::hint::select_unpredictable(condition != 0, chosen, *element);
    }
}
