//! The index of an extreme.
//!
//! Values become keys, integers of which the largest wins. Compilers vectorize the search for that,
//! along a row or down several columns at once.

use bytemuck::Pod;
use qmote_format::instructions::{ArgMax, ArgMaxI8, ArgMaxI64, ArgMaxParams};
use qmote_format::{Long, Slot};
use qmote_kernels::Kernels;
use qmote_kernels::portable::ordered;

use super::reduce::each_matrix;
use super::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

/// Columns are searched this many at a time.
const BLOCK: usize = if IS_BOARD { 4 } else { 64 };

impl Run for ArgMax {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let flip = flip(&op.search)?;
        let key = move |value: f32| match value.is_nan() {
            true => i32::MAX,
            false => ordered((value + 0.0).to_bits() as i32) ^ i32::from(flip),
        };
        arg_max(context, &op.search, op.x(), output, key, |row, last| {
            let range = (!IS_BOARD && row.len() > BLOCK).then(|| context.kernels.range(row));
            match range.filter(|range| !range.has_nan()) {
                Some(range) => find(row, last, if flip == 0 { range.high } else { range.low }),
                None => in_row(row, last, key),
            }
        })
    }
}

impl Run for ArgMaxI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let flip = flip(&op.search)?;
        let key = move |value: Long| i64::from(value) ^ i64::from(flip);
        arg_max(context, &op.search, op.x(), output, key, |row, last| in_row(row, last, key))
    }
}

impl Run for ArgMaxI8 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let flip = flip(&op.search)?;
        let key = move |value: i8| value ^ flip;
        arg_max(context, &op.search, op.x(), output, key, |row, last| match row.len() {
            16..=256 if !IS_BOARD => in_bytes::<16>(row, last, flip),
            8..16 if !IS_BOARD => in_bytes::<8>(row, last, flip),
            257.. if !IS_BOARD => {
                // Every instruction set has a maximum of unsigned bytes.
                let flips = flip ^ i8::MIN;
                let top = row.iter().fold(0, |top, &value| u8::max(top, (value ^ flips) as u8));
                find(row, last, top as i8 ^ flips)
            }
            _ => in_row(row, last, key),
        })
    }
}

/// What inverts the keys of a search for the smallest.
fn flip(search: &ArgMaxParams) -> Result<i8, Damaged> {
    (search.largest <= 1 && search.last <= 1).then(|| search.largest as i8 - 1).ok_or(Damaged)
}

#[inline(always)]
fn arg_max<T: Pod, K: Ord + Copy + Default>(
    context: &Context,
    search: &ArgMaxParams,
    x: Slot<T>,
    output: Output<Long>,
    key: impl Fn(T) -> K + Copy,
    in_row: impl Fn(&[T], bool) -> usize,
) -> Outcome {
    let last = search.last == 1;
    each_matrix(context, &search.shape, x, output, |matrix, results| match results {
        [result] => *result = (in_row(matrix, last) as i64).into(),
        _ => in_columns(matrix, last, key, results),
    })
}

#[inline(always)]
fn in_row<T: Copy, K: Ord + Copy>(row: &[T], last: bool, key: impl Fn(T) -> K) -> usize {
    let Some(&first) = row.first() else { return 0 };
    let top = row.iter().fold(key(first), |top, &value| top.max(key(value)));
    // Indices are below 2^30, and the largest of these marks is the one that is wanted.
    let flip = i32::from(last) - 1;
    let mark = |(&value, index): (&T, i32)| if key(value) == top { index ^ flip } else { i32::MIN };
    (row.iter().zip(0..row.len() as i32).map(mark).fold(i32::MIN, i32::max) ^ flip) as usize
}

/// The first or the last index of a value that the row has. Whole blocks are skipped first.
#[inline(always)]
fn find<T: Copy + PartialEq>(row: &[T], last: bool, wanted: T) -> usize {
    let has_it = |block: &[T]| block.iter().fold(false, |found, &value| found | (value == wanted));
    let (mut blocks, is_it) = (row.chunks(BLOCK), |value: &T| *value == wanted);
    let start =
        BLOCK * if last { blocks.rposition(has_it) } else { blocks.position(has_it) }.unwrap_or(0);
    let mut block = row.get(start..row.len().min(start + BLOCK)).unwrap_or_default().iter();
    start + if last { block.rposition(is_it) } else { block.position(is_it) }.unwrap_or(0)
}

/// For `WIDTH` to 256 bytes. A key has the index in its low byte, so one pass finds both.
#[inline(always)]
fn in_bytes<const WIDTH: usize>(row: &[i8], last: bool, flip: i8) -> usize {
    let (order, mut top) = (if last { 0 } else { 0xff }, [i16::MIN; WIDTH]);
    let flips = i16::from(flip) << 8 | order;
    let mut merge = |start: usize, values: &[i8; WIDTH]| {
        for ((top, &value), index) in top.iter_mut().zip(values).zip(0..WIDTH as i16) {
            *top = (*top).max((i16::from(value) << 8 | (start as i16 + index)) ^ flips);
        }
    };
    let chunks = row.as_chunks().0.iter().enumerate();
    chunks.for_each(|(index, values)| merge(index * WIDTH, values));
    row.last_chunk().into_iter().for_each(|values| merge(row.len() - WIDTH, values));
    usize::from((top.into_iter().fold(i16::MIN, i16::max) ^ order) as u8)
}

#[inline(always)]
fn in_columns<T: Copy, K: Ord + Copy + Default>(
    matrix: &[T],
    last: bool,
    key: impl Fn(T) -> K,
    results: &mut [Long],
) {
    let inner = results.len().max(1);
    for (block, results) in results.chunks_mut(BLOCK).enumerate() {
        let (mut tops, mut indices) = ([K::default(); BLOCK], [0; BLOCK]);
        let rows = matrix.get(block * BLOCK..).unwrap_or_default().chunks(inner);
        for (row, index) in rows.zip(0..u32::MAX) {
            for ((top, found), &value) in tops.iter_mut().zip(&mut indices).zip(row) {
                let key = key(value);
                let wins = (index == 0) | (key > *top) | (last & (key == *top));
                (*top, *found) = if wins { (key, index) } else { (*top, *found) };
            }
        }
        results.iter_mut().zip(indices).for_each(|(result, it)| *result = i64::from(it).into());
    }
}
