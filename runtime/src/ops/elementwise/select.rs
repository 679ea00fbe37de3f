//! The choice between two tensors by a condition.

use qmote_format::instructions::Select;

use crate::ops::walk::{Loop, Walk};
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run, slices};

impl Run for Select {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let walk = Walk::new(op.axes(), context.sizes)?;
        match op.element_bytes {
            1 => overwrite::<[u8; 1]>(op, context, output.cast(), walk),
            2 => overwrite::<[u8; 2]>(op, context, output.cast(), walk),
            4 => overwrite::<[u8; 4]>(op, context, output.cast(), walk),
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
        for element in run {
            if *conditions.get(offsets[0]).ok_or(Damaged)? != 0 {
                *element = *chosen.get(offsets[1]).ok_or(Damaged)?;
            }
            offsets = [0, 1].map(|side| offsets[side].wrapping_add_signed(strides[side]));
        }
    }
    Ok(())
}
