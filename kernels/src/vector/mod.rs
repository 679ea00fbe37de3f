//! Kernels for any instruction set that the compiler has vector types for.
//!
//! Everything here is `#[inline(always)]`. A kernel set calls it from a `#[target_feature]`
//! function, which is where the code is generated.

mod both;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod depthwise;
mod elementwise;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod float_gemm;
#[expect(unsafe_code, reason = "the inner loop indexes operands that were checked once")]
mod nine_taps;
#[expect(unsafe_code, reason = "the inner loops index operands that were checked once")]
mod quantized;

pub use both::Both;
pub use depthwise::depthwise;
pub use elementwise::{combine, map, range, sum};
pub use float_gemm::{float_block_rows, float_gemm};
pub use quantized::{Eights, Integers, qadd, qdepthwise, requantize, requantize_strip, scales};

use crate::lanes::{Isa, Lanes};

/// An [`Isa`] whose vectors go to and from memory.
pub trait Vector: Isa {
    /// The number of lanes: 4, 8 or 16.
    const LANES: usize;

    /// The first [`LANES`](Self::LANES) values, with `fill` in the lanes past the slice's end.
    /// It must be a plain load when the compiler knows the slice to be long enough.
    fn load(self, values: &[f32], fill: f32) -> Self::Floats;

    /// Stores as many lanes as fit, in the manner of [`load`](Self::load).
    fn store(self, floats: Self::Floats, values: &mut [f32]);

    /// `a * b + c`, rounded once.
    fn mul_add(self, a: Self::Floats, b: Self::Floats, c: Self::Floats) -> Self::Floats;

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
