//! The stages of TFLite Micro's audio front end, around its FFT.

use super::Rows;
use crate::{Long, Size};

instructions! {
    /// `x[m, n] * window[n] >> shift`, saturated.
    Q16Window = 130 => {
        parameters { shape: Rows, shift: u32 }
        inputs { x: i16, window: i16 }
        output: i16,
    }

    /// `x`, [shifted left](formulas-audio.md#scaling) as far as its largest magnitude allows.
    AutoScale = 131 => {
        parameters {
            length: Size,
            /// A flag: -32768 does not count as a magnitude.
            skips_lowest: u32,
        }
        inputs { x: i16 }
        output: i16,
        /// The shift, a `u32`.
        second: |_, _, _| size_of::<u32>(),
    }

    /// The squared magnitude of the bins from `start` to before `end`, and 0 for the others.
    Energy = 132 => {
        parameters { length: Size, start: u32, end: u32 }
        inputs {
            /// `[length, 2]`
            x: i16,
        }
        output: u32,
    }

    /// The [weighted sums](formulas-audio.md#filter-bank) of overlapping bands of `x`.
    FilterBank = 133 => {
        parameters { length: Size, channels: Size }
        inputs {
            x: u32,
            /// `[channels + 1, 2]`: the first bin of each slope, and its number of bins.
            slopes: u32,
            /// For each bin of each slope: its weight in the channel that ends, and in the next.
            weights: u16,
        }
        output: Long,
    }

    /// The [rounded root](formulas-audio.md#square-root) of each unsigned `x`, shifted right.
    SquareRoot = 134 => {
        parameters { length: Size }
        inputs { x: Long, shift: u32 }
        output: u32,
    }

    /// `x` less a [running estimate](formulas-audio.md#noise) of its noise.
    SubtractNoise = 135 => {
        parameters {
            length: Size,
            /// For even and then for odd channels: the shares of the signal and of the estimate.
            shares: [[u32; 2]; 2],
            /// The share of the signal that always remains.
            least: u32,
            /// The fractional bits of the shares.
            share_bits: u32,
            /// Those of the estimate.
            noise_bits: u32,
            /// A flag: the estimate never exceeds the signal.
            clamps: u32,
        }
        inputs { x: u32, noise: u32 }
        output: u32,
        /// The next estimate.
        second: |op, bounds, _| bounds.of(op.length).saturating_mul(size_of::<u32>()),
    }

    /// Per-channel amplitude normalization: `x` times a [gain](formulas-audio.md#gain) for its noise.
    Pcan = 136 => {
        parameters { length: Size, shift: u32 }
        inputs {
            x: u32,
            noise: u32,
            /// `[125]`
            gains: i16,
        }
        output: u32,
    }

    /// The [natural logarithm](formulas-audio.md#logarithm) of `x << shift`, times `scale`.
    FixedLog = 137 => {
        parameters { length: Size, shift: u32, scale: u32 }
        inputs {
            x: u32,
            /// `[129]`
            corrections: i16,
        }
        output: i16,
    }

    /// `FixedLog`, rounded to 256ths of `range` and held below 256 of those. `zero` is added, and wraps.
    QFixedLog = 140 => {
        parameters { length: Size, shift: u32, scale: u32, range: u32, zero: i32 }
        inputs { x: u32, corrections: i16 }
        output: u8,
    }
}
