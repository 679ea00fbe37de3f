//! A mixed-radix FFT, written once for floats, for vectors of floats and for fixed point.
//!
//! It decimates in time, in Stockham's order: each stage reads one buffer and writes the other, so
//! nothing is sorted. The stages and their roundings are those that TFLite Micro has from KISS FFT.
//! In fixed point each stage divides by its radix, so a transform is divided by its length.

mod butterflies;
mod real;
mod sample;

use core::mem::swap;

use self::sample::Complex;
pub use self::sample::{Rows, Sample};

/// `[cos, sin]` of an angle, as a float or as a fraction of the largest integer.
pub type Twiddle<T> = [<T as Sample>::Scalar; 2];

/// The radix of each stage, in the order in which they run: the odd primes from the largest down,
/// perhaps a 2, and then the fours.
pub fn radices(points: usize) -> impl Iterator<Item = usize> {
    let mut left = Some(points).filter(|&points| points > 0);
    core::iter::from_fn(move || {
        let radix = first_radix(left?);
        left = Some(left? / radix).filter(|&left| left > 1);
        Some(radix)
    })
}

fn first_radix(points: usize) -> usize {
    let (mut largest, mut divisor) = (points >> points.trailing_zeros(), 3);
    while divisor <= largest / divisor {
        match largest % divisor {
            0 => largest /= divisor,
            _ => divisor += 2,
        }
    }
    match (largest, points.trailing_zeros()) {
        (1, twos @ 1..) if twos % 2 == 0 => 4,
        (1, 1..) => 2,
        _ => largest,
    }
}

/// A transform of some complex points, or of twice as many real ones.
pub struct Fft<'a, T: Sample> {
    /// For each `k` below the number of points `n`, that of `-2πk/n`. An inverse negates the angle.
    /// With other values, results are unspecified.
    pub twiddles: &'a [Twiddle<T>],
    /// For a real signal: for each `k` from 1 to `n/2`, that of `-π(k/n + 1/2)`, likewise.
    pub real: Option<&'a [Twiddle<T>]>,
    /// Whether it goes from a spectrum to a signal.
    pub is_inverse: bool,
}

impl<T: Sample> Fft<'_, T> {
    /// Whether [`run`](Self::run) leaves its result in the second buffer.
    pub fn ends_in_spare(&self) -> bool {
        radices(self.twiddles.len()).count() % 2 == 1
    }

    /// Transforms the first buffer. Each has room for a point more than there are twiddles, since a
    /// real signal has that many bins.
    #[inline(always)]
    pub fn run(&self, [values, spare]: [&mut [[T; 2]]; 2]) {
        let (mut from, mut to) = (Complex::wrap(values), Complex::wrap(spare));
        let points = self.twiddles.len();
        if points == 0 || from.len().min(to.len()) <= points {
            return;
        }
        if let Some(twiddles) = self.real.filter(|_| self.is_inverse) {
            real::join(twiddles, &mut from[..=points]);
        }
        let mut done = 1;
        for radix in radices(points) {
            let stage = butterflies::Stage {
                twiddles: self.twiddles,
                is_inverse: self.is_inverse,
                radix,
                done,
            };
            stage.run(&mut from[..points], &mut to[..points]);
            swap(&mut from, &mut to);
            done *= radix;
        }
        if let Some(twiddles) = self.real.filter(|_| !self.is_inverse) {
            real::separate(twiddles, &mut from[..=points]);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn odd_radices_come_first_and_fours_last() {
        let cases: [(usize, &[usize]); 6] = [
            (0, &[]),
            (1, &[1]),
            (128, &[2, 4, 4, 4]),
            (200, &[5, 5, 2, 4]),
            (63, &[7, 3, 3]),
            (401, &[401]),
        ];
        for (points, radices) in cases {
            assert!(super::radices(points).eq(radices.iter().copied()), "{points}");
        }
    }
}
