//! The pieces of statically quantized layers. An inner loop leaves the sums of three pixels in a
//! [`Tile`] on the stack, and an epilogue turns them into codes.
//!
//! Three rows are what the registers of an M4 hold, and they share each column's multiplier.

mod depthwise;
mod gemm;
pub mod scalar;

use core::mem::MaybeUninit;

pub use depthwise::{Taps, depthwise};
pub use gemm::{convolution, gemm, suit_tiles};
use qmote_kernels::driver::Rows;
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::Requantization;
use qmote_kernels::{Matrix, MatrixMut, Weights};

use crate::gemm::Pieces;

/// The rows of a [`Tile`].
pub const ROWS: usize = 3;
/// Its columns. As a constant, the distance between rows takes no register.
pub const PITCH: usize = 64;
/// The words that four codes of each row become once they are prepared.
pub const GROUP: usize = 2 * ROWS;

/// Room for sums. A single row may use all of it.
#[repr(align(16))]
struct Tile(MaybeUninit<[[u32; PITCH]; ROWS]>);

impl Tile {
    const EMPTY: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    fn sums(&mut self) -> *mut u32 {
        self.0.as_mut_ptr().cast()
    }
}

/// Sums that are to become codes: up to [`ROWS`] rows that are [`PITCH`] apart. None is empty.
#[derive(Clone, Copy)]
pub struct Block {
    pub sums: *const u32,
    pub rows: usize,
    /// The column of the first sum, in the layer.
    pub first: usize,
    pub columns: usize,
    /// The first code.
    pub codes: *mut i8,
    /// The distance between rows of codes.
    pub stride: usize,
}

/// The inner loops of one instruction set.
pub trait QPieces: Pieces {
    /// [`tap_sums`](Self::tap_sums) takes channels in multiples of this power of two.
    const LANES: usize;

    /// Lays out [`ROWS`] rows for [`tile_sums`](Self::tile_sums), if that can take them.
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
    unsafe fn tile_sums(_prepared: &[u32], _depth: usize, _weights: *const i8, _: Quads) {}

    /// The depthwise sums of one pixel.
    ///
    /// # Safety
    ///
    /// There is a tap and a sum, and each tap has a code and a weight for each sum.
    unsafe fn tap_sums(taps: Taps, sums: *mut u32, channels: usize);

    /// The epilogue.
    ///
    /// # Safety
    ///
    /// The block's sums are readable and its codes writable, and `by` covers its columns.
    unsafe fn codes(block: Block, by: &Requantization);

    /// Copies a part of a window.
    ///
    /// # Safety
    ///
    /// There is a line and a byte, and all are readable at the source and writable at the target.
    unsafe fn copy(lines: Lines);
}

/// The start of a [`Tile`], and the number of quads in each of its rows.
pub type Quads = (*mut u32, usize);

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
pub fn requantize<P: QPieces>(sums: Matrix<u32>, by: &Requantization, mut to: MatrixMut<i8>) {
    let columns = sums.columns().min(to.columns()).min(by.bias().len());
    for row in (0..sums.rows().min(to.rows())).take_while(|_| columns > 0) {
        let (sums, codes) = (sums.row(row).as_ptr(), to.row(row).as_mut_ptr());
        // SAFETY: both rows and `by` have that many columns.
        unsafe { P::codes(Block { sums, rows: 1, first: 0, columns, codes, stride: 0 }, by) };
    }
}

/// The methods of `Kernels` that these pieces serve.
macro_rules! layer_kernels {
    () => {
        fn requantize(
            self,
            sums: qmote_kernels::Matrix<u32>,
            by: &qmote_kernels::quantized::Requantization,
            output: MatrixMut<i8>,
        ) {
            $crate::quantized::requantize::<Self>(sums, by, output)
        }

        fn qgemm(
            self,
            product: &qmote_kernels::quantized::QGemm,
            workspace: &mut [u32],
            output: MatrixMut<i8>,
        ) {
            $crate::quantized::gemm::<Self>(product, workspace, output)
        }

        fn qconv(
            self,
            convolution: &qmote_kernels::quantized::QConv,
            workspace: &mut [u32],
            output: &mut [i8],
        ) -> bool {
            $crate::quantized::convolution::<Self>(convolution, workspace, output).is_some()
        }

        fn qdepthwise(self, layer: &qmote_kernels::quantized::QDepthwise, output: &mut [i8]) {
            $crate::quantized::depthwise::<Self>(layer, output)
        }
    };
}
pub(crate) use layer_kernels;
