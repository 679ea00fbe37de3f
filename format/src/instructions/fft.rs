//! Fourier transforms.

use qmote_kernels::fft::radices;

use super::Rows;
use crate::description::product;
use crate::{Bounds, Cost, Unit};

records! {
    /// A transform of each row, in which a complex value is its real and then its imaginary part.
    Transform {
        /// Of the input. Zeros fill up a row that is too short.
        shape: Rows,
        /// The number of complex points, `n`.
        points: u32,
        /// A flag: the signal is `2n` real values, and its spectrum is `n + 1` complex ones.
        is_real: u32,
        /// A flag: it goes from a spectrum to a signal.
        is_inverse: u32,
    }
}

impl Transform {
    /// The values of workspace that one row takes.
    fn workspace(&self) -> usize {
        product([4, (self.points as usize).saturating_add(1)])
    }

    fn cost(&self, bounds: Bounds) -> Cost {
        let points = self.points as usize;
        Cost::new(Unit::Reads, [bounds.of(self.shape.rows), points, radices(points).sum()])
    }
}

instructions! {
    /// The [transform](formulas-audio.md#fourier-transforms) of floats, with no scale in either direction.
    Fft = 128 => {
        parameters {
            transform: Transform,
            /// The most rows that it may take at a time.
            rows_at_once: u32,
        }
        inputs {
            x: f32,
            /// `[n, 2]`, and for a real signal `[n / 2, 2]` more.
            twiddles: f32,
        }
        output: f32,
        /// Workspace: `4(n + 1)` values for each row that it takes at a time.
        second: |op, _, _| {
            product([op.transform.workspace(), op.rows_at_once as usize, size_of::<f32>()])
        },
        cost: |op, bounds| op.transform.cost(bounds),
    }

    /// `Fft` in fixed point. It divides by the length of the signal in both directions.
    Q16Fft = 129 => {
        parameters { transform: Transform }
        inputs { x: i16, twiddles: i16 }
        output: i16,
        /// Workspace: `4(n + 1)` values.
        second: |op, _, _| product([op.transform.workspace(), size_of::<i16>()]),
        cost: |op, bounds| op.transform.cost(bounds),
    }

    /// `Q16Fft` in 32 bits.
    Q32Fft = 138 => {
        parameters { transform: Transform }
        inputs { x: i32, twiddles: i32 }
        output: i32,
        /// Workspace: `4(n + 1)` values.
        second: |op, _, _| product([op.transform.workspace(), size_of::<i32>()]),
        cost: |op, bounds| op.transform.cost(bounds),
    }
}
