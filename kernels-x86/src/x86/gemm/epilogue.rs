//! From a tile's sums to its results.
//!
//! A kernel multiplies `code - centre` by `weight + lift`, whichever suit its instructions. With
//! `total` the sum of a row's `code - centre`, the true sum is
//!
//! ```text
//! raw + (centre - row_zero) * sums[column] - (lift + column_zero) * total
//! ```
//!
//! Between slabs, the output holds partial sums.

use core::mem::MaybeUninit;
use core::ops::Range;

use bytemuck::{Zeroable, cast};
use qmote_kernels::lanes::Lanes;
use qmote_kernels::{Clamp, MatrixMut, Scaling};

use super::super::simd::Simd;
use super::{BLOCK_ROWS, Slab, prefetch};

/// What the epilogue needs to know of a staged row.
#[derive(Clone, Copy)]
struct Row {
    /// `centre - row_zero` in the last slab, and 0 before.
    shift: i32,
    /// `-total`.
    deficit: i32,
    /// `-total * lift`.
    lifted: i32,
    scale: f32,
}

/// What it needs to know of one vector of columns.
#[derive(Clone, Copy)]
struct Columns<S: Simd> {
    sums: S::Ints,
    zeros: S::Ints,
    scales: Lanes<S>,
    bias: Lanes<S>,
    /// `sums * shift` and `scales * scale` of the first row.
    offset: S::Ints,
    factor: Lanes<S>,
}

/// The epilogue of one block of rows. Each strip of columns is looked up once, for all its tiles.
pub struct Epilogue<'a, S: Simd> {
    simd: S,
    slab: &'a Slab<'a>,
    first_row: usize,
    rows: [MaybeUninit<Row>; BLOCK_ROWS],
    strip: Range<usize>,
    vectors: [MaybeUninit<Columns<S>>; 4],
    lift: i32,
    /// `None` before the last slab, and for a result of integers.
    scaling: Option<&'a Scaling<'a>>,
    clamp: Option<Clamp>,
    is_first: bool,
    is_last: bool,
    /// Whether all rows have one quantization, and the weights no zero points.
    is_plain: bool,
}

impl<'a, S: Simd> Epilogue<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, slab: &'a Slab, first_row: usize, lift: i32) -> Self {
        let (product, is_last) = (slab.product, slab.depth.end == slab.product.codes().columns());
        let scaling = product.scaling().filter(|_| is_last);
        let one_scale = scaling.is_none_or(|scaling| scaling.row_scales.0.len() == 1);
        Self {
            simd,
            slab,
            first_row,
            rows: [const { MaybeUninit::uninit() }; _],
            strip: 0..0,
            vectors: [const { MaybeUninit::uninit() }; _],
            lift,
            scaling,
            clamp: scaling.map(|scaling| scaling.clamp).filter(|&clamp| clamp != Clamp::NONE),
            is_first: slab.depth.start == 0,
            is_last,
            is_plain: one_scale
                && product.zeros().0.len() == 1
                && product.weights().zeros.is_none(),
        }
    }

    /// [`set_row`](Self::set_row) for weights that are not lifted.
    #[inline(always)]
    pub fn set_centred_row(&mut self, index: usize, centre: i32, codes: &[i8]) {
        let total = match self.slab.product.weights().zeros {
            Some(_) => {
                codes.iter().fold(0, |sum: i32, &code| sum.wrapping_add(i32::from(code) - centre))
            }
            None => 0,
        };
        self.set_row(index, centre, total);
    }

    /// Describes row `index` of the block. The centre must follow from the zero point alone.
    #[inline(always)]
    pub fn set_row(&mut self, index: usize, centre: i32, total: i32) {
        let (product, row) = (self.slab.product, self.first_row + index);
        self.rows[index].write(Row {
            shift: if self.is_last { centre - i32::from(product.zeros().get(row)) } else { 0 },
            deficit: total.wrapping_neg(),
            lifted: total.wrapping_mul(-self.lift),
            scale: self.scaling.map_or(0.0, |scaling| scaling.row_scales.get(row)),
        });
    }

    /// Moves on to a strip of at most four vectors.
    ///
    /// # Safety
    ///
    /// `strip` is whole panels that exist, and the first row is set.
    #[inline(always)]
    pub unsafe fn set_strip(&mut self, strip: Range<usize>) {
        let (simd, weights) = (self.simd, self.slab.product.weights());
        // SAFETY: the caller's promise.
        let row = unsafe { self.rows[0].assume_init() };
        for (index, place) in self.vectors.iter_mut().enumerate().take(strip.len() / S::LANES) {
            // SAFETY: `Int8Gemm::new` saw that per-column slices are padded to whole panels.
            let read = |values: *const i32| unsafe {
                values.add(strip.start).cast::<S::Ints>().add(index).read_unaligned()
            };
            let (sums, zero) = (read(weights.sums.as_ptr()), S::Ints::zeroed());
            let zeros = weights.zeros.map_or(zero, |zeros| read(zeros.as_ptr()));
            let [scales, bias] = match self.scaling {
                Some(it) => [read(it.column_scales.as_ptr().cast()), read(it.bias.as_ptr().cast())],
                None => [zero; 2],
            };
            let (scales, bias) = (Lanes::new(simd, cast(scales)), Lanes::new(simd, cast(bias)));
            let (offset, factor) =
                (simd.mul_ints(sums, simd.splat_int(row.shift)), scales * row.scale);
            place.write(Columns { sums, zeros, scales, bias, offset, factor });
        }
        self.strip = strip;
    }

    /// Starts to fetch the output of a tile, which otherwise arrives only when it is stored to.
    #[inline(always)]
    pub fn prepare(&self, rows: Range<usize>, output: &mut MatrixMut<u32>) {
        for row in rows {
            let start = output.as_mut_ptr().wrapping_add((self.first_row + row) * output.stride());
            for panel in 0..(if S::LANES == 16 { self.strip.len() / 16 } else { 1 }) {
                prefetch(start.wrapping_add(self.strip.start + 16 * panel));
            }
        }
    }

    /// Finishes `rows` of the block, in those of the strip's columns that exist.
    ///
    /// # Safety
    ///
    /// The strip and these rows are set, and `sums` holds a strip's width of sums for each. They
    /// lie within the slab, which was made for `output`.
    #[inline(always)]
    pub unsafe fn finish(&self, sums: *const i32, rows: Range<usize>, output: &mut MatrixMut<u32>) {
        let (stride, sums_stride) = (output.stride(), self.strip.len());
        let corner = output.as_mut_ptr().wrapping_add((self.first_row + rows.start) * stride);
        let (rows, end) = (&self.rows[rows], self.strip.end.min(self.slab.columns));
        for (index, columns) in self.vectors.iter().enumerate() {
            let first = self.strip.start + index * S::LANES;
            let lanes = end.saturating_sub(first);
            let (sums, results) =
                (sums.wrapping_add(index * S::LANES), corner.wrapping_add(first).cast());
            let part = Part { sums, sums_stride, results, stride };
            // SAFETY: the caller's promise. The calls differ in what is known at compile time.
            unsafe {
                match lanes {
                    0 => break,
                    _ if lanes < S::LANES => {
                        self.store(part, columns.assume_init(), rows, lanes, false)
                    }
                    _ if self.is_plain => {
                        self.store(part, columns.assume_init(), rows, S::LANES, true)
                    }
                    _ => self.store(part, columns.assume_init(), rows, S::LANES, false),
                }
            }
        }
    }

    /// # Safety
    ///
    /// Each of `rows` is set, and `part` has a vector of sums and room for `lanes` results for it.
    #[inline(always)]
    unsafe fn store(
        &self,
        part: Part,
        columns: Columns<S>,
        rows: &[MaybeUninit<Row>],
        lanes: usize,
        is_plain: bool,
    ) {
        let (simd, is_first, is_scaled, clamp) =
            (self.simd, self.is_first, self.scaling.is_some(), self.clamp);
        let has_zeros = !is_plain && self.slab.product.weights().zeros.is_some();
        for (index, row) in rows.iter().enumerate() {
            // SAFETY: the caller's promise.
            let (row, raw, results) = unsafe {
                let raw = part.sums.add(index * part.sums_stride).cast::<S::Ints>().read();
                let results =
                    core::slice::from_raw_parts_mut(part.results.add(index * part.stride), lanes);
                (row.assume_init_ref(), raw, results)
            };
            let (offset, factor) = match is_plain {
                true => (columns.offset, columns.factor),
                false => (
                    simd.mul_ints(columns.sums, simd.splat_int(row.shift)),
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

/// One vector's width of a tile.
#[derive(Clone, Copy)]
struct Part {
    sums: *const i32,
    sums_stride: usize,
    results: *mut f32,
    stride: usize,
}
