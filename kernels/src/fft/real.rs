//! A real signal of `2n` values is transformed as `n` complex ones. These convert between that
//! transform and the signal's `n + 1` bins, in place.

use super::{Complex, Sample, Twiddle};

/// Gives `merge` the even and the odd half of each bin and of its mirror image.
#[inline(always)]
fn in_pairs<T: Sample>(
    twiddles: &[Twiddle<T>],
    bins: &mut [Complex<T>],
    merge: impl Fn(Complex<T>, Complex<T>) -> [Complex<T>; 2],
) {
    let last = bins.len() - 1;
    for (low, &twiddle) in (1..last / 2 + 1).zip(twiddles) {
        let (own, mirrored) = (bins[low].shrunk(2), bins[last - low].conjugate().shrunk(2));
        [bins[low], bins[last - low]] = merge(own + mirrored, (own - mirrored).rotated(twiddle));
    }
}

/// From the transform to the bins.
#[inline(always)]
pub fn separate<T: Sample>(twiddles: &[Twiddle<T>], bins: &mut [Complex<T>]) {
    let Complex([even, odd]) = bins[0].shrunk(2);
    bins[0] = Complex([even.plus(odd), T::zeroed()]);
    bins[bins.len() - 1] = Complex([even.minus(odd), T::zeroed()]);
    in_pairs(
        twiddles,
        bins,
        #[inline(always)]
        |even, odd| {
            let [own, mirrored] = T::halves(even.0, odd.0);
            [Complex(own), Complex(mirrored)]
        },
    );
}

/// From the bins to the transform. The first and the last bin count as real.
#[inline(always)]
pub fn join<T: Sample>(twiddles: &[Twiddle<T>], bins: &mut [Complex<T>]) {
    let (first, last) = (bins[0].0[0], bins[bins.len() - 1].0[0]);
    bins[0] = Complex([first.plus(last), first.minus(last)]).shrunk(2);
    in_pairs(
        twiddles,
        bins,
        #[inline(always)]
        |even, odd| [even + odd, (even - odd).conjugate()],
    );
}
