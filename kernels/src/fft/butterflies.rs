//! One stage, which merges each `radix` transforms into one.
//!
//! With `count` transforms left after it, bin `k` of part `q` of transform `j` is read at
//! `(k·radix + q)·count + j`, and bin `k + r·done` of the whole is written at `(k + r·done)·count + j`.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::{Complex, Sample, Twiddle};

pub struct Stage<'a, T: Sample> {
    pub twiddles: &'a [Twiddle<T>],
    pub is_inverse: bool,
    pub radix: usize,
    /// The length of the transforms that it takes.
    pub done: usize,
}

impl<T: Sample> Stage<'_, T> {
    /// Both buffers have a point for each twiddle.
    #[inline(always)]
    pub fn run(&self, from: &mut [Complex<T>], to: &mut [Complex<T>]) {
        match self.radix {
            4 => {
                let count = from.len() / 4 / self.done;
                T::fours(self.twiddles, count, cast_slice(from), cast_slice_mut(to));
                if self.is_inverse {
                    let (bins, (low, high)) = (to.len() / 4, to.split_at_mut(from.len() / 2));
                    low[bins..].swap_with_slice(&mut high[bins..]);
                }
            }
            radix @ (2 | 3 | 5) => {
                let root = from.len() / radix;
                let roots = [self.twiddles[root], self.twiddles[2 * root % from.len()]];
                self.each(
                    radix,
                    from,
                    to,
                    #[inline(always)]
                    |parts| match (radix, parts) {
                        (2, [a, b, ..]) => [*a, *b] = [*a + *b, *a - *b],
                        (3, [a, b, c, ..]) => [*a, *b, *c] = three([*a, *b, *c], roots[0][1]),
                        (_, parts) => *parts = five(*parts, roots),
                    },
                );
            }
            _ => self.any(from, to),
        }
    }

    /// Gives `butterfly` the parts of each bin, shrunk and rotated.
    #[inline(always)]
    fn each(
        &self,
        radix: usize,
        from: &[Complex<T>],
        to: &mut [Complex<T>],
        butterfly: impl Fn(&mut [Complex<T>; 5]),
    ) {
        let (bins, count) = (from.len() / radix, from.len() / radix / self.done);
        let mut parts = [Complex::zeroed(); 5];
        for start in (0..self.done).map(|bin| bin * count) {
            for transform in 0..count {
                for (index, part) in parts.iter_mut().enumerate().take(radix) {
                    *part = from[start * radix + index * count + transform].shrunk(radix);
                    if index > 0 {
                        *part = part.rotated(self.twiddles[index * start]);
                    }
                }
                butterfly(&mut parts);
                for (index, &part) in parts.iter().enumerate().take(radix) {
                    to[index * bins + start + transform] = part;
                }
            }
        }
    }

    /// Any other radix, as a plain sum for each bin.
    #[inline(always)]
    fn any(&self, from: &mut [Complex<T>], to: &mut [Complex<T>]) {
        let (points, count) = (from.len(), from.len() / self.radix / self.done);
        for part in from.iter_mut() {
            *part = part.shrunk(self.radix);
        }
        for (bin, results) in to.chunks_exact_mut(count).enumerate() {
            let parts = &from[bin % self.done * self.radix * count..];
            for (transform, result) in results.iter_mut().enumerate() {
                let (mut sum, mut angle) = (parts[transform], 0);
                for index in 1..self.radix {
                    angle += bin * count;
                    angle -= if angle >= points { points } else { 0 };
                    sum = sum + parts[index * count + transform].rotated(self.twiddles[angle]);
                }
                *result = sum;
            }
        }
    }
}

#[inline(always)]
fn three<T: Sample>([a, b, c]: [Complex<T>; 3], sin: T::Scalar) -> [Complex<T>; 3] {
    let (sum @ Complex([re, im]), zero) = (b + c, T::zeroed());
    let middle = a - Complex([re.half_sum(zero), im.half_sum(zero)]);
    let [second, third] = middle.plus_and_minus_i((b - c).times(sin));
    [a + sum, second, third]
}

/// See [`Sample::fours`]. Compilers vectorize its inner loops.
#[inline(always)]
pub fn fours<T: Sample>(
    twiddles: &[Twiddle<T>],
    count: usize,
    from: &[Complex<T>],
    to: &mut [Complex<T>],
) {
    let bins = from.len() / 4;
    let (low, high) = to.split_at_mut(2 * bins);
    let ((first, second), (third, fourth)) = (low.split_at_mut(bins), high.split_at_mut(bins));
    let twiddles = |start: usize| [twiddles[start], twiddles[2 * start], twiddles[3 * start]];
    if count == 1 {
        for (at, &parts) in (0..bins).zip(from.as_chunks().0) {
            [first[at], second[at], third[at], fourth[at]] = four(parts, twiddles(at));
        }
        return;
    }
    for start in (0..bins / count).map(|bin| bin * count) {
        let (part, twiddles) =
            (|index| &from[4 * start + index * count..][..count], twiddles(start));
        let (a, b, c, d) = (part(0), part(1), part(2), part(3));
        let (first, second) = (&mut first[start..][..count], &mut second[start..][..count]);
        let (third, fourth) = (&mut third[start..][..count], &mut fourth[start..][..count]);
        for at in 0..count {
            [first[at], second[at], third[at], fourth[at]] =
                four([a[at], b[at], c[at], d[at]], twiddles);
        }
    }
}

/// It shrinks and rotates the parts too.
#[inline(always)]
fn four<T: Sample>([a, b, c, d]: [Complex<T>; 4], by: [Twiddle<T>; 3]) -> [Complex<T>; 4] {
    let (a, b) = (a.shrunk(4), b.shrunk(4).rotated(by[0]));
    let (c, d) = (c.shrunk(4).rotated(by[1]), d.shrunk(4).rotated(by[2]));
    let ((even, odd), [second, fourth]) = ((a + c, b + d), (a - c).plus_and_minus_i(d - b));
    [even + odd, second, even - odd, fourth]
}

/// The twiddles are those of a fifth of a turn, and of two.
#[inline(always)]
fn five<T: Sample>(
    [a, b, c, d, e]: [Complex<T>; 5],
    [[cos, sin], [cos2, sin2]]: [Twiddle<T>; 2],
) -> [Complex<T>; 5] {
    let (outer, inner, across, within) = (b + e, c + d, b - e, c - d);
    let [second, fifth] = (a + outer.times(cos) + inner.times(cos2))
        .plus_and_minus_i(across.times(sin) + within.times(sin2));
    let [third, fourth] = (a + outer.times(cos2) + inner.times(cos))
        .plus_and_minus_i(across.times(sin2) - within.times(sin));
    [a + (outer + inner), second, third, fourth, fifth]
}
