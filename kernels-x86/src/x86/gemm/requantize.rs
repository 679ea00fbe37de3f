//! The epilogue of static layers. A tile starts from the bias, and is requantized in registers.

use core::ops::Range;

use bytemuck::{Zeroable, cast};
use qmote_kernels::driver::bands::MAX_WINDOWS;
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Target};
use qmote_kernels::quantized::{QGemm, Requantization};
use qmote_kernels::vector::inlined;
use qmote_kernels::vector::{Integers, Terms, lanes};

use super::super::quantized::Shortcut;
use super::super::simd::Simd;
use super::Int8Kernel;

#[derive(Clone, Copy)]
pub struct Requantize<'a, S> {
    pub simd: S,
    pub layer: &'a QGemm<'a>,
}

#[derive(Clone, Copy)]
pub struct BlockTerms<'a, S> {
    simd: S,
    layer: &'a QGemm<'a>,
    /// As a copy, it stays in registers while outputs are stored.
    by: Requantization<'a>,
    column_sums: &'a [i32],
    /// `centre - zero`. With VNNI and after a ReLU it is 0, and the column sums need not be
    /// fetched.
    shift: i32,
    /// If the weights have zero points: those, and the sum of each row.
    asymmetry: Option<(&'a [i32], *const i32)>,
}

#[derive(Clone, Copy)]
pub struct Columns<S: Integers> {
    bias: S::Ints,
    terms: Terms<S>,
    first: usize,
}

impl<'a, S: Simd + Shortcut, K: Int8Kernel<'a, S>> Epilogue<K> for Requantize<'a, S> {
    type Output = i8;
    type Scratch = [i32; MAX_WINDOWS];
    type Block = BlockTerms<'a, S>;
    type Columns = Columns<S>;

    #[inline(always)]
    unsafe fn block(
        self,
        kernel: K,
        packed: K::Packed,
        block: Block,
        sums: *mut Self::Scratch,
    ) -> Self::Block {
        let Self { simd, layer } = self;
        let (weights, by) = (layer.gemm().weights(), *layer.requantization());
        let shift = kernel.centre(layer.zero()) - i32::from(layer.zero());
        let asymmetry =
            weights.zeros.filter(|_| K::ASYMMETRIC).map(|zeros| (zeros, sums.cast_const().cast()));
        if asymmetry.is_some() {
            // SAFETY: the block has just been packed. It has at most `MAX_WINDOWS` rows, which is a
            // multiple of eight.
            unsafe { kernel.row_sums(packed, block.rows, sums.cast()) };
        }
        BlockTerms { simd, layer, by, column_sums: weights.column_sums, shift, asymmetry }
    }

    #[inline(always)]
    unsafe fn columns(block: &Self::Block, first: usize, _: usize) -> Columns<S> {
        let simd = block.simd;
        // SAFETY: the vector lies in a panel, and `QGemm::new` saw terms for whole panels.
        let (mut bias, terms) = unsafe { Terms::of_columns(simd, &block.by, first) };
        if block.shift != 0 {
            // SAFETY: `Int8Gemm::new` saw that the column sums are padded to whole panels.
            let column_sums = unsafe { lanes(block.column_sums, first) };
            bias = simd.plus(bias, simd.times(column_sums, simd.same(block.shift)));
        }
        Columns { bias, terms, first }
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self::Block,
        columns: &[Columns<S>; NV],
        _: usize,
        _: Target<i8>,
    ) -> [K::Seed; NV] {
        let mut seeds = [Zeroable::zeroed(); NV];
        for (seed, columns) in seeds.iter_mut().zip(columns) {
            *seed = cast(columns.bias);
        }
        seeds
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        block: &Self::Block,
        columns: &[Columns<S>; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<K::Vector, MR, NV>,
        Target { start, stride, columns: width }: Target<i8>,
    ) {
        let (simd, each) = (block.simd, <S as Integers>::LANES);
        let mut acc = [[simd.same(0); NV]; MR];
        for (acc, computed) in acc.iter_mut().zip(accumulators) {
            // SAFETY: the lowest height is 1, so tiles are whole.
            for (acc, &computed) in acc.iter_mut().zip(unsafe { computed.assume_init_ref() }) {
                *acc = cast(computed);
            }
        }
        if let Some((zeros, sums)) = block.asymmetry.filter(|_| K::ASYMMETRIC) {
            for (row, acc) in acc.iter_mut().enumerate() {
                for (acc, columns) in acc.iter_mut().zip(columns) {
                    // SAFETY: the zero points are padded to whole panels, and each row has a sum.
                    let (zeros, sum) =
                        unsafe { (lanes(zeros, columns.first), *sums.add(rows.start + row)) };
                    *acc = simd.minus(*acc, simd.times(zeros, simd.same(sum)));
                }
            }
        }
        if const { K::ONE_TILE && MR == 1 } {
            // A layer of one row may take a quarter of a microsecond. So the usual strip keeps
            // nothing for the other ones, which look their terms up again.
            let mut is_usual = NV == 4 && width == NV * each;
            for columns in columns {
                is_usual &= columns.terms.has_shortcut;
            }
            if !is_usual {
                let (first, by) = (columns[0].first, block.layer.requantization());
                // SAFETY: these are the strip's columns, and the target has them.
                return unsafe { store_row(simd, by, &{ acc[0] }, first..first + width, start) };
            }
        }

        let (acc, mut outputs) = (acc.as_flattened(), [[Zeroable::zeroed(); NV]; MR]);
        let (all, fours) = (outputs.as_flattened_mut(), (MR * NV).min(16) / 4 * 4);
        let terms = |at: usize| &columns[at % NV].terms;
        let mut four = inlined(
            #[inline(always)]
            |at: usize| {
                if at < fours {
                    let (acc, terms) = (
                        [acc[at], acc[at + 1], acc[at + 2], acc[at + 3]],
                        [terms(at), terms(at + 1), terms(at + 2), terms(at + 3)],
                    );
                    [all[at], all[at + 1], all[at + 2], all[at + 3]] = simd.finish(acc, terms);
                }
            },
        );
        // As a loop, this would be too large to be unrolled.
        four(0);
        four(4);
        four(8);
        four(12);
        for at in fours..MR * NV {
            [all[at]] = simd.finish([acc[at]], [terms(at)]);
        }
        let last = width - (NV - 1) * each;
        for (row, outputs) in outputs.into_iter().enumerate() {
            for (vector, outputs) in outputs.into_iter().enumerate() {
                // SAFETY: the target has this row, with each column that exists.
                unsafe {
                    put(
                        simd,
                        outputs,
                        if vector + 1 < NV { each } else { last },
                        start.add(row * stride + vector * each),
                    )
                };
            }
        }
    }
}

/// Stores at most `width` lanes.
///
/// # Safety
///
/// `target` is writable for those.
#[inline(always)]
unsafe fn put<S: Integers>(simd: S, outputs: S::Bytes, width: usize, target: *mut i8) {
    // SAFETY: neither writes more than that, and bytes need no alignment.
    unsafe {
        if width >= S::LANES {
            target.cast::<S::Bytes>().write(outputs)
        } else {
            simd.store_part(outputs, width, target)
        }
    }
}

/// Requantizes the vectors of one row, whatever their multipliers.
///
/// # Safety
///
/// `columns` are the layer's and start a vector. `target` is writable for as many outputs.
#[inline(always)]
unsafe fn store_row<S: Simd + Shortcut>(
    simd: S,
    by: &Requantization,
    acc: &[<S as Integers>::Ints],
    columns: Range<usize>,
    target: *mut i8,
) {
    simd.enter_apart(
        #[inline(always)]
        move || {
            for (&acc, at) in acc.iter().zip((0..columns.len()).step_by(<S as Integers>::LANES)) {
                // SAFETY: the vector starts with a column of the layer and of the target.
                unsafe {
                    let [outputs] =
                        simd.finish([acc], [&Terms::of_columns(simd, by, columns.start + at).1]);
                    put(simd, outputs, columns.len() - at, target.add(at));
                }
            }
        },
    );
}
