//! From accumulators to outputs.

use bytemuck::{Zeroable, cast_slice_mut};
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::inlined;
use qmote_kernels::vector::{Integers, Terms};

/// A shorter way to [`Integers::scale`], for multipliers below a quarter, as nearly all are.
///
/// Move `sum * fraction` away from zero by `2^30`. Its upper half, shifted by `right - 2`, then
/// counts half steps, and rounding those up gives the result of both roundings.
pub trait Shortcut: Integers {
    /// `sum * fraction` in 64 bits, of the even lanes and of the odd ones.
    fn products(self, acc: Self::Ints, scales: &Self::Scales) -> [Self::Ints; 2];
    /// Unless `is_signed`, all move up, which leaves a negative product at or below 0 steps.
    fn nudged(self, products: Self::Ints, is_signed: bool) -> Self::Ints;
    /// The result, with `zero` added.
    fn steps(self, nudged: [Self::Ints; 2], scales: &Self::Scales, zero: i16) -> Self::Ints;
    fn saturate(self, steps: Self::Ints) -> Self::Bytes;
    fn saturate_four(self, steps: [Self::Ints; 4]) -> [Self::Bytes; 4];
}

/// See [`Integers::finish`].
#[inline(always)]
pub fn finish<I: Shortcut, const N: usize>(
    isa: I,
    mut acc: [I::Ints; N],
    terms: [&Terms<I>; N],
) -> [I::Bytes; N] {
    let (stage @ OutputStage { zero, low, high }, mut has_shortcut) = (terms[0].stage, true);
    for terms in terms {
        has_shortcut &= terms.has_shortcut;
    }
    let mut short = inlined(
        #[inline(always)]
        |is_signed: bool| {
            for (acc, Terms { scales, .. }) in acc.iter_mut().zip(terms) {
                let [even, odd] = isa.products(*acc, scales);
                *acc = isa.steps(
                    [isa.nudged(even, is_signed), isa.nudged(odd, is_signed)],
                    scales,
                    zero,
                );
            }
        },
    );
    match (has_shortcut, stage.is_signed()) {
        (true, false) => short(false),
        (true, true) => short(true),
        (false, _) => {
            for (acc, terms) in acc.iter_mut().zip(terms) {
                // Adding the zero point must not wrap.
                let steps = isa.larger(
                    isa.smaller(isa.scale(*acc, &terms.scales), isa.same(1 << 16)),
                    isa.same(-1 << 16),
                );
                *acc = isa.plus(steps, isa.same(zero.into()));
            }
        }
    }
    let mut outputs = [I::Bytes::zeroed(); N];
    if let (Some(&four), Some(outputs)) = (acc.as_array(), outputs.as_mut_array()) {
        *outputs = isa.saturate_four(four);
    } else {
        for (outputs, steps) in outputs.iter_mut().zip(acc) {
            *outputs = isa.saturate(steps);
        }
    }
    // Converters fit a tensor's range to its activation, so few layers need more than saturation.
    if stage.clamps() {
        for output in cast_slice_mut::<_, i8>(&mut outputs) {
            *output = low.max(*output).min(high);
        }
    }
    outputs
}
