//! The epilogue of static layers. A tile starts from the bias, and is requantized in registers.

use core::ops::Range;

use bytemuck::{Zeroable, cast};
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Target};
use qmote_kernels::quantized::{QGemm, Requantization};
use qmote_kernels::vector::Integers;

use super::super::quantized::{Columns, Shortcut, lanes, store_four};
use super::super::simd::Simd;
use super::Int8Kernel;

#[derive(Clone, Copy)]
pub struct Requantize<'a, S> {
    pub simd: S,
    pub layer: &'a QGemm<'a>,
}

#[derive(Clone, Copy)]
pub struct Terms<'a, S> {
    simd: S,
    layer: &'a QGemm<'a>,
    /// As a copy, it stays in registers while outputs are stored.
    by: Requantization<'a>,
    column_sums: &'a [i32],
    /// `centre - zero`. With VNNI and after a ReLU it is 0, and the column sums need not be
    /// fetched.
    shift: i32,
}

impl<'a, S: Simd + Shortcut, K: Int8Kernel<'a, S>> Epilogue<K> for Requantize<'a, S> {
    type Output = i8;
    type Scratch = ();
    type Block = Terms<'a, S>;
    /// Their terms, and the first of them.
    type Columns = (Columns<S>, usize);

    #[inline(always)]
    unsafe fn block(self, kernel: K, _: K::Packed, _: Block, _: *mut ()) -> Terms<'a, S> {
        let (gemm, by) = (self.layer.gemm(), *self.layer.requantization());
        let zero = self.layer.zero();
        let shift = kernel.centre(zero) - i32::from(zero);
        Terms {
            simd: self.simd,
            layer: self.layer,
            by,
            column_sums: gemm.weights().column_sums,
            shift,
        }
    }

    #[inline(always)]
    unsafe fn columns(terms: &Terms<S>, column: usize, left: usize) -> Self::Columns {
        let simd = terms.simd;
        // SAFETY: the vector lies in a panel, and `QGemm::new` saw terms for whole panels.
        let mut columns = unsafe { Columns::new(simd, &terms.by, column..column + left) };
        if terms.shift != 0 {
            // SAFETY: `Int8Gemm::new` saw that the column sums are padded to whole panels.
            let column_sums = unsafe { lanes(terms.column_sums, column) };
            let correction = simd.mul_ints(column_sums, simd.splat_int(terms.shift));
            columns.bias = cast(simd.add_ints(cast(columns.bias), correction));
        }
        (columns, column)
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Terms<S>,
        columns: &[Self::Columns; NV],
        _: usize,
        _: Target<i8>,
    ) -> [K::Seed; NV] {
        let mut seeds = [Zeroable::zeroed(); NV];
        for (seed, (columns, _)) in seeds.iter_mut().zip(columns) {
            *seed = cast(columns.bias);
        }
        seeds
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        terms: &Terms<S>,
        columns: &[Self::Columns; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<K::Vector, MR, NV>,
        Target { start, stride, columns: width }: Target<i8>,
    ) {
        let lanes = <S as Integers>::LANES;
        let target = |at: usize| start.wrapping_add(at / NV * stride + at % NV * lanes);
        // Filling up a last four, as the tiles of AVX2 would need, costs more than it saves.
        let mut is_plain = (MR * NV).is_multiple_of(4) && rows.len() == MR && width == NV * lanes;
        for (columns, _) in columns {
            is_plain &= columns.has_shortcut();
        }
        if is_plain {
            for first in (0..MR * NV).step_by(4) {
                let places = [first, first + 1, first + 2, first + 3];
                let mut acc = [Zeroable::zeroed(); 4];
                for (acc, at) in acc.iter_mut().zip(places) {
                    // SAFETY: the tile is whole, so the microkernel has written every row.
                    *acc = cast(unsafe { accumulators[at / NV].assume_init_ref() }[at % NV]);
                }
                // SAFETY: the columns fill their vectors, and the target has these rows.
                unsafe {
                    store_four(places.map(|at| &columns[at % NV].0), acc, places.map(target))
                };
            }
        } else if const { K::ONE_TILE && MR == 1 } {
            // A layer of one row may take a quarter of a microsecond. So the usual strip keeps
            // nothing for this path, which looks its terms up again.
            // SAFETY: the microkernel has written the one row.
            let acc = unsafe { accumulators[0].assume_init() };
            let (first, Terms { simd, layer, .. }) = (columns[0].1, *terms);
            // SAFETY: these are the strip's columns, and the target has them.
            unsafe { store_row(simd, layer.requantization(), &acc, first..first + width, start) };
        } else {
            for (row, acc) in accumulators[..rows.len()].iter().enumerate() {
                for (vector, (columns, _)) in columns.iter().enumerate() {
                    // SAFETY: the microkernel has written this row, and the target has it with
                    // each column that exists.
                    unsafe {
                        columns
                            .store(cast(acc.assume_init_ref()[vector]), target(row * NV + vector))
                    };
                }
            }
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
    acc: &[<S as Simd>::Ints],
    columns: Range<usize>,
    target: *mut i8,
) {
    simd.enter_apart(
        #[inline(always)]
        move || {
            for (&acc, at) in acc.iter().zip((0..columns.len()).step_by(<S as Integers>::LANES)) {
                // SAFETY: the vector starts with a column of the layer and of the target.
                unsafe {
                    Columns::new(simd, by, columns.start + at..columns.end)
                        .store(cast(acc), target.add(at))
                };
            }
        },
    );
}
