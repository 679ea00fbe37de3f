//! Transposition, in blocks of 4 × 4 words or 8 × 8 bytes.

use qmote_kernels::vector::in_blocks;
use qmote_kernels::{Matrix, MatrixMut, portable};

use super::Neon;
use super::routine::routine;
use crate::assembly::op;

/// See [`Kernels::transpose`](qmote_kernels::Kernels::transpose).
pub fn transpose<T: Copy>(_: Neon, from: Matrix<T>, mut to: MatrixMut<T>) {
    // SAFETY: the token proves NEON, and each block lies in both matrices.
    let is_done = unsafe {
        match size_of::<T>() {
            1 => in_blocks(8, from, &mut to, |from, to| bytes(from.0, from.1, to.0, to.1)),
            4 => in_blocks(4, from, &mut to, |from, to| words(from.0, from.1, to.0, to.1)),
            _ => false,
        }
    };
    if !is_done {
        portable::transpose(from, to);
    }
}

/// Loads or stores a row for each list of d registers.
macro_rules! rows {
    ($op:literal, $pointer:literal += $stride:literal, $($registers:literal)*) => {
        concat!($(op!($op, "1.8 {{", $registers, "}}, [", $pointer, "], ", $stride)),*)
    };
}

#[unsafe(naked)]
unsafe extern "C" fn words(from: *const u8, from_stride: usize, to: *mut u8, to_stride: usize) {
    routine!("neon";
        rows!("vld", "r0" += "r1", "d0, d1" "d2, d3" "d4, d5" "d6, d7"),
        "vtrn.32 q0, q1",
        "vtrn.32 q2, q3",
        "vswp d1, d4",
        "vswp d3, d6",
        rows!("vst", "r2" += "r3", "d0, d1" "d2, d3" "d4, d5" "d6, d7"),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn bytes(from: *const u8, from_stride: usize, to: *mut u8, to_stride: usize) {
    routine!("neon";
        rows!("vld", "r0" += "r1", "d0" "d1" "d2" "d3" "d4" "d5" "d6" "d7"),
        "vtrn.32 q0, q2",
        "vtrn.32 q1, q3",
        "vtrn.16 q0, q1",
        "vtrn.16 q2, q3",
        "vtrn.8 d0, d1",
        "vtrn.8 d2, d3",
        "vtrn.8 d4, d5",
        "vtrn.8 d6, d7",
        rows!("vst", "r2" += "r3", "d0" "d1" "d2" "d3" "d4" "d5" "d6" "d7"),
    )
}
