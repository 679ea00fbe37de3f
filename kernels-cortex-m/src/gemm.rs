//! The frame of the int8 product: an inner loop leaves a row of raw sums, and an epilogue turns
//! them into results. The two know nothing of each other.
//!
//! Inner loops work on *quads* of four columns, which divide a panel in every layout.

use core::slice;

use qmote_kernels::{Int8Gemm, MatrixMut, Weights};

/// `sum(code * weight)` for four neighbouring columns, modulo 2^32.
pub type Quad = [u32; 4];

/// A row of codes, and weights of its depth from some quad on.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub codes: &'a [i8],
    pub weights: &'a Weights<'a>,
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
            self.weights.layout.position(self.codes.len(), 0, 4 * (self.first_quad + index));
        self.weights.values.as_ptr().wrapping_add(start)
    }

    /// The whole words of the row, and the codes after them in a word filled with zeros.
    #[inline(always)]
    pub fn words(&self) -> (&[[i8; 4]], Option<[i8; 4]>) {
        let (words, rest) = self.codes.as_chunks();
        let code = |index| rest.get(index).copied().unwrap_or(0);
        (words, rest.first().map(|&first| [first, code(1), code(2), 0]))
    }
}

/// The two halves of a product on one instruction set.
pub trait Pieces {
    /// The inner loop.
    ///
    /// # Safety
    ///
    /// The weights hold `first_quad + sums.len()` quads, as deep as the codes are long.
    unsafe fn sums(operands: Operands, sums: &mut [Quad]);

    /// The epilogue; see [`qmote_kernels::portable::finish`]. No output is beyond the last column.
    fn finish(product: &Int8Gemm, row: usize, outputs: &mut [u32]);
}

/// See [`Kernels::product`](qmote_kernels::Kernels::product).
pub fn gemm<P: Pieces>(product: &Int8Gemm, mut output: MatrixMut<u32>) {
    let weights = product.weights();
    let columns = weights.columns.min(output.columns());
    for row in 0..product.codes().rows().min(output.rows()) {
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        let (quads, rest) = outputs.as_chunks_mut();
        let operands = Operands { codes: product.codes().row(row), weights, first_quad: 0 };
        // SAFETY: `Int8Gemm::new` saw that the weights hold every column at this depth.
        unsafe { P::sums(operands, quads) };
        if !rest.is_empty() {
            let (operands, mut last) = (Operands { first_quad: quads.len(), ..operands }, [0; 4]);
            // SAFETY: as above, and every layout pads its columns to whole quads.
            unsafe { P::sums(operands, slice::from_mut(&mut last)) };
            rest.iter_mut().zip(&last).for_each(|(output, &sum)| *output = sum);
        }
        P::finish(product, row, outputs);
    }
}

/// The inner loop for any layout at any address, written for size: it serves only files that were
/// packed for another core.
#[cold]
pub fn any_sums(operands: Operands, sums: &mut [Quad]) {
    let Operands { codes, weights, first_quad } = operands;
    let layout = weights.layout;
    let (group, width) = (layout.group_depth(), layout.panel_columns());
    for (column, sum) in (4 * first_quad..).zip(sums.as_flattened_mut()) {
        let mut position = layout.position(codes.len(), 0, column);
        *sum = 0;
        for &code in codes {
            let weight = weights.values.get(position).copied().unwrap_or(0);
            *sum = sum.wrapping_add_signed(i32::from(code) * i32::from(weight));
            position += 1;
            if position & (group - 1) == 0 {
                position += group * (width - 1);
            }
        }
    }
}
