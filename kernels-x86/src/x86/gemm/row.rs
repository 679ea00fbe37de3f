//! The product of one row, which reads each weight once and so stages nothing.
//!
//! Registers: 2 × 4 sums, for the even groups and the odd ones, and a broadcast group of codes.

use qmote_kernels::vector::Vector;
use qmote_kernels::{Int8Gemm, MatrixMut};

use super::super::simd::Simd;
use super::dot::{Dot, Ints};
use super::epilogue::Epilogue;
use super::*;

/// The width of a strip.
const VECTORS: usize = 4;

/// The first row of a product whose weights are wide, and a [`Dot`] of one phase.
pub struct Row<'a, D> {
    dot: D,
    /// The codes, two groups at a time. Those that fill no pair are in `last`, padded with zeros.
    pairs: &'a [[i8; 2 * GROUP_DEPTH]],
    last: Option<[i8; 2 * GROUP_DEPTH]>,
    shortfall: i32,
    weights: *const i8,
    columns: usize,
}

impl<'a, D: Dot> Row<'a, D> {
    /// The number of columns in a strip.
    pub const COLUMNS: usize = VECTORS * <D::Simd>::LANES;

    #[inline(always)]
    pub fn new(dot: D, product: &Int8Gemm<'a>) -> Self {
        let (codes, weights) = (product.codes().row(0), product.weights());
        let (pairs, rest) = codes.as_chunks();
        let last = (!rest.is_empty())
            .then(|| core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        let (shortfall, columns) = (D::shortfall(codes), weights.columns);
        Self { dot, pairs, last, shortfall, weights: weights.values.as_ptr(), columns }
    }

    /// The sums of `(code - D::CENTRE) * weight` in the strip from column `first` on. Where the
    /// strip passes the last panel, that panel is repeated.
    ///
    /// # Safety
    ///
    /// The product has a row, and `first` is one of its columns, at the start of a panel.
    #[inline(always)]
    pub unsafe fn sums(&self, first: usize) -> [Ints<D>; VECTORS] {
        // SAFETY: the caller's promise.
        unsafe { self.sums_up_to(first, (self.columns - 1 - first) / PANEL_COLUMNS) }
    }

    /// [`sums`](Self::sums), of a strip that does not pass the last panel.
    ///
    /// # Safety
    ///
    /// The same, and the product has all of the strip's columns.
    #[inline(always)]
    pub unsafe fn whole_sums(&self, first: usize) -> [Ints<D>; VECTORS] {
        // SAFETY: the caller's promise.
        unsafe { self.sums_up_to(first, usize::MAX) }
    }

    /// # Safety
    ///
    /// As [`sums`](Self::sums), and those of the strip's panels exist whose index is at most `last`.
    #[inline(always)]
    unsafe fn sums_up_to(&self, first: usize, last: usize) -> [Ints<D>; VECTORS] {
        let simd = self.dot.simd();
        let panel_stride = (self.pairs.len() + usize::from(self.last.is_some())) * 2 * GROUP_BYTES;
        let mut weights =
            [self.weights.wrapping_add(first / PANEL_COLUMNS * panel_stride); VECTORS];
        for (vector, start) in weights.iter_mut().enumerate() {
            let column = vector * <D::Simd>::LANES;
            let panel = (column / PANEL_COLUMNS).min(last);
            *start =
                start.wrapping_add(panel * panel_stride + column % PANEL_COLUMNS * GROUP_DEPTH);
        }
        let mut sums = [[simd.splat_int(self.shortfall); VECTORS], [simd.splat_int(0); VECTORS]];
        // SAFETY: these panels exist, and the layout pads their depth to a whole pair.
        unsafe {
            for (index, pair) in self.pairs.iter().enumerate() {
                self.add_pair(&mut sums, pair, weights, index);
            }
            if let Some(pair) = &self.last {
                self.add_pair(&mut sums, pair, weights, self.pairs.len());
            }
        }
        let [mut even, odd] = sums;
        for (even, odd) in even.iter_mut().zip(odd) {
            *even = simd.add_ints(*even, odd);
        }
        even
    }

    /// # Safety
    ///
    /// Each of `weights` lies in the first group of a panel that has pair `index`.
    #[inline(always)]
    unsafe fn add_pair(
        &self,
        sums: &mut [[Ints<D>; VECTORS]; 2],
        pair: &[i8; 2 * GROUP_DEPTH],
        weights: [*const i8; VECTORS],
        index: usize,
    ) {
        let dot = self.dot;
        for (half, sums) in sums.iter_mut().enumerate() {
            // SAFETY: a pair has two groups.
            let group = unsafe { pair.as_ptr().cast::<i32>().add(half).read_unaligned() };
            let codes = dot.codes(dot.simd().splat_int(group), 0);
            for (sum, start) in sums.iter_mut().zip(weights) {
                // SAFETY: the caller's promise.
                let raw = unsafe {
                    start.add((2 * index + half) * GROUP_BYTES).cast::<Ints<D>>().read_unaligned()
                };
                *sum = dot.dot(*sum, codes, dot.weights(raw, 0));
            }
        }
    }
}

/// Computes the first row of `product`, with a [`Dot`] of one phase.
pub fn single_row<D: Dot>(dot: D, product: &Int8Gemm, mut output: MatrixMut<u32>) {
    let slab = Slab::whole(product, &output);
    if slab.rows == 0 {
        return;
    }
    dot.enter(
        #[inline(always)]
        || {
            let (row, mut epilogue) =
                (Row::new(dot, product), Epilogue::new(dot.simd(), &slab, 0, 0));
            epilogue.set_centred_row(0, D::CENTRE, slab.codes(0));
            let end = slab.columns.next_multiple_of(PANEL_COLUMNS);
            for first in (0..slab.columns).step_by(Row::<D>::COLUMNS) {
                // SAFETY: the slab has this row, which is set, and these panels.
                unsafe {
                    let sums = row.sums(first);
                    epilogue.set_strip(first..end.min(first + Row::<D>::COLUMNS));
                    epilogue.finish(sums.as_ptr().cast(), 0..1, &mut output);
                }
            }
        },
    );
}
