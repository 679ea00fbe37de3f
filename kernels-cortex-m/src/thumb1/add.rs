//! Addition, with products of halves.

use qmote_kernels::portable;
use qmote_kernels::quantized::{Multiplier, QPair, rounding_shift};

use super::requantize::fraction_product;

/// Applies a multiplier without its left shift.
#[inline(always)]
fn scaled(x: i32, by: Multiplier) -> i32 {
    rounding_shift(fraction_product(x, by.fraction), by.right.into())
}

/// See [`Kernels::qadd`](qmote_kernels::Kernels::qadd).
#[inline(always)]
pub fn add(pair: &QPair, left: &mut [i8], right: &[i8]) {
    /// The bits that a sum gives its values.
    const BITS: u16 = 20;
    let &QPair { zeros, inputs: [first, second], output, output_stage } = pair;
    if first.left != BITS || second.left != BITS || output.left != 0 {
        return portable::qadd(pair, left, right);
    }
    let zeros = [i32::from(zeros[0] as i8), i32::from(zeros[1] as i8)];
    for (left, &right) in left.iter_mut().zip(right) {
        let a = scaled((i32::from(*left) - zeros[0]) << BITS, first);
        let b = scaled((i32::from(right) - zeros[1]) << BITS, second);
        *left = output_stage.apply(scaled(a.wrapping_add(b), output));
    }
}

/// See [`portable::accumulate_i8`]. A build for size would not unroll that loop.
#[inline(never)]
pub fn accumulate(acc: &mut [i32], inputs: &[i8]) {
    let done = acc.len().min(inputs.len()) & !3;
    for ([a, b, c, d], &[w, x, y, z]) in acc.as_chunks_mut().0.iter_mut().zip(inputs.as_chunks().0)
    {
        let add = |sum: &mut i32, input: i8| *sum = sum.wrapping_add(input.into());
        add(a, w);
        add(b, x);
        add(c, y);
        add(d, z);
    }
    let rest = inputs.get(done..).unwrap_or_default();
    portable::accumulate_i8(acc.get_mut(done..).unwrap_or_default(), rest);
}
