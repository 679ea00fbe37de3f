//! The float product, in tiles that stay in registers for the whole depth. It needs VFPv4.
//!
//! ```text
//! r1  depth    r2  weights    r3  their stride    r4..r7  the rows of the left side
//! q0..q3  weights    q4..q7  a value of each row, repeated
//! q8..q15  chains: two registers to a row, or four for a row alone
//! ```

use core::ops::Range;

use qmote_kernels::{COLUMN_BLOCK, Clamp, FloatGemm, MatrixMut};

use super::routine::{routine, splat};
use crate::assembly::{lines, op, repeat};

/// Rows are taken in blocks of about this many values, which stay in the level 2 cache while
/// the weights pass by.
const BLOCK_VALUES: usize = 32 * 1024;

/// The operands of one tile, in the order that it loads them. Strides are in bytes.
#[repr(C)]
struct Tile {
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
pub unsafe fn float_gemm(product: &FloatGemm, mut output: MatrixMut<f32>) {
    let rows = product.left().rows().min(output.rows());
    let height = (BLOCK_VALUES / 4 / product.left().columns().max(1)).max(2) * 4;
    let whole = rows - rows % 4;
    // SAFETY: the caller vouches for the CPU, and the rows exist on both sides.
    unsafe {
        for first in (0..whole).step_by(height) {
            band::<4, 8>(product, first..whole.min(first + height), &mut output);
        }
        if whole < rows {
            band::<1, 16>(product, whole..rows, &mut output);
        }
    }
}

/// All columns of a multiple of `ROWS` rows, in tiles of `WIDEST`, then 4, then 1.
///
/// # Safety
///
/// As for [`float_gemm`]. The rows must exist in `product` and in `output`.
unsafe fn band<const ROWS: usize, const WIDEST: usize>(
    product: &FloatGemm,
    rows: Range<usize>,
    output: &mut MatrixMut<f32>,
) {
    let (left, weights, Clamp { low, high }) = (product.left(), product.weights(), product.clamp());
    let columns = weights.columns.min(output.columns());
    let bytes = |values: usize| values.wrapping_mul(size_of::<f32>());
    let mut column = 0;
    while column < columns {
        let (width, routine): (_, unsafe extern "C" fn(&Tile)) = match columns - column {
            rest if rest >= WIDEST => (WIDEST, tile::<ROWS, WIDEST>),
            4.. => (4, tile::<ROWS, 4>),
            _ => (1, tile::<ROWS, 1>),
        };
        let bias = product.bias().and_then(|bias| bias.get(column..));
        for row in rows.clone().step_by(ROWS) {
            let tile = Tile {
                depth: left.columns(),
                weights: weights.values.as_ptr().wrapping_add(weights.position(0, column)),
                weight_stride: bytes(weights.row_stride),
                left: left.as_ptr().wrapping_add(row * left.stride()),
                left_stride: bytes(left.stride()),
                bias: bias.unwrap_or(&[0.0; COLUMN_BLOCK]).as_ptr(),
                output: output.as_mut_ptr().wrapping_add(row * output.stride() + column),
                output_stride: bytes(output.stride()),
                low,
                high,
            };
            // SAFETY: the tile's rows and columns exist. It starts at a multiple of its width, so
            // it lies in one panel, and `FloatGemm::new` saw the weights and the bias of each.
            unsafe { routine(&tile) };
        }
        column += width;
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
unsafe extern "C" fn tile<const ROWS: usize, const COLUMNS: usize>(tile: &Tile) {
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
