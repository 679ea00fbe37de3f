//! The epilogue of dynamic GEMMs.
//!
//! With `total` the sum of a row's `value - centre`, the true sum is
//!
//! ```text
//! raw + (centre - row_zero) * column_sums[column] - (lift + column_zero) * total
//! ```
//!
//! Between slabs, the output holds partial sums.

use core::ops::Range;
use core::slice;

use bytemuck::{Zeroable, cast};
use qmote_kernels::driver::{Accumulators, Block, Epilogue, Target};
use qmote_kernels::lanes::Lanes;
use qmote_kernels::{Clamp, Int8Gemm, Scaling, Weights};

use super::super::simd::Simd;
use super::{BLOCK_ROWS, Int8Kernel, PANEL_COLUMNS, prefetch};

#[derive(Clone, Copy)]
pub struct Dequantize<'a, S> {
    pub simd: S,
    pub gemm: &'a Int8Gemm<'a>,
}

/// The terms of a row.
#[derive(Clone, Copy)]
pub struct Row {
    /// `centre - row_zero` in the last slab, and 0 before.
    shift: i32,
    /// `-total`.
    deficit: i32,
    /// `-total * lift`.
    lifted: i32,
    scale: f32,
}

/// Those of one vector of columns.
#[derive(Clone, Copy)]
pub struct Columns<S: Simd> {
    /// The first.
    column: usize,
    column_sums: S::Ints,
    zeros: S::Ints,
    scales: Lanes<S>,
    bias: Lanes<S>,
    /// `column_sums * shift` and `scales * scale` of the first row.
    offset: S::Ints,
    factor: Lanes<S>,
}

/// Those of a block.
#[derive(Clone, Copy)]
pub struct Terms<'a, S> {
    simd: S,
    weights: &'a Weights<'a>,
    /// One for each row of the block.
    rows: *const Row,
    /// `None` before the last slab, and for a result of integers.
    scaling: Option<&'a Scaling<'a>>,
    clamp: Option<Clamp>,
    is_first: bool,
    /// Whether all rows have one quantization, and the weights no zero points.
    is_plain: bool,
}

impl<'a, S: Simd, K: Int8Kernel<'a, S>> Epilogue<K> for Dequantize<'a, S> {
    type Output = u32;
    type Scratch = [Row; BLOCK_ROWS];
    type Block = Terms<'a, S>;
    type Columns = Columns<S>;

    const RESUMES: bool = true;

    #[inline(always)]
    unsafe fn block(
        self,
        kernel: K,
        packed: K::Packed,
        block: Block,
        scratch: *mut Self::Scratch,
    ) -> Terms<'a, S> {
        let (gemm, weights, rows) = (self.gemm, self.gemm.weights(), scratch.cast::<Row>());
        let scaling = gemm.scaling().filter(|_| block.is_last);
        for index in 0..block.rows {
            let (row, slab) = (block.first_row + index, block.first_k..block.first_k + block.depth);
            let zero = gemm.zeros().get(row);
            let centre = kernel.centre(zero);
            // SAFETY: the block is packed, and has this row.
            let total = match unsafe { K::total(packed, index) } {
                Some(total) => total,
                None if weights.zeros.is_none() => 0,
                None => total(self.simd, gemm.lhs().row(row).get(slab).unwrap_or_default(), centre),
            };
            let terms = Row {
                shift: if block.is_last { centre - i32::from(zero) } else { 0 },
                deficit: total.wrapping_neg(),
                lifted: total.wrapping_mul(-kernel.lift()),
                scale: scaling.map_or(0.0, |scaling| scaling.row_scales.get(row)),
            };
            // SAFETY: a microkernel for dynamic GEMMs keeps its blocks within `BLOCK_ROWS`.
            unsafe { rows.add(index).write(terms) };
        }
        let one_scale = scaling.is_none_or(|scaling| scaling.row_scales.0.len() == 1);
        Terms {
            simd: self.simd,
            weights,
            rows,
            scaling,
            clamp: scaling.map(|scaling| scaling.clamp).filter(|&clamp| clamp != Clamp::NONE),
            is_first: block.first_k == 0,
            is_plain: one_scale && gemm.zeros().0.len() == 1 && weights.zeros.is_none(),
        }
    }

    #[inline(always)]
    unsafe fn columns(terms: &Terms<S>, column: usize, _: usize) -> Columns<S> {
        // SAFETY: the driver asks for vectors that start at one of the GEMM's columns.
        unsafe { terms.columns(column) }
    }

    /// Also starts to fetch the tile's outputs, which otherwise arrive only when they are stored
    /// to.
    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Terms<S>,
        _: &[Columns<S>; NV],
        rows: usize,
        target: Target<u32>,
    ) -> [S::Ints; NV] {
        for row in 0..if const { K::HEIGHTS[0] > 1 } { rows } else { 0 } {
            for panel in 0..(NV * S::LANES).div_ceil(PANEL_COLUMNS) {
                prefetch(target.start.wrapping_add(row * target.stride + panel * PANEL_COLUMNS));
            }
        }
        [S::Ints::zeroed(); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        terms: &Terms<S>,
        columns: &[Columns<S>; NV],
        rows: Range<usize>,
        accumulators: &mut Accumulators<S::Ints, MR, NV>,
        target: Target<u32>,
    ) {
        // SAFETY: the tile lies in the block, each of whose rows has its terms.
        let rows = unsafe { slice::from_raw_parts(terms.rows.add(rows.start), rows.len()) };
        for (vector, columns) in columns.iter().enumerate() {
            // A single row reads its terms now. Read ahead, they would wait on the stack.
            let columns = match const { K::HEIGHTS[0] == 1 } {
                // SAFETY: these terms have been read from that column before.
                true => &unsafe { terms.columns(columns.column) },
                false => columns,
            };
            let part = Part {
                acc: accumulators.as_ptr().cast::<S::Ints>().wrapping_add(vector),
                acc_stride: NV,
                results: target.start.wrapping_add(vector * S::LANES).cast(),
                stride: target.stride,
            };
            // SAFETY: each row has its accumulators, and that many outputs. The calls differ in
            // what is known at compile time.
            unsafe {
                match target.columns.saturating_sub(vector * S::LANES) {
                    0 => break,
                    lanes if lanes < S::LANES => {
                        return terms.finish_ragged(part, columns, rows, lanes);
                    }
                    // A single row has no other to share its terms with.
                    _ if MR > 1 && terms.is_plain => {
                        terms.finish(part, *columns, rows, S::LANES, true)
                    }
                    _ => terms.finish(part, *columns, rows, S::LANES, false),
                }
            }
        }
    }
}

/// The sum of `value - centre`. All microkernels share this copy.
#[inline(always)]
fn total<S: Simd>(simd: S, values: &[i8], centre: i32) -> i32 {
    simd.enter_apart(
        #[inline(always)]
        move || {
            values.iter().fold(0, |sum: i32, &value| sum.wrapping_add(i32::from(value) - centre))
        },
    )
}

/// One vector's width of a tile.
#[derive(Clone, Copy)]
struct Part<S: Simd> {
    acc: *const S::Ints,
    acc_stride: usize,
    results: *mut f32,
    stride: usize,
}

impl<S: Simd> Terms<'_, S> {
    /// # Safety
    ///
    /// The GEMM has this column, which starts a vector.
    #[inline(always)]
    unsafe fn columns(&self, column: usize) -> Columns<S> {
        let (simd, weights) = (self.simd, self.weights);
        // SAFETY: a block has a row.
        let row = unsafe { self.rows.read() };
        // SAFETY: `Int8Gemm::new` saw that per-column slices are padded to whole panels.
        let read =
            |values: *const i32| unsafe { values.add(column).cast::<S::Ints>().read_unaligned() };
        let (column_sums, zero) = (read(weights.column_sums.as_ptr()), S::Ints::zeroed());
        let zeros = weights.zeros.map_or(zero, |zeros| read(zeros.as_ptr()));
        let [scales, bias] = match self.scaling {
            Some(it) => [read(it.column_scales.as_ptr().cast()), read(it.bias.as_ptr().cast())],
            None => [zero; 2],
        };
        let (scales, bias) = (Lanes::new(simd, cast(scales)), Lanes::new(simd, cast(bias)));
        let (offset, factor) =
            (simd.mul_ints(column_sums, simd.splat_int(row.shift)), scales * row.scale);
        Columns { column, column_sums, zeros, scales, bias, offset, factor }
    }

    /// [`finish`](Self::finish) for a partial vector. All microkernels share this copy.
    ///
    /// # Safety
    ///
    /// For each of `rows`, `part` has a vector of accumulators and `lanes` results.
    #[inline(always)]
    unsafe fn finish_ragged(
        &self,
        part: Part<S>,
        columns: &Columns<S>,
        rows: &[Row],
        lanes: usize,
    ) {
        self.simd.enter_apart(
            #[inline(always)]
            // SAFETY: `part` has the accumulators and that many results of each row.
            move || unsafe { self.finish(part, *columns, rows, lanes.min(S::LANES - 1), false) },
        )
    }

    /// # Safety
    ///
    /// For each of `rows`, `part` has a vector of accumulators and `lanes` results.
    #[inline(always)]
    unsafe fn finish(
        &self,
        part: Part<S>,
        columns: Columns<S>,
        rows: &[Row],
        lanes: usize,
        is_plain: bool,
    ) {
        let (simd, is_first, is_scaled, clamp) =
            (self.simd, self.is_first, self.scaling.is_some(), self.clamp);
        let has_zeros = !is_plain && self.weights.zeros.is_some();
        for (index, row) in rows.iter().enumerate() {
            // SAFETY: `index` counts `rows`, and `part` has both for each of those.
            let (raw, results) = unsafe {
                let results =
                    slice::from_raw_parts_mut(part.results.add(index * part.stride), lanes);
                (part.acc.add(index * part.acc_stride).read(), results)
            };
            let (offset, factor) = match is_plain {
                true => (columns.offset, columns.factor),
                false => (
                    simd.mul_ints(columns.column_sums, simd.splat_int(row.shift)),
                    columns.scales * row.scale,
                ),
            };
            let mut sum = simd.add_ints(simd.add_ints(raw, offset), simd.splat_int(row.lifted));
            if has_zeros {
                sum = simd.add_ints(sum, simd.mul_ints(columns.zeros, simd.splat_int(row.deficit)));
            }
            if !is_first {
                sum = simd.add_ints(sum, cast(simd.load(results, 0.0)));
            }
            let mut result = Lanes::new(simd, cast(sum));
            if is_scaled {
                result = result.integer_to_float() * factor + columns.bias;
            }
            if let Some(Clamp { low, high }) = clamp {
                result = result.at_least(low).at_most(high);
            }
            simd.store(result.raw, results);
        }
    }
}
