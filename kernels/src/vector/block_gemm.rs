//! The GEMM with 4-bit weights, in tiles of rows × vectors.
//!
//! Registers: for each row and vector, the integer accumulators of one block and the float sums of
//! all before it. An accumulator starts from `-zero point × Σ values`, so weights are used as they
//! are stored, from 0 to 15.

use super::Vector;
use super::float_epilogue::{BiasAndClamp, Biased};
use crate::blocks::{BlockGemm, GROUP_BYTES, GROUP_DEPTH, MIDDLE};
use crate::driver::Strip;
use crate::driver::nibbles::{self, Loop, Nibbles, Operands};
use crate::lanes::Isa;
use crate::{COLUMN_BLOCK, Clamp, MatrixMut};

/// The depth of a [`step`](NibbleDot::step): two groups, and the shortest block.
pub const STEP_DEPTH: usize = 2 * GROUP_DEPTH;

type Lanes<D> = <<D as NibbleDot>::Isa as Isa>::Floats;

/// How one instruction set multiplies bytes by 4-bit weights. Integers travel as the bits of floats.
pub trait NibbleDot: Copy {
    /// Its vectors.
    type Isa: Vector;

    /// The proof of those.
    fn isa(self) -> Self::Isa;

    /// Runs `body` in a function in which these instructions may be used.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    /// A byte for each lane, widened.
    ///
    /// # Safety
    ///
    /// They are readable.
    unsafe fn bytes(self, from: *const u8) -> Lanes<Self>;

    /// The upper half of each lane, with zeros below.
    ///
    /// # Safety
    ///
    /// They are readable.
    unsafe fn upper_halves(self, from: *const u8) -> Lanes<Self>;

    /// Each integer times `factor`.
    fn times(self, integers: Lanes<Self>, factor: i32) -> Lanes<Self>;

    /// Swaps accumulators between rows of columns and the order that `step` takes, in either direction.
    #[inline(always)]
    fn rearrange<const MR: usize, const NV: usize>(self, _acc: &mut [[Lanes<Self>; NV]; MR]) {}

    /// Adds the products of [`STEP_DEPTH`] values of each row and as many weights of each column.
    ///
    /// # Safety
    ///
    /// Each row has those values, and each vector of the strip two groups.
    unsafe fn step<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[Lanes<Self>; NV]; MR],
        rows: [*const u8; MR],
        weights: Strip,
    );
}

/// See [`Kernels::block_gemm`](crate::Kernels::block_gemm), in tiles of `ROWS × VECTORS`.
///
/// With `USUAL`, the caller has seen that blocks are 32 long and that there are no zero points.
///
/// # Panics
///
/// If that is not so.
#[inline(always)]
pub fn block_gemm<D: NibbleDot, const ROWS: usize, const VECTORS: usize, const USUAL: bool>(
    dot: D,
    gemm: &BlockGemm,
    output: &mut MatrixMut<f32>,
) {
    assert!(!USUAL || gemm.weights().is_usual());
    nibbles::gemm(Tiles::<D, ROWS, VECTORS, USUAL>(dot), BiasAndClamp::NEW, gemm, output)
}

#[derive(Clone, Copy)]
struct Tiles<D, const ROWS: usize, const VECTORS: usize, const USUAL: bool>(D);

impl<'a, D: NibbleDot, const ROWS: usize, const VECTORS: usize, const USUAL: bool> Biased<'a>
    for Nibbles<'a, Tiles<D, ROWS, VECTORS, USUAL>>
{
    type Isa = D::Isa;

    #[inline(always)]
    fn terms(self) -> (D::Isa, Option<&'a [f32]>, Clamp) {
        (self.inner.0.isa(), self.gemm.bias(), self.gemm.clamp())
    }
}

impl<D: NibbleDot, const ROWS: usize, const VECTORS: usize, const USUAL: bool> Loop
    for Tiles<D, ROWS, VECTORS, USUAL>
{
    type Seed = ();
    type Vector = Lanes<D>;

    const LANES: usize = <D::Isa>::LANES;
    const HEIGHTS: &[usize] = if ROWS == 6 { &[6, 4] } else { &[ROWS] };
    const WIDTHS: &[usize] =
        if VECTORS * Self::LANES > COLUMN_BLOCK { &[VECTORS, 1] } else { &[VECTORS] };

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        gemm: &BlockGemm,
        Operands { rows, mut weights, column }: Operands<MR>,
        _: [(); NV],
    ) -> [[Lanes<D>; NV]; MR] {
        let (dot, isa, all) = (self.0, self.0.isa(), gemm.weights());
        let (block, zeros) = if USUAL { (32, None) } else { (all.block, all.zeros) };
        // Within a panel, a vector's terms lie beside those of the one before.
        let apart =
            if Self::LANES < COLUMN_BLOCK { Self::LANES } else { all.first_term(Self::LANES) };
        let (mut term, mut byte) = (all.first_term(column), 0);
        let mut sums = [[isa.splat(0.0); NV]; MR];
        // SAFETY: a `BlockGemm` has a block at least, of whole steps. For each, its rows have the
        // values and two words, and its panels the groups, the scales and any zero points.
        unsafe {
            core::hint::assert_unchecked(all.blocks > 0 && block >= STEP_DEPTH);
            for _ in 0..all.blocks {
                let word = |row: usize, at: usize| rows[row].byte_add(byte + block).add(at).read();
                let mut acc = [[isa.splat(f32::from_bits(MIDDLE.into())); NV]; MR];
                for vector in 0..NV {
                    let zeros = match zeros {
                        Some(zeros) => dot.bytes(zeros.as_ptr().add(term + vector * apart)),
                        None => acc[0][vector],
                    };
                    for (row, acc) in acc.iter_mut().enumerate() {
                        acc[vector] = dot.times(zeros, word(row, 1) as i32);
                    }
                }
                dot.rearrange(&mut acc);
                for step in 0..block / STEP_DEPTH {
                    let mut values = [core::ptr::null(); MR];
                    for (values, row) in values.iter_mut().zip(rows) {
                        *values = row.cast::<u8>().add(byte + step * STEP_DEPTH);
                    }
                    dot.step(&mut acc, values, weights);
                    weights.start = weights.start.add(2 * GROUP_BYTES);
                }
                dot.rearrange(&mut acc);
                let mut scales = [isa.splat(0.0); NV];
                for (vector, scales) in scales.iter_mut().enumerate() {
                    let (start, at) = (all.scales.as_ptr(), term + vector * apart);
                    *scales = match all.has_short_scales {
                        true => dot.upper_halves(start.add(2 * at)),
                        false => start.add(4 * at).cast::<Lanes<D>>().read_unaligned(),
                    };
                }
                for (row, (sums, acc)) in sums.iter_mut().zip(acc).enumerate() {
                    let own = isa.splat(f32::from_bits(word(row, 0)));
                    for ((sum, acc), scales) in sums.iter_mut().zip(acc).zip(scales) {
                        let product = isa.mul(isa.integer_to_float(acc), isa.mul(scales, own));
                        *sum = isa.add(*sum, product);
                    }
                }
                (term, byte) = (term + COLUMN_BLOCK, byte + block + 2 * size_of::<u32>());
            }
        }
        sums
    }
}
