//! The unary and binary operators.
//!
//! Their arithmetic is written once, in `qmote_kernels`. `cargo xtask generate` traces it into
//! the routines of [`generated`], and this file feeds them slices of any length.

use qmote_kernels::functions::{Function, FunctionId, Parameters};
use qmote_kernels::pairwise::{Pairwise, PairwiseId};
use qmote_kernels::{Operand, portable};

use super::{Neon, generated, scan};
use crate::blocks;

type Block = [f32; 8];

/// Changes `count` values, a multiple of a block and not 0. `other` is the parameters, or as many
/// right-hand values.
pub type Routine = unsafe extern "C" fn(values: *mut f32, count: usize, other: *const f32);

/// See [`Kernels::map`](qmote_kernels::Kernels::map).
#[inline]
pub fn map<F: Function>(neon: Neon, parameters: Parameters, values: &mut [f32]) {
    let routine = const { generated::function(F::ID) };
    // SAFETY: the token proves NEON, and a function's routine takes parameters.
    let vectorized = |values: &mut [f32]| unsafe { update(routine, parameters, values) };
    if const { !matches!(F::ID, FunctionId::Gelu | FunctionId::GeluTanh) } {
        return vectorized(values);
    }
    // GELU subtracts about half of a tiny value from it. NEON would flush that half, and so get a
    // normal result wrong.
    for stretch in values.chunks_mut(512) {
        match scan::any_below(neon, stretch, 4.0 * f32::MIN_POSITIVE) {
            true => portable::map::<F>(parameters, stretch),
            false => vectorized(stretch),
        }
    }
}

/// See [`Kernels::combine`](qmote_kernels::Kernels::combine).
#[inline]
pub fn combine<P: Pairwise>(neon: Neon, left: &mut [f32], right: Operand) {
    if const { matches!(P::ID, PairwiseId::Equal | PairwiseId::Less | PairwiseId::LessOrEqual) } {
        // NEON would take a subnormal for 0, and so get a normal result wrong.
        let flushes = |values: &[f32]| scan::any_below(neon, values, f32::MIN_POSITIVE);
        let flushes_right = match right {
            Operand::Each(values) => flushes(values),
            Operand::Same(value) => value.is_subnormal(),
        };
        if flushes_right || flushes(left) {
            return portable::combine::<P>(left, right);
        }
    }
    // SAFETY: the token proves NEON, and each routine gets the kind of operand that it takes.
    unsafe {
        match right {
            Operand::Each(right) => zip(const { generated::with_each(P::ID) }, right, left),
            Operand::Same(right) => {
                update(const { generated::with_same(P::ID) }, [right, 0.0], left)
            }
        }
    }
}

/// # Safety
///
/// The CPU must have NEON, and the routine must take parameters.
#[inline(never)]
unsafe fn update(routine: Routine, parameters: Parameters, values: &mut [f32]) {
    // SAFETY: the CPU has NEON, and the routine takes these parameters and whole blocks.
    blocks::update(values, |blocks| unsafe { call(routine, blocks, &parameters) })
}

/// # Safety
///
/// The CPU must have NEON, and the routine must take right-hand values.
#[inline(never)]
unsafe fn zip(routine: Routine, right: &[f32], left: &mut [f32]) {
    // SAFETY: both sides have as many blocks.
    blocks::zip(right, left, |right, left| unsafe { call(routine, left, right.as_flattened()) })
}

/// # Safety
///
/// The CPU must have NEON, and `other` must be what the routine reads.
#[inline(always)]
unsafe fn call(routine: Routine, blocks: &mut [Block], other: &[f32]) {
    let values = blocks.as_flattened_mut();
    if !values.is_empty() {
        // SAFETY: these are whole blocks, and at least one.
        unsafe { routine(values.as_mut_ptr(), values.len(), other.as_ptr()) }
    }
}
