//! Addition.

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, QPair};

use super::requantize::{Shrink, Stage};

/// The bits that a sum gives its values.
const BITS: u16 = 20;

/// Brings the values of one side to the common scale.
#[derive(Clone, Copy)]
struct Side {
    zero: i32,
    doubled: u32,
    /// 1 for the rounding of the product, and twice the half that the shift rounds by.
    rounding: i32,
    /// What a negative value takes off that, so that its halves round away from zero.
    away: i32,
    shift: u32,
}

impl Side {
    #[inline(always)]
    fn new(zero: i16, Multiplier { fraction, left, right }: Multiplier) -> Option<Self> {
        (left == BITS && right < 30).then(|| Self {
            zero: (zero as i8).into(),
            doubled: (fraction as u32) << 1,
            rounding: 1 | 1 << right,
            away: if right == 0 { 0 } else { -2 },
            shift: u32::from(right) + 1,
        })
    }

    /// A value has bits to spare, so with one more the high word of its product is enough.
    #[inline(always)]
    fn scale(self, value: i8) -> i32 {
        let x = (i32::from(value) - self.zero) << (BITS + 1);
        let twice = ((i64::from(x) * i64::from(self.doubled)) >> 32) as i32;
        (twice + self.rounding + (x >> 31 & self.away)).wrapping_shr(self.shift)
    }
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
#[inline(never)]
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    let &QPair { zeros, inputs, output, output_stage } = pair;
    let (Some(first), Some(second), Some(by), 0) = (
        Side::new(zeros[0], inputs[0]),
        Side::new(zeros[1], inputs[1]),
        Shrink::new(output.fraction, output.right.into()),
        output.left,
    ) else {
        return portable::qadd(pair, left, right);
    };
    let stage = Stage::new(output_stage);
    for (left, &right) in left.iter_mut().zip(right) {
        *left = stage.apply(by.halves(first.scale(*left) + second.scale(right)));
    }
}
