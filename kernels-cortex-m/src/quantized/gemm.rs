//! The microkernel and the epilogue of static GEMMs and convolutions: three rows at a time.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use qmote_kernels::driver::im2col::{self, Im2col, Lines};
use qmote_kernels::driver::{self, Accumulators, Epilogue, Microkernel, Panels, Rows, Target};
use qmote_kernels::quantized::{QConv, QGemm};
use qmote_kernels::{Layout, MatrixMut, Weights};

use super::{Block, GROUP, PITCH, QPieces, ROWS, Tile};
use crate::gemm::Operands;

/// Whether the weights are aligned and `Nr4Kr4`, and the workspace holds the prepared rows.
#[inline(always)]
pub fn suit_tiles(rows: Rows<i8>, weights: &Weights, workspace: &[u32]) -> bool {
    (1..=workspace.len() / GROUP).contains(&rows.depth.div_ceil(4))
        && weights.layout == Layout::Nr4Kr4
        && weights.values.as_ptr().addr().is_multiple_of(4)
}

/// See [`Kernels::qgemm`](qmote_kernels::Kernels::qgemm).
pub fn gemm<P: QPieces>(layer: &QGemm, workspace: &mut [u32], mut output: MatrixMut<i8>) {
    let kernel = ThreeRows::<P> { layer, workspace, pieces: PhantomData };
    // SAFETY: the epilogue takes its layer from the microkernel, and these are that layer's rows.
    unsafe { driver::gemm(kernel, Requantize, layer.gemm().lhs(), &mut output) };
}

/// See [`Kernels::qconv`](qmote_kernels::Kernels::qconv).
pub fn convolution<P: QPieces>(
    convolution: &QConv,
    workspace: &mut [u32],
    output: &mut [i8],
) -> Option<()> {
    let words = im2col::workspace_words::<ThreeRows<P>>(convolution);
    let (windows, workspace) = workspace.split_at_mut_checked(words)?;
    let kernel = ThreeRows::<P> { layer: convolution.layer(), workspace, pieces: PhantomData };
    // SAFETY: the epilogue takes its layer from the microkernel, and `windows` has those words.
    unsafe { im2col::convolve(kernel, Requantize, convolution, windows, output) }
}

#[derive(Clone, Copy)]
struct ThreeRows<'a, P> {
    layer: &'a QGemm<'a>,
    /// Borrowed for as long as the layer.
    workspace: *mut [u32],
    pieces: PhantomData<P>,
}

#[derive(Clone, Copy)]
struct Packed {
    rows: Rows<i8>,
    /// Whether the workspace has them, for [`QPieces::accumulate_tile`].
    is_prepared: bool,
}

impl<P: QPieces> Microkernel for ThreeRows<'_, P> {
    type Input = i8;
    type Scratch = ();
    type Packed = Packed;
    /// The [`Tile`] that the accumulators go to.
    type Seed = *mut u32;
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = &[1];
    const LANES: usize = PITCH;
    const ONE_TILE: bool = true;

    /// Only prepared rows meet these. The others find their quads in any layout.
    #[inline(always)]
    fn panels(self) -> Panels {
        let gemm = self.layer.gemm();
        Panels::int8(gemm.weights(), Layout::Nr4Kr4, gemm.lhs().columns())
    }

    #[inline(always)]
    fn lanes(self, rows: usize) -> usize {
        if rows == 1 { ROWS * PITCH } else { PITCH }
    }

    /// GEMMs and convolutions share this function.
    #[inline(never)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: driver::Block, _: *mut ()) -> (Packed, usize) {
        let weights = self.layer.gemm().weights();
        // SAFETY: there are three readable rows, and nothing else refers to the workspace.
        let is_prepared =
            rows.count == ROWS && unsafe { P::prepare(rows, weights, &mut *self.workspace) };
        (Packed { rows, is_prepared }, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: driver::Tile<Packed>,
        seeds: [*mut u32; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        let (Packed { rows, is_prepared }, acc, quads) =
            (tile.packed, seeds[0], tile.columns.div_ceil(4));
        if is_prepared {
            // SAFETY: `pack` has filled the workspace, and the layout pads its columns to quads.
            return unsafe {
                P::accumulate_tile(
                    &*self.workspace,
                    rows.depth,
                    tile.weights.start.cast(),
                    (acc, quads),
                )
            };
        }
        let (weights, first_quad) = (self.layer.gemm().weights(), tile.column / 4);
        for row in 0..rows.count {
            // SAFETY: the row exists, every layout pads its columns to whole quads, and `lanes`
            // keeps those within the tile.
            unsafe {
                let operands = Operands { inputs: rows.row(row), weights, first_quad };
                P::accumulate_row(
                    operands,
                    slice::from_raw_parts_mut(acc.add(row * PITCH).cast(), quads),
                );
            }
        }
    }
}

impl<P: QPieces> Im2col for ThreeRows<'_, P> {
    #[inline(always)]
    unsafe fn copy(lines: Lines) {
        // SAFETY: `Lines` has a line and a byte, all readable and writable.
        unsafe { P::copy(lines) }
    }
}

#[derive(Clone, Copy)]
struct Requantize;

impl<'a, P: QPieces> Epilogue<ThreeRows<'a, P>> for Requantize {
    type Output = i8;
    type Scratch = Tile;
    /// The layer, and the tile.
    type Block = (&'a QGemm<'a>, *mut u32);
    /// The first.
    type Columns = usize;

    #[inline(always)]
    unsafe fn block(
        self,
        kernel: ThreeRows<'a, P>,
        _: Packed,
        _: driver::Block,
        tile: *mut Tile,
    ) -> Self::Block {
        (kernel.layer, tile.cast())
    }

    #[inline(always)]
    unsafe fn columns(_: &Self::Block, column: usize, _: usize) -> usize {
        column
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        block: &Self::Block,
        _: &[usize; NV],
        _: usize,
        _: Target<i8>,
    ) -> [*mut u32; NV] {
        [block.1; NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &(layer, acc): &Self::Block,
        columns: &[usize; NV],
        rows: Range<usize>,
        _: &mut Accumulators<(), MR, NV>,
        target: Target<i8>,
    ) {
        let (rows, first, columns) = (rows.end - rows.start, columns[0], target.columns);
        // In a file that was packed for a board, the bias has taken this in.
        if layer.zero() != 0 {
            // SAFETY: the microkernel has written these accumulators of the tile.
            unsafe { centre(layer, acc, rows, first..first + columns) };
        }
        let block =
            Block { acc, rows, first, columns, outputs: target.start, stride: target.stride };
        // SAFETY: the tile has these accumulators, the target these outputs, and the layer these
        // columns.
        unsafe { P::requantize_block(block, layer.requantization()) };
    }
}

/// Takes the input's zero point off the accumulators of a tile.
///
/// # Safety
///
/// The tile has that many rows of accumulators for these columns.
#[cold]
#[inline(never)]
unsafe fn centre(layer: &QGemm, tile: *mut u32, rows: usize, columns: Range<usize>) {
    let column_sums = layer.gemm().weights().column_sums.get(columns).unwrap_or_default();
    for row in 0..rows {
        // SAFETY: the row has a sum for each of the columns.
        let acc = unsafe { slice::from_raw_parts_mut(tile.add(row * PITCH), column_sums.len()) };
        for (sum, weights) in acc.iter_mut().zip(column_sums) {
            *sum = sum.wrapping_sub(weights.wrapping_mul(layer.zero().into()) as u32);
        }
    }
}
