//! The dot product of bytes, whose intrinsics are not stable.

use core::arch::aarch64::{int8x16_t, int32x4_t};
use core::arch::asm;

use super::Neon;

/// The proof that the CPU has it.
#[derive(Clone, Copy)]
pub struct Sdot(());

impl Sdot {
    pub fn new(cpu: Neon) -> Option<Self> {
        cpu.has_dotprod().then_some(Self(()))
    }

    /// Runs `body` in a function that may use it. All that `body` calls must be inlined.
    #[inline(always)]
    pub fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "dotprod")]
        fn entry<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` is the proof.
        unsafe { entry(body) }
    }

    /// Adds the four products of each word of `a` and `b`.
    #[inline(always)]
    pub fn dot(self, acc: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
        // SAFETY: `self` is the proof.
        unsafe { dot(acc, a, b) }
    }

    /// The same with one word of `b` for all.
    #[inline(always)]
    pub fn by_lane<const LANE: usize>(
        self,
        acc: int32x4_t,
        a: int8x16_t,
        b: int8x16_t,
    ) -> int32x4_t {
        // SAFETY: `self` is the proof.
        unsafe { by_lane::<LANE>(acc, a, b) }
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
fn dot(mut acc: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) acc, in(vreg) a, in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    acc
}

#[inline]
#[target_feature(enable = "dotprod")]
fn by_lane<const LANE: usize>(mut acc: int32x4_t, a: int8x16_t, b: int8x16_t) -> int32x4_t {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
            inout(vreg) acc, in(vreg) a, in(vreg) b, const LANE,
            options(pure, nomem, nostack, preserves_flags),
        )
    };
    acc
}
