//! Instructions that choose elements by their values, put them at indices, or draw them.

mod heap;
mod scatter;
mod suppress;
mod top_k;

use qmote_format::Long;
use qmote_format::instructions::{Compact, Random};
#[cfg(target_arch = "x86_64")]
use qmote_kernels::Kernels;

use super::{Context, Op, Outcome, Output, Run};

impl Run for Compact {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, count: Output) -> Outcome {
        let mask = context.input(op.mask(), &[context.sizes.get(op.length)?])?;
        let (indices, mut found) = (output.shaped(&[mask.len()])?, 0);
        // Each index is written, and the next overwrites it unless it counts.
        for (&byte, index) in mask.iter().zip(0_i64..) {
            if let Some(place) = indices.get_mut(found) {
                *place = index.into();
            }
            found += usize::from(byte != 0);
        }
        indices.get_mut(found..).unwrap_or_default().fill(0.into());
        count.cast::<Long>().shaped(&[1])?.fill((found as i64).into());
        Ok(())
    }
}

/// A bijection in which each bit changes about half of the others: MurmurHash3's last step.
#[inline(always)]
fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

impl Run for Random {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (output, key) = (output.shaped(&[context.sizes.get(op.length)?])?, mix(!op.seed));
        context.kernels.vectorized(
            #[inline(always)]
            || {
                for (value, index) in output.iter_mut().zip(0..u32::MAX) {
                    let steps = mix(mix(index).wrapping_add(key)) >> 8 | 1;
                    *value = steps as i32 as f32 / (1 << 24) as f32;
                }
            },
        );
        Ok(())
    }
}
