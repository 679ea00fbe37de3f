//! Statically quantized layers.
//!
//! Their products are often only a few groups deep, so what counts is all that is not the inner
//! loop. Codes are staged once, in one flat pass; a convolution reads its windows straight from a
//! staged band of the padded image; and a tile's sums become codes at once.

mod add;
mod avx2;
mod avx512;
mod bands;
mod columns;
mod convolution;
mod correction;
mod depthwise;
mod row;
mod step;
mod tile;

pub use add::add;
pub use convolution::convolution;
use qmote_kernels::quantized::{QDepthwise, QGemm, Requantization};
use qmote_kernels::{Layout, Matrix, MatrixMut, vector};
pub use step::Step;

use self::tile::{Block, MOST_ROWS};
use super::gemm::Buffer;
use super::simd::{Avx2, Enter, padded};

/// The room for staged codes, which stay in the level 1 cache.
const STAGE_BYTES: usize = 24 * 1024;
/// Staging writes whole vectors, and the last group of a row may read past it.
const SLACK: usize = 32;

/// The number of codes that can be staged at a time.
const fn capacity<S: Step>() -> usize {
    STAGE_BYTES / S::CODE_BYTES - 2 * SLACK
}

/// Whether these kernels can take the layer.
fn suits(layer: &QGemm) -> bool {
    layer.gemm().weights().layout == Layout::Nr16Kr4
}

/// Stages `codes` from position `at` on, and some arbitrary ones after them.
///
/// # Safety
///
/// The stage has room for [`SLACK`] codes after these.
#[inline(always)]
unsafe fn stage<S: Step>(step: S, codes: &[i8], stage: *mut u8, at: usize) {
    let (chunks, rest) = codes.as_chunks::<SLACK>();
    // SAFETY: the caller's promise.
    unsafe {
        let start = stage.add(at * S::CODE_BYTES);
        for (index, &chunk) in chunks.iter().enumerate() {
            step.stage(chunk, start.add(index * SLACK * S::CODE_BYTES));
        }
        let last = if rest.is_empty() { [0; SLACK] } else { padded(rest) };
        step.stage(last, start.add(chunks.len() * SLACK * S::CODE_BYTES));
    }
}

/// See [`Kernels::qgemm`](qmote_kernels::Kernels::qgemm). Returns `false` and
/// leaves `output` alone if the layer is not one for these kernels.
pub fn gemm<S: Step>(step: S, layer: &QGemm, output: &mut MatrixMut<i8>) -> bool {
    match layer.gemm().codes().rows().min(output.rows()) {
        _ if !suits(layer) => false,
        1 => {
            // SAFETY: there is a row, and the layer suits.
            step.enter(
                #[inline(always)]
                || unsafe { row::multiply(step, layer, output.row(0)) },
            );
            true
        }
        rows => blocks(step, layer, rows, output),
    }
}

/// The [`product`] of the first `rows` of a layer that suits.
#[inline(never)]
fn blocks<S: Step>(step: S, layer: &QGemm, rows: usize, output: &mut MatrixMut<i8>) -> bool {
    let (codes, depth) = (layer.gemm().codes(), layer.gemm().codes().columns());
    let fitting = (capacity::<S>() - 2 * SLACK).checked_div(depth).unwrap_or(0).min(MOST_ROWS);
    if codes.stride() != depth || fitting < rows.min(S::ROWS).max(1) {
        return false;
    }
    let height = if rows <= fitting { fitting } else { fitting - fitting % S::ROWS };
    let (mut buffer, mut starts) = (Buffer::<STAGE_BYTES>::NEW, [0; MOST_ROWS]);
    let starts = &mut starts[..height.min(rows)];
    starts.iter_mut().zip(0..).for_each(|(start, row)| *start = row * depth as u16);
    for first in (0..rows).step_by(height) {
        let (count, stage_start) = (height.min(rows - first), buffer.start());
        let block = Block {
            layer,
            stage: stage_start,
            starts: &starts[..count],
            segments: &[0],
            groups: depth.div_ceil(4),
        };
        // SAFETY: the rows have no gaps between them, and fit the stage with its slack. Their
        // last group may hold codes of the next row, or of the slack, whose weights are zero.
        step.enter(
            #[inline(always)]
            || unsafe {
                let values =
                    core::slice::from_raw_parts(codes.as_ptr().add(first * depth), count * depth);
                stage(step, values, stage_start, 0);
                stage(step, &[], stage_start, values.len());
                block.multiply(step, output.slice(first..first + count));
            },
        );
    }
    true
}

/// See [`Kernels::qdepthwise`](qmote_kernels::Kernels::qdepthwise). It takes the widest
/// vectors that suit the layer.
pub fn depthwise<S: Step>(step: S, layer: &QDepthwise, output: &mut [i8]) {
    fn in_eights(avx2: Avx2, layer: &QDepthwise, output: &mut [i8]) {
        if !depthwise::staged(avx2, layer, output) {
            avx2.enter(
                #[inline(always)]
                move || vector::qdepthwise(avx2, layer, output),
            );
        }
    }
    if S::COLUMNS == 8 || !depthwise::staged(step.integers(), layer, output) {
        in_eights(step.avx2(), layer, output);
    }
}

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
pub fn requantize(avx2: Avx2, sums: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) {
    avx2.enter(
        #[inline(always)]
        move || vector::requantize(avx2, sums, by, output),
    );
}
