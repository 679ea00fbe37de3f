//! Pooling, four channels at a time.

use core::arch::asm;

use qmote_kernels::{Pooled, portable};

use super::bytes::four_times;
use crate::quantized::pool::each_vector;

/// Loads each tap's four values into `{word}`, for `$merge`. Then comes `$finish`.
macro_rules! window {
    ($pooled:ident, $inputs:ident, $merge:literal, $finish:literal, $($operands:tt)*) => {{
        let [down, across] = $pooled.windows().taps;
        asm!(
            "2: mov {at}, {last}",
            "3: ldr {word}, [{line}, {at}]",
            $merge,
            "subs {at}, {stride}",
            "bhs 3b",
            "add {line}, {line_stride}",
            "subs {lines}, #1",
            "bne 2b",
            $finish,
            line = inout(reg) $inputs => _,
            lines = inout(reg) down.count => _,
            line_stride = in(reg) down.input_stride,
            last = in(reg) (across.count - 1) * across.input_stride,
            stride = in(reg) across.input_stride,
            at = out(reg) _,
            word = out(reg) _,
            $($operands)*
            options(nostack, readonly),
        )
    }};
}

/// See [`Kernels::max_pool_i8`](qmote_kernels::Kernels::max_pool_i8).
#[inline(never)]
pub fn largest(pooled: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
    let [low, high] = [four_times(bounds[0]), four_times(bounds[1])];
    let merge = |inputs: *const i8, results: *mut i8, _| {
        let mut top = low;
        // SAFETY: the window has a tap, each with four values, and the pixel has four results.
        unsafe {
            window!(
                pooled,
                inputs,
                "ssub8 {difference}, {word}, {top}; sel {top}, {word}, {top}",
                "ssub8 {difference}, {top}, {high}; sel {top}, {high}, {top}",
                top = inout(reg) top,
                high = in(reg) high,
                difference = out(reg) _,
            );
            results.cast::<u32>().write_unaligned(top);
        }
    };
    if pooled.windows().channels < 4 || !each_vector(pooled, output, 4, merge) {
        portable::max_pool_i8(pooled, bounds, output, portable::max_i8)
    }
}

/// See [`Kernels::sum_pool_i8`](qmote_kernels::Kernels::sum_pool_i8).
#[inline(never)]
pub fn sums(pooled: &Pooled<i8>, bias: i32, output: &mut [i32]) {
    let merge = |inputs: *const i8, results: *mut i32, _| {
        let [mut a, mut b, mut c, mut d] = [bias; 4];
        // SAFETY: the window has a tap, each with four values, and the pixel has four results.
        unsafe {
            window!(
                pooled,
                inputs,
                "sxtab {a}, {a}, {word}; sxtab {b}, {b}, {word}, ror #8
                 sxtab {c}, {c}, {word}, ror #16; sxtab {d}, {d}, {word}, ror #24",
                "",
                a = inout(reg) a,
                b = inout(reg) b,
                c = inout(reg) c,
                d = inout(reg) d,
            );
            results.cast::<[i32; 4]>().write([a, b, c, d]);
        }
    };
    if pooled.windows().channels < 4 || !each_vector(pooled, output, 4, merge) {
        portable::sum_pool_i8(pooled, bias, output, portable::accumulate_i8)
    }
}
