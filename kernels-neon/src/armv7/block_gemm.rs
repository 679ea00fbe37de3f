//! The GEMM with 4-bit weights. The products of a whole block add up in 16 bits, in four lanes for
//! each column, and are widened once.
//!
//! ```text
//! r0  arguments    r1  float sums    r2  weights    r3  scales    r4  zero points
//! r5  the step of those    r6  that of the scales    r7  blocks    r8  groups in a block, less 1
//! r9..r12  rows    lr  groups left
//!
//!             tile, 4 × 4                   row, 1 × 16
//! weights     q0 low, q1 high               q0 q1 low, q12..q15 high
//! values      q12..q15, one to a row        q2
//! products    q4..q11, two to a row         q4..q11
//! q3  the mask of the low halves
//! ```

use core::ops::Range;

use qmote_kernels::blocks::{BlockGemm, GROUP_DEPTH, MIDDLE};
use qmote_kernels::driver::nibbles::{self, Loop, Nibbles, Operands};
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Rows, Target};
use qmote_kernels::{COLUMN_BLOCK, MatrixMut};

use super::Neon;
use super::routine::{each, routine};
use super::widening::multiply;
use crate::assembly::{lines, op};
use crate::blocks::padded;

/// The sums of four columns.
type Quad = [f32; 4];

/// See [`Kernels::block_gemm`](qmote_kernels::Kernels::block_gemm).
#[inline(never)]
pub fn block_gemm(cpu: Neon, gemm: &BlockGemm, mut output: MatrixMut<f32>) {
    match gemm.rows().rows() {
        1 => nibbles::gemm(Tiles::<1>(cpu), Store, gemm, &mut output),
        _ => nibbles::gemm(Tiles::<4>(cpu), Store, gemm, &mut output),
    }
}

/// In the order of the registers from r2 on, and then what the end of a tile takes.
#[repr(C)]
struct Arguments {
    weights: *const u8,
    scales: *const u8,
    zeros: *const u8,
    zero_step: usize,
    scale_step: usize,
    blocks: usize,
    further_groups: usize,
    rows: [*const u32; 4],
    bias: [Quad; 4],
    clamp: [f32; 2],
}

#[derive(Clone, Copy)]
struct Tiles<const ROWS: usize>(#[expect(dead_code, reason = "it is only a proof")] Neon);

impl<const ROWS: usize> Loop for Tiles<ROWS> {
    /// The bias.
    type Seed = Quad;
    type Vector = Quad;

    const LANES: usize = 4;
    const HEIGHTS: &[usize] = &[ROWS];
    const WIDTHS: &[usize] = &[4 / ROWS];

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        gemm: &BlockGemm,
        Operands { rows, weights, column }: Operands<MR>,
        bias: [Quad; NV],
    ) -> [[Quad; NV]; MR] {
        let (all, term) = (gemm.weights(), gemm.weights().first_term(column));
        let (zeros, zero_step) = match all.zeros {
            Some(zeros) => (zeros.as_ptr().wrapping_add(term), COLUMN_BLOCK),
            None => (const { &[MIDDLE; COLUMN_BLOCK] }.as_ptr(), 0),
        };
        let arguments = Arguments {
            weights: weights.start,
            scales: all.scales.as_ptr().wrapping_add(term * all.scale_bytes()),
            zeros,
            zero_step,
            scale_step: COLUMN_BLOCK * all.scale_bytes(),
            blocks: all.blocks,
            further_groups: all.block / GROUP_DEPTH - 1,
            rows: core::array::from_fn(|row| rows[row % MR]),
            bias: core::array::from_fn(|vector| bias[vector % NV]),
            clamp: [gemm.clamp().low, gemm.clamp().high],
        };
        let mut sums = [[[0.0; 4]; NV]; MR];
        let inner = if ROWS == 1 { row_loop } else { tile_loop };
        // SAFETY: the token proves NEON. A `BlockGemm` has a block at least, of two groups or more,
        // and all their operands. Either tile has sixteen sums.
        unsafe { inner(&arguments, sums.as_mut_ptr().cast()) };
        sums
    }
}

/// The inner loops finish their sums themselves.
#[derive(Clone, Copy)]
struct Store;

impl<'a, const ROWS: usize> Epilogue<Nibbles<'a, Tiles<ROWS>>> for Store {
    type Output = f32;
    type Scratch = ();
    type Block = &'a [f32];
    type Columns = Quad;

    #[inline(always)]
    unsafe fn block(
        self,
        kernel: Nibbles<'a, Tiles<ROWS>>,
        _: Rows<u32>,
        _: Block,
        _: *mut (),
    ) -> &'a [f32] {
        kernel.gemm.bias().unwrap_or_default()
    }

    #[inline(always)]
    unsafe fn columns(bias: &&[f32], column: usize, _: usize) -> Quad {
        match bias.get(column..).unwrap_or_default() {
            [] => [0.0; 4],
            bias => bias.first_chunk().copied().unwrap_or_else(|| padded(bias, 0.0)),
        }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &&[f32],
        bias: &[Quad; NV],
        _: usize,
        _: Target<f32>,
    ) -> [Quad; NV] {
        *bias
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        _: &&[f32],
        _: &[Quad; NV],
        rows: Range<usize>,
        sums: &mut Accumulators<Quad, MR, NV>,
        Target { start, stride, columns }: Target<f32>,
    ) {
        for (row, sums) in sums.iter().enumerate().take(rows.len()) {
            // SAFETY: the microkernel has written this row, and the target has these columns of it.
            unsafe {
                let to = start.add(row * stride);
                match columns == 4 * NV {
                    true => to.cast::<[Quad; NV]>().write(sums.assume_init()),
                    false => to.copy_from_nonoverlapping(sums.as_ptr().cast(), columns),
                }
            }
        }
    }
}

/// One group of a row. `$first` starts the products, or adds to them.
macro_rules! row_group {
    ($first:literal) => {
        lines!(
            "vld1.8 {{d24-d27}}, [r2]!",
            "vld1.8 {{d28-d31}}, [r2]!",
            "vld2.32 {{d4[], d5[]}}, [r9]!",
            // Each weight is used once, so it comes from far away. A prefetch never faults.
            "pld [r2, #512]",
            each!("vand", [0 1], [12 13], "q3"),
            each!("vshr.u8", [12 13], "#4"),
            multiply!($first, (4, 0, 4)(5, 1, 4)(6, 2, 4)(7, 3, 4)),
            each!("vand", [0 1], [14 15], "q3"),
            each!("vshr.u8", [14 15], "#4"),
            multiply!($first, (8, 0, 4)(9, 1, 4)(10, 2, 4)(11, 3, 4)),
            multiply!("vmlal.s8", (4, 24, 5)(5, 25, 5)(6, 26, 5)(7, 27, 5)),
            multiply!("vmlal.s8", (8, 28, 5)(9, 29, 5)(10, 30, 5)(11, 31, 5)),
        )
    };
}

/// The same for a tile.
macro_rules! tile_group {
    ($first:literal) => {
        lines!(
            "vld1.8 {{d2, d3}}, [r2]",
            "add r2, r2, #64",
            "vld2.32 {{d24[], d25[]}}, [r9]!",
            "vld2.32 {{d26[], d27[]}}, [r10]!",
            "vand q0, q1, q3",
            "vld2.32 {{d28[], d29[]}}, [r11]!",
            "vshr.u8 q1, q1, #4",
            "vld2.32 {{d30[], d31[]}}, [r12]!",
            multiply!($first, (4, 0, 24)(5, 1, 24)(6, 0, 26)(7, 1, 26)),
            multiply!($first, (8, 0, 28)(9, 1, 28)(10, 0, 30)(11, 1, 30)),
            multiply!("vmlal.s8", (4, 2, 25)(5, 3, 25)(6, 2, 27)(7, 3, 27)),
            multiply!("vmlal.s8", (8, 2, 29)(9, 3, 29)(10, 2, 31)(11, 3, 31)),
        )
    };
}

/// Adds the pairs of two d registers into a third.
macro_rules! pairs {
    ($(($to:literal, $a:literal, $b:literal))*) => {
        concat!($(op!("vpadd.i32 d", $to, ", d", $a, ", d", $b)),*)
    };
}

/// The loop over the blocks of either tile. `$terms` adds the zero points' share to the
/// accumulators in q12..q15, and leaves the products of both scales in q4..q7.
macro_rules! blocks {
    ($group:ident, $($terms:expr),* $(,)?) => {
        routine!("neon";
            "push {{r4-r11, lr}}",
            "vpush {{d8-d15}}",
            "ldm r0!, {{r2-r12}}",
            "vmov.i8 q3, #15",
            "2:",
            $group!("vmull.s8"),
            "mov lr, r8",
            "3:",
            $group!("vmlal.s8"),
            "subs lr, lr, #1",
            "bne 3b",
            each!("vpaddl.s16" in [4 5 6 7 8 9 10 11]),
            pairs!((24, 8, 9)(25, 10, 11)(26, 12, 13)(27, 14, 15)),
            pairs!((28, 16, 17)(29, 18, 19)(30, 20, 21)(31, 22, 23)),
            $($terms,)*
            "vldm r1, {{d16-d23}}",
            each!("vcvt.f32.s32" in [12 13 14 15]),
            // It rounds the product, and then the sum.
            each!("vmla.f32", [8 9 10 11], [12 13 14 15], [4 5 6 7]),
            "subs r7, r7, #1",
            "vstm r1, {{d16-d23}}",
            "bne 2b",
            "vldm r0!, {{d0-d7}}",
            "vld1.32 {{d24[], d25[]}}, [r0]!",
            "vld1.32 {{d26[], d27[]}}, [r0]",
            each!("vadd.f32", [8 9 10 11], [0 1 2 3]),
            each!("vmax.f32", [8 9 10 11], "q12"),
            each!("vmin.f32", [8 9 10 11], "q13"),
            "vstm r1, {{d16-d23}}",
            "vpop {{d8-d15}}",
            "pop {{r4-r11, lr}}",
        )
    };
}

/// Loads scales by the first piece if they are short, and else by the second.
macro_rules! scales {
    ($short:expr, $long:expr $(,)?) => {
        lines!("cmp r6, #32", "bne 4f", $short, "b 5f", "4:", $long, "5:")
    };
}

/// Adds d registers of zero points times a negated sum, which fits in 16 bits, to q12..q15.
macro_rules! zero_points {
    ($(($acc:literal, $zeros:literal, $row:literal))*) => {
        concat!($(op!("vmlal.s16 q", $acc, ", d", $zeros, ", d", $row, "[2]")),*)
    };
}

#[unsafe(naked)]
unsafe extern "C" fn row_loop(arguments: &Arguments, sums: *mut [Quad; 4]) {
    blocks!(
        row_group,
        "vld1.32 {{d0}}, [r9]!",
        "vld1.8 {{d2, d3}}, [r4], r5",
        "vmovl.u8 q2, d3",
        "vmovl.u8 q1, d2",
        scales!(
            lines!(
                "vld1.8 {{d16-d19}}, [r3]!",
                "vshll.u16 q4, d16, #16",
                "vshll.u16 q5, d17, #16",
                "vshll.u16 q6, d18, #16",
                "vshll.u16 q7, d19, #16",
            ),
            lines!("vld1.8 {{d8-d11}}, [r3]!", "vld1.8 {{d12-d15}}, [r3]!"),
        ),
        zero_points!((12, 2, 0)(13, 3, 0)(14, 4, 0)(15, 5, 0)),
        each!("vmul.f32", [4 5 6 7], "d0[0]"),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn tile_loop(arguments: &Arguments, sums: *mut [Quad; 4]) {
    blocks!(
        tile_group,
        "vld1.32 {{d4[0]}}, [r4], r5",
        "vld1.32 {{d0}}, [r9]!",
        "vld1.32 {{d1}}, [r10]!",
        "vld1.32 {{d2}}, [r11]!",
        "vld1.32 {{d3}}, [r12]!",
        "vmovl.u8 q2, d4",
        scales!(
            lines!("vld1.8 {{d14}}, [r3], r6", "vshll.u16 q7, d14, #16"),
            "vld1.8 {{d14, d15}}, [r3], r6",
        ),
        zero_points!((12, 4, 0)(13, 4, 1)(14, 4, 2)(15, 4, 3)),
        "vmul.f32 q4, q7, d0[0]",
        "vmul.f32 q5, q7, d1[0]",
        "vmul.f32 q6, q7, d2[0]",
        "vmul.f32 q7, q7, d3[0]",
    )
}
