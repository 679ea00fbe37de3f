//! One stage, which merges each `radix` transforms into one.
//!
//! With `count` transforms left after it, bin `k` of part `q` of transform `j` is read at
//! `(k·radix + q)·count + j`, and bin `k + r·done` of the whole is written at `(k + r·done)·count + j`.

use bytemuck::Zeroable;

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
            // Most stages have this radix, so it alone gets a loop of its own.
            4 => self.each(
                4,
                from,
                to,
                #[inline(always)]
                |[a, b, c, d, _]| [*a, *b, *c, *d] = four([*a, *b, *c, *d], self.is_inverse),
            ),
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

#[inline(always)]
fn four<T: Sample>([a, b, c, d]: [Complex<T>; 4], is_inverse: bool) -> [Complex<T>; 4] {
    let (even, odd) = (a + c, b + d);
    let [second, fourth] = (a - c).plus_and_minus_i(if is_inverse { b - d } else { d - b });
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
