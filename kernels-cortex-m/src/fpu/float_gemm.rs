//! The float GEMM: a row at a time, in strips of columns whose chains stay in registers.

use core::arch::asm;
use core::ops::Range;

use qmote_kernels::driver::{
    self, Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target, Tile,
};
use qmote_kernels::{COLUMN_BLOCK, FloatGemm, MatrixMut};

/// A row, which is not empty, and the weights of some neighbouring columns.
pub struct Strip<'a> {
    pub left: &'a [f32],
    /// Readable for the strip's width, every `stride` bytes, once for each value of `left`.
    pub weights: *const f32,
    pub stride: usize,
}

/// See [`Kernels::float_gemm`](qmote_kernels::Kernels::float_gemm). `chains` computes a
/// strip; columns left over go one at a time.
#[inline(always)]
pub fn float_gemm<const WIDTH: usize>(
    gemm: &FloatGemm,
    mut output: MatrixMut<f32>,
    chains: unsafe fn(Strip, &mut [f32; WIDTH]),
) {
    const { assert!(COLUMN_BLOCK.is_multiple_of(WIDTH)) };
    let kernel = Chains { gemm, chains };
    // SAFETY: all three are of this GEMM.
    unsafe { driver::gemm(kernel, BiasAndClamp(gemm), gemm.left(), &mut output) };
}

#[derive(Clone, Copy)]
struct Chains<'a, const WIDTH: usize> {
    gemm: &'a FloatGemm<'a>,
    chains: unsafe fn(Strip, &mut [f32; WIDTH]),
}

impl<const WIDTH: usize> Microkernel for Chains<'_, WIDTH> {
    type Input = f32;
    type Scratch = ();
    type Packed = Rows<f32>;
    /// The outputs, where the chains go.
    type Seed = *mut f32;
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[1];
    const WIDTHS: &'static [usize] = &[1];
    const LANES: usize = WIDTH;
    const ONE_TILE: bool = true;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::float(self.gemm.weights())
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<f32>, _: Block, _: *mut ()) -> (Rows<f32>, usize) {
        (rows, 1)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        tile: Tile<Rows<f32>>,
        outputs: [*mut f32; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        // SAFETY: a block has a row, and the seed is the tile's part of the output.
        let (left, outputs) = unsafe {
            (tile.packed.row(0), core::slice::from_raw_parts_mut(outputs[0], tile.columns))
        };
        let strip = |column| Strip {
            left,
            weights: tile.weights.start.cast::<f32>().wrapping_add(column),
            stride: self.gemm.weights().row_stride.wrapping_mul(size_of::<f32>()),
        };
        // SAFETY: the row is not empty, the columns exist and lie in one panel, and
        // `FloatGemm::new` saw that every weight lies within `values`.
        unsafe {
            match outputs.first_chunk_mut() {
                Some(whole) if !left.is_empty() => (self.chains)(strip(0), whole),
                _ => {
                    for (column, output) in outputs.iter_mut().enumerate() {
                        *output = if left.is_empty() { 0.0 } else { one_chain(strip(column)) };
                    }
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct BiasAndClamp<'a>(&'a FloatGemm<'a>);

impl<'a, const WIDTH: usize> Epilogue<Chains<'_, WIDTH>> for BiasAndClamp<'a> {
    type Output = f32;
    type Scratch = ();
    type Block = Self;
    /// The bias.
    type Columns = *const f32;

    #[inline(always)]
    unsafe fn block(self, _: Chains<WIDTH>, _: Rows<f32>, _: Block, _: *mut ()) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn columns(block: &Self, column: usize, _: usize) -> *const f32 {
        let none: &[f32; WIDTH] = const { &[0.0; WIDTH] };
        block.0.bias().map_or(none.as_ptr(), |bias| bias.as_ptr().wrapping_add(column))
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self,
        _: &[*const f32; NV],
        _: usize,
        target: Target<f32>,
    ) -> [*mut f32; NV] {
        [target.start; NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        block: &Self,
        bias: &[*const f32; NV],
        _: Range<usize>,
        _: &mut Accumulators<(), MR, NV>,
        Target { start, columns, .. }: Target<f32>,
    ) {
        let clamp = block.0.clamp();
        for column in 0..columns {
            // SAFETY: the target has this column, and `FloatGemm::new` saw a bias for each.
            unsafe { *start.add(column) = clamp.apply(*start.add(column) + *bias[0].add(column)) };
        }
    }
}

/// The chains of eight columns.
///
/// ```text
/// s0-s7  chains      s8-s15  a row of weights      s16  a value of the left side
/// ```
///
/// # Safety
///
/// The strip is as [`Strip`] describes, and eight columns wide.
pub unsafe fn eight_chains(strip: Strip, chains: &mut [f32; 8]) {
    let left = strip.left.as_ptr_range();
    // SAFETY: the loop reads a row that is not empty, and the strip's weights once for each value.
    unsafe {
        asm!(
            "vmov s0, s1, {zero}, {zero}; vmov s2, s3, {zero}, {zero}",
            "vmov s4, s5, {zero}, {zero}; vmov s6, s7, {zero}, {zero}",
            "2:",
            "vldmia {left}!, {{s16}}",
            "vldmia {weights}, {{s8-s15}}",
            "add {weights}, {stride}",
            "vfma.f32 s0, s16, s8; vfma.f32 s1, s16, s9",
            "vfma.f32 s2, s16, s10; vfma.f32 s3, s16, s11",
            "vfma.f32 s4, s16, s12; vfma.f32 s5, s16, s13",
            "vfma.f32 s6, s16, s14; vfma.f32 s7, s16, s15",
            "cmp {left}, {end}",
            "bne 2b",
            "vstmia {chains}, {{s0-s7}}",
            left = inout(reg) left.start => _,
            end = in(reg) left.end,
            weights = inout(reg) strip.weights => _,
            stride = in(reg) strip.stride,
            chains = in(reg) chains.as_mut_ptr(),
            zero = in(reg) 0,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("s16") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            options(nostack),
        );
    }
}

/// The chain of one column, in s0.
///
/// # Safety
///
/// The strip is as [`Strip`] describes.
unsafe fn one_chain(strip: Strip) -> f32 {
    let (left, mut chain) = (strip.left.as_ptr_range(), 0.0);
    // SAFETY: the loop reads a row that is not empty, and the strip's weights once for each value.
    unsafe {
        asm!(
            "vmov s0, {chain}",
            "2:",
            "vldmia {left}!, {{s1}}",
            "vldr s2, [{weights}]",
            "add {weights}, {stride}",
            "vfma.f32 s0, s1, s2",
            "cmp {left}, {end}",
            "bne 2b",
            "vmov {chain}, s0",
            left = inout(reg) left.start => _,
            end = in(reg) left.end,
            weights = inout(reg) strip.weights => _,
            stride = in(reg) strip.stride,
            chain = inout(reg) chain,
            out("s0") _, out("s1") _, out("s2") _,
            options(nostack, readonly),
        );
    }
    chain
}
