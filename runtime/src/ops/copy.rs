//! The strided copy: a transposition where it is one, and else runs of bytes.

use bytemuck::Pod;
use qmote_format::instructions::Copy;
use qmote_kernels::{Kernels, Matrix, MatrixMut};

use super::walk::{Loop, Walk};
use super::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run, slices};

/// Runs `$body` with the widest move of which two cover `$bytes`, or else with 0. A call of
/// `memcpy` would take longer than those.
macro_rules! by_width {
    ($bytes:expr, $width:ident => $body:expr) => {
        by_width!($bytes, $width => $body, 1: 1, 2: 2..4, 4: 4..=8, 8: 9..=16, 16: 17..=32, 32: 33..=64)
    };
    ($bytes:expr, $width:ident => $body:expr, $($size:literal: $range:pat),*) => {
        match $bytes {
            $($range if $size <= 4 || !IS_BOARD => {
                const $width: usize = $size;
                $body
            })*
            _ => {
                const $width: usize = 0;
                $body
            }
        }
    };
}

/// Copies a slice to one as long, whose length `by_width!` gives `WIDTH` for.
#[inline(always)]
fn by_moves<const WIDTH: usize>(from: &[u8], to: &mut [u8]) {
    if WIDTH == 0 {
        return slices::copy(from, to);
    }
    if let (Some(from), Some(to)) = (from.first_chunk::<WIDTH>(), to.first_chunk_mut()) {
        *to = *from;
    }
    if let (Some(from), Some(to), 2..) = (from.last_chunk::<WIDTH>(), to.last_chunk_mut(), WIDTH) {
        *to = *from;
    }
}

/// Copies a slice that is often short to one as long.
#[inline(always)]
pub fn short(from: &[u8], to: &mut [u8]) {
    by_width!(from.len(), WIDTH => by_moves::<WIDTH>(from, to))
}

impl Run for Copy {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let (mut walk, size) = (Walk::new(op.axes(), context.sizes)?, op.element_bytes as usize);
        let count = walk.count()?;
        if count == 0 {
            return Ok(());
        }
        let start = [context.sizes.get(op.offsets[0])?, context.sizes.get(op.offsets[1])?];
        let (source, output) = (context.whole(op.x())?, output.whole()?);
        if !matches!(size, 1 | 2 | 4 | 8) || count > output.len() >> size.ilog2() {
            return Err(Damaged.into());
        }
        let is_done = match size {
            1 if !IS_BOARD => typed::<u8>(context, walk.clone(), start, source, output),
            4 if !IS_BOARD => typed::<u32>(context, walk.clone(), start, source, output),
            _ => None,
        };
        if is_done.is_some() {
            return Ok(());
        }

        let bytes =
            size * walk.take_inner_if(|inner| inner.strides == [1, 1]).map_or(1, |it| it.length);
        let Loop { length, strides } = walk.take_long();
        let strides = strides.map(|stride| (stride as usize).wrapping_mul(size));
        for start in walk.offsets(start).take(walk.count()?) {
            let start = start.map(|offset| offset.wrapping_mul(size));
            by_width!(bytes, WIDTH => runs::<WIDTH>(source, output, [start, strides], [length, bytes]))?;
        }
        Ok(())
    }
}

/// Copies `count` runs of `bytes` each.
#[inline(always)]
fn runs<const WIDTH: usize>(
    source: &[u8],
    output: &mut [u8],
    [[mut from, mut to], strides]: [[usize; 2]; 2],
    [count, bytes]: [usize; 2],
) -> Result<(), Damaged> {
    // A board is slow enough to feel a second move, and checks in bytes.
    if IS_BOARD && bytes == WIDTH && WIDTH > 0 && (from | to | strides[0] | strides[1]) % WIDTH == 0
    {
        return elements::<WIDTH>(source, output, [[from, to], strides], count);
    }
    let [last_from, last_to] = [source.len(), output.len()].map(|it| it.checked_sub(bytes));
    let (last_from, last_to) = last_from.zip(last_to).ok_or(Damaged)?;
    for _ in 0..count {
        if from > last_from || to > last_to {
            return Err(Damaged);
        }
        let target = output.get_mut(to..to + bytes).ok_or(Damaged)?;
        by_moves::<WIDTH>(source.get(from..from + bytes).ok_or(Damaged)?, target);
        (from, to) = (from.wrapping_add(strides[0]), to.wrapping_add(strides[1]));
    }
    Ok(())
}

/// Copies `count` elements of `WIDTH` bytes, whose places are multiples of that.
#[inline(never)]
fn elements<const WIDTH: usize>(
    source: &[u8],
    output: &mut [u8],
    [start, strides]: [[usize; 2]; 2],
    count: usize,
) -> Result<(), Damaged> {
    let index = |bytes: usize| (bytes as isize >> WIDTH.trailing_zeros()) as usize;
    let (mut from, mut to) = (index(start[0]), index(start[1]));
    let (source, output) = (source.as_chunks::<WIDTH>().0, output.as_chunks_mut().0);
    for _ in 0..count {
        *output.get_mut(to).ok_or(Damaged)? = *source.get(from).ok_or(Damaged)?;
        (from, to) = (from.wrapping_add(index(strides[0])), to.wrapping_add(index(strides[1])));
    }
    Ok(())
}

/// Makes a copy whose innermost loop writes in order, and repeats one element or runs down the
/// columns of a matrix. `None` if the copy is not of that kind, or does not fit.
fn typed<T: Pod>(
    context: &Context,
    mut walk: Walk,
    start: [usize; 2],
    source: &[u8],
    output: &mut [u8],
) -> Option<()> {
    let source: &[T] = bytemuck::try_cast_slice(source).ok()?;
    let output: &mut [T] = bytemuck::try_cast_slice_mut(output).ok()?;
    if let Some(inner) = walk.take_inner_if(|inner| inner.strides == [0, 1]) {
        let Loop { length, strides } = walk.take_long();
        for [mut from, mut to] in walk.offsets(start).take(walk.count().ok()?) {
            if (inner.length, strides) == (2, [1, 2]) {
                let pairs = output.get_mut(to..)?.as_chunks_mut().0.get_mut(..length)?.iter_mut();
                pairs
                    .zip(source.get(from..)?.get(..length)?)
                    .for_each(|(pair, &it)| *pair = [it; 2]);
                continue;
            }
            for _ in 0..length {
                output.get_mut(to..)?.get_mut(..inner.length)?.fill(*source.get(from)?);
                (from, to) =
                    (from.wrapping_add_signed(strides[0]), to.wrapping_add_signed(strides[1]));
            }
        }
        return Some(());
    }
    let down = walk.take_inner_if(|inner| inner.strides[0] > 1 && inner.strides[1] == 1)?;
    let across = walk.take_where(|it| it.strides[0] == 1 && it.strides[1] > 0);
    let across = across.unwrap_or(Loop { length: 1, strides: [1, down.length as isize] });
    // A small matrix is not worth a call.
    (down.length * across.length >= 16).then_some(())?;
    for [from, to] in walk.offsets(start).take(walk.count().ok()?) {
        let (rows, columns) = (down.length, across.length);
        context.kernels.transpose(
            Matrix::new(source.get(from..)?, rows, columns, down.strides[0] as usize)?,
            MatrixMut::new(output.get_mut(to..)?, columns, rows, across.strides[1] as usize)?,
        );
    }
    Some(())
}
