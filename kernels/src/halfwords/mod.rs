//! Audio kernels on two 16-bit values in a word. Every armv7 core has these instructions, and so has
//! a Cortex-M with the DSP extension.
//!
//! Code is made only where a kernel set uses [`halfword_kernels!`](crate::halfword_kernels).

mod fft;
mod frames;
mod radix_4;

pub use fft::fft;
pub use frames::{energy, extremes, shift, window};

/// One instruction that computes a word from others.
macro_rules! instruction {
    ($text:expr, $($operand:expr),*) => {{
        let result: u32;
        // SAFETY: it touches only its registers. For a core that lacks it, it does not assemble.
        unsafe {
            core::arch::asm!($text, lateout(reg) result, $(in(reg) $operand,)* options(pure, nomem, nostack))
        };
        result
    }};
}
use instruction;

/// The methods of `Kernels` that this module serves, for a set whose CPU has these instructions.
#[macro_export]
macro_rules! halfword_kernels {
    () => {
        fn window_i16(self, values: &[i16], window: &[i16], shift: u32, outputs: &mut [i16]) {
            $crate::halfwords::window(values, window, shift, outputs)
        }

        fn extremes_i16(self, values: &[i16]) -> [i16; 2] {
            $crate::halfwords::extremes(values)
        }

        fn shift_i16(self, values: &[i16], shift: u32, outputs: &mut [i16]) {
            $crate::halfwords::shift(values, shift, outputs)
        }

        fn fft_i16(self, fft: &$crate::fft::Fft<i16>, buffers: [&mut [[i16; 2]]; 2]) {
            $crate::halfwords::fft(fft, buffers)
        }

        fn energy_i16(self, bins: &[[i16; 2]], outputs: &mut [u32]) {
            $crate::halfwords::energy(bins, outputs)
        }
    };
}
