//! The checks of the kernels of an integer front end.

use alloc::vec;
use alloc::vec::Vec;
use core::f64::consts::TAU;

use qmote_kernels::fft::Fft;
use qmote_kernels::{Kernels, Portable};

use crate::Draw;
use crate::int16::values;

/// Checks the kernels that take each sample or each bin by itself.
pub fn frames_follow_their_formulas(kernels: impl Kernels, draw: &mut Draw) {
    let (length, shift) = (draw.size(100), draw.u32(..16));
    let (samples, window) = (values(draw, length), values(draw, length));
    let mut got = draw.guard(&vec![0; length]);
    kernels.window_i16(&samples, &window, shift, &mut got);
    for ((&got, &sample), &factor) in got.iter().zip(&samples[..]).zip(&window[..]) {
        let product = (i64::from(sample) * i64::from(factor)).div_euclid(1 << shift);
        assert_eq!(i64::from(got), product.clamp(-32768, 32767));
    }
    kernels.shift_i16(&samples, shift, &mut got);
    assert!(got.iter().copied().eq(samples.iter().map(|&it| (i32::from(it) << shift) as i16)));

    let with_zero = || samples.iter().copied().chain([0]);
    let extremes = [with_zero().min().unwrap(), with_zero().max().unwrap()];
    assert_eq!(kernels.extremes_i16(&samples), extremes);

    let (bins, mut energy) = (samples.as_chunks().0, draw.guard(&vec![0; length / 2]));
    kernels.energy_i16(bins, &mut energy);
    for (&got, bin) in energy.iter().zip(bins) {
        assert_eq!(i64::from(got), bin.iter().map(|&it| i64::from(it).pow(2)).sum::<i64>());
    }
}

/// Checks that [`Kernels::fft_i16`] has the portable bits, which are near the transform's own sums.
pub fn transforms_of_16_bits_give_the_portable_bits(kernels: impl Kernels, draw: &mut Draw) {
    let (points, is_inverse) = (draw.pick(&[1, 2, 4, 7, 12, 16, 40, 64, 96]), draw.bool());
    let unit = |turns: f64| {
        let angle = if is_inverse { TAU } else { -TAU } * turns;
        [libm::cos(angle), libm::sin(angle)]
    };
    let twiddle = |turns: f64| unit(turns).map(|it| libm::floor(0.5 + 32767.0 * it) as i16);
    let share = |index: usize| index as f64 / points as f64;
    let twiddles = draw.guard(&Vec::from_iter((0..points).map(share).map(twiddle)));
    let halves = Vec::from_iter((1..=points / 2).map(|at| twiddle(share(at) / 2.0 + 0.25)));
    let fft = Fft::<i16> { twiddles: &twiddles, real: draw.bool().then_some(&halves), is_inverse };

    // A loud signal may wrap.
    let (mut signal, is_quiet) = (values(draw, 2 * points + 2), draw.bool());
    signal.iter_mut().for_each(|it| *it >>= u32::from(is_quiet));
    let signal = signal.as_chunks().0;
    let [mut got, mut want] = [(); 2].map(|()| [draw.guard(signal), draw.guard(signal)]);
    kernels.fft_i16(&fft, got.each_mut().map(|it| &mut it[..]));
    Portable.fft_i16(&fft, want.each_mut().map(|it| &mut it[..]));
    let [got, want] = [&got, &want].map(|it| &it[usize::from(fft.ends_in_spare())][..]);
    assert_eq!(got, want, "{points} points");

    if is_quiet && fft.real.is_none() {
        let bin = draw.usize(..points);
        let term = |(at, &[re, im]): (usize, &[i16; 2])| {
            let [cos, sin] = unit(share(at * bin));
            f64::from(re) * cos - f64::from(im) * sin
        };
        let exact = signal[..points].iter().enumerate().map(term).sum::<f64>() / points as f64;
        assert!((f64::from(got[bin][0]) - exact).abs() < 9.0, "bin {bin} of {points}");
    }
}
