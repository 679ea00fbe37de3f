//! Instructions on 16-bit values, with the roundings of TFLite Micro's reference kernels.
//!
//! GEMMs run on the int8 microkernels. The rest are plain loops without branches, which
//! [`Kernels::vectorized`](qmote_kernels::Kernels::vectorized) compiles for the set's vectors.

mod elementwise;
mod functions;
mod layers;
mod windows;

/// The nearest value within two ends.
#[inline(always)]
fn clamped(value: i32, [low, high]: [i16; 2]) -> i16 {
    value.max(low.into()).min(high.into()) as i16
}

#[inline(always)]
fn saturated(value: i32) -> i16 {
    clamped(value, [i16::MIN, i16::MAX])
}
