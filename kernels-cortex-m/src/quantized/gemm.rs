//! DynamicGemm layers, three rows at a time.

use core::slice;

use qmote_kernels::quantized::QGemm;
use qmote_kernels::{Layout, MatrixMut, Weights};

use super::{Block, GROUP, PITCH, QPieces, ROWS, Tile};
use crate::gemm::Operands;

/// From one to [`ROWS`] rows of codes.
#[derive(Clone, Copy)]
pub struct Rows {
    pub codes: *const i8,
    pub count: usize,
    pub depth: usize,
    pub stride: usize,
}

impl Rows {
    /// Whether the weights are aligned and `Nr4Kr4`, and the workspace holds the prepared rows.
    #[inline(always)]
    pub fn suit_tiles(self, weights: &Weights, workspace: &[u32]) -> bool {
        (1..=workspace.len() / GROUP).contains(&self.depth.div_ceil(4))
            && weights.layout == Layout::Nr4Kr4
            && weights.values.as_ptr().addr().is_multiple_of(4)
    }

    /// # Safety
    ///
    /// The row is readable.
    #[inline(always)]
    pub unsafe fn row<'a>(self, index: usize) -> &'a [i8] {
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(self.codes.wrapping_add(index * self.stride), self.depth) }
    }
}

/// See [`Kernels::qgemm`](qmote_kernels::Kernels::qgemm).
pub fn gemm<P: QPieces>(layer: &QGemm, workspace: &mut [u32], mut to: MatrixMut<i8>) {
    let codes = layer.gemm().codes();
    let (height, columns) =
        (codes.rows().min(to.rows()), layer.gemm().weights().columns.min(to.columns()));
    let mut first = 0;
    while first < height {
        let rows = Rows {
            codes: codes.as_ptr().wrapping_add(first * codes.stride()),
            count: ROWS.min(height - first),
            depth: codes.columns(),
            stride: codes.stride(),
        };
        let output = to.as_mut_ptr().wrapping_add(first * to.stride());
        // SAFETY: both matrices have these rows, and the output these columns.
        unsafe { multiply::<P>(layer, rows, workspace, output, [columns, to.stride()]) };
        first += rows.count;
    }
}

/// Multiplies `rows`, in place of the layer's own, by its first `columns`.
///
/// # Safety
///
/// The rows are readable, and as deep as the weights or their padding. The layer has these
/// columns, and `output` has room for them in each row.
#[inline(never)]
pub unsafe fn multiply<P: QPieces>(
    layer: &QGemm,
    rows: Rows,
    workspace: &mut [u32],
    output: *mut i8,
    [columns, stride]: [usize; 2],
) {
    let (weights, zero) = (layer.gemm().weights(), layer.gemm().zeros().get(0));
    let mut tile = Tile::EMPTY;
    let (sums, width) = (tile.sums(), if rows.count == 1 { ROWS * PITCH } else { PITCH });
    // SAFETY: the caller vouches for the rows and the output. Every layout pads its columns to
    // whole quads, and no more of them are taken at a time than the tile holds.
    unsafe {
        let is_prepared = rows.count == ROWS && P::prepare(rows, weights, workspace);
        let mut first = 0;
        while first < columns {
            let columns = width.min(columns - first);
            let (first_quad, quads) = (first / 4, columns.div_ceil(4));
            if is_prepared {
                let panel = weights.values.as_ptr().add(first * rows.depth.next_multiple_of(4));
                P::tile_sums(workspace, rows.depth, panel, (sums, quads));
            } else {
                for row in 0..rows.count {
                    let operands = Operands { codes: rows.row(row), weights, first_quad };
                    P::sums(
                        operands,
                        slice::from_raw_parts_mut(sums.add(row * PITCH).cast(), quads),
                    );
                }
            }
            // In a file that was packed for a board, the bias has taken this in.
            if zero != 0 {
                for row in 0..rows.count {
                    let sums = slice::from_raw_parts_mut(sums.add(row * PITCH), columns);
                    centre(sums, weights.sums.get(first..).unwrap_or_default(), zero);
                }
            }
            let block =
                Block { sums, rows: rows.count, first, columns, codes: output.add(first), stride };
            P::codes(block, layer.requantization());
            first += columns;
        }
    }
}

#[cold]
fn centre(sums: &mut [u32], weight_sums: &[i32], zero: i8) {
    for (sum, weights) in sums.iter_mut().zip(weight_sums) {
        *sum = sum.wrapping_sub(weights.wrapping_mul(zero.into()) as u32);
    }
}
