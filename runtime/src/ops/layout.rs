//! Instructions that move elements, or make them from sizes. `Copy` has a file of its own.

use qmote_format::Long;
use qmote_format::instructions::{Gather, GatherColumns, IndexError, Iota, Sizes, Store};
use qmote_kernels::Layout;

use super::slices::{self, take, take_mut};
use super::{Context, Damaged, Fault, IS_BOARD, Op, Outcome, Output, Run, copy};

impl Run for Store {
    fn run(op: Op<Self>, context: &Context, state: Output<u8>, _: Output) -> Outcome {
        let place = state.whole()?.get_mut(op.offset as usize..).ok_or(Damaged)?;
        slices::copy(context.input(op.x(), &[op.bytes as usize])?, place);
        Ok(())
    }
}

/// Each index, counted from the start of a table of this length, unless one is out of range.
#[inline(always)]
pub fn entries<'a>(
    indices: &'a [Long],
    length: usize,
    error: Output,
) -> Result<impl Iterator<Item = usize> + Clone + use<'a>, Fault> {
    let entry = move |index: Long| {
        let index = i64::from(index);
        let from_start = if index < 0 { index + length as i64 } else { index };
        usize::try_from(from_start).ok().filter(|&entry| entry < length)
    };
    if let Some(&index) = indices.iter().find(|&&index| entry(index).is_none()) {
        error.cast().shaped(&[1])?.fill(IndexError { index, length: length as u32 });
        return Err(Fault::OutOfRange);
    }
    Ok(indices.iter().filter_map(move |&index| entry(index)))
}

impl Run for Gather {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, error: Output) -> Outcome {
        let ([outer, length, bytes], count) =
            (context.sizes.split(&op.shape)?, context.sizes.get(op.count)?);
        let indices = context.input(op.indices(), &[count])?;
        let entries = entries(indices, length, error)?;

        let mut tables = context.input(op.table(), &[outer, length, bytes])?;
        let mut output = output.shaped(&[outer, count, bytes])?;
        while !output.is_empty() {
            let table = take(&mut tables, length * bytes);
            let mut results = take_mut(&mut output, count * bytes);
            match bytes {
                1 if !IS_BOARD => pick::<1>(table, indices, results),
                4 if !IS_BOARD => pick::<4>(table, indices, results),
                _ => {
                    for entry in entries.clone() {
                        let entry = slices::part(table, entry * bytes, bytes)?;
                        copy::short(entry, take_mut(&mut results, bytes));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Run for GatherColumns {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, error: Output) -> Outcome {
        let (count, bytes) = (context.sizes.get(op.count)?, op.bytes as usize);
        let entries = entries(context.input(op.indices(), &[count])?, op.columns as usize, error)?;
        let layout = Layout::from_code(op.layout).ok_or(Damaged)?;
        let (weights, width, group) =
            (context.whole(op.weights())?, layout.panel_columns(), layout.group_depth());
        for (column, row) in entries.zip(slices::rows_mut(output.shaped(&[count, bytes])?, bytes)) {
            let (first, lane) = (column & !(width - 1), column & (width - 1));
            let start = first.wrapping_mul(op.padded_bytes as usize).wrapping_add(lane * group);
            let groups = weights.get(start..).ok_or(Damaged)?.chunks(width * group);
            for (from, to) in groups.zip(row.chunks_mut(group)) {
                match (from.first_chunk::<4>(), <&mut [u8; 4]>::try_from(&mut *to)) {
                    (Some(word), Ok(to)) => *to = *word,
                    _ => slices::copy(from, to),
                }
            }
        }
        Ok(())
    }
}

/// Looks up single elements, by indices that are in range.
fn pick<const BYTES: usize>(table: &[u8], indices: &[Long], results: &mut [u8]) {
    let (table, results) = (table.as_chunks::<BYTES>().0, results.as_chunks_mut().0);
    for (result, &index) in results.iter_mut().zip(indices) {
        let index = i64::from(index) as isize;
        if let Some(&entry) = table.get((index + (index >> 31 & table.len() as isize)) as usize) {
            *result = entry;
        }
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
