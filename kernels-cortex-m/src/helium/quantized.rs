//! Statically quantized layers. `vqrdmulh` is a multiplier's first rounding. `vrshl` rounds halves
//! up, so it is the second once 1 is taken off what is negative.

use qmote_kernels::board::gemm::Quad;
use qmote_kernels::board::{Block, PITCH, QPieces, Rectangle, Taps};
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{QDepthwise, Requantization, Symmetry};

use super::{Helium, bytes};
use crate::quantized::tiled::{self, TapPieces};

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
pub(super) use away_from_zero;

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

impl TapPieces for Helium {
    const LANES: usize = 8;

    /// A value less its zero point has 16 bits, so a vector takes eight channels. Their products
    /// come apart into the even and the odd ones, which `vst2` puts back in order.
    ///
    /// ```text
    /// q0  input      q1  weights      q2, q3  even and odd accs      q4  products
    ///                                                                 q5  zero points of weights
    /// ```
    #[inline(always)]
    unsafe fn accumulate_taps<S: Symmetry>(taps: Taps, acc: *mut u32, channels: usize) {
        macro_rules! accumulate {
            ($($load:literal, $subtract:literal, $($operands:tt)*)?) => {
                vector_asm!(
                    "2: vmov.i32 q2, #0; vmov.i32 q3, #0",
                    $($load,)?
                    "mov {tap}, {list}",
                    "dls lr, {count}",
                    "3: ldrd r0, r1, [{tap}], #8",
                    "add r0, {inputs}",
                    "vldrb.s16 q0, [r0]",
                    "add r1, {weights}",
                    "vsub.i16 q0, q0, {zero}",
                    "vldrb.s16 q1, [r1]",
                    $($subtract,)?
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
                    $($($operands)*)?
                    out("r0") _, out("r1") _, out("d8") _, out("d9") _,
                )
            };
        }
        // SAFETY: the loop reads eight of each tap's channels for each eight accumulators, and as
        // many zero points if the layer has them.
        unsafe {
            match S::HAS_ZEROS {
                false => accumulate!(),
                true => accumulate!(
                    "vldrb.s16 q5, [r2], #8",
                    "vsub.i16 q1, q1, q5",
                    inout("r2") taps.weight_zeros => _, out("d10") _, out("d11") _,
                ),
            }
        }
    }
}

impl QPieces for Helium {
    #[inline(always)]
    fn sum(values: &[i8]) -> i32 {
        bytes::sum(values)
    }

    #[inline(always)]
    fn subtract(acc: &mut [Quad], terms: &[[i32; 4]], factor: i32) {
        // SAFETY: both slices have a quad for each turn.
        unsafe {
            vector_asm!(
                "wls lr, {quads}, 3f",
                "2: vldrw.u32 q0, [{acc}]",
                "vldrw.u32 q1, [{terms}], #16",
                "vmla.s32 q0, q1, {factor}",
                "vstrw.32 q0, [{acc}], #16",
                "le lr, 2b",
                "3:",
                quads = in(reg) acc.len().min(terms.len()),
                acc = inout(reg) acc.as_mut_ptr() => _,
                terms = inout(reg) terms.as_ptr() => _,
                factor = in(reg) factor.wrapping_neg(),
            );
        }
    }

    #[inline(always)]
    unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
        // SAFETY: the rectangle's windows and results have all the layer's channels.
        unsafe { tiled::depthwise::<Self, S>(layer, rectangle) }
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
