//! The float GEMM, in tiles that stay in registers for the whole depth. It needs VFPv4.
//!
//! ```text
//! r1  depth    r2  weights    r3  their stride    r4..r7  rows    r12  their table    lr  segments
//! q0..q3  weights    q4..q7  a value of each row, repeated
//! q8..q15  chains: two registers to a row, or four for a row alone
//! ```

use core::ops::Range;

use qmote_kernels::driver::pointers::{self, Scratch, Table, Windows};
use qmote_kernels::driver::{
    self, Accumulators, Block, Epilogue, Microkernel, Panels, Rows, Target,
};
use qmote_kernels::{COLUMN_BLOCK, Clamp, FloatConv, FloatGemm, MatrixMut};

use super::routine::{routine, splat};
use crate::assembly::{lines, op, repeat};

/// The operands of one tile, in the order that it loads them. Strides are in bytes.
#[repr(C)]
struct Operands {
    weights: *const f32,
    weight_stride: usize,
    table: *const *const u8,
    segments: usize,
    /// Of a segment.
    length: usize,
    pitch: usize,
    bias: *const f32,
    outputs: [*mut f32; 4],
    low: f32,
    high: f32,
}

/// See [`Kernels::float_gemm`](qmote_kernels::Kernels::float_gemm).
///
/// # Safety
///
/// The CPU must have NEON and VFPv4.
pub unsafe fn float_gemm(gemm: &FloatGemm, mut output: MatrixMut<f32>) {
    // SAFETY: all parts are of this GEMM, and the CPU has what the tiles need.
    unsafe {
        match gemm.left().rows().min(output.rows()) {
            ..3 => driver::gemm(Vfma::<1, 16>(gemm), InAssembly(gemm), gemm.left(), &mut output),
            _ => driver::gemm(Vfma::<4, 8>(gemm), InAssembly(gemm), gemm.left(), &mut output),
        }
    };
}

/// See [`Kernels::float_conv`](qmote_kernels::Kernels::float_conv).
///
/// # Safety
///
/// The CPU must have NEON and VFPv4.
pub unsafe fn float_conv(
    conv: &FloatConv,
    workspace: &mut [f32],
    mut output: MatrixMut<f32>,
) -> bool {
    let (gemm, windows) = (
        conv.gemm(),
        Windows { window: conv.window(), input: conv.input(), padding: 0, first: conv.first() },
    );
    // SAFETY: the GEMM is as deep as a window, and the CPU has what the tiles need.
    unsafe {
        pointers::convolve(
            (Vfma::<4, 8>(gemm), InAssembly(gemm), 1),
            windows,
            workspace,
            &mut output,
        )
    }
}

/// Tiles of `ROWS` rows, and of `WIDEST` columns, then 4, then 1. Only those two make one.
#[derive(Clone, Copy)]
struct Vfma<'a, const ROWS: usize, const WIDEST: usize>(&'a FloatGemm<'a>);

impl<const ROWS: usize, const WIDEST: usize> Microkernel for Vfma<'_, ROWS, WIDEST> {
    type Input = f32;
    type Scratch = Scratch;
    type Packed = Table;
    /// The bias, and the outputs of the whole tile.
    type Seed = (*const f32, Target<f32>);
    type Vector = ();

    const HEIGHTS: &'static [usize] = &[ROWS];
    const WIDTHS: &'static [usize] = &[WIDEST, 4, 1];
    const LANES: usize = 1;
    const PADDED: bool = false;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::float(self.0.weights())
    }

    #[inline(always)]
    fn max_rows(self, depth: usize) -> usize {
        pointers::max_rows::<Self>(depth)
    }

    /// GEMMs and convolutions share this function.
    #[inline(never)]
    fn enter_strip(self, body: impl FnOnce()) {
        body()
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<f32>, _: Block, scratch: *mut Scratch) -> (Table, usize) {
        // SAFETY: the block is within `max_rows`, and every depth is whole groups of one.
        (unsafe { pointers::pack_rows::<Self, ()>(rows, 1, scratch) }, rows.count)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        driver::Tile { packed: table, row, rows, weights, .. }: driver::Tile<Table>,
        seeds: [Self::Seed; NV],
        _: &mut Accumulators<(), MR, NV>,
    ) {
        let ((bias, target), Clamp { low, high }) = (seeds[0], self.0.clamp());
        let operands = Operands {
            weights: weights.start.cast(),
            weight_stride: self.0.weights().row_stride.wrapping_mul(size_of::<f32>()),
            table: table.pointers.wrapping_add(row),
            segments: table.segments,
            length: table.length,
            pitch: table.pitch * size_of::<usize>(),
            bias,
            // A row that repeats the last has its results, and goes to its place.
            outputs: core::array::from_fn(|row| {
                target.start.wrapping_add(row.min(rows - 1) * target.stride)
            }),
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
        "push {{r4-r7, lr}}",
        "vpush {{d8-d15}}",
        "ldm r0!, {{r2, r3, r12, lr}}",
        each_chain!(start),
        "6:",
        ".if {rows} == 4",
        "ldm r12, {{r4-r7}}",
        ".else",
        "ldr r4, [r12]",
        ".endif",
        "ldr r1, [r0]",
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
        "ldr r1, [r0, #4]",
        "subs lr, lr, #1",
        "add r12, r12, r1",
        "bne 6b",
        // r1 is the bias, and r4..r7 the outputs.
        "add r0, r0, #8",
        "ldm r0!, {{r1, r4-r7}}",
        transfer!("vld", "r1", 0 1 3 7),
        splat!("r0" => 8 9, 10 11),
        each_chain!(add_bias),
        each_chain!(raise),
        each_chain!(lower),
        transfer!("vst", "r4", 16 17 19 23),
        ".if {rows} == 4",
        transfer!("vst", "r5", 20 21 23),
        transfer!("vst", "r6", 24 25 27),
        transfer!("vst", "r7", 28 29 31),
        ".endif",
        "vpop {{d8-d15}}",
        "pop {{r4-r7, lr}}",
    )
}
