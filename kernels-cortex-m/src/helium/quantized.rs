//! Statically quantized layers. `vqrdmulh` is a multiplier's first rounding. `vrshl` rounds halves
//! up, so it is the second once 1 is taken off what is negative.

use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{Multiplier, QPair, Requantization};

use super::Helium;
use crate::quantized::{Block, PITCH, QPieces, Taps};

/// Takes 1 off the negative lanes of `$x` whose shift in `$right` is negative too. Overwrites q1.
macro_rules! away_from_zero {
    ($x:literal, $right:literal) => {
        concat!(
            concat!("vand q1, ", $x, ", ", $right, "\n"),
            "vshr.s32 q1, q1, #31\n",
            concat!("vqadd.s32 ", $x, ", ", $x, ", q1\n"),
        )
    };
}

/// Requantizes a block of accumulators, with some instructions before each rounding.
///
/// ```text
/// q0  accs     q2  shifts    q4  the lowest output, less the zero point
/// q1  scratch  q3  zeros     q5  the highest
/// ```
macro_rules! requantize {
    ($block:ident, $by:ident, $first:expr, $second:expr) => {{
        let [low, high, zero] = $by.output_stage().steps();
        for row in 0..$block.rows {
            vector_asm!(
                "vdup.32 q4, {low}; vdup.32 q5, {high}",
                "dlstp.32 lr, {columns}",
                "2: vldrw.u32 q0, [{acc}], #16",
                "vldrw.u32 q1, [{bias}], #16",
                "vadd.i32 q0, q0, q1",
                "vldrb.s32 q2, [r0], #4",
                $first,
                "vldrw.u32 q1, [{fractions}], #16",
                "vqrdmulh.s32 q0, q0, q1",
                $second,
                "vrshl.s32 q0, q0, q2",
                "vmax.s32 q0, q0, q4; vmin.s32 q0, q0, q5",
                "vadd.i32 q0, q0, {zero}",
                "vstrb.32 q0, [r1], #4",
                "letp lr, 2b",
                acc = inout(reg) $block.acc.add(row * PITCH) => _,
                bias = inout(reg) $by.bias().as_ptr().add($block.first) => _,
                fractions = inout(reg) $by.fractions().as_ptr().add($block.first) => _,
                columns = in(reg) $block.columns,
                zero = in(reg) zero,
                low = in(reg) low,
                high = in(reg) high,
                inout("r0") $by.shifts().as_ptr().add($block.first) => _,
                inout("r1") $block.outputs.add(row * $block.stride) => _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            );
        }
    }};
}

/// Moves the positive shifts from q2 into the accumulators.
macro_rules! shift_left {
    () => {
        "vmov.i32 q3, #0; vmax.s32 q1, q2, q3; vshl.s32 q0, q0, q1; vmin.s32 q2, q2, q3"
    };
}

/// The largest of `count` shifts, if that is positive, and else 0.
///
/// # Safety
///
/// There are that many, and at least one.
#[inline(always)]
unsafe fn largest_shift(shifts: *const i8, count: usize) -> i32 {
    let mut largest = 0;
    // SAFETY: predication stops the loop at the last shift.
    unsafe {
        vector_asm!(
            "dlstp.8 lr, {count}",
            "2: vldrb.8 q0, [{shifts}], #16",
            "vmaxv.s8 {largest}, q0",
            "letp lr, 2b",
            count = in(reg) count,
            shifts = inout(reg) shifts => _,
            largest = inout(reg) largest,
        );
    }
    largest
}

impl QPieces for Helium {
    const LANES: usize = 8;

    /// A value less its zero point has 16 bits, so a vector takes eight channels. Their products
    /// come apart into the even and the odd ones, which `vst2` puts back in order.
    ///
    /// ```text
    /// q0  input      q1  weights      q2, q3  even and odd accs      q4  products
    /// ```
    #[inline(always)]
    unsafe fn accumulate_taps(taps: Taps, acc: *mut u32, channels: usize) {
        // SAFETY: the loop reads eight of each tap's channels for each eight accumulators.
        unsafe {
            vector_asm!(
                "2: vmov.i32 q2, #0; vmov.i32 q3, #0",
                "mov {tap}, {list}",
                "dls lr, {count}",
                "3: ldrd r0, r1, [{tap}], #8",
                "add r0, {inputs}",
                "vldrb.s16 q0, [r0]",
                "add r1, {weights}",
                "vsub.i16 q0, q0, {zero}",
                "vldrb.s16 q1, [r1]",
                "vmullb.s16 q4, q0, q1",
                "vadd.i32 q2, q2, q4",
                "vmullt.s16 q4, q0, q1",
                "vadd.i32 q3, q3, q4",
                "le lr, 3b",
                "vst20.32 {{q2, q3}}, [{acc}]",
                "vst21.32 {{q2, q3}}, [{acc}]!",
                "adds {inputs}, #8; adds {weights}, #8",
                "subs {channels}, #8",
                "bne 2b",
                list = in(reg) taps.list.as_ptr(),
                count = in(reg) taps.list.len(),
                tap = out(reg) _,
                inputs = inout(reg) taps.inputs => _,
                weights = inout(reg) taps.weights => _,
                zero = in(reg) taps.zero,
                acc = inout(reg) acc => _,
                channels = inout(reg) channels => _,
                out("r0") _, out("r1") _, out("d8") _, out("d9") _,
            );
        }
    }

    #[inline(always)]
    unsafe fn requantize_block(block: Block, by: &Requantization) {
        // SAFETY: predication stops each load and store at the block's last column.
        unsafe {
            if largest_shift(by.shifts().as_ptr().add(block.first), block.columns) > 0 {
                requantize!(block, by, shift_left!(), away_from_zero!("q0", "q2"))
            } else if i16::from(by.output_stage().low) < by.output_stage().zero {
                requantize!(block, by, "", away_from_zero!("q0", "q2"))
            } else {
                // Behind a rectifier it does not matter how negative accumulators are rounded.
                requantize!(block, by, "", "")
            }
        }
    }

    #[inline(always)]
    unsafe fn copy(Lines { source, target, strides, length, count }: Lines) {
        // SAFETY: predication stops each line at its length.
        unsafe {
            vector_asm!(
                "2: mov r0, {source}; mov r1, {target}",
                "dlstp.8 lr, {length}",
                "3: vldrb.8 q0, [r0], #16",
                "vstrb.8 q0, [r1], #16",
                "letp lr, 3b",
                "add {source}, {source_stride}; add {target}, {target_stride}",
                "subs {count}, #1",
                "bne 2b",
                source = inout(reg) source => _,
                target = inout(reg) target => _,
                source_stride = in(reg) strides[0],
                target_stride = in(reg) strides[1],
                length = in(reg) length,
                count = inout(reg) count => _,
                out("r0") _, out("r1") _,
            );
        }
    }
}

/// Applies to `$x` the multiplier whose left shift and fraction are the words at `$offset`.
macro_rules! multiply {
    ($x:literal, $offset:literal, $right:literal) => {
        concat!(
            concat!("ldrd r2, r3, [{words}, #", $offset, "]\n"),
            concat!("vshl.s32 ", $x, ", r2\n"),
            concat!("vqrdmulh.s32 ", $x, ", ", $x, ", r3\n"),
            away_from_zero!($x, $right),
            concat!("vrshl.s32 ", $x, ", ", $x, ", ", $right, "\n"),
        )
    };
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
///
/// ```text
/// q0  left input, then accs    q2  right input    q3-q5   each multiplier's right shift, negated
/// q1  scratch                                     q6, q7  the lowest and the highest step
/// ```
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    let words = |by: Multiplier| [i32::from(by.left % 32), by.fraction, -i32::from(by.right % 32)];
    let words = [
        words(pair.inputs[0]),
        words(pair.inputs[1]),
        words(pair.output),
        pair.output_stage.steps(),
    ];
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "ldr r2, [{words}, #8]; vdup.32 q3, r2",
            "ldr r2, [{words}, #20]; vdup.32 q4, r2",
            "ldr r2, [{words}, #32]; vdup.32 q5, r2",
            "ldrd r2, r3, [{words}, #36]; vdup.32 q6, r2; vdup.32 q7, r3",
            "wlstp.32 lr, {length}, 3f",
            "2: vldrb.s32 q0, [r0]",
            "vsub.i32 q0, q0, {left_zero}",
            "vldrb.s32 q2, [r1], #4",
            "vsub.i32 q2, q2, {right_zero}",
            multiply!("q0", 0, "q3"),
            multiply!("q2", 12, "q4"),
            "vadd.i32 q0, q0, q2",
            multiply!("q0", 24, "q5"),
            "vmax.s32 q0, q0, q6; vmin.s32 q0, q0, q7",
            "vadd.i32 q0, q0, {zero}",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 2b",
            "3:",
            words = in(reg) &words,
            length = in(reg) left.len().min(right.len()),
            left_zero = in(reg) i32::from(pair.zeros[0]),
            right_zero = in(reg) i32::from(pair.zeros[1]),
            zero = in(reg) i32::from(pair.output_stage.zero),
            inout("r0") left.as_mut_ptr() => _,
            inout("r1") right.as_ptr() => _,
            out("r2") _, out("r3") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// See [`portable::accumulate_i8`](qmote_kernels::portable::accumulate_i8).
pub fn accumulate_i8(acc: &mut [i32], inputs: &[i8]) {
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "wlstp.32 lr, {length}, 3f",
            "2: vldrb.s32 q0, [r0], #4",
            "vldrw.u32 q1, [{acc}]",
            "vadd.i32 q0, q0, q1",
            "vstrw.32 q0, [{acc}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) acc.len().min(inputs.len()),
            acc = inout(reg) acc.as_mut_ptr() => _,
            inout("r0") inputs.as_ptr() => _,
        );
    }
}

/// See [`portable::max_i8`](qmote_kernels::portable::max_i8).
pub fn max_i8(largest: &mut [i8], inputs: &[i8]) {
    // SAFETY: predication stops the loop at the end of the shorter slice.
    unsafe {
        vector_asm!(
            "wlstp.8 lr, {length}, 3f",
            "2: vldrb.8 q0, [{inputs}], #16",
            "vldrb.8 q1, [{largest}]",
            "vmax.s8 q0, q0, q1",
            "vstrb.8 q0, [{largest}], #16",
            "letp lr, 2b",
            "3:",
            length = in(reg) largest.len().min(inputs.len()),
            largest = inout(reg) largest.as_mut_ptr() => _,
            inputs = inout(reg) inputs.as_ptr() => _,
        );
    }
}
