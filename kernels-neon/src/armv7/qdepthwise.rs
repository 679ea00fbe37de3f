//! The microkernel of the int8 depthwise convolution. A cell is eight channels in 16 bits. Windows of
//! 3 or 5 columns at a stride of 1 or 2 have straight code, in which neighbours share each cell.
//!
//! ```text
//! r0  the run    r1  its terms    r2  whether those are general    r3  the tile's cells
//! r4  a group's    r5  weights    r6  groups    r7  windows    r8  the output    r10  its step
//! q0..q4  weights    q6, q7  cells    q8..q15  accumulators, two registers to a pixel
//! ```

use qmote_kernels::driver::depthwise::{self, Line, Microkernel, Run, Strip, TILE};
use qmote_kernels::portable;
use qmote_kernels::quantized::{Asymmetric, QDepthwise, Requantization};

use super::Neon;
use super::requantize::{Terms, narrow, scale};
use super::routine::routine;
use crate::assembly::{lines, op, repeat};

type Cell = [i16; 8];

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise).
pub fn depthwise(neon: Neon, layer: &QDepthwise, output: &mut [i8]) {
    if !depthwise::convolve(Widening(neon), layer, output) {
        portable::qdepthwise::<Asymmetric>(layer, output);
    }
}

#[derive(Clone, Copy)]
struct Widening(#[expect(dead_code, reason = "it is the proof of NEON")] Neon);

impl Microkernel for Widening {
    const LANES: usize = 8;
    const LINES: usize = 1;
    type Cell = Cell;
    /// With whether they are general.
    type Terms = (Terms, bool);

    fn centre(zero: i8) -> i8 {
        zero
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    unsafe fn stage(self, lines: &[Line; 4], centres: &Strip, count: usize, to: *mut Cell) {
        // SAFETY: the line has so many strips, and `to` so many cells.
        unsafe { stage(&lines[0], centres, count, to) }
    }

    /// The padding is staged as 0.
    unsafe fn terms(self, by: &Requantization, first: usize, _: Cell, _: &[Cell]) -> (Terms, bool) {
        let terms = Terms::of_columns(by, first);
        let are_general = terms.scales.are_general(by.output_stage());
        (terms, are_general)
    }

    #[inline(always)]
    unsafe fn convolve(self, run: Run<Cell>, (terms, are_general): &(Terms, bool)) {
        let routine = match (run.taps, run.stride) {
            (3, 1) => convolve::<3, 1>,
            (3, 2) => convolve::<3, 2>,
            (5, 1) => convolve::<5, 1>,
            (5, 2) => convolve::<5, 2>,
            _ => convolve::<0, 0>,
        };
        // SAFETY: the routine stores eight channels of each window, for which the output has room, or
        // else the buffer.
        unsafe {
            if run.width == Self::LANES {
                return routine(&run, terms, *are_general);
            }
            let mut aside = [[0; 8]; 4 * TILE];
            for first in (0..run.count).step_by(aside.len()) {
                let (cells, count) =
                    (run.cells.add(first * run.stride), aside.len().min(run.count - first));
                routine(
                    &Run { cells, count, output: aside.as_mut_ptr().cast(), output_step: 8, ..run },
                    terms,
                    *are_general,
                );
                for (pixel, &outputs) in (first..).zip(&aside[..count]) {
                    qmote_kernels::vector::store_part::<[i8; 8]>(
                        outputs,
                        run.width,
                        run.output.add(pixel * run.output_step),
                    );
                }
            }
        }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn stage(line: &Line, centres: &Strip, count: usize, to: *mut Cell) {
    routine!("neon";
        "vld1.8 {{d0}}, [r1]",
        "ldm r0, {{r0, r1}}",
        repeat!("r2",
            by 4: lines!(
                "vld1.8 {{d16}}, [r0], r1",
                "vld1.8 {{d18}}, [r0], r1",
                "vld1.8 {{d20}}, [r0], r1",
                "vld1.8 {{d22}}, [r0], r1",
                "vsubl.s8 q8, d16, d0",
                "vsubl.s8 q9, d18, d0",
                "vsubl.s8 q10, d20, d0",
                "vsubl.s8 q11, d22, d0",
                "vstm r3!, {{d16-d23}}",
            ),
            singly: lines!("vld1.8 {{d16}}, [r0], r1", "vsubl.s8 q8, d16, d0", "vstm r3!, {{d16, d17}}"),
        ),
    )
}

/// Adds a cell times the weights of a tap to the accumulators of a pixel.
macro_rules! multiply_add {
    ([$a:literal $b:literal] += [$low:literal $high:literal] * [$first:literal $second:literal]) => {
        concat!(
            op!("vmlal.s16 q", $a, ", d", $low, ", d", $first),
            op!("vmlal.s16 q", $b, ", d", $high, ", d", $second)
        )
    };
}

/// Adds the cell in column `$column` of a tile to each pixel that has a tap there.
macro_rules! use_cell {
    ($column:literal, $cell:tt) => {
        use_cell!($column, $cell, [(0, [8 9]) (1, [10 11]) (2, [12 13]) (3, [14 15])])
    };
    ($column:literal, $cell:tt, [$(($pixel:literal, $acc:tt))*]) => {
        concat!($(use_cell!($column, $cell, $pixel, $acc, (0 [0 1]) (1 [2 3]) (2 [4 5]) (3 [6 7]) (4 [8 9]))),*)
    };
    ($column:literal, $cell:tt, $pixel:literal, $acc:tt, $(($tap:literal $weights:tt))*) => {
        concat!($(
            op!(".if (", $tap, " < {taps}) && (", $column, " == ", $pixel, " * {stride} + ", $tap, ")"),
            multiply_add!($acc += $cell * $weights),
            ".endif\n",
        )*)
    };
}

/// Stores a pixel, unless the run has ended.
macro_rules! store {
    ($($register:literal)*) => {
        concat!($(op!("vst1.8 {{d", $register, "}}, [r8], r10"), "subs r7, r7, #1\n", "beq 5f\n",)*)
    };
}

/// The offsets are those of the fields of [`Run`].
#[unsafe(naked)]
unsafe extern "C" fn convolve<const TAPS: usize, const STRIDE: usize>(
    run: &Run<Cell>,
    terms: &Terms,
    are_general: bool,
) {
    routine!("neon", taps = TAPS, stride = STRIDE;
        "push {{r4-r8, r10, r11, lr}}",
        "vpush {{d8-d15}}",
        "ldr r3, [r0]",
        "add r12, r0, #24",
        "ldm r12, {{r7, r8, r10}}",
        "6:",
        "vld1.32 {{d16-d19}}, [r1]",
        "mov r4, r3",
        "ldr r5, [r0, #4]",
        "ldr r6, [r0, #8]",
        "vld1.32 {{d20-d23}}, [r1]",
        "vld1.32 {{d24-d27}}, [r1]",
        "vld1.32 {{d28-d31}}, [r1]",
        "7:",
        ".if {taps}",
        ".if {taps} == 3",
        "vldm r5!, {{d0-d5}}",
        ".else",
        "vldm r5!, {{d0-d9}}",
        ".endif",
        "mov r12, r4",
        ".irp column, 0, 2, 4, 6, 8, 10",
        ".if \\column < 3 * {stride} + {taps}",
        "vld1.16 {{d12-d15}}, [r12]!",
        use_cell!("\\column", [12 13]),
        use_cell!("\\column + 1", [14 15]),
        ".endif",
        ".endr",
        ".else",
        // lr counts the taps, and r11 is the distance between windows.
        "ldr lr, [r0, #16]",
        "ldr r11, [r0, #20]",
        "lsl r11, r11, #4",
        "2:",
        "sub lr, lr, #1",
        "add r12, r5, lr, lsl #4",
        "vld1.16 {{d0, d1}}, [r12]",
        "add r12, r4, lr, lsl #4",
        "vld1.16 {{d2, d3}}, [r12], r11",
        "vld1.16 {{d4, d5}}, [r12], r11",
        "vld1.16 {{d6, d7}}, [r12], r11",
        "vld1.16 {{d8, d9}}, [r12]",
        multiply_add!([8 9] += [2 3] * [0 1]),
        multiply_add!([10 11] += [4 5] * [0 1]),
        multiply_add!([12 13] += [6 7] * [0 1]),
        multiply_add!([14 15] += [8 9] * [0 1]),
        "cmp lr, #0",
        "bne 2b",
        "ldr lr, [r0, #16]",
        "add r5, r5, lr, lsl #4",
        ".endif",
        "ldr r12, [r0, #12]",
        "subs r6, r6, #1",
        "add r4, r4, r12, lsl #4",
        "bne 7b",
        // q0..q5 become the multipliers, and then q0..q2 the last step.
        "add r12, r1, #32",
        "vldm r12!, {{d0-d11}}",
        scale!(unless "r2":
            (8, 6, 0 2 4) (9, 7, 1 3 5) (10, 6, 0 2 4) (11, 7, 1 3 5)
            (12, 6, 0 2 4) (13, 7, 1 3 5) (14, 6, 0 2 4) (15, 7, 1 3 5)
        ),
        "vldm r12, {{d0-d5}}",
        "ldr r12, [r0, #20]",
        narrow!([8 9 10 11] = [16 17 18 19], 0 1 2),
        narrow!([12 13 14 15] = [24 25 26 27], 0 1 2),
        "add r3, r3, r12, lsl #6",
        store!(16 17 24 25),
        "b 6b",
        "5:",
        "vpop {{d8-d15}}",
        "pop {{r4-r8, r10, r11, lr}}",
    )
}
