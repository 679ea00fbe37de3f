//! The kernel set of RV32IM.

mod add;
mod bytes;
mod depthwise;
mod registers;
mod requantize;
mod row;
mod sliding;
mod tile;

use qmote_kernels::board::gemm::{self, Operands, Pieces, Quad};
use qmote_kernels::board::{Block, QPieces, Quads, Rectangle};
use qmote_kernels::driver::Rows;
use qmote_kernels::driver::im2col::Lines;
use qmote_kernels::quantized::{QDepthwise, QPair, Requantization, Symmetry};
use qmote_kernels::{Detect, Int8Gemm, Kernels, MatrixMut, Pooled, Weights, portable};

/// The `rv32im` kernel set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rv32im(());

impl Detect for Rv32im {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Self(()).name(), Some(Self(())));
    }
}

impl Kernels for Rv32im {
    fn name(self) -> &'static str {
        "rv32im"
    }

    fn gemm(self, gemm: &Int8Gemm, output: MatrixMut<u32>) {
        gemm::gemm::<Self>(gemm, output)
    }

    qmote_kernels::board_kernels!();

    fn qadd(self, pair: &QPair, left: &mut [i8], right: &[i8]) {
        add::add(pair, left, right)
    }

    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        bytes::look_up(table, bytes)
    }

    fn max_pool_i8(self, windows: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
        portable::max_pool_i8(windows, bounds, output, bytes::raise)
    }

    fn sum_pool_i8(self, windows: &Pooled<i8>, bias: i32, output: &mut [i32]) {
        portable::sum_pool_i8(windows, bias, output, bytes::accumulate)
    }
}

impl Pieces for Rv32im {
    #[inline(always)]
    unsafe fn accumulate_row(operands: Operands, acc: &mut [Quad]) {
        // SAFETY: the weights hold these quads at the row's depth.
        unsafe { row::accumulate(operands, acc) }
    }

    fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]) {
        portable::finish(gemm, row, outputs)
    }
}

impl QPieces for Rv32im {
    #[inline(always)]
    unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
        // SAFETY: the four rows are readable, and it checks the size of the workspace itself.
        unsafe { tile::prepare(rows, weights, workspace) }
    }

    #[inline(always)]
    unsafe fn accumulate_tile(prepared: &[u32], depth: usize, weights: *const i8, quads: Quads) {
        // SAFETY: this core's `prepare` has filled the workspace, and the weights hold these quads.
        unsafe { tile::accumulate(prepared, depth, weights, quads) }
    }

    #[inline(always)]
    unsafe fn depthwise<S: Symmetry>(layer: &QDepthwise, rectangle: &Rectangle) {
        // SAFETY: the rectangle's windows and results have all the layer's channels.
        unsafe {
            if S::HAS_ZEROS || !sliding::slide(layer, rectangle) {
                depthwise::depthwise::<S>(layer, rectangle)
            }
        }
    }

    #[inline(always)]
    unsafe fn requantize_block(block: Block, by: &Requantization) {
        // SAFETY: `by` covers the block's columns, and so has a bias for each.
        unsafe { requantize::requantize(block, by.bias().as_ptr().add(block.first), by) }
    }

    #[inline(always)]
    unsafe fn copy(lines: Lines) {
        // SAFETY: there is a line and a byte, all readable at the source and writable at the target.
        unsafe { bytes::copy(lines) }
    }
}
