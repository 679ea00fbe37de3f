//! Kernels for any instruction set that the compiler has vector types for.
//!
//! Everything here is `#[inline(always)]`. A kernel set calls it from a `#[target_feature]`
//! function, which is where the code is generated.

#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod block_gemm;
mod both;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod depthwise;
mod elementwise;
#[expect(unsafe_code, reason = "outputs are stored through pointers")]
mod float_epilogue;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod float_gemm;
#[expect(unsafe_code, reason = "outputs are stored through pointers")]
mod integers;
#[expect(unsafe_code, reason = "the inner loops index operands that were checked once")]
mod pool;
#[expect(unsafe_code, reason = "the inner loops index operands that were checked once")]
mod qdepthwise;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod quantized;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod resize;
#[expect(unsafe_code, reason = "the inner loops index operands that were checked once")]
mod transpose;

pub use block_gemm::{NibbleDot, STEP_DEPTH, block_gemm};
pub use both::Both;
pub use depthwise::depthwise;
pub use elementwise::{combine, map, range, sum};
pub use float_gemm::{Apart, float_conv, float_gemm};
pub use integers::{Integers, Terms, lanes, store_part};
pub use pool::{Maxima, max_pool, max_pool_i8, sum_pool, sum_pool_i8};
pub use qdepthwise::{Cells, Vectorized};
pub use quantized::{in_pairs, qadd, qbinary, requantize, rescale};
pub use resize::interpolate;
pub use transpose::{Zip, in_blocks, transpose};

use crate::lanes::{Isa, Lanes};

/// An [`Isa`] whose vectors go to and from memory.
#[expect(unsafe_code, reason = "inner loops load through pointers")]
pub trait Vector: Isa {
    /// The number of lanes: 4, 8 or 16.
    const LANES: usize;

    /// The values of a row that a GEMM loads at a time: 1, or 4 where a multiply-add can take one
    /// lane of a vector.
    const STEPS: usize = 1;

    /// The first [`LANES`](Self::LANES) values, with `fill` in the lanes past the slice's end.
    /// It must be a plain load when the compiler knows the slice to be long enough.
    fn load(self, values: &[f32], fill: f32) -> Self::Floats;

    /// Stores as many lanes as fit, in the manner of [`load`](Self::load).
    fn store(self, floats: Self::Floats, values: &mut [f32]);

    /// `a * b + c`, rounded once.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

    /// `N` vectors that lie side by side.
    ///
    /// # Safety
    ///
    /// They are readable.
    #[inline(always)]
    unsafe fn load_many<const N: usize>(self, values: *const f32) -> [Self::Floats; N] {
        // SAFETY: any bits are floats.
        unsafe { values.cast::<[Self::Floats; N]>().read_unaligned() }
    }

    /// Lane `step` of `values` in every lane, for a `step` below [`STEPS`](Self::STEPS).
    #[inline(always)]
    fn splat_lane(self, values: Self::Floats, _step: usize) -> Self::Floats {
        values
    }

    /// Lane `i + distance` in lane `i`, for `i < distance`; `distance` is a power of two below
    /// [`LANES`](Self::LANES). The other lanes are unspecified.
    fn lanes_from(self, floats: Self::Floats, distance: usize) -> Self::Floats;

    /// Lane 0.
    fn first_lane(self, floats: Self::Floats) -> f32;

    /// [`load`](Self::load) as [`Lanes`].
    #[inline(always)]
    fn lanes(self, values: &[f32], fill: f32) -> Lanes<Self> {
        Lanes::new(self, self.load(values, fill))
    }

    /// `value` in every lane, as [`Lanes`].
    #[inline(always)]
    fn all(self, value: f32) -> Lanes<Self> {
        Lanes::new(self, self.splat(value))
    }
}

/// Calls `visit` with the start of each `width` of `length >= width` lanes. The last overlaps the
/// one before it.
#[inline(always)]
fn each_start(length: usize, width: usize, mut visit: impl FnMut(usize)) {
    let mut start = 0;
    while start < length {
        visit(start.min(length - width));
        start += width;
    }
}

/// Stable Rust allows `#[inline(always)]` on a closure only where that is an argument.
#[inline(always)]
pub fn inlined<F>(closure: F) -> F {
    closure
}
