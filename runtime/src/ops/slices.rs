//! Cuts and copies of slices that cannot panic, whatever lengths a damaged file gives.

use qmote_format::Damaged;

/// A block of this many bytes stays in the level 1 cache.
pub const BLOCK_BYTES: usize = 8192;

/// `length` values from `start` on.
pub fn part<T>(values: &[T], start: usize, length: usize) -> Result<&[T], Damaged> {
    values.get(start..).and_then(|rest| rest.get(..length)).ok_or(Damaged)
}

/// Copies as many values as both slices have.
pub fn copy<T: Copy>(source: &[T], values: &mut [T]) {
    let length = source.len().min(values.len());
    values[..length].copy_from_slice(&source[..length]);
}

/// Replaces each value by `function` of it and the other one.
#[inline(always)]
pub fn merge<T: Copy, U: Copy>(values: &mut [T], others: &[U], function: impl Fn(T, U) -> T) {
    // The libraries for aarch64 are built for size, which vectorizes only loops of a known length.
    const LANES: usize = 16;
    let length = values.len().min(others.len());
    let whole = if cfg!(target_arch = "aarch64") { length - length % LANES } else { 0 };
    let ((blocks, rest), others) =
        (values[..length].split_at_mut(whole), others[..length].split_at(whole));
    for (block, &others) in
        blocks.as_chunks_mut::<LANES>().0.iter_mut().zip(others.0.as_chunks::<LANES>().0)
    {
        block.iter_mut().zip(&others).for_each(|(value, &other)| *value = function(*value, other));
    }
    rest.iter_mut().zip(others.1).for_each(|(value, &other)| *value = function(*value, other));
}

/// Splits the first `length` values off; none if there are too few. Unlike an iterator over
/// chunks it costs nothing to set up, which shows where a small core runs a single row.
#[inline(always)]
pub fn take<'a, T>(values: &mut &'a [T], length: usize) -> &'a [T] {
    values.split_off(..length).unwrap_or_default()
}

/// [`take`] to write to.
#[inline(always)]
pub fn take_mut<'a, T>(values: &mut &'a mut [T], length: usize) -> &'a mut [T] {
    values.split_off_mut(..length).unwrap_or_default()
}

/// `values` in rows of `length`; none if that is 0.
pub fn rows<T>(values: &[T], length: usize) -> core::slice::ChunksExact<'_, T> {
    values.chunks_exact(length.max(1))
}

/// [`rows`] to write to.
pub fn rows_mut<T>(values: &mut [T], length: usize) -> core::slice::ChunksExactMut<'_, T> {
    values.chunks_exact_mut(length.max(1))
}

/// Each block of `values`, filled from `source` if there is one.
///
/// Kernels work in place. This lets them serve a separate input while it is still in cache.
pub fn filled<'a, T: Copy>(
    source: Option<&'a [T]>,
    values: &'a mut [T],
    block: usize,
) -> impl Iterator<Item = &'a mut [T]> {
    let mut sources = source.unwrap_or_default().chunks(block.max(1));
    let mut blocks = values.chunks_mut(block.max(1));
    core::iter::from_fn(move || {
        let values = blocks.next()?;
        if let Some(source) = sources.next() {
            copy(source, values);
        }
        Some(values)
    })
}
