//! The GEMM of 16-bit rows. Both the DSP extension and Helium multiply those as they are.

use core::slice;

use qmote_kernels::board::{PITCH, Quads, ROWS, Tile};
use qmote_kernels::int16::Q16Gemm;
use qmote_kernels::{Kernels, Layout, Weights};

/// The inner loops of one instruction set.
pub trait Pieces16: Kernels {
    /// That of the weights that they take.
    const LAYOUT: Layout;

    /// Gets ready for the first of these rows, and says how many it takes: at most [`ROWS`], and 0
    /// if the workspace is too small.
    fn prepare(rows: &[i16], depth: usize, workspace: &mut [u32]) -> usize;

    /// Fills some quads in each row of a tile, from the panel at `weights` on.
    ///
    /// # Safety
    ///
    /// These are the rows that [`prepare`](Self::prepare) took, and its workspace. The weights are
    /// 4-aligned and hold that many quads of this depth, from 1 to a tile's width.
    unsafe fn accumulate(rows: (&[i16], usize), prepared: &[u32], weights: *const i8, _: Quads);
}

/// See [`Kernels::q16_gemm`].
pub fn gemm<P: Pieces16>(
    kernels: P,
    layer: &Q16Gemm,
    (mut rows, workspace, mut output): (&[i16], &mut [u32], &mut [i16]),
) -> Option<()> {
    let (depth, weights, mut tile) = (layer.depth(), layer.weights(), Tile::EMPTY);
    let suits = weights.layout == P::LAYOUT && weights.values.as_ptr().addr().is_multiple_of(4);
    while rows.len() >= depth {
        let taken = if suits { P::prepare(rows, depth, workspace).min(ROWS) } else { 0 };
        let block = rows.split_off(..taken.max(1) * depth)?;
        let results = output.split_off_mut(..taken.max(1) * weights.columns)?;
        for first in (0..weights.columns).step_by(PITCH) {
            let (width, acc) = (PITCH.min(weights.columns - first), tile.start());
            if taken > 0 {
                let panel = weights.values.get(P::LAYOUT.position(depth, 0, first)..)?.as_ptr();
                // SAFETY: `prepare` took these rows, and `Q16Gemm::new` saw every column, which
                // the layout pads to whole quads.
                unsafe { P::accumulate((block, depth), workspace, panel, (acc, width.div_ceil(4))) }
            } else {
                // SAFETY: a row of the tile has that many places.
                (0..width).for_each(|at| unsafe { *acc.add(at) = any(block, weights, first + at) });
            }
            let by = layer.requantization().slice(first, width)?;
            for (row, results) in results.chunks_mut(weights.columns.max(1)).enumerate() {
                // SAFETY: that many accumulators of this row were just written.
                let acc = unsafe { slice::from_raw_parts(acc.add(row * PITCH).cast(), width) };
                kernels.requantize_i16(acc, &by, results.get_mut(first..)?);
            }
        }
    }
    Some(())
}

/// One accumulator, in any layout. It serves only files that were packed for another core.
#[cold]
fn any(row: &[i16], weights: &Weights, column: usize) -> u32 {
    row.iter().enumerate().fold(0, |sum, (k, &value)| {
        let weight = weights.values.get(weights.layout.position(row.len(), k, column));
        sum.wrapping_add_signed(i32::from(value) * weight.map_or(0, |&it| it.into()))
    })
}

/// The methods of `Kernels` on 16-bit values, from a set's module `int16`.
macro_rules! int16_kernels {
    () => {
        fn q16_gemm(
            self,
            layer: &qmote_kernels::int16::Q16Gemm,
            rows: &[i16],
            workspace: &mut [u32],
            output: &mut [i16],
        ) {
            $crate::quantized::int16::gemm(self, layer, (rows, workspace, output));
        }

        fn requantize_i16(
            self,
            acc: &[i32],
            by: &qmote_kernels::int16::Requantization16,
            output: &mut [i16],
        ) {
            qmote_kernels::portable::requantize_i16((acc, by, output), int16::requantize_row)
        }

        fn merge_i16(self, run: &qmote_kernels::int16::Merged16, acc: &mut [i32]) {
            qmote_kernels::portable::merge_i16(run, acc, int16::tap)
        }

        fn q16_binary(
            self,
            operation: qmote_kernels::int16::Q16Operation,
            pair: &qmote_kernels::int16::Q16Pair,
            left: &mut [i16],
            right: &[i16],
        ) {
            if !int16::binary(operation, pair, left, right) {
                qmote_kernels::portable::q16_binary(operation, pair, left, right)
            }
        }

        fn dot_i16(self, a: &[i16], b: &[i16]) -> i64 {
            int16::dot(a, b)
        }
    };
}
pub(crate) use int16_kernels;
