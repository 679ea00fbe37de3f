//! Four rows by four columns, with two products from each `mul`.
//!
//! Two rows share a word, as `upper * 2^16 + lower`, so one multiplication by a weight gives both
//! their products. The sum of two such words still has room for each half, once [`LIFT`] has made
//! both positive. It is added whole to the lower row's accumulator, and its top half to the upper
//! row's. At the end, the upper row's sum is taken out of the lower's. That is 139 instructions for
//! 64 multiply-adds, where a plain loop takes 166 and twice the multiplications.
//!
//! ```text
//! s0-s3, s4-s7     the accumulators of rows 0 and 1    a0   the prepared rows
//! s8-s11, t3-t6    those of rows 2 and 3               a1   their end
//! a3, a4           rows 0 and 1, at two depths         a2   weights
//! a5, a6           rows 2 and 3, likewise              ra   LIFT
//! a7, t0-t2        two weights, then their products
//! ```

use qmote_kernels::Weights;
use qmote_kernels::board::{GROUP, PITCH, Quads, suit_tiles};
use qmote_kernels::driver::Rows;

use super::registers::{accumulators, asm_with_all_registers, store_row};

/// Two products of int8 values add up to between minus this and 32,768, which spans 16 bits.
const HALF_LIFT: u32 = 2 * 128 * 127;
const LIFT: u32 = HALF_LIFT << 16 | HALF_LIFT;

/// See [`QPieces::prepare`](qmote_kernels::board::QPieces::prepare), also for what makes it safe.
/// Each depth becomes a word for rows 0 and 1, and one for rows 2 and 3.
#[inline(never)]
pub unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
    if !suit_tiles(rows, weights, workspace) {
        return false;
    }
    let Rows { start, stride, depth, .. } = rows;
    let (mut from, mut to) = (start, workspace.as_mut_ptr());
    let starts = |from: *const i8| {
        let third = from.wrapping_add(2 * stride);
        [from, from.wrapping_add(stride), third, third.wrapping_add(stride)]
    };
    let pair = |lower: i8, upper: i8| ((i32::from(upper) << 16) + i32::from(lower)) as u32;
    // SAFETY: each of the four rows has `depth` values, and `suit_tiles` has seen that the
    // workspace has a group for every four. What fills up the last group meets weights of 0.
    unsafe {
        let mut interleave = |[a, b, c, d]: [*const i8; 4], k: usize| {
            to.write(pair(*a.add(k), *b.add(k)));
            to.add(1).write(pair(*c.add(k), *d.add(k)));
            to = to.add(2);
        };
        while from != start.add(depth & !3) {
            let rows = starts(from);
            interleave(rows, 0);
            interleave(rows, 1);
            interleave(rows, 2);
            interleave(rows, 3);
            from = from.add(4);
        }
        (0..depth % 4).for_each(|k| interleave(starts(from), k));
    }
    true
}

/// Adds the products of one column at two depths, whose first weight is at `$offset`. No
/// instruction needs the result of the one before it.
macro_rules! column {
    ($offset:expr, $row0:literal, $row1:literal, $row2:literal, $row3:literal) => {
        concat!(
            concat!("lb a7, ", $offset, "(a2); lb t0, ", $offset, " + 1(a2)\n"),
            "mul t1, a3, a7; mul a7, a5, a7; mul t2, a4, t0; mul t0, a6, t0\n",
            "add t1, t1, ra; add a7, a7, ra; add t1, t1, t2; add a7, a7, t0\n",
            concat!("add ", $row0, ", ", $row0, ", t1; add ", $row2, ", ", $row2, ", a7\n"),
            "srli t1, t1, 16; srli a7, a7, 16\n",
            concat!("add ", $row1, ", ", $row1, ", t1; add ", $row3, ", ", $row3, ", a7\n"),
        )
    };
}

/// Adds the products at depths `$k` and `$k + 1` of a group.
macro_rules! two_depths {
    ($k:literal) => {
        concat!(
            concat!("lw a3, 8 * ", $k, "(a0); lw a5, 8 * ", $k, " + 4(a0)\n"),
            concat!("lw a4, 8 * ", $k, " + 8(a0); lw a6, 8 * ", $k, " + 12(a0)\n"),
            column!($k, "s0", "s4", "s8", "t3"),
            column!(concat!($k, " + 4"), "s1", "s5", "s9", "t4"),
            column!(concat!($k, " + 8"), "s2", "s6", "s10", "t5"),
            column!(concat!($k, " + 12"), "s3", "s7", "s11", "t6"),
        )
    };
}

/// Takes the sum of each upper row out of its lower row's accumulator.
macro_rules! separate {
    ($($lower:literal $upper:literal),*) => {
        concat!($("slli t0, ", $upper, ", 16; sub ", $lower, ", ", $lower, ", t0\n",)*)
    };
}

/// See [`QPieces::accumulate_tile`](qmote_kernels::board::QPieces::accumulate_tile), also for what
/// makes it safe.
#[inline(never)]
pub unsafe fn accumulate(prepared: &[u32], depth: usize, weights: *const i8, (tile, quads): Quads) {
    let (start, groups) = (prepared.as_ptr(), depth.div_ceil(4));
    // The accumulators start below 0 by all the lifts that they will get.
    let lifts = (2 * groups as u32).wrapping_neg();
    let seeds = [lifts.wrapping_mul(LIFT), lifts.wrapping_mul(HALF_LIFT)];
    // What the loop over quads reads again, since it has no register for it.
    let frame = [seeds[0], seeds[1], tile.wrapping_add(4 * quads) as u32, start as u32];
    // SAFETY: there is a group and a quad. The loop reads the groups and 16 weights for each of them
    // and each quad, and writes those quads in the four rows of the tile.
    unsafe {
        asm_with_all_registers!(
            [
                "sw a3, 0(sp); sw a4, 4(sp); li ra, {lift}",
                "2: lw s0, 0(a3); lw s4, 4(a3); lw a0, 12(a3)",
                ".irp lower, s1, s2, s3, s8, s9, s10, s11; mv \\lower, s0; .endr",
                ".irp upper, s5, s6, s7, t3, t4, t5, t6; mv \\upper, s4; .endr",
                "3:",
                two_depths!(0),
                two_depths!(2),
                "addi a0, a0, 32; addi a2, a2, 16; bne a0, a1, 3b",
                separate!("s0" "s4", "s1" "s5", "s2" "s6", "s3" "s7"),
                separate!("s8" "t3", "s9" "t4", "s10" "t5", "s11" "t6"),
                "lw a5, 4(sp); lw a3, 0(sp)",
                accumulators!(store_row),
                "lw a4, 8(a3); addi a5, a5, 16; sw a5, 4(sp); bne a5, a4, 2b",
            ],
            [start, start.add(GROUP * groups), weights, &frame, tile],
            lift = LIFT,
            pitch = 4 * PITCH
        );
    }
}
