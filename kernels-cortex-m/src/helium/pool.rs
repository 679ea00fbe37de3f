//! Pooling, a vector of channels at a time.
//!
//! These functions are never inlined because they overwrite the predicate register, which `asm!`
//! cannot declare.

use qmote_kernels::{Pooled, portable};

use crate::quantized::pool::each_vector;

/// After `$start`, which also sets the predicate, loads each tap by `$load` from r0 for `$merge`.
/// Then `$finish` stores at r1.
macro_rules! window {
    ($pooled:ident, $inputs:ident, $results:ident,
     [$start:literal, $load:literal, $merge:literal, $finish:literal], $($operands:tt)*) => {{
        let [down, across] = $pooled.windows().taps;
        vector_asm!(
            $start,
            "2: mov r0, {line}",
            "dls lr, {taps}",
            "3: vpst",
            $load,
            "add r0, {stride}",
            $merge,
            "le lr, 3b",
            "add {line}, {line_stride}",
            "subs {lines}, #1",
            "bne 2b",
            $finish,
            line = inout(reg) $inputs => _,
            lines = inout(reg) down.count => _,
            line_stride = in(reg) down.input_stride,
            taps = in(reg) across.count,
            stride = in(reg) across.input_stride,
            $($operands)*
            in("r1") $results,
            out("r0") _,
        )
    }};
}

/// See [`Kernels::max_pool_i8`](qmote_kernels::Kernels::max_pool_i8).
#[inline(never)]
pub fn largest(pooled: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
    // SAFETY: the window has a tap, and predication keeps to the `count` values of each.
    let merge = |inputs: *const i8, results: *mut i8, count: usize| unsafe {
        window!(
            pooled,
            inputs,
            results,
            [
                "vctp.8 {count}; vdup.8 q0, {low}",
                "vldrbt.8 q1, [r0]",
                "vmax.s8 q0, q0, q1",
                "vdup.8 q1, {high}; vmin.s8 q0, q0, q1; vpst; vstrbt.8 q0, [r1]"
            ],
            count = in(reg) count,
            low = in(reg) i32::from(bounds[0]),
            high = in(reg) i32::from(bounds[1]),
        )
    };
    if !each_vector(pooled, output, 16, merge) {
        portable::max_pool_i8(pooled, bounds, output, portable::max_i8)
    }
}

/// See [`Kernels::sum_pool_i8`](qmote_kernels::Kernels::sum_pool_i8).
#[inline(never)]
pub fn sums(pooled: &Pooled<i8>, bias: i32, output: &mut [i32]) {
    // SAFETY: the window has a tap, and predication keeps to the `count` values of each.
    let merge = |inputs: *const i8, results: *mut i32, count: usize| unsafe {
        window!(
            pooled,
            inputs,
            results,
            [
                "vctp.32 {count}; vdup.32 q0, {bias}",
                "vldrbt.s32 q1, [r0]",
                "vadd.i32 q0, q0, q1",
                "vpst; vstrwt.32 q0, [r1]"
            ],
            count = in(reg) count,
            bias = in(reg) bias,
        )
    };
    if !each_vector(pooled, output, 4, merge) {
        portable::sum_pool_i8(pooled, bias, output, portable::accumulate_i8)
    }
}
