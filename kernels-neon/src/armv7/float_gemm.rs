//! The float GEMM, in tiles that stay in registers for the whole depth. It needs VFPv4.
//!
//! ```text
//! r1  depth    r2  weights    r3  their stride    r4..r7  the rows of the left side
//! q0..q3  weights    q4..q7  a value of each row, repeated
//! q8..q15  chains: two registers to a row, or four for a row alone
//! ```

use core::ops::Range;

use qmote_kernels::driver::{
    self, Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target,
};
use qmote_kernels::{COLUMN_BLOCK, Clamp, FloatGemm, MatrixMut, vector};

use super::routine::{routine, splat};
use crate::assembly::{lines, op, repeat};

/// The operands of one tile, in the order that it loads them. Strides are in bytes.
#[repr(C)]
struct Operands {
    depth: usize,
    weights: *const f32,
    weight_stride: usize,
    left: *const f32,
    left_stride: usize,
    bias: *const f32,
    output: *mut f32,
    output_stride: usize,
    low: f32,
    high: f32,
}

/// See [`Kernels::float_gemm`](qmote_kernels::Kernels::float_gemm).
///
/// # Safety
///
/// The CPU must have NEON and VFPv4.
pub unsafe fn float_gemm(gemm: &FloatGemm, mut output: MatrixMut<f32>) {
    let mut lhs = gemm.left();
    // SAFETY: all parts are of this GEMM, and the CPU has what the tiles need.
    unsafe {
        driver::whole_tiles(Vfma::<4, 8>(gemm), InAssembly(gemm), &mut lhs, &mut output);
        driver::whole_tiles(Vfma::<1, 16>(gemm), InAssembly(gemm), &mut lhs, &mut output);
    }
}

/// Tiles of `ROWS` rows, and of `WIDEST` columns, then 4, then 1. Only [`float_gemm`] makes one.
#[derive(Clone, Copy)]
struct Vfma<'a, const ROWS: usize, const WIDEST: usize>(&'a FloatGemm<'a>);

impl<const ROWS: usize, const WIDEST: usize> Microkernel for Vfma<'_, ROWS, WIDEST> {
    type Input = f32;
    type Scratch = ();
    type Packed = Rows<f32>;
    /// The bias, and the outputs of the whole tile.
    type Seed = (*const f32, Target<f32>);
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = &[WIDEST, 4, 1];
    const LANES: usize = 1;
    const PADDED: bool = false;
    const WHOLE_TILES: bool = true;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::float(self.0.weights())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        vector::float_block_rows(ROWS, depth)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<f32>, _: Block, _: *mut ()) -> (Rows<f32>, usize) {
        (rows, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        driver::Tile { packed: lhs, row, weights, .. }: driver::Tile<Rows<f32>>,
        seeds: [Self::Seed; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        let ((bias, target), Clamp { low, high }) = (seeds[0], self.0.clamp());
        let bytes = |values: usize| values.wrapping_mul(size_of::<f32>());
        let operands = Operands {
            depth: lhs.depth,
            weights: weights.start.cast(),
            weight_stride: bytes(self.0.weights().row_stride),
            left: lhs.start.wrapping_add(row * lhs.stride),
            left_stride: bytes(lhs.stride),
            bias,
            output: target.start,
            output_stride: bytes(target.stride),
            low,
            high,
        };
        // SAFETY: the tile's rows and columns exist. It starts at a multiple of its width, so it
        // lies in one panel, and `FloatGemm::new` saw the weights and the bias of each column.
        unsafe { tile::<MR, NV>(&operands) };
    }
}

/// The epilogue is the end of each tile's routine, so this only tells that where things are.
#[derive(Clone, Copy)]
struct InAssembly<'a>(&'a FloatGemm<'a>);

impl<K: Microkernel<Seed = (*const f32, Target<f32>)>> Epilogue<K> for InAssembly<'_> {
    type Output = f32;
    type Scratch = ();
    type Block = Self;
    /// The bias.
    type Columns = *const f32;

    #[inline(always)]
    unsafe fn block(self, _: K, _: K::Packed, _: Block, _: *mut ()) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn columns(block: &Self, column: usize, _: usize) -> *const f32 {
        const NONE: &[f32] = &[0.0; COLUMN_BLOCK];
        block.0.bias().map_or(NONE.as_ptr(), |bias| bias.as_ptr().wrapping_add(column))
    }

    #[inline(always)]
    fn seeds<const NV: usize>(
        _: &Self,
        bias: &[*const f32; NV],
        _: usize,
        target: Target<f32>,
    ) -> [K::Seed; NV] {
        [(bias[0], target); NV]
    }

    #[inline(always)]
    unsafe fn store<const MR: usize, const NV: usize>(
        _: &Self,
        _: &[*const f32; NV],
        _: Range<usize>,
        _: &mut Accumulators<K::Vector, MR, NV>,
        _: Target<f32>,
    ) {
    }
}

/// Calls `$piece!` with each chain of the tile, the weights that it takes, and the row's value.
macro_rules! each_chain {
    ($piece:ident) => {
        lines!(
            each_chain!($piece, 8 9, 4),
            ".if {columns} == 16",
            $piece!(10, 2, 4),
            $piece!(11, 3, 4),
            ".elseif {rows} == 4",
            each_chain!($piece, 10 11, 5),
            each_chain!($piece, 12 13, 6),
            each_chain!($piece, 14 15, 7),
            ".endif",
        )
    };
    ($piece:ident, $first:literal $second:literal, $value:literal) => {
        lines!($piece!($first, 0, $value), ".if {columns} >= 8", $piece!($second, 1, $value), ".endif")
    };
}

macro_rules! start {
    ($chain:literal, $_weights:literal, $_value:literal) => {
        op!("vmov.i32 q", $chain, ", #0")
    };
}

macro_rules! multiply_add {
    ($chain:literal, $weights:literal, $value:literal) => {
        op!("vfma.f32 q", $chain, ", q", $weights, ", q", $value)
    };
}

/// In the epilogue, the bias takes the place of the weights, and the bounds are in q4 and q5.
macro_rules! add_bias {
    ($chain:literal, $bias:literal, $_value:literal) => {
        op!("vadd.f32 q", $chain, ", q", $bias)
    };
}

macro_rules! raise {
    ($chain:literal, $_bias:literal, $_value:literal) => {
        op!("vmax.f32 q", $chain, ", q4")
    };
}

macro_rules! lower {
    ($chain:literal, $_bias:literal, $_value:literal) => {
        op!("vmin.f32 q", $chain, ", q5")
    };
}

/// Loads or stores one row of the tile at `$pointer`, and advances that by r3. The registers are
/// the first, the second, the fourth and, for a row alone, the eighth d register of the row.
macro_rules! transfer {
    ($op:literal, $pointer:literal, $a:literal $b:literal $d:literal $($h:literal)?) => {
        lines!(
            ".if {columns} == 1",
            op!($op, "1.32 {{d", $a, "[0]}}, [", $pointer, "], r3"),
            ".elseif {columns} == 4",
            op!($op, "1.32 {{d", $a, ", d", $b, "}}, [", $pointer, "], r3"),
            ".elseif {columns} == 8",
            op!($op, "1.32 {{d", $a, "-d", $d, "}}, [", $pointer, "], r3"),
            $(
                ".else",
                op!($op, "m ", $pointer, ", {{d", $a, "-d", $h, "}}"),
                op!("add ", $pointer, ", ", $pointer, ", r3"),
            )?
            ".endif",
        )
    };
}

#[unsafe(naked)]
unsafe extern "C" fn tile<const ROWS: usize, const COLUMNS: usize>(operands: &Operands) {
    routine!("neon-vfpv4", rows = ROWS, columns = COLUMNS;
        "push {{r4-r7}}",
        "vpush {{d8-d15}}",
        "ldm r0!, {{r1-r4, r7}}",
        "add r5, r4, r7",
        "add r6, r5, r7",
        "add r7, r6, r7",
        each_chain!(start),
        repeat!("r1", unroll 4,
            transfer!("vld", "r2", 0 1 3 7),
            splat!("r4" => 8 9),
            ".if {rows} == 4",
            splat!("r5" => 10 11),
            splat!("r6" => 12 13),
            splat!("r7" => 14 15),
            ".endif",
            each_chain!(multiply_add),
        ),
        // r1 is the bias, r2 the output and r3 its stride.
        "ldm r0!, {{r1-r3}}",
        transfer!("vld", "r1", 0 1 3 7),
        splat!("r0" => 8 9, 10 11),
        each_chain!(add_bias),
        each_chain!(raise),
        each_chain!(lower),
        transfer!("vst", "r2", 16 17 19 23),
        ".if {rows} == 4",
        transfer!("vst", "r2", 20 21 23),
        transfer!("vst", "r2", 24 25 27),
        transfer!("vst", "r2", 28 29 31),
        ".endif",
        "vpop {{d8-d15}}",
        "pop {{r4-r7}}",
    )
}
