//! The int8 GEMMs and convolutions, dynamic and static.
//!
//! [`list`] names the microkernels of each instruction set. The first that takes a GEMM runs under
//! the driver, with one of two epilogues.

mod byte_dot;
mod dequantize;
mod direct;
mod dot;
mod indirect;
mod list;
mod paired;
mod paired_tile;
mod requantize;
mod row;
mod screening;

pub use byte_dot::{ByteDot, Vnni, Vnni256, Vnni512};
pub use list::Microkernels;
use qmote_kernels::driver::{self, Epilogue, Microkernel};
use qmote_kernels::quantized::{QConv, QGemm};
use qmote_kernels::{Int8Gemm, Layout, MatrixMut};

use self::dequantize::Dequantize;
use self::requantize::Requantize;
use super::arch::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
use super::quantized::Shortcut;
use super::simd::Simd;

/// The only layout that these microkernels read.
const LAYOUT: Layout = Layout::Nr16Kr4;
const PANEL_COLUMNS: usize = LAYOUT.panel_columns();
const GROUP_DEPTH: usize = LAYOUT.group_depth();
/// The weights of one group of a panel: one cache line.
const GROUP_BYTES: usize = PANEL_COLUMNS * GROUP_DEPTH;

/// A slab is at most this deep, so that a panel of weights fits the level 1 cache.
const SLAB_DEPTH: usize = 1024;
/// A block of a dynamic GEMM has at most this many rows.
const BLOCK_ROWS: usize = 96;
/// How far ahead a kernel asks for weights that it reads only once.
const LOOKAHEAD: usize = 16 * GROUP_BYTES;

/// The packed rows of a block, starting on a cache line.
#[repr(C, align(64))]
pub struct PackedRows([u8; 48 * 1024]);

/// What a microkernel is asked to multiply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lhs {
    /// This many rows of the GEMM's own.
    Rows(usize),
    /// The windows of a convolution.
    Windows,
}

/// An int8 microkernel on vectors `S`, as a list and the epilogues see it.
///
/// It multiplies `value - centre` by `weight + lift`, whichever suit its instructions.
pub trait Int8Kernel<'a, S: Simd>:
    Microkernel<Input = i8, Seed = S::Ints, Vector = S::Ints>
{
    /// The proof that the CPU has its instructions.
    type Token;

    /// Whether it serves dynamic GEMMs. Then a block has at most [`BLOCK_ROWS`].
    const DYNAMIC: bool;
    /// Whether it serves static ones. Then it starts from its seeds, and has no lift.
    const STATIC: bool;

    /// `None` if a later microkernel should take this GEMM, whose weights are in [`LAYOUT`].
    fn new(token: Self::Token, gemm: &'a Int8Gemm<'a>, lhs: Lhs) -> Option<Self>;

    /// The centre of a row with this zero point.
    fn centre(self, zero: i8) -> i32;

    #[inline(always)]
    fn lift(self) -> i32 {
        0
    }

    /// The sum of `value - centre` in a row of a block. Only a microkernel with a lift must know
    /// it.
    ///
    /// # Safety
    ///
    /// That block was packed last, and has the row.
    #[inline(always)]
    unsafe fn total(_packed: Self::Packed, _row: usize) -> Option<i32> {
        None
    }

    /// Whether it serves static layers whose weights have zero points, by [`row_sums`](Self::row_sums).
    const ASYMMETRIC: bool = false;

    /// Writes the sum of `value - centre` in each row of a block, and perhaps of up to seven more.
    ///
    /// # Safety
    ///
    /// That block was packed last, and has these rows.
    #[inline(always)]
    unsafe fn row_sums(self, _packed: Self::Packed, _rows: usize, _sums: *mut i32) {}

    /// A whole convolution. After `false`, the windows come to this list as rows, by im2col.
    ///
    /// # Safety
    ///
    /// `self` and the epilogue are of the convolution's layer.
    #[inline(always)]
    unsafe fn convolve(self, _: impl Epilogue<Self, Output = i8>, _: &QConv, _: &mut [i8]) -> bool {
        false
    }
}

/// Work for the first microkernel of a list that takes it.
pub trait Job<'a, S: Simd> {
    /// `None` if `K` does not take it, and else whether it is done.
    fn offer<K: Int8Kernel<'a, S>>(&mut self, token: K::Token) -> Option<bool>;
}

struct Dynamic<'a, 'o, S>(S, &'a Int8Gemm<'a>, &'a mut MatrixMut<'o, u32>);

impl<'a, S: Simd> Job<'a, S> for Dynamic<'a, '_, S> {
    #[inline(always)]
    fn offer<K: Int8Kernel<'a, S>>(&mut self, token: K::Token) -> Option<bool> {
        if const { !K::DYNAMIC } {
            return None;
        }
        let &mut Self(simd, gemm, ref mut output) = self;
        let kernel = K::new(token, gemm, Lhs::Rows(gemm.lhs().rows().min(output.rows())))?;
        // SAFETY: all three are of this GEMM.
        Some(unsafe { driver::gemm(kernel, Dequantize { simd, gemm }, gemm.lhs(), output) })
    }
}

struct Static<'a, 'o, S>(S, &'a QGemm<'a>, &'a mut MatrixMut<'o, i8>);

impl<'a, S: Simd + Shortcut> Job<'a, S> for Static<'a, '_, S> {
    #[inline(always)]
    fn offer<K: Int8Kernel<'a, S>>(&mut self, token: K::Token) -> Option<bool> {
        if const { !K::STATIC } {
            return None;
        }
        let &mut Self(simd, layer, ref mut output) = self;
        let lhs = layer.gemm().lhs();
        (K::ASYMMETRIC || layer.gemm().weights().zeros.is_none()).then_some(())?;
        let kernel = K::new(token, layer.gemm(), Lhs::Rows(lhs.rows().min(output.rows())))?;
        // SAFETY: all three are of this layer.
        Some(unsafe { driver::gemm(kernel, Requantize { simd, layer }, lhs, output) })
    }
}

struct Convolution<'a, S>(S, &'a QConv<'a>, &'a mut [i8]);

impl<'a, S: Simd + Shortcut> Job<'a, S> for Convolution<'a, S> {
    #[inline(always)]
    fn offer<K: Int8Kernel<'a, S>>(&mut self, token: K::Token) -> Option<bool> {
        if const { !K::STATIC } {
            return None;
        }
        let (simd, layer) = (self.0, self.1.layer());
        (K::ASYMMETRIC || layer.gemm().weights().zeros.is_none()).then_some(())?;
        let kernel = K::new(token, layer.gemm(), Lhs::Windows)?;
        // SAFETY: both are of the convolution's layer.
        Some(unsafe { kernel.convolve(Requantize { simd, layer }, self.1, self.2) })
    }
}

/// See [`Kernels::gemm`](qmote_kernels::Kernels::gemm). Like the next two, it returns `false` and
/// leaves `output` alone if no microkernel takes the work.
#[inline(always)]
pub fn gemm<M: Microkernels>(list: M, gemm: &Int8Gemm, output: &mut MatrixMut<u32>) -> bool {
    gemm.weights().layout == LAYOUT
        && list.run(&mut Dynamic(list.simd(), gemm, output)) == Some(true)
}

/// See [`Kernels::qgemm`](qmote_kernels::Kernels::qgemm).
#[inline(always)]
pub fn qgemm<M: Microkernels<Simd: Shortcut>>(
    list: M,
    layer: &QGemm,
    output: &mut MatrixMut<i8>,
) -> bool {
    layer.gemm().weights().layout == LAYOUT
        && list.run(&mut Static(list.simd(), layer, output)) == Some(true)
}

/// See [`Kernels::qconv`](qmote_kernels::Kernels::qconv).
#[inline(never)]
pub fn qconv<M: Microkernels<Simd: Shortcut>>(
    list: M,
    convolution: &QConv,
    output: &mut [i8],
) -> bool {
    convolution.layer().gemm().weights().layout == LAYOUT
        && list.run(&mut Convolution(list.simd(), convolution, output)) == Some(true)
}

/// `pointer + bytes`, of which the compiler knows nothing. It would otherwise give a loop a pointer
/// of its own for each row and each panel, which do not fit the registers.
#[inline(always)]
fn advanced(pointer: *const u8, bytes: usize) -> *const u8 {
    let mut pointer = pointer.wrapping_add(bytes);
    // SAFETY: it is only a comment.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) pointer, options(pure, readonly, nostack, preserves_flags))
    };
    pointer
}

/// Asks for a cache line that is needed soon. The address need not be valid.
#[inline(always)]
fn prefetch<T>(address: *const T) {
    // SAFETY: SSE is always there, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Asks for a cache line that is needed later, and must not push anything out of level 1.
#[inline(always)]
fn prefetch_far<T>(address: *const T) {
    // SAFETY: SSE is always there, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}
