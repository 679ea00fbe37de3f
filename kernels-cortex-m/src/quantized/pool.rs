//! Pooling, where a vector of results stays in registers for all the taps of its window.

use qmote_kernels::{Pooled, Taps};

/// Calls `merge` with the first tap and the place of each vector of results, and their number.
///
/// That is `lanes`, so that a pixel's last vector may overlap the one before it, or else all the
/// channels. Does nothing and returns `false` if a window has no tap, or its taps coincide.
#[inline(always)]
pub fn each_vector<R>(
    pooled: &Pooled<i8>,
    output: &mut [R],
    lanes: usize,
    merge: impl Fn(*const i8, *mut R, usize),
) -> bool {
    let (windows, pixels) = (pooled.windows(), pooled.pixels_in(output.len()));
    let [Taps { count: 1.., .. }, Taps { count: 1.., input_stride: 1.., .. }] = windows.taps else {
        return false;
    };
    let (mut inputs, mut results) = (pooled.input().as_ptr(), output.as_mut_ptr());
    let last = windows.channels.saturating_sub(lanes);
    for _ in 0..pixels {
        let mut at = last;
        loop {
            merge(inputs.wrapping_add(at), results.wrapping_add(at), windows.channels - last);
            if at == 0 {
                break;
            }
            at = at.saturating_sub(lanes);
        }
        inputs = inputs.wrapping_add(windows.pixel_stride);
        results = results.wrapping_add(windows.channels);
    }
    true
}
