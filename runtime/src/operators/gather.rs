//! Lookups in a table.

use super::integer::Long;
use super::slices::{self, take, take_mut};
use super::{Context, Fault, Outcome, Output};
use crate::format::parameters::Gather;

/// An index that is not in its table. It travels in the second output, which keeps every
/// operator's result as small as a register.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct IndexError {
    pub index: Long,
    pub length: u32,
}

/// The size of the second output.
pub const INDEX_ERROR_BYTES: usize = size_of::<IndexError>();

pub fn gather(context: &Context, output: Output, miss: Output) -> Outcome {
    let record = context.parameters::<Gather>()?;
    let ([outer, length, bytes], count) =
        (context.sizes.around(&record.shape)?, context.sizes.get(record.count)?);
    let indices = context.input::<Long>(1, &[count])?;
    let entry = |index: Long| {
        let index = i64::from(index);
        let from_start = if index < 0 { index + length as i64 } else { index };
        usize::try_from(from_start).ok().filter(|&entry| entry < length)
    };
    if let Some(&index) = indices.iter().find(|&&index| entry(index).is_none()) {
        miss.shaped(&[1])?.fill(IndexError { index, length: length as u32 });
        return Err(Fault::OutOfRange);
    }

    let mut tables = context.input::<u8>(0, &[outer, length, bytes])?;
    let mut output = output.shaped::<u8>(&[outer, count, bytes])?;
    while !output.is_empty() {
        let table = take(&mut tables, length * bytes);
        for entry in indices.iter().filter_map(|&index| entry(index)) {
            slices::copy(slices::part(table, entry * bytes, bytes)?, take_mut(&mut output, bytes));
        }
    }
    Ok(())
}
