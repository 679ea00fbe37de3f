//! The extremes of each row. A heap holds the best so far, with the worst of them on top, and a
//! block of values that cannot beat that is passed over in one vector comparison.

use bytemuck::Pod;
use qmote_format::instructions::{Rows, TopK, TopKI64};
use qmote_format::{Long, Size, Slot};
use qmote_kernels::portable::ordered;

use super::heap::Heap;
use crate::ops::slices::{rows, rows_mut};
use crate::ops::{Context, Op, Outcome, Output, Run};

const BLOCK: usize = 16;

impl Run for TopK {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let flip = i32::from(op.largest != 0) - 1;
        top(context, (op.shape, op.count), op.x(), output, |value: f32| {
            flip ^ if value.is_nan() { i32::MAX } else { ordered((value + 0.0).to_bits() as i32) }
        })
    }
}

impl Run for TopKI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let flip = i64::from(op.largest != 0) - 1;
        top(context, (op.shape, op.count), op.x(), output, |value| i64::from(value) ^ flip)
    }
}

fn top<T: Pod, K: Ord + Copy>(
    context: &Context,
    (shape, count): (Rows, Size),
    x: Slot<T>,
    output: Output<Long>,
    key: impl Fn(T) -> K,
) -> Outcome {
    let (lines, length) = (context.sizes.get(shape.rows)?, context.sizes.get(shape.columns)?);
    let (values, count) = (context.input(x, &[lines, length])?, context.sizes.get(count)?);
    for (row, indices) in rows(values, length).zip(rows_mut(output.shaped(&[lines, count])?, count))
    {
        let key_at = |index: Long| row.get(i64::from(index) as usize).map(|&value| key(value));
        let rank = |&index: &Long| (key_at(index), -i64::from(index));
        let mut best = Heap::new(indices, |a, b| rank(a) > rank(b));
        (0..count as i64).for_each(|index| best.push(index.into()));
        let mut worst = best.top().and_then(key_at);
        let blocks = row.get(count..).unwrap_or_default().chunks(BLOCK);
        for (block, start) in blocks.zip((count as i64..).step_by(BLOCK)) {
            if worst
                .is_some_and(|it| block.iter().fold(false, |any, &value| any | (key(value) > it)))
            {
                for (&value, index) in block.iter().zip(start..) {
                    if Some(key(value)) > worst {
                        best.replace_top(index.into());
                        worst = best.top().and_then(key_at);
                    }
                }
            }
        }
        while best.pop().is_some() {}
    }
    Ok(())
}
