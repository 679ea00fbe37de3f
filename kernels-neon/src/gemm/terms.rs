//! What an epilogue needs to know, in a form that assembly can read.

use qmote_kernels::{COLUMN_BLOCK, Clamp, Int8Gemm};

/// The terms of one row: one vector.
#[repr(C, align(16))]
pub struct RowTerms {
    pub zero: i32,
    /// The sum of the row's values, if the weights have zero points.
    pub sum: i32,
    pub scale: f32,
}

impl RowTerms {
    /// The terms of `row`. `sum` adds up its values.
    #[inline(always)]
    pub fn new(gemm: &Int8Gemm, row: usize, sum: impl Fn(&[i8]) -> i32) -> Self {
        Self {
            zero: gemm.zeros().get(row).into(),
            sum: gemm.weights().zeros.map_or(0, |_| sum(gemm.lhs().row(row))),
            scale: gemm.scaling().map_or(0.0, |scaling| scaling.row_scales.get(row)),
        }
    }
}

/// The terms of one panel: seven fields, in the order that the armv7 epilogue loads them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ColumnTerms<'a> {
    pub column_sums: &'a [i32; COLUMN_BLOCK],
    pub zeros: Option<&'a [i32; COLUMN_BLOCK]>,
    /// `None` if the results stay integers, and then so is `bias`.
    pub scales: Option<&'a [f32; COLUMN_BLOCK]>,
    pub bias: Option<&'a [f32; COLUMN_BLOCK]>,
    /// False if the bounds would change nothing.
    pub clamped: bool,
    pub low: f32,
    pub high: f32,
}

impl<'a> ColumnTerms<'a> {
    /// The terms of the panel that starts at `column`.
    ///
    /// # Safety
    ///
    /// `column` must be the first of one of the GEMM's panels.
    #[inline(always)]
    pub unsafe fn new(gemm: &Int8Gemm<'a>, column: usize) -> Self {
        let (weights, scaling) = (gemm.weights(), gemm.scaling());
        let clamp = scaling.map_or(Clamp::NONE, |scaling| scaling.clamp);
        // SAFETY: `Int8Gemm::new` saw that each of these slices is padded to whole panels.
        unsafe {
            Self {
                column_sums: panel(weights.column_sums, column),
                zeros: weights.zeros.map(|zeros| panel(zeros, column)),
                scales: scaling.map(|scaling| panel(scaling.column_scales, column)),
                bias: scaling.map(|scaling| panel(scaling.bias, column)),
                clamped: clamp != Clamp::NONE,
                low: clamp.low,
                high: clamp.high,
            }
        }
    }
}

/// # Safety
///
/// `values` must have a whole panel from `column` on.
#[inline(always)]
unsafe fn panel<T>(values: &[T], column: usize) -> &[T; COLUMN_BLOCK] {
    // SAFETY: a panel's worth of values lies there, and an array is aligned as its elements.
    unsafe { &*values.as_ptr().add(column).cast() }
}
