//! The dynamic int8 GEMM: an inner loop leaves a row of raw accumulators in the output, and an
//! epilogue turns them into results there. So it takes no stack for them.
//!
//! Inner loops work on *quads* of four columns, which divide a panel in every layout.

use core::marker::PhantomData;
use core::ops::Range;
use core::slice;

use crate::driver::{self, Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target, Tile};
use crate::{Int8Gemm, MatrixMut, Weights};

/// `sum(input * weight)` for four neighbouring columns, modulo 2^32.
pub type Quad = [u32; 4];

/// A row of values, and weights of its depth from some quad on.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    /// The row.
    pub inputs: &'a [i8],
    /// The weights of every quad.
    pub weights: &'a Weights<'a>,
    /// The first quad to compute.
    pub first_quad: usize,
}

impl Operands<'_> {
    /// Whether the weights can be loaded as words, as those of a packed file always can.
    #[inline(always)]
    pub fn aligned(self) -> bool {
        self.weights.values.as_ptr().addr().is_multiple_of(4)
    }

    /// The first weight of the quad `index` places after the first.
    #[inline(always)]
    pub fn quad(self, index: usize) -> *const i8 {
        let start =
            self.weights.layout.position(self.inputs.len(), 0, 4 * (self.first_quad + index));
        self.weights.values.as_ptr().wrapping_add(start)
    }

    /// The whole words of the row, and the values after them in a word filled with zeros.
    #[inline(always)]
    pub fn words(&self) -> (&[[i8; 4]], Option<[i8; 4]>) {
        let (words, rest) = self.inputs.as_chunks();
        let input = |index| rest.get(index).copied().unwrap_or(0);
        (words, rest.first().map(|&first| [first, input(1), input(2), 0]))
    }
}

/// The two halves of a GEMM on one instruction set.
pub trait Pieces: Copy {
    /// The inner loop.
    ///
    /// # Safety
    ///
    /// The weights hold `first_quad + acc.len()` quads, as deep as the values are long.
    unsafe fn accumulate_row(operands: Operands, acc: &mut [Quad]);

    /// The epilogue; see [`crate::portable::finish`]. No output is beyond the last column.
    fn finish(gemm: &Int8Gemm, row: usize, outputs: &mut [u32]);
}

/// See [`Kernels::gemm`](crate::Kernels::gemm).
pub fn gemm<P: Pieces>(gemm: &Int8Gemm, mut output: MatrixMut<u32>) {
    let kernel = WholeRow::<P>(gemm, PhantomData);
    // SAFETY: all three are of this GEMM.
    unsafe { driver::gemm(kernel, InPlace(gemm), gemm.lhs(), &mut output) };
}

/// The microkernel whose tile is one row of every column.
#[derive(Clone, Copy)]
struct WholeRow<'a, P>(&'a Int8Gemm<'a>, PhantomData<P>);

impl<P: Pieces> Microkernel for WholeRow<'_, P> {
    type Input = i8;
    type Scratch = ();
    type Packed = Rows<i8>;
    /// Where the accumulators go.
    type Seed = *mut u32;
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[1];
    const WIDTHS: &'static [usize] = &[1];
    const LANES: usize = usize::MAX;
    const ONE_TILE: bool = true;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.0.weights(), self.0.weights().layout, self.0.lhs().columns())
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, _: *mut ()) -> (Rows<i8>, usize) {
        (rows, 1)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Rows<i8>>,
        acc: [*mut u32; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        // SAFETY: a block has a row, and the seed is that row of the output.
        let (inputs, acc) =
            unsafe { (tile.packed.row(0), slice::from_raw_parts_mut(acc[0], tile.columns)) };
        let (quads, rest) = acc.as_chunks_mut();
        let operands = Operands { inputs, weights: self.0.weights(), first_quad: 0 };
        // SAFETY: `Int8Gemm::new` saw that the weights hold every column at this depth.
        unsafe { P::accumulate_row(operands, quads) };
        if !rest.is_empty() {
            let (operands, mut last) = (Operands { first_quad: quads.len(), ..operands }, [0; 4]);
            // SAFETY: this quad starts with a column, and every layout pads its columns to quads.
            unsafe { P::accumulate_row(operands, slice::from_mut(&mut last)) };
            rest.iter_mut().zip(&last).for_each(|(output, &sum)| *output = sum);
        }
    }
}

#[derive(Clone, Copy)]
struct InPlace<'a>(&'a Int8Gemm<'a>);

impl<'a, P: Pieces> Epilogue<WholeRow<'_, P>> for InPlace<'a> {
    type Output = u32;
    type Scratch = ();
    /// The GEMM and the row.
    type Block = (&'a Int8Gemm<'a>, usize);
    type Columns = ();

    #[inline(always)]
    unsafe fn block(self, _: WholeRow<P>, _: Rows<i8>, block: Block, _: *mut ()) -> Self::Block {
        (self.0, block.first_row)
    }

    #[inline(always)]
    unsafe fn columns(_: &Self::Block, _: usize, _: usize) {}

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self::Block,
        _: &[(); NV],
        _: usize,
        target: Target<u32>,
    ) -> [*mut u32; NV] {
        [target.start; NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        &(gemm, row): &Self::Block,
        _: &[(); NV],
        _: Range<usize>,
        _: &mut Accumulators<(), MR, NV>,
        target: Target<u32>,
    ) {
        // SAFETY: the target is one row of that many outputs.
        P::finish(gemm, row, unsafe { slice::from_raw_parts_mut(target.start, target.columns) })
    }
}

/// The inner loop for any layout at any address, written for size: it serves only files that were
/// packed for another core.
// As an inline function, it is compiled by the profile of the kernel set.
#[cold]
#[inline]
pub fn accumulate_any(operands: Operands, acc: &mut [Quad]) {
    let Operands { inputs, weights, first_quad } = operands;
    let layout = weights.layout;
    let (group, width) = (layout.group_depth(), layout.panel_columns());
    for (column, sum) in (4 * first_quad..).zip(acc.as_flattened_mut()) {
        let mut position = layout.position(inputs.len(), 0, column);
        *sum = 0;
        for &input in inputs {
            let weight = weights.values.get(position).copied().unwrap_or(0);
            *sum = sum.wrapping_add_signed(i32::from(input) * i32::from(weight));
            position += 1;
            if position & (group - 1) == 0 {
                position += group * (width - 1);
            }
        }
    }
}
