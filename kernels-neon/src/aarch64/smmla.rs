//! The product of two 2 × 8 matrices of bytes, whose intrinsic is not stable.

use core::arch::aarch64::{int8x16_t, int32x4_t};
use core::arch::asm;

use super::Neon;

/// The proof that the CPU has it.
#[derive(Clone, Copy)]
pub struct Smmla(());

impl Smmla {
    pub fn new(cpu: Neon) -> Option<Self> {
        cpu.has_i8mm().then_some(Self(()))
    }

    /// Runs `body` in a function that may use it. All that `body` calls must be inlined.
    #[inline(always)]
    pub fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "i8mm")]
        fn entry<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` is the proof.
        unsafe { entry(body) }
    }

    /// Adds two rows times two columns to `acc`, which holds them row by row.
    #[inline(always)]
    pub fn multiply(self, acc: int32x4_t, rows: int32x4_t, columns: int8x16_t) -> int32x4_t {
        // SAFETY: `self` is the proof.
        unsafe { multiply(acc, rows, columns) }
    }
}

#[inline]
#[target_feature(enable = "i8mm")]
fn multiply(mut acc: int32x4_t, rows: int32x4_t, columns: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "smmla {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) acc, in(vreg) rows, in(vreg) columns,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    acc
}
