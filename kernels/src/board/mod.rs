//! The loops that the kernel sets of microcontrollers share, around inner loops of their own.
//!
//! In a statically quantized layer, an inner loop leaves the accumulators of a few pixels in a
//! [`Tile`] on the stack, and an epilogue turns them into outputs. Those pixels share each column's
//! multiplier.

mod depthwise;
pub mod gemm;
mod qgemm;

use core::mem::MaybeUninit;

pub use self::depthwise::{MOST_TAPS, Rectangle, Side, Tap, Taps, depthwise};
use self::gemm::{Pieces, Quad};
pub use self::qgemm::{convolution, qgemm, suit_tiles};
use crate::driver::Rows;
use crate::driver::im2col::Lines;
use crate::quantized::{QDepthwise, Requantization, Symmetry};
use crate::{Matrix, MatrixMut, Weights};

/// The rows of a [`Tile`]: as many as the registers have accumulators for.
pub const ROWS: usize = if cfg!(target_arch = "riscv32") { 4 } else { 3 };
/// Its columns. As a constant, the distance between rows takes no register.
pub const PITCH: usize = 64;
/// The words that four values of each row become once they are prepared.
pub const GROUP: usize = 2 * ROWS;

/// Uninitialized accumulators. A single row may use all of it.
#[repr(align(16))]
pub struct Tile(MaybeUninit<[[u32; PITCH]; ROWS]>);

impl Tile {
    /// A tile that holds nothing yet.
    pub const EMPTY: Self = Self(MaybeUninit::uninit());

    /// The first accumulator.
    #[inline(always)]
    pub fn start(&mut self) -> *mut u32 {
        self.0.as_mut_ptr().cast()
    }
}

/// Accumulators that are to become outputs: up to [`ROWS`] rows that are [`PITCH`] apart. None is
/// empty.
#[derive(Clone, Copy)]
pub struct Block {
    /// The first accumulator.
    pub acc: *const u32,
    /// The number of rows.
    pub rows: usize,
    /// The column of the first sum, in the layer.
    pub first: usize,
    /// The number of columns.
    pub columns: usize,
    /// The first output.
    pub outputs: *mut i8,
    /// The distance between rows of outputs.
    pub stride: usize,
}

/// The inner loops of one instruction set.
pub trait QPieces: Pieces {
    /// Whether [`depthwise`](Self::depthwise) reads [`Rectangle::pairs`].
    const PAIRS_TAPS: bool = false;

    /// Lays out [`ROWS`] rows for [`accumulate_tile`](Self::accumulate_tile), if it takes them.
    ///
    /// # Safety
    ///
    /// The rows are readable.
    #[inline(always)]
    unsafe fn prepare(_: Rows<i8>, _: &Weights, _workspace: &mut [u32]) -> bool {
        false
    }

    /// Fills `quads` quads in each row of a tile, from the panel at `weights` on.
    ///
    /// # Safety
    ///
    /// [`prepare`](Self::prepare) has filled the workspace from rows of this depth, and the
    /// weights hold that many quads, from 1 to a tile's width.
    #[inline(always)]
    unsafe fn accumulate_tile(_prepared: &[u32], _depth: usize, _weights: *const i8, _: Quads) {}

    /// The sum of a row's values, modulo 2^32.
    #[inline(always)]
    fn sum(values: &[i8]) -> i32 {
        values.iter().fold(0, |sum: i32, &value| sum.wrapping_add(value.into()))
    }

    /// Takes `factor` times each term off its accumulator, modulo 2^32.
    #[inline(always)]
    fn subtract(acc: &mut [Quad], terms: &[[i32; 4]], factor: i32) {
        for (sum, term) in acc.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
            *sum = sum.wrapping_sub(term.wrapping_mul(factor) as u32);
        }
    }

    /// Computes some windows of a depthwise convolution.
    ///
    /// # Safety
    ///
    /// Each tap of each window has a value and a weight for each of the layer's channels, and each
    /// window a place for as many results. If `S` says so, each channel has a zero point.
    unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle);

    /// The epilogue.
    ///
    /// # Safety
    ///
    /// The block's accumulators are readable and its outputs writable, and `by` covers its columns.
    unsafe fn requantize_block(block: Block, by: &Requantization);

    /// Copies a part of a window.
    ///
    /// # Safety
    ///
    /// There is a line and a byte, and all are readable at the source and writable at the target.
    unsafe fn copy(lines: Lines);
}

/// The start of a [`Tile`], and the number of quads in each of its rows.
pub type Quads = (*mut u32, usize);

/// See [`Kernels::requantize`](crate::Kernels::requantize).
pub fn requantize<P: QPieces>(acc: Matrix<u32>, by: &Requantization, mut to: MatrixMut<i8>) {
    let columns = acc.columns().min(to.columns()).min(by.bias().len());
    for row in (0..acc.rows().min(to.rows())).take_while(|_| columns > 0) {
        let (acc, outputs) = (acc.row(row).as_ptr(), to.row(row).as_mut_ptr());
        // SAFETY: both rows and `by` have that many columns.
        unsafe {
            P::requantize_block(Block { acc, rows: 1, first: 0, columns, outputs, stride: 0 }, by)
        };
    }
}

/// The methods of `Kernels` that these pieces serve.
#[doc(hidden)]
#[macro_export]
macro_rules! board_kernels {
    () => {
        fn requantize(
            self,
            acc: $crate::Matrix<u32>,
            by: &$crate::quantized::Requantization,
            output: MatrixMut<i8>,
        ) {
            $crate::board::requantize::<Self>(acc, by, output)
        }

        #[inline(always)]
        fn qgemm<S: $crate::quantized::Symmetry>(
            self,
            layer: &$crate::quantized::QGemm,
            workspace: &mut [u32],
            output: MatrixMut<i8>,
        ) {
            $crate::board::qgemm::<Self, S>(layer, workspace, output)
        }

        fn qconv<S: $crate::quantized::Symmetry>(
            self,
            convolution: &$crate::quantized::QConv,
            workspace: &mut [u32],
            output: &mut [i8],
        ) -> bool {
            $crate::board::convolution::<Self, S>(convolution, workspace, output).is_some()
        }

        #[inline(always)]
        fn always_convolves(self) -> bool {
            true
        }

        fn qdepthwise<S: $crate::quantized::Symmetry>(
            self,
            layer: &$crate::quantized::QDepthwise,
            output: &mut [i8],
        ) {
            $crate::board::depthwise::<Self, S>(layer, output)
        }
    };
}
