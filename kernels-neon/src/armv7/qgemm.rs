//! The microkernel of static layers: the arithmetic of [`widening`](super::widening) on rows that it
//! reads through their pointers, four columns at a time, each requantized in registers.
//!
//! ```text
//! r0  operands    r1  weights    r2  chunks    r3  the table    r4..r7  rows    r8  segments
//! r10  the terms of four columns    lr  the first of those    r12  the size of a group
//! ```

use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use qmote_kernels::driver::pointers::{self, MAX_ROWS, Scratch, Table};
use qmote_kernels::driver::{
    Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target, Tile,
};
use qmote_kernels::quantized::QGemm;
use qmote_kernels::{COLUMN_BLOCK, Layout};

use super::epilogue;
use super::requantize::{Scales, Stage, narrow, scale};
use super::routine::{clear, each, routine};
use super::widening::{accumulate, multiply, second_group};
use crate::assembly::{lines, op, repeat};
use crate::qgemm::{Job, QKernel, Work};

const ROWS: usize = 4;

/// Offers a job to each microkernel, best first.
#[inline(always)]
pub fn run(job: &mut Job) -> bool {
    job.offer::<Widening>()
}

/// It is its own epilogue, which only lays out the terms for the end of the routine.
#[derive(Clone, Copy)]
struct Widening<'a>(&'a QGemm<'a>);

/// The terms of four columns, in the order that they are loaded.
#[derive(Clone, Copy)]
#[repr(C)]
struct Quarter {
    bias: [i32; 4],
    scales: Scales<4>,
    stage: Stage,
    zeros: [i32; 4],
}

#[derive(Clone, Copy)]
struct Columns {
    quarters: [Quarter; COLUMN_BLOCK / 4],
    are_general: bool,
}

/// The operands of one tile, in the order that it loads them.
#[repr(C)]
struct Operands {
    terms: *const Quarter,
    weights: *const u8,
    table: *const *const u8,
    segments: usize,
    /// From one segment's pointers to the next one's, in bytes.
    pitch: usize,
    /// In a segment: pairs of groups, and a last group.
    chunks: [usize; 2],
    /// The sum of each row; null if the weights have no zero points.
    sums: *const i32,
    are_general: usize,
    /// They are stored in whole fours.
    columns: usize,
    outputs: [*mut i8; ROWS],
}

impl<'a> QKernel<'a> for Widening<'a> {
    type Extra = ();
    type Epilogue = Self;
    const GROUP: usize = 4;

    /// Fewer rows than a tile are faster on the dynamic GEMM's loop for one.
    #[inline(always)]
    fn new(work: Work<'a>) -> Option<(Self, Self)> {
        (work.rows >= ROWS).then_some((Self(work.layer), Self(work.layer)))
    }
}

impl Microkernel for Widening<'_> {
    type Input = i8;
    type Scratch = Scratch;
    type Packed = Table;
    /// With the sums of the block's rows.
    type Seed = (*const Columns, *const i32, Target<i8>);
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = &[1];
    const LANES: usize = COLUMN_BLOCK;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.0.gemm().weights(), Layout::Nr16Kr4, self.0.gemm().lhs().columns())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        pointers::max_rows::<Self>(depth)
    }

    /// GEMMs and convolutions share this function.
    #[inline(never)]
    fn enter_strip(self, body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, scratch: *mut Scratch) -> (Table, usize) {
        // SAFETY: the block is within `max_rows`, and `Job::offer` saw that its depth suits.
        (unsafe { pointers::pack_rows::<Self, _>(rows, Self::GROUP, scratch) }, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed: table, row, rows, columns, weights, .. }: Tile<Table>,
        seeds: [Self::Seed; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        let ((terms, sums, target), groups) = (seeds[0], table.length.div_ceil(4));
        // A row that repeats the last has its outputs, and goes to its place.
        let targets = core::array::from_fn(|row| {
            target.start.wrapping_add(row.min(rows - 1) * target.stride)
        });
        let (mut aside, is_ragged) =
            (MaybeUninit::<[[i8; COLUMN_BLOCK]; ROWS]>::uninit(), columns % 4 != 0);
        let aside: [*mut i8; ROWS] = core::array::from_fn(|row| {
            aside.as_mut_ptr().cast::<i8>().wrapping_add(row * COLUMN_BLOCK)
        });
        // SAFETY: the seed's terms live as long as the strip. The table has these rows, whose segments
        // have whole groups to read, and each row of outputs has its columns in whole fours.
        unsafe {
            let operands = Operands {
                terms: (*terms).quarters.as_ptr(),
                weights: weights.start,
                table: table.pointers.add(row),
                segments: table.segments,
                pitch: table.pitch * size_of::<usize>(),
                chunks: [groups / 2, groups % 2],
                sums: if sums.is_null() { sums } else { sums.add(row) },
                are_general: (*terms).are_general.into(),
                columns,
                outputs: if is_ragged { aside } else { targets },
            };
            match self.0.gemm().weights().lowest {
                i8::MIN => tile::<false>(&operands),
                _ => tile::<true>(&operands),
            }
            if is_ragged {
                targets
                    .into_iter()
                    .zip(aside)
                    .for_each(|(to, from)| to.copy_from_nonoverlapping(from, columns));
            }
        }
    }
}

impl Epilogue<Self> for Widening<'_> {
    type Output = i8;
    type Scratch = [i32; MAX_ROWS];
    /// With the sum of each row, if the weights have zero points.
    type Block = (Self, *const i32);
    type Columns = Columns;

    #[inline(always)]
    unsafe fn block(
        self,
        _: Self,
        table: Table,
        block: Block,
        sums: *mut Self::Scratch,
    ) -> Self::Block {
        if self.0.gemm().weights().zeros.is_none() {
            return (self, core::ptr::null());
        }
        for row in 0..block.rows.next_multiple_of(ROWS) {
            // SAFETY: the microkernel proves NEON. The table has whole tiles, and at most `MAX_ROWS`.
            unsafe {
                let sum = |segment| {
                    epilogue::sum(slice::from_raw_parts(
                        table.tile::<i8, 1>(row, segment)[0],
                        table.length,
                    ))
                };
                sums.cast::<i32>()
                    .add(row)
                    .write((0..table.segments).map(sum).fold(0, i32::wrapping_add));
            }
        }
        (self, sums.cast_const().cast())
    }

    #[inline(always)]
    unsafe fn columns(&(Self(layer), _): &Self::Block, column: usize, _: usize) -> Columns {
        let (by, weights) = (layer.requantization(), layer.gemm().weights());
        let quarters = core::array::from_fn(|quarter| {
            let first = column + 4 * quarter;
            let four = |all: &[i32]| {
                all.get(first..).and_then(<[_]>::first_chunk).copied().unwrap_or([0; 4])
            };
            let ((bias, scales), sums) =
                (Scales::<4>::of_columns(by, first), four(weights.column_sums));
            let bias = core::array::from_fn(|at| {
                bias[at].wrapping_sub(sums[at].wrapping_mul(layer.zero().into()))
            });
            Quarter {
                bias,
                scales,
                stage: by.output_stage().into(),
                zeros: four(weights.zeros.unwrap_or_default()),
            }
        });
        Columns {
            are_general: quarters
                .iter()
                .any(|it: &Quarter| it.scales.are_general(by.output_stage())),
            quarters,
        }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        &(_, sums): &Self::Block,
        columns: &[Columns; NV],
        _: usize,
        target: Target<i8>,
    ) -> [(*const Columns, *const i32, Target<i8>); NV] {
        [(columns.as_ptr(), sums, target); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        _: &Self::Block,
        _: &[Columns; NV],
        _: Range<usize>,
        _: &mut Accumulators<(), MR, NV>,
        _: Target<i8>,
    ) {
    }
}

/// One chunk of two rows, or only its first group, after accumulating the products that are
/// `$pending`.
macro_rules! two_rows {
    ($a:literal $b:literal => $acc:tt after $pending:tt) => {
        lines!(
            op!("vld2.32 {{d4[], d5[]}}, [", $a, "]!"),
            op!("vld2.32 {{d6[], d7[]}}, [", $b, "]!"),
            accumulate!($pending),
            multiply!("vmull.s8", (4, 0, 4)(5, 1, 4)(6, 0, 6)(7, 1, 6)),
            second_group!($acc, (4, 2, 5)(5, 3, 5)(6, 2, 7)(7, 3, 7)),
        )
    };
    (one group of $a:literal $b:literal after $pending:tt) => {
        lines!(
            op!("vld1.32 {{d4[]}}, [", $a, "]"),
            op!("vld1.32 {{d6[]}}, [", $b, "]"),
            accumulate!($pending),
            multiply!("vmull.s8", (4, 0, 4)(5, 1, 4)(6, 0, 6)(7, 1, 6)),
        )
    };
}

/// Merges the partial sums of two columns at a time.
macro_rules! merge {
    ($($to:literal = $a:literal $b:literal),*) => { concat!($(op!("vpadd.i32 d", $to, ", d", $a, ", d", $b)),*) };
}

#[unsafe(naked)]
unsafe extern "C" fn tile<const PAIRED: bool>(operands: &Operands) {
    routine!("neon", paired = PAIRED as u8;
        "push {{r4-r8, r10, lr}}",
        "vpush {{d8-d15}}",
        "ldr r10, [r0], #4",
        "mov r12, #64",
        "mov lr, #0",
        "6:",
        "ldm r0, {{r1, r3, r8}}",
        "add r1, r1, lr, lsl #2",
        clear!(4 5 6 7 8 9 10 11 12 13 14 15),
        "7:",
        "ldm r3, {{r4-r7}}",
        "ldr r2, [r0, #16]",
        repeat!("r2", unroll 2,
            "vld1.8 {{d0, d1}}, [r1], r12",
            "vld1.8 {{d2, d3}}, [r1], r12",
            two_rows!("r4" "r5" => [8 9 10 11] after [12 13 14 15]),
            two_rows!("r6" "r7" => [12 13 14 15] after [8 9 10 11]),
        ),
        "ldr r2, [r0, #20]",
        "cmp r2, #0",
        "beq 8f",
        "vld1.8 {{d0, d1}}, [r1], r12",
        two_rows!(one group of "r4" "r5" after [12 13 14 15]),
        two_rows!(one group of "r6" "r7" after [8 9 10 11]),
        "8:",
        "ldr r2, [r0, #12]",
        "subs r8, r8, #1",
        "add r3, r3, r2",
        "bne 7b",
        accumulate!([12 13 14 15]),
        // q8..q11 become the rows, and q0..q7 their terms. r1 is the sums, r2 whether the terms are
        // general, r3 the columns, and r4..r7 the outputs.
        "vldm r10!, {{d0-d15}}",
        "add r8, r0, #24",
        "ldm r8, {{r1-r7}}",
        merge!(16 = 16 17, 17 = 18 19, 18 = 20 21, 19 = 22 23, 20 = 24 25, 21 = 26 27, 22 = 28 29, 23 = 30 31),
        each!("vadd.i32", [8 9 10 11], "q0"),
        "cmp r1, #0",
        "beq 8f",
        "vld1.32 {{d0, d1}}, [r1]",
        "vmls.i32 q8, q7, d0[0]",
        "vmls.i32 q9, q7, d0[1]",
        "vmls.i32 q10, q7, d1[0]",
        "vmls.i32 q11, q7, d1[1]",
        "8:",
        scale!(unless "r2": (8, 12, 1 2 3) (9, 13, 1 2 3) (10, 14, 1 2 3) (11, 15, 1 2 3)),
        narrow!([8 9 10 11] = [16 17 18 19], 4 5 6),
        "add r4, r4, lr",
        "add r5, r5, lr",
        "add r6, r6, lr",
        "add r7, r7, lr",
        "vst1.32 {{d16[0]}}, [r4]",
        "vst1.32 {{d16[1]}}, [r5]",
        "vst1.32 {{d17[0]}}, [r6]",
        "vst1.32 {{d17[1]}}, [r7]",
        "add lr, lr, #4",
        "cmp lr, r3",
        "blo 6b",
        "vpop {{d8-d15}}",
        "pop {{r4-r8, r10, lr}}",
    )
}
