//! The microkernel and the epilogue of static GEMMs and convolutions: a tile of rows at a time.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use crate::driver::im2col::{self, Im2col, Lines};
use crate::driver::{self, Accumulators, Epilogue, Microkernel, Panels, Rows, Target};
use crate::quantized::{QConv, QGemm, Symmetry};
use crate::{Layout, MatrixMut, Weights};

use super::gemm::Operands;
use super::{Block, GROUP, PITCH, QPieces, ROWS, Tile};

/// Whether the weights are aligned and `Nr4Kr4`, and the workspace holds the prepared rows.
#[inline(always)]
pub fn suit_tiles(rows: Rows<i8>, weights: &Weights, workspace: &[u32]) -> bool {
    (1..=workspace.len() / GROUP).contains(&rows.depth.div_ceil(4))
        && weights.layout == Layout::Nr4Kr4
        && weights.values.as_ptr().addr().is_multiple_of(4)
}

/// See [`Kernels::qgemm`](crate::Kernels::qgemm).
#[inline(always)]
pub fn qgemm<P: QPieces, S: Symmetry>(
    layer: &QGemm,
    workspace: &mut [u32],
    mut output: MatrixMut<i8>,
) {
    let (lhs, columns) = (layer.gemm().lhs(), layer.gemm().weights().columns);
    let is_plain = !S::HAS_ZEROS && layer.zero() == 0 && (1..=ROWS * PITCH).contains(&columns);
    if is_plain && lhs.rows() == 1 && output.rows() == 1 && output.columns() == columns {
        // SAFETY: the matrices have one row each, and the output has the layer's few columns.
        return unsafe { one_row::<P>(layer, lhs.as_ptr(), output.as_mut_ptr()) };
    }
    by_tiles::<P, S>(layer, workspace, output)
}

#[inline(never)]
fn by_tiles<P: QPieces, S: Symmetry>(
    layer: &QGemm,
    workspace: &mut [u32],
    mut output: MatrixMut<i8>,
) {
    let kernel = Tiles::<P, S> { layer, workspace, pieces: PhantomData };
    // SAFETY: the epilogue takes its layer from the microkernel, and these are that layer's rows.
    unsafe { driver::gemm(kernel, Requantize, layer.gemm().lhs(), &mut output) };
}

/// A layer without zero points on a single row. For a small one, the driver's loops would take
/// longer than the products. It is never inlined, so that its tile is not beside the driver's.
///
/// # Safety
///
/// The row is as long as the layer is deep, and there is an output for each of its columns. Those
/// are at least one, and fit a tile.
#[inline(never)]
unsafe fn one_row<P: QPieces>(layer: &QGemm, row: *const i8, outputs: *mut i8) {
    let (weights, mut tile) = (layer.gemm().weights(), Tile::EMPTY);
    let (acc, columns) = (tile.start(), weights.columns);
    // SAFETY: every layout pads its columns to whole quads, and the tile holds those.
    unsafe {
        let inputs = slice::from_raw_parts(row, layer.gemm().lhs().columns());
        let quads = slice::from_raw_parts_mut(acc.cast(), (columns + 3) >> 2);
        P::accumulate_row(Operands { inputs, weights, first_quad: 0 }, quads);
        let block = Block { acc, rows: 1, first: 0, columns, outputs, stride: 0 };
        P::requantize_block(block, layer.requantization());
    }
}

/// See [`Kernels::qconv`](crate::Kernels::qconv).
pub fn convolution<P: QPieces, S: Symmetry>(
    convolution: &QConv,
    workspace: &mut [u32],
    output: &mut [i8],
) -> Option<()> {
    let words = im2col::workspace_words::<Tiles<P, S>>(convolution, workspace.len());
    let (windows, workspace) = workspace.split_at_mut_checked(words)?;
    let kernel = Tiles::<P, S> { layer: convolution.layer(), workspace, pieces: PhantomData };
    // SAFETY: the epilogue takes its layer from the microkernel, and `windows` has those words.
    unsafe { im2col::convolve(kernel, Requantize, convolution, windows, output) }
}

struct Tiles<'a, P, S> {
    layer: &'a QGemm<'a>,
    /// Borrowed for as long as the layer.
    workspace: *mut [u32],
    pieces: PhantomData<(P, S)>,
}

impl<P, S> Clone for Tiles<'_, P, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P, S> Copy for Tiles<'_, P, S> {}

#[derive(Clone, Copy)]
struct Packed {
    rows: Rows<i8>,
    /// Whether the workspace has them, for [`QPieces::accumulate_tile`].
    is_prepared: bool,
}

impl<P: QPieces, S: Symmetry> Microkernel for Tiles<'_, P, S> {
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
        // SAFETY: there is a tile of readable rows, and nothing else refers to the workspace.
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

impl<P: QPieces, S: Symmetry> Im2col for Tiles<'_, P, S> {
    #[inline(always)]
    unsafe fn copy(lines: Lines) {
        // SAFETY: `Lines` has a line and a byte, all readable and writable.
        unsafe { P::copy(lines) }
    }
}

#[derive(Clone, Copy)]
struct Requantize;

impl<'a, P: QPieces, S: Symmetry> Epilogue<Tiles<'a, P, S>> for Requantize {
    type Output = i8;
    type Scratch = Tile;
    /// The layer, the tile, and the sum of each row if the weights have zero points.
    type Block = (&'a QGemm<'a>, *mut u32, [i32; ROWS]);
    /// The first.
    type Columns = usize;

    #[inline(always)]
    unsafe fn block(
        self,
        kernel: Tiles<'a, P, S>,
        Packed { rows, .. }: Packed,
        _: driver::Block,
        tile: *mut Tile,
    ) -> Self::Block {
        let mut sums = [0; ROWS];
        if S::HAS_ZEROS {
            // The row of a window is filled up to whole words, with bytes that do not count.
            let depth = kernel.layer.gemm().lhs().columns();
            for (row, sum) in (0..rows.count).zip(&mut sums) {
                // SAFETY: the block has this row.
                *sum = P::sum(unsafe { rows.row(row) }.get(..depth).unwrap_or_default());
            }
        }
        (kernel.layer, tile.cast(), sums)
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
        &(layer, acc, sums): &Self::Block,
        columns: &[usize; NV],
        rows: Range<usize>,
        _: &mut Accumulators<(), MR, NV>,
        target: Target<i8>,
    ) {
        let (rows, first, columns) = (rows.end - rows.start, columns[0], target.columns);
        let weights = layer.gemm().weights();
        // In a file that was packed for a board, the bias has taken this in.
        if layer.zero() != 0 {
            let zeros = [layer.zero().into(); ROWS];
            // SAFETY: the microkernel has written these quads of the tile.
            unsafe { centre::<P>(acc, first..first + columns, weights.column_sums, &zeros, rows) };
        }
        if let Some(zeros) = weights.zeros.filter(|_| S::HAS_ZEROS) {
            // SAFETY: the microkernel has written these quads of the tile.
            unsafe { centre::<P>(acc, first..first + columns, zeros, &sums, rows) };
        }
        let block =
            Block { acc, rows, first, columns, outputs: target.start, stride: target.stride };
        // SAFETY: the tile has these accumulators, the target these outputs, and the layer these
        // columns.
        unsafe { P::requantize_block(block, layer.requantization()) };
    }
}

/// Takes zero points off the accumulators of a tile: from each, its column's term times its row's
/// factor.
///
/// # Safety
///
/// The tile has that many rows of accumulators for these columns, in whole quads.
#[inline(never)]
unsafe fn centre<P: QPieces>(
    tile: *mut u32,
    columns: Range<usize>,
    terms: &[i32],
    factors: &[i32; ROWS],
    rows: usize,
) {
    let quads = columns.start / 4..columns.end.div_ceil(4);
    let terms = terms.as_chunks().0.get(quads).unwrap_or_default();
    for (row, &factor) in (0..rows).zip(factors) {
        // SAFETY: the row has a quad for each of the terms.
        let acc = unsafe { slice::from_raw_parts_mut(tile.add(row * PITCH).cast(), terms.len()) };
        P::subtract(acc, terms, factor);
    }
}
