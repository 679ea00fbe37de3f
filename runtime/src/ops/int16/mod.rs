//! Instructions on 16-bit values, with the roundings of TFLite Micro's reference kernels.

mod elementwise;
mod functions;
mod layers;
mod windows;

use qmote_kernels::int16::clamped;

#[inline(always)]
fn saturated(value: i32) -> i16 {
    clamped(value, [i16::MIN, i16::MAX])
}
