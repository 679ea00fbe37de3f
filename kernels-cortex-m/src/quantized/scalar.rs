//! Addition on the cores without vectors.

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, QPair};

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd). `prepare` makes a function that
/// applies a multiplier, without its left shift, to a number below 2^29.
#[inline(always)]
pub fn add<F: Fn(i32) -> i32>(
    pair: &QPair,
    left: &mut [i8],
    right: &[i8],
    prepare: impl Fn(Multiplier) -> F,
) {
    /// The bits that a sum gives its values.
    const BITS: u16 = 20;
    let &QPair { zeros, inputs: [first, second], output, output_stage } = pair;
    if first.left != BITS || second.left != BITS || output.left != 0 {
        return portable::qadd(pair, left, right);
    }
    let (first, second, output) = (prepare(first), prepare(second), prepare(output));
    let zeros = [i32::from(zeros[0] as i8), i32::from(zeros[1] as i8)];
    for (left, &right) in left.iter_mut().zip(right) {
        let a = first((i32::from(*left) - zeros[0]) << BITS);
        let b = second((i32::from(right) - zeros[1]) << BITS);
        *left = output_stage.apply(output(a.wrapping_add(b)));
    }
}
