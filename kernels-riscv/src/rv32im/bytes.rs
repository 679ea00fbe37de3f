//! Loops over bytes. They take four at a time, since a build for size unrolls no loop.

use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::portable;

/// Calls `each` with the items of both slices, as far as both reach.
#[inline(always)]
fn by_fours<T>(results: &mut [T], inputs: &[i8], each: impl Fn(&mut T, i8)) -> usize {
    let done = results.len().min(inputs.len()) & !3;
    let fours = results.as_chunks_mut().0.iter_mut().zip(inputs.as_chunks().0);
    for ([a, b, c, d], &[w, x, y, z]) in fours {
        each(a, w);
        each(b, x);
        each(c, y);
        each(d, z);
    }
    done
}

/// See [`portable::accumulate_i8`].
#[inline(never)]
pub fn accumulate(acc: &mut [i32], inputs: &[i8]) {
    let done = by_fours(acc, inputs, |sum, input| *sum = sum.wrapping_add(input.into()));
    let rest = inputs.get(done..).unwrap_or_default();
    portable::accumulate_i8(acc.get_mut(done..).unwrap_or_default(), rest);
}

/// See [`portable::max_i8`].
#[inline(never)]
pub fn raise(largest: &mut [i8], inputs: &[i8]) {
    let done = by_fours(largest, inputs, |largest, input| {
        if input > *largest {
            *largest = input;
        }
    });
    let rest = inputs.get(done..).unwrap_or_default();
    portable::max_i8(largest.get_mut(done..).unwrap_or_default(), rest);
}

/// See [`Kernels::look_up`](qmote_kernels::Kernels::look_up).
#[inline(never)]
pub fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    let (fours, rest) = bytes.as_chunks_mut();
    let entry = |byte: u8| table[usize::from(byte)];
    for [a, b, c, d] in fours {
        (*a, *b, *c, *d) = (entry(*a), entry(*b), entry(*c), entry(*d));
    }
    rest.iter_mut().for_each(|byte| *byte = entry(*byte));
}

/// See [`QPieces::copy`](qmote_kernels::board::QPieces::copy), also for what makes it safe.
#[inline(never)]
pub unsafe fn copy(lines: Lines) {
    let Lines { source, target, strides, length, .. } = lines;
    let misalignment = source.addr() | target.addr() | strides[0] | strides[1];
    // SAFETY: words are copied only where every line is made of whole, aligned ones.
    unsafe {
        match (misalignment % 4, length % 16) {
            (0, 0) => copy_in::<u32, 4>(lines),
            (0, 4 | 8 | 12) => copy_in::<u32, 1>(lines),
            // The pixels of a colour image, most often three of them.
            _ if length == 9 => copy_in::<u8, 9>(lines),
            _ if length % 3 == 0 => copy_in::<u8, 3>(lines),
            _ => copy_in::<u8, 1>(lines),
        }
    }
}

/// Copies `N` of `T` at a time. The stores are volatile, or the loop would become a call.
#[inline(always)]
unsafe fn copy_in<T, const N: usize>(lines: Lines) {
    let Lines { mut source, mut target, strides, length, count } = lines;
    for _ in 0..count {
        let (mut from, mut to) = (source.cast::<T>(), target.cast::<T>());
        // SAFETY: the line is valid at both ends, and is a whole number of turns, aligned.
        unsafe {
            let end = from.byte_add(length);
            loop {
                macro_rules! copy {
                    ($($at:literal)*) => { $(if $at < N { to.add($at).write_volatile(from.add($at).read()) })* };
                }
                copy!(0 1 2 3 4 5 6 7 8);
                (from, to) = (from.add(N), to.add(N));
                if from == end {
                    break;
                }
            }
        }
        (source, target) = (source.wrapping_add(strides[0]), target.wrapping_add(strides[1]));
    }
}
