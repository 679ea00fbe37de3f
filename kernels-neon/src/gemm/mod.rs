//! The dynamic int8 GEMM, apart from its inner loops: what both architectures give the driver.

mod dequantize;
mod microkernel;
mod terms;
mod tiles;

use core::mem::MaybeUninit;

pub use microkernel::Loops;
use qmote_kernels::{COLUMN_BLOCK, Int8Gemm, MatrixMut, driver, portable};
pub use terms::{ColumnTerms, RowTerms};
pub use tiles::{TILE_ROWS, TileChunk};

use self::dequantize::Dequantize;
use self::microkernel::Kernel;
use crate::Neon;
#[cfg(neon = "aarch64")]
use crate::aarch64::{MICROKERNELS, epilogue};
#[cfg(neon = "armv7")]
use crate::armv7::{MICROKERNELS, epilogue};

/// The depth that one chunk of an inner loop covers: two groups of `Layout::Nr16Kr4`.
pub const CHUNK: usize = 8;

/// One chunk of one row of values.
pub type RowChunk = [i8; CHUNK];
/// One chunk of a panel of weights.
pub type PanelChunk = [i8; CHUNK * COLUMN_BLOCK];
/// `sum(input * weight)` of one row with each column of a panel.
pub type Acc = [i32; COLUMN_BLOCK];
/// The same of a tile.
pub type TileAcc = MaybeUninit<[Acc; TILE_ROWS]>;

/// See [`Kernels::gemm`](qmote_kernels::Kernels::gemm).
pub fn gemm(cpu: Neon, gemm: &Int8Gemm, mut output: MatrixMut<u32>) {
    let Some(kernel) = Kernel::select(cpu, gemm) else { return portable::gemm(gemm, output) };
    // SAFETY: all three are of this GEMM.
    unsafe { driver::gemm(kernel, Dequantize(gemm), gemm.lhs(), &mut output) };
}
