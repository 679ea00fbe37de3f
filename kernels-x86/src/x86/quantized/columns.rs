//! From the accumulators of one vector of columns to their outputs.

use core::mem::transmute_copy;
use core::ops::Range;

use bytemuck::{Pod, cast_slice};
use qmote_kernels::quantized::{OutputStage, Requantization};
use qmote_kernels::vector::{self, Integers};

/// Saturation alone. Converters fit a tensor's range to its activation, so few layers need more.
const SATURATED: OutputStage = OutputStage { zero: 0, low: i8::MIN, high: i8::MAX };

/// A shorter way to [`Integers::scale`], for multipliers below a quarter, as nearly all are.
///
/// Move `sum * fraction` away from zero by `2^30`. Its upper half, shifted by `right - 2`, then
/// counts half steps, and rounding those up gives the result of both roundings.
pub trait Shortcut: Integers {
    /// Whether each of a layer's multipliers, which shift only one way, shifts right by 2 or more
    /// or has no fraction.
    fn suits(self, scales: &Self::Scales) -> bool;
    /// `sum * fraction` in 64 bits, of the even lanes and of the odd ones.
    fn products(self, acc: Self::Ints, scales: &Self::Scales) -> [Self::Ints; 2];
    /// Unless `is_signed`, all move up, which leaves a negative product at or below 0 steps.
    fn nudged(self, products: Self::Ints, is_signed: bool) -> Self::Ints;
    /// The result, with `zero` added.
    fn steps(self, nudged: [Self::Ints; 2], scales: &Self::Scales, zero: i16) -> Self::Ints;
    fn saturate(self, steps: [Self::Ints; 4]) -> [Self::Bytes; 4];
}

/// # Safety
///
/// `values` has a whole `Vector` from `first` on.
#[inline(always)]
pub unsafe fn lanes<Vector: Pod, T: Pod>(values: &[T], first: usize) -> Vector {
    // SAFETY: a whole vector lies there, and any bits are one.
    unsafe { values.as_ptr().add(first).cast::<Vector>().read_unaligned() }
}

/// The constants of a vector of columns.
#[derive(Clone, Copy)]
pub struct Columns<I: Integers> {
    isa: I,
    pub bias: I::Ints,
    scales: I::Scales,
    output_stage: OutputStage,
    has_shortcut: bool,
    /// The number of columns that exist.
    width: usize,
}

impl<I: Shortcut> Columns<I> {
    /// For as many of `columns` as fit a vector.
    ///
    /// # Safety
    ///
    /// `by` has a whole vector from their start, with its padding.
    #[inline(always)]
    pub unsafe fn new(isa: I, by: &Requantization, columns: Range<usize>) -> Self {
        let first = columns.start;
        // SAFETY: each of the three slices has a whole vector from `first` on.
        let (bias, fractions, shifts) = unsafe {
            (lanes(by.bias(), first), lanes(by.fractions(), first), lanes(by.shifts(), first))
        };
        let (bias, scales) = (isa.ints(bias), vector::scales(isa, &fractions, &shifts));
        let output_stage = by.output_stage();
        let has_shortcut =
            (OutputStage { zero: 0, ..output_stage } == SATURATED) & isa.suits(&scales);
        Self { isa, bias, scales, output_stage, has_shortcut, width: I::LANES.min(columns.len()) }
    }

    /// Whether [`store_four`] can take these, if they fill a vector.
    #[inline(always)]
    pub fn has_shortcut(&self) -> bool {
        self.has_shortcut
    }

    /// Whether the accumulators below zero can get more than one output, as they cannot after a
    /// ReLU.
    #[inline(always)]
    fn is_signed(&self) -> bool {
        i16::from(self.output_stage.low) < self.output_stage.zero
    }

    #[inline(always)]
    fn short_steps(&self, acc: I::Ints, is_signed: bool) -> I::Ints {
        let (isa, [even, odd]) = (self.isa, self.isa.products(acc, &self.scales));
        let nudged = [isa.nudged(even, is_signed), isa.nudged(odd, is_signed)];
        isa.steps(nudged, &self.scales, self.output_stage.zero)
    }

    /// Stores the outputs of accumulators that already hold the bias.
    ///
    /// # Safety
    ///
    /// `target` is writable for those of the columns that exist.
    #[inline(always)]
    pub unsafe fn store(&self, acc: I::Ints, target: *mut i8) {
        // Alone, a signed vector would gain only a few instructions, for a third copy of the code.
        let outputs = match self.has_shortcut && !self.is_signed() {
            true => self.isa.outputs(self.short_steps(acc, false), SATURATED),
            false => self.isa.outputs(self.isa.scale(acc, &self.scales), self.output_stage),
        };
        // SAFETY: each arm writes `self.width` bytes, one for each column that exists.
        unsafe {
            match self.width {
                width if width == I::LANES => target.cast::<I::Bytes>().write(outputs),
                8 => target.cast::<[i8; 8]>().write(transmute_copy(&outputs)),
                // As a plain copy this would be a call, which spills every register.
                width => {
                    for (at, &output) in cast_slice(&[outputs]).iter().enumerate().take(width) {
                        target.add(at).write_volatile(output);
                    }
                }
            }
        }
    }
}

/// [`Columns::store`] for four vectors of one layer, which are whole and
/// [have the shortcut](Columns::has_shortcut).
///
/// # Safety
///
/// Each target is writable for a vector.
#[inline(always)]
pub unsafe fn store_four<I: Shortcut>(
    columns: [&Columns<I>; 4],
    mut acc: [I::Ints; 4],
    targets: [*mut i8; 4],
) {
    if columns[0].is_signed() {
        for (acc, by) in acc.iter_mut().zip(columns) {
            *acc = by.short_steps(*acc, true);
        }
    } else {
        for (acc, by) in acc.iter_mut().zip(columns) {
            *acc = by.short_steps(*acc, false);
        }
    }
    for (outputs, target) in columns[0].isa.saturate(acc).into_iter().zip(targets) {
        // SAFETY: the target is writable for a vector of bytes, which need no alignment.
        unsafe { target.cast::<I::Bytes>().write(outputs) };
    }
}
