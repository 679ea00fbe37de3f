//! The pieces of static layers.

use core::arch::asm;

use qmote_kernels::Weights;
use qmote_kernels::board::gemm::Quad;
use qmote_kernels::board::{Block, QPieces, Quads, Rectangle};
use qmote_kernels::driver::Rows;
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{QDepthwise, Requantization, Symmetry};

use super::{Dsp, bytes, depthwise, requantize, tile};

impl QPieces for Dsp {
    const PAIRS_TAPS: bool = true;

    #[inline(always)]
    unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
        // SAFETY: the three rows are readable, and it checks the size of the workspace itself.
        unsafe { tile::prepare(rows, weights, workspace) }
    }

    #[inline(always)]
    unsafe fn accumulate_tile(prepared: &[u32], depth: usize, weights: *const i8, quads: Quads) {
        // SAFETY: this core's `prepare` has filled the workspace, and the weights hold these quads.
        unsafe { tile::accumulate(prepared, depth, weights, quads) }
    }

    #[inline(always)]
    fn sum(values: &[i8]) -> i32 {
        bytes::sum(values)
    }

    #[inline(always)]
    fn subtract(acc: &mut [Quad], terms: &[[i32; 4]], factor: i32) {
        let quads = acc.len().min(terms.len());
        if quads == 0 {
            return;
        }
        // SAFETY: both slices have that many quads.
        unsafe {
            asm!(
                "2: ldm {acc}, {{r0-r3}}",
                "ldm {terms}!, {{r4, r5, r8, r9}}",
                "mls r0, r4, {factor}, r0; mls r1, r5, {factor}, r1",
                "mls r2, r8, {factor}, r2; mls r3, r9, {factor}, r3",
                "stm {acc}!, {{r0-r3}}",
                "subs {quads}, #1",
                "bne 2b",
                acc = inout(reg) acc.as_mut_ptr() => _,
                terms = inout(reg) terms.as_ptr() => _,
                factor = in(reg) factor,
                quads = inout(reg) quads => _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _,
                out("r4") _, out("r5") _, out("r8") _, out("r9") _,
                options(nostack),
            );
        }
    }

    #[inline(always)]
    unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
        // SAFETY: the rectangle's windows and results have all the layer's channels.
        unsafe { depthwise::depthwise::<S>(layer, rectangle) }
    }

    #[inline(always)]
    unsafe fn requantize_block(block: Block, by: &Requantization) {
        // SAFETY: the block's accumulators are readable, its outputs writable, and `by` covers its
        // columns.
        unsafe { requantize::requantize(block, by) }
    }

    #[inline(always)]
    unsafe fn copy(Lines { source, target, strides, length, count }: Lines) {
        // SAFETY: the loops copy `length` bytes of each line; `ldr` and `str` take any alignment.
        unsafe {
            asm!(
                // Backwards, eight bytes at a time, and then what is left at the start.
                "2: subs {at}, {length}, #8",
                "blo 4f",
                "3: ldr {a}, [{source}, {at}]; str {a}, [{target}, {at}]",
                "adds {at}, #4",
                "ldr {a}, [{source}, {at}]; str {a}, [{target}, {at}]",
                "subs {at}, #12",
                "bhs 3b",
                "4: adds {at}, #7",
                "bmi 6f",
                "5: ldrb {a}, [{source}, {at}]; strb {a}, [{target}, {at}]",
                "subs {at}, #1",
                "bpl 5b",
                "6: add {source}, {source_stride}; add {target}, {target_stride}",
                "subs {count}, #1",
                "bne 2b",
                source = inout(reg) source => _,
                target = inout(reg) target => _,
                source_stride = in(reg) strides[0],
                target_stride = in(reg) strides[1],
                length = in(reg) length,
                count = inout(reg) count => _,
                at = out(reg) _,
                a = out(reg) _,
                options(nostack),
            );
        }
    }
}
