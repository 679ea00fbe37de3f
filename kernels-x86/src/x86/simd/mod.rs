//! The three vector widths. A value of each type is the proof that the CPU has it.

/// Implements methods that are one expression of intrinsics.
macro_rules! intrinsics {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: `self` is the proof that the CPU has these instructions, and none of them
            // touches memory.
            unsafe { $body }
        }
    )*};
}

/// Implements [`Enter::enter`] for a token that proves these target features.
macro_rules! enter {
    ($features:literal) => {
        #[inline(always)]
        fn enter<R>(self, body: impl FnOnce() -> R) -> R {
            #[inline(never)]
            #[target_feature(enable = $features)]
            fn entry<R>(body: impl FnOnce() -> R) -> R {
                body()
            }
            // SAFETY: `self` is the proof that the CPU has these features.
            unsafe { entry(body) }
        }
    };
}

/// Implements [`Apart`] by [`Enter`].
macro_rules! apart {
    ($token:ty) => {
        impl qmote_kernels::vector::Apart for $token {
            #[inline(always)]
            fn apart(self, body: impl FnOnce()) {
                self.enter(body)
            }
        }
    };
}

#[cfg(test)]
pub(super) use apart;
pub(super) use {enter, intrinsics};

mod avx2;
mod avx512;
mod sse2;

pub use avx2::Avx2;
pub use avx512::Avx512;
use bytemuck::Pod;
use qmote_kernels::vector::Apart;
pub use sse2::Sse2;

/// The proof that the CPU has some instructions.
pub trait Enter: Copy {
    /// Runs `body` in a function of its own that may use them. `body` and all that it calls must
    /// be `#[inline(always)]`, or each intrinsic becomes a call.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    /// [`enter`](Self::enter) from code that has entered already, into which the compiler would
    /// merge `body`. Kept apart, that has all the registers to itself.
    #[inline(never)]
    fn enter_apart<R>(self, body: impl FnOnce() -> R) -> R {
        self.enter(body)
    }
}

/// The integer side of a vector width. Lanes are 32 bits wide unless a name says otherwise.
pub trait Simd: Apart<Floats: Pod> + Enter + 'static {
    type Ints: Pod;
    /// As many f16 as there are lanes.
    type Halves: Pod;

    fn splat_int(self, value: i32) -> Self::Ints;
    fn add_ints(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// The low half of each product.
    fn mul_ints(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
    /// Rounds with ties to even. What does not fit becomes `i32::MIN`.
    fn round_to_ints(self, floats: Self::Floats) -> Self::Ints;
    /// The same toward zero.
    fn truncate_to_ints(self, floats: Self::Floats) -> Self::Ints;
    /// Whether any lane is set.
    fn any(self, mask: Self::Mask) -> bool;
    /// Each lane plus `zero`, saturated to a byte, in order.
    fn pack_int8(self, steps: [Self::Ints; 4], zero: i8) -> Self::Ints;
    fn widen(self, halves: Self::Halves) -> Self::Floats;
    fn narrow(self, floats: Self::Floats) -> Self::Halves;
}

const NEAREST: i32 = super::arch::_MM_FROUND_TO_NEAREST_INT | super::arch::_MM_FROUND_NO_EXC;

/// A shift count as the instructions take it. A constant one becomes an immediate.
#[inline(always)]
fn count(by: u32) -> super::arch::__m128i {
    bytemuck::cast([by, 0, 0, 0])
}

/// A `T` from the start of `values`, with zeros past their end.
#[inline(always)]
pub fn padded<T: Pod, V: Pod>(values: &[V]) -> T {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    if let Some(whole) = bytes.get(..size_of::<T>()) {
        return bytemuck::pod_read_unaligned(whole);
    }
    let mut value = T::zeroed();
    bytemuck::bytes_of_mut(&mut value)[..bytes.len()].copy_from_slice(bytes);
    value
}

/// Stores as much of `value` as fits.
#[inline(always)]
pub fn store_clipped<T: Pod, V: Pod>(value: T, values: &mut [V]) {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
    match bytes.get_mut(..size_of::<T>()) {
        Some(whole) => whole.copy_from_slice(bytemuck::bytes_of(&value)),
        None => bytes.copy_from_slice(&bytemuck::bytes_of(&value)[..bytes.len()]),
    }
}
