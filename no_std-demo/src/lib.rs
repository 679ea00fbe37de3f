//! What the programs share: an image, the log, and the way out.

#![no_std]
#![forbid(unsafe_code)]

// The logger needs the critical sections that this crate implements.
use cortex_m as _;
#[cfg(feature = "rtt")]
use defmt_rtt as _;
#[cfg(not(feature = "rtt"))]
use defmt_semihosting as _;

/// A handwritten 7, with ink from 0 to 16.
#[rustfmt::skip]
const SEVEN: [u8; 64] = [
    0, 0,  2, 13, 16,  9, 0, 0,
    0, 0, 12, 12,  7, 16, 3, 0,
    0, 1, 14,  3,  0, 16, 4, 0,
    0, 0,  0,  4, 10, 16, 6, 0,
    0, 0,  0, 13, 16, 16, 9, 0,
    0, 0,  0,  5, 13,  1, 0, 0,
    0, 0,  0, 11,  9,  0, 0, 0,
    0, 0,  1, 16,  4,  0, 0, 0,
];

/// Stands in for a sensor, which can write straight into a model's input.
pub fn capture(pixels: &mut [f32; 64]) {
    for (pixel, ink) in pixels.iter_mut().zip(SEVEN) {
        *pixel = f32::from(ink) / 16.0;
    }
}

/// The digit with the highest score, and that score.
pub fn best(scores: &[f32; 10]) -> (usize, f32) {
    let higher = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    scores.iter().copied().enumerate().fold((0, 0.0), higher)
}

/// Logs any error, and tells QEMU or the probe that the program has ended.
pub fn finish(outcome: Result<(), qmote::Error>) -> ! {
    if let Err(error) = &outcome {
        defmt::error!("{}", error);
    }
    semihosting::process::exit(outcome.is_err().into())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    defmt::error!("panicked");
    semihosting::process::exit(1)
}
