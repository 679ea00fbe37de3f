//! The epilogue. A tile starts from the bias, and is requantized in registers, sixteen lanes at a
//! time: a row of a wide strip, or two rows of a narrow one.

use core::arch::aarch64::*;
use core::ops::Range;

use bytemuck::cast;
use qmote_kernels::driver::pointers::{MAX_ROWS, Table};
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Microkernel, Target};
use qmote_kernels::quantized::QGemm;
use qmote_kernels::vector::{Integers, Terms, lanes, store_part};

use super::super::quantized::{Ints, Sixteen, four};
use super::Eight;

#[derive(Clone, Copy)]
pub struct Requantize<'a>(pub &'a QGemm<'a>);

/// Those of a strip's first vector cover the whole strip.
#[derive(Clone, Copy)]
pub struct Columns {
    bias: Ints,
    terms: Terms<Sixteen>,
    /// The zero points of the weights, from the first column on; null if there are none.
    zeros: *const i32,
}

impl<'a, K: Microkernel<Packed = Table, Seed = Eight, Vector = Eight>> Epilogue<K>
    for Requantize<'a>
{
    type Output = i8;
    /// The sum of each row, for weights with zero points.
    type Scratch = [i32; MAX_ROWS];
    type Block = (&'a QGemm<'a>, *const i32);
    type Columns = Columns;

    #[inline(always)]
    unsafe fn block(
        self,
        _: K,
        table: Table,
        block: Block,
        sums: *mut Self::Scratch,
    ) -> Self::Block {
        if self.0.gemm().weights().zeros.is_some() {
            // SAFETY: the table is the block's, in tiles of four, and it has at most `MAX_ROWS` rows.
            unsafe { row_sums(&table, block.rows, sums.cast()) };
        }
        (self.0, sums.cast_const().cast())
    }

    #[inline(always)]
    unsafe fn columns(&(layer, _): &Self::Block, column: usize, left: usize) -> Columns {
        let (by, weights) = (layer.requantization(), layer.gemm().weights());
        let halves = [column, if left > 8 { column + 8 } else { column }];
        // SAFETY: both halves lie in one panel, and the constructors saw each slice padded to whole
        // ones.
        unsafe {
            let words = |values: &[i32]| -> Ints {
                cast([lanes::<Eight, _>(values, halves[0]), lanes(values, halves[1])])
            };
            let shifts =
                cast([lanes::<[i8; 8], _>(by.shifts(), halves[0]), lanes(by.shifts(), halves[1])]);
            let (bias, sums) = (words(by.bias()), words(weights.column_sums));
            Columns {
                bias: four!(at => vmlsq_n_s32(bias[at], sums[at], layer.zero().into())),
                terms: Terms::of_parts(Sixteen, words(by.fractions()), shifts, by.output_stage()),
                zeros: weights.zeros.map_or(core::ptr::null(), |zeros| zeros.as_ptr().add(column)),
            }
        }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self::Block,
        columns: &[Columns; NV],
        _: usize,
        _: Target<i8>,
    ) -> [Eight; NV] {
        let halves: [Eight; 2] = cast(columns[0].bias);
        core::array::from_fn(
            #[inline(always)]
            |vector| halves[vector],
        )
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &(_, sums): &Self::Block,
        columns: &[Columns; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<Eight, MR, NV>,
        Target { start, stride, columns: width }: Target<i8>,
    ) {
        assert!(const { MR * NV <= 8 }, "the tile would not fit the registers");
        let Columns { ref terms, zeros, .. } = columns[0];
        // SAFETY: the microkernel has written every row, also those that repeat the last, and each
        // has a sum if the strip has zero points. The target has each row with `width` columns.
        unsafe {
            // What a smaller tile lacks is never stored, and so never computed.
            let mut acc = [accumulators[0].assume_init_ref()[0]; 8];
            for (at, acc) in acc.iter_mut().enumerate().take(MR * NV) {
                *acc = accumulators[at / NV].assume_init_ref()[at % NV];
            }
            if !zeros.is_null() {
                for (at, acc) in acc.iter_mut().enumerate().take(MR * NV) {
                    let ([low, high], sum) = (
                        zeros.cast::<Eight>().add(at % NV).read_unaligned(),
                        *sums.add(rows.start + at / NV),
                    );
                    *acc = [vmlsq_n_s32(acc[0], low, sum), vmlsq_n_s32(acc[1], high, sum)];
                }
            }
            let outputs: [int8x16_t; 4] = Sixteen.finish(cast(acc), [terms; 4]);
            let halves: [[i8; 8]; 8] = cast(outputs);
            // A row that repeats the last has its outputs, and goes to its place.
            let target = |row: usize| start.add(row.min(rows.len() - 1) * stride);
            match (NV, width == 8 * NV) {
                (1, true) => (0..MR).for_each(
                    #[inline(always)]
                    |row| target(row).cast::<[i8; 8]>().write(halves[row]),
                ),
                (1, false) => (0..MR).for_each(
                    #[inline(always)]
                    |row| store_part(halves[row], width, target(row)),
                ),
                (_, true) => (0..MR).for_each(
                    #[inline(always)]
                    |row| target(row).cast::<int8x16_t>().write_unaligned(outputs[row]),
                ),
                (_, false) => (0..MR).for_each(
                    #[inline(always)]
                    |row| store_part(outputs[row], width, target(row)),
                ),
            }
        }
    }
}

/// Writes the sum of the values of each row, four rows at a time.
///
/// # Safety
///
/// The table has these rows, filled up to a multiple of four, and so has `sums`.
#[inline(never)]
#[target_feature(enable = "neon")]
unsafe fn row_sums(table: &Table, rows: usize, sums: *mut i32) {
    let add = |acc: int32x4_t, values: int8x16_t| vpadalq_s16(acc, vpaddlq_s8(values));
    let (whole, last) =
        (table.length / 16 * 16, u32::MAX >> (8 * (table.length.wrapping_neg() % 4)));
    for first in (0..rows).step_by(4) {
        let (mut each, mut together) = ([vdupq_n_s32(0); 4], vdupq_n_s32(0));
        // SAFETY: each segment has whole groups of four to read.
        unsafe {
            for rows in (0..table.segments).map(|segment| table.tile::<i8, 4>(first, segment)) {
                for k in (0..whole).step_by(16) {
                    each = four!(row => add(each[row], vld1q_s8(rows[row].add(k))));
                }
                for k in (whole..table.length).step_by(4) {
                    let groups =
                        cast(four!(row => rows[row].add(k).cast::<u32>().read_unaligned()));
                    let kept = vdupq_n_u32(if k + 4 > table.length { last } else { u32::MAX });
                    together = add(together, cast(vandq_u32(groups, kept)));
                }
            }
            let each = vpaddq_s32(vpaddq_s32(each[0], each[1]), vpaddq_s32(each[2], each[3]));
            vst1q_s32(sums.add(first), vaddq_s32(each, together));
        }
    }
}
