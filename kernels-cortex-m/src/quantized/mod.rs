//! The pieces of statically quantized layers. An inner loop leaves the accumulators of three pixels
//! in a [`Tile`] on the stack, and an epilogue turns them into outputs.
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
/// The words that four values of each row become once they are prepared.
pub const GROUP: usize = 2 * ROWS;

/// Uninitialized accumulators. A single row may use all of it.
#[repr(align(16))]
struct Tile(MaybeUninit<[[u32; PITCH]; ROWS]>);

impl Tile {
    const EMPTY: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    fn start(&mut self) -> *mut u32 {
        self.0.as_mut_ptr().cast()
    }
}

/// Accumulators that are to become outputs: up to [`ROWS`] rows that are [`PITCH`] apart. None is
/// empty.
#[derive(Clone, Copy)]
pub struct Block {
    pub acc: *const u32,
    pub rows: usize,
    /// The column of the first sum, in the layer.
    pub first: usize,
    pub columns: usize,
    /// The first output.
    pub outputs: *mut i8,
    /// The distance between rows of outputs.
    pub stride: usize,
}

/// The inner loops of one instruction set.
pub trait QPieces: Pieces {
    /// [`accumulate_taps`](Self::accumulate_taps) takes channels in multiples of this power of two.
    const LANES: usize;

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

    /// The depthwise accumulators of one pixel.
    ///
    /// # Safety
    ///
    /// There is a tap and a channel, and each tap has a value and a weight for each channel.
    unsafe fn accumulate_taps(taps: Taps, acc: *mut u32, channels: usize);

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

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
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
macro_rules! layer_kernels {
    () => {
        fn requantize(
            self,
            acc: qmote_kernels::Matrix<u32>,
            by: &qmote_kernels::quantized::Requantization,
            output: MatrixMut<i8>,
        ) {
            $crate::quantized::requantize::<Self>(acc, by, output)
        }

        fn qgemm<S: qmote_kernels::quantized::Symmetry>(
            self,
            layer: &qmote_kernels::quantized::QGemm,
            workspace: &mut [u32],
            output: MatrixMut<i8>,
        ) {
            if S::HAS_ZEROS {
                qmote_kernels::portable::qgemm(self, layer, workspace, output);
                return;
            }
            $crate::quantized::gemm::<Self>(layer, workspace, output)
        }

        fn qconv<S: qmote_kernels::quantized::Symmetry>(
            self,
            convolution: &qmote_kernels::quantized::QConv,
            workspace: &mut [u32],
            output: &mut [i8],
        ) -> bool {
            !S::HAS_ZEROS
                && $crate::quantized::convolution::<Self>(convolution, workspace, output).is_some()
        }

        fn qdepthwise<S: qmote_kernels::quantized::Symmetry>(
            self,
            layer: &qmote_kernels::quantized::QDepthwise,
            output: &mut [i8],
        ) {
            if S::HAS_ZEROS {
                return qmote_kernels::portable::qdepthwise::<S>(layer, output);
            }
            $crate::quantized::depthwise::<Self>(layer, output)
        }
    };
}
pub(crate) use layer_kernels;
