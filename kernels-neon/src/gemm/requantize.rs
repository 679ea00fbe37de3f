//! The epilogue of the static GEMM: a tile's accumulators are requantized eight columns at a time.

use core::ops::Range;
use core::slice;

use qmote_kernels::COLUMN_BLOCK;
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Target};
use qmote_kernels::quantized::QGemm;
use qmote_kernels::strips::{self, Finish};

use super::microkernel::{Kernel, Packed};
use super::terms::panel;
use super::{Acc, epilogue};
use crate::blocks;

#[derive(Clone, Copy)]
pub struct Requantize<'a>(pub &'a QGemm<'a>);

/// The terms of one panel.
#[derive(Clone, Copy)]
pub struct Multipliers<'a> {
    /// With the input's zero point taken in.
    bias: [i32; COLUMN_BLOCK],
    fractions: &'a [i32; COLUMN_BLOCK],
    shifts: &'a [i8; COLUMN_BLOCK],
}

impl<'a> Epilogue<Kernel<'_>> for Requantize<'a> {
    type Output = i8;
    type Scratch = ();
    type Block = Self;
    type Columns = Multipliers<'a>;

    #[inline(always)]
    unsafe fn block(self, _: Kernel, _: Packed, _: Block, _: *mut ()) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn columns(&Self(layer): &Self, column: usize, _: usize) -> Multipliers<'a> {
        let (by, zero) = (layer.requantization(), i32::from(layer.zero()));
        // SAFETY: `column` starts a panel, and the constructors saw each slice padded to whole
        // ones.
        let (mut bias, column_sums, fractions, shifts) = unsafe {
            let column_sums = panel(layer.gemm().weights().column_sums, column);
            (
                *panel(by.bias(), column),
                column_sums,
                panel(by.fractions(), column),
                panel(by.shifts(), column),
            )
        };
        if zero != 0 {
            // SAFETY: only a microkernel, which proves NEON, runs this epilogue.
            unsafe { epilogue::subtract(&mut bias, column_sums, zero) };
        }
        Multipliers { bias, fractions, shifts }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self,
        _: &[Multipliers; NV],
        _: usize,
        _: Target<i8>,
    ) -> [(); NV] {
        [(); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &Self(layer): &Self,
        columns: &[Multipliers; NV],
        _: Range<usize>,
        accumulators: &mut Accumulators<Acc, MR, NV>,
        target: Target<i8>,
    ) {
        let (by, output_stage) = (&columns[0], layer.requantization().output_stage());
        // A ragged half is requantized aside, and then copied out.
        let is_ragged = !target.columns.is_multiple_of(8);
        let mut aside = core::mem::MaybeUninit::<[[i8; COLUMN_BLOCK]; MR]>::uninit();
        let (output, stride) = if is_ragged {
            (aside.as_mut_ptr().cast(), COLUMN_BLOCK)
        } else {
            (target.start, target.stride)
        };
        for half in 0..if target.columns > 8 { 2 } else { 1 } {
            let finish = Finish {
                bias: &by.bias.as_chunks().0[half],
                fractions: &by.fractions.as_chunks().0[half],
                shifts: &by.shifts.as_chunks().0[half],
                output_stage,
                count: MR,
                output: output.wrapping_add(8 * half).cast(),
                stride,
            };
            let acc = accumulators.as_ptr().cast::<[i32; 8]>().wrapping_add(half);
            // SAFETY: the microkernel proves NEON and has written `MR` rows of 16 accumulators.
            // `output` has as many rows, with all eight columns of this half.
            unsafe {
                epilogue::requantize_strip(&strips::Acc { finish, acc, stride: size_of::<Acc>() })
            };
        }
        for row in 0..if is_ragged { MR } else { 0 } {
            // SAFETY: the halves have covered these columns of each row, and `target` has them.
            unsafe {
                let to = slice::from_raw_parts_mut(
                    target.start.add(row * target.stride),
                    target.columns,
                );
                blocks::copy(slice::from_raw_parts(output.add(row * stride), target.columns), to);
            }
        }
    }
}
