//! The cells of the int8 depthwise convolution: four lines of bytes for `sdot`, or one line of 16-bit
//! values.

use core::arch::aarch64::*;

use qmote_kernels::driver::depthwise::convolve;
use qmote_kernels::portable;
use qmote_kernels::quantized::{Asymmetric, QDepthwise};
use qmote_kernels::vector::{Cells, Vectorized};

use super::Neon;
use super::quantized::{Ints, Sixteen, four, intrinsics};
use super::sdot::Sdot;

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise).
pub fn depthwise(cpu: Neon, layer: &QDepthwise, output: &mut [i8]) {
    let is_done = Sdot::new(cpu).is_some_and(|sdot| convolve(Vectorized(sdot), layer, output))
        || convolve(Vectorized(Sixteen), layer, output);
    if !is_done {
        portable::qdepthwise::<Asymmetric>(layer, output);
    }
}

impl Cells for Sdot {
    type Isa = Sixteen;
    type Cell = [int8x16_t; 4];
    const LINES: usize = 4;

    #[inline(always)]
    fn isa(self) -> Sixteen {
        Sixteen
    }

    #[inline(always)]
    fn centre(_: i8) -> i8 {
        0
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        Sdot::enter(self, body)
    }

    #[inline(always)]
    fn mul_add(self, acc: Ints, values: Self::Cell, factors: Self::Cell) -> Ints {
        four!(at => self.dot(acc[at], values[at], factors[at]))
    }

    intrinsics! {
        cell(lines: [int8x16_t; 4], _centres: int8x16_t) -> Self::Cell = {
            let [a, b, c, d] = lines;
            let (even, odd) = ([vzip1q_s8(a, c), vzip2q_s8(a, c)], [vzip1q_s8(b, d), vzip2q_s8(b, d)]);
            [vzip1q_s8(even[0], odd[0]), vzip2q_s8(even[0], odd[0]), vzip1q_s8(even[1], odd[1]), vzip2q_s8(even[1], odd[1])]
        };
    }
}

impl Cells for Sixteen {
    type Isa = Self;
    type Cell = [int16x8_t; 2];
    const LINES: usize = 1;

    #[inline(always)]
    fn isa(self) -> Self {
        self
    }

    #[inline(always)]
    fn centre(zero: i8) -> i8 {
        zero
    }

    #[inline(never)]
    fn enter(self, body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    fn mul_add(self, acc: Ints, values: Self::Cell, factors: Self::Cell) -> Ints {
        // Given the intrinsics, the compiler adds the taps in a tree, with more instructions.
        macro_rules! add {
            ($instruction:literal, $acc:expr, $half:literal) => {{
                let mut acc = $acc;
                // SAFETY: it touches only these registers.
                unsafe {
                    core::arch::asm!(
                        $instruction,
                        inout(vreg) acc, in(vreg) values[$half], in(vreg) factors[$half],
                        options(pure, nomem, nostack, preserves_flags),
                    )
                };
                acc
            }};
        }
        [
            add!("smlal {:v}.4s, {:v}.4h, {:v}.4h", acc[0], 0),
            add!("smlal2 {:v}.4s, {:v}.8h, {:v}.8h", acc[1], 0),
            add!("smlal {:v}.4s, {:v}.4h, {:v}.4h", acc[2], 1),
            add!("smlal2 {:v}.4s, {:v}.8h, {:v}.8h", acc[3], 1),
        ]
    }

    intrinsics! {
        cell(lines: [int8x16_t; 4], centres: int8x16_t) -> Self::Cell =
            [vsubl_s8(vget_low_s8(lines[0]), vget_low_s8(centres)), vsubl_high_s8(lines[0], centres)];
    }
}
