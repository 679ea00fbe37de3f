//! The choice between two tensors by a condition.

use super::slices;
use super::walk::{Loop, Walk};
use super::{Context, Damaged, Outcome, Output};
use crate::format::parameters::{Axis, Select};

pub fn select(context: &Context, output: Output, _: Output) -> Outcome {
    let (record, axes) = context.parameters_and::<Select, Axis>()?;
    let walk = Walk::new(axes, context.sizes)?;
    match record.element_bytes {
        1 => overwrite::<[u8; 1]>(context, output, walk),
        2 => overwrite::<[u8; 2]>(context, output, walk),
        4 => overwrite::<[u8; 4]>(context, output, walk),
        8 => overwrite::<[u8; 8]>(context, output, walk),
        _ => Err(Damaged.into()),
    }
}

fn overwrite<T: bytemuck::Pod>(context: &Context, output: Output, mut walk: Walk) -> Outcome {
    let count = walk.count()?;
    let (conditions, chosen) = (context.whole::<u8>(1)?, context.whole::<T>(2)?);
    let Loop { length, strides } = walk.take_inner();
    let runs = slices::filled(context.source::<T>(count)?, output.shaped(&[count])?, length);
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
