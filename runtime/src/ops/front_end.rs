//! The stages of TFLite Micro's audio front end. Where its integers wrap, these do.

use qmote_format::instructions::{
    AutoScale, Energy, FilterBank, FixedLog, Pcan, Q16Window, QFixedLog, SquareRoot, SubtractNoise,
};
use qmote_format::{Damaged, Long};
use qmote_kernels::Kernels;

use super::{Context, Op, Outcome, Output, Run, slices};

impl Run for Q16Window {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let shape = [context.sizes.get(op.shape.rows)?, context.sizes.get(op.shape.columns)?];
        let (x, window) =
            (context.input(op.x(), &shape)?, context.input(op.window(), &shape[1..])?);
        let (columns, shift) = (window.len().max(1), op.shift);
        for (y, x) in output.shaped(&shape)?.chunks_mut(columns).zip(x.chunks(columns)) {
            context.kernels.window_i16(x, window, shift, y);
        }
        Ok(())
    }
}

impl Run for AutoScale {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, second: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let largest = match context.kernels.extremes_i16(x) {
            [i16::MIN, _] if op.skips_lowest != 0 => {
                x.iter().fold(0, |largest, x| x.wrapping_abs().max(largest))
            }
            // The magnitude of -32768 wraps, and the Signal operator then forgets what came before it.
            [i16::MIN, _] => x.iter().fold(0, |largest, &x| match x > largest {
                true => x,
                false if -i32::from(x) > largest.into() => x.wrapping_neg(),
                false => largest,
            }),
            [low, high] => high.max(-low),
        };
        let is_scaled = largest > 0 || op.skips_lowest != 0;
        let shift = if is_scaled { largest.leading_zeros() - 1 } else { 0 };
        context.kernels.shift_i16(x, shift, output.shaped(&[x.len()])?);
        second.cast::<u32>().shaped(&[1])?.fill(shift);
        Ok(())
    }
}

impl Run for Energy {
    fn run(op: Op<Self>, context: &Context, output: Output<u32>, _: Output) -> Outcome {
        let (length, wanted) = (context.sizes.get(op.length)?, op.start as usize..op.end as usize);
        let (bins, y) =
            (context.input(op.x(), &[length, 2])?.as_chunks().0, output.shaped(&[length])?);
        y.fill(0);
        let (bins, y) = bins.get(wanted.clone()).zip(y.get_mut(wanted)).ok_or(Damaged)?;
        context.kernels.energy_i16(bins, y);
        Ok(())
    }
}

impl Run for FilterBank {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let (x, y) = (
            context.input(op.x(), &[context.sizes.get(op.length)?])?,
            output.shaped(&[context.sizes.get(op.channels)?])?,
        );
        let slopes = context.input(op.slopes(), &[y.len() + 1, 2])?.as_chunks().0;
        let (mut weights, mut rising) = (context.whole(op.weights())?.as_chunks().0, 0);
        for (slope, &[first, count]) in slopes.iter().enumerate() {
            let own = weights.split_off(..count as usize).ok_or(Damaged)?;
            let sums = weighted(slices::part(x, first as usize, own.len())?, own, rising);
            if let Some(y) = y.get_mut(slope.wrapping_sub(1)) {
                *y = (sums[0] as i64).into();
            }
            rising = sums[1];
        }
        Ok(())
    }
}

/// The sums of a slope in both its channels. Alone, its loop has all the registers of a small core.
#[inline(never)]
fn weighted(bins: &[u32], weights: &[[u16; 2]], mut ending: u64) -> [u64; 2] {
    let mut rising = 0_u64;
    for (&energy, &[first, second]) in bins.iter().zip(weights) {
        ending = ending.wrapping_add(u64::from(energy) * u64::from(first));
        rising = rising.wrapping_add(u64::from(energy) * u64::from(second));
    }
    [ending, rising]
}

impl Run for SquareRoot {
    fn run(op: Op<Self>, context: &Context, output: Output<u32>, _: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let &shift = context.whole(op.shift())?.first().ok_or(Damaged)?;
        for (y, &x) in output.shaped(&[x.len()])?.iter_mut().zip(x) {
            // Past the middle between two squares, it rounds up.
            let root = match u32::try_from(i64::from(x)) {
                Ok(x) => {
                    (x.isqrt() + u32::from(x - x.isqrt().pow(2) > x.isqrt())).min(u16::MAX.into())
                }
                Err(_) => {
                    let (x, root) = (i64::from(x) as u64, (i64::from(x) as u64).isqrt());
                    (root as u32).saturating_add((x - root * root > root).into())
                }
            };
            *y = root.wrapping_shr(shift);
        }
        Ok(())
    }
}

impl Run for SubtractNoise {
    fn run(op: Op<Self>, context: &Context, output: Output<u32>, second: Output) -> Outcome {
        let shape = [context.sizes.get(op.length)?];
        let inputs = context.input(op.x(), &shape)?.iter().zip(context.input(op.noise(), &shape)?);
        let outputs = output.shaped(&shape)?.iter_mut().zip(second.cast::<u32>().shaped(&shape)?);
        let share = |value: u32, share: u32| u64::from(value) * u64::from(share);
        let (share_bits, noise_bits) = (op.share_bits % 32, op.noise_bits % 32);
        for (channel, ((&x, &noise), (y, next))) in inputs.zip(outputs).enumerate() {
            let (signal, [new, old]) = (x << noise_bits, op.shares[channel % 2]);
            let blend = share(signal, new).wrapping_add(share(noise, old));
            let noise = (blend >> share_bits) as u32;
            *next = if op.clamps != 0 { noise.min(signal) } else { noise };
            let least = (share(x, op.least) >> share_bits) as u32;
            *y = (signal.saturating_sub(noise) >> noise_bits).max(least);
        }
        Ok(())
    }
}

/// The gains of 0, 1 and 2 are in the table. Each further power of two has a parabola.
fn gain(noise: u32, table: &[i16; 125]) -> i16 {
    if noise <= 2 {
        return table[noise as usize];
    }
    let at = 4 * noise.ilog2() as usize - 2;
    let fraction = (noise << noise.leading_zeros() >> 21 & 0x3ff) as i32;
    let slope = ((i32::from(table[at + 2]) * fraction) >> 5) + (i32::from(table[at + 1]) << 5);
    table[at].wrapping_add((slope.wrapping_mul(fraction).wrapping_add(1 << 14) >> 15) as i16)
}

impl Run for Pcan {
    fn run(op: Op<Self>, context: &Context, output: Output<u32>, _: Output) -> Outcome {
        let shape = [context.sizes.get(op.length)?];
        let inputs = context.input(op.x(), &shape)?.iter().zip(context.input(op.noise(), &shape)?);
        let gains = context.whole(op.gains())?.first_chunk().ok_or(Damaged)?;
        for (y, (&x, &noise)) in output.shaped(&shape)?.iter_mut().zip(inputs) {
            let product = u64::from(x) * u64::from(gain(noise, gains) as u32);
            // With 12 fractional bits, it becomes a quarter of its square below 2, and else 1 less.
            let ratio = (product >> (op.shift % 32)) as u32;
            *y = if ratio < 2 << 12 { (ratio * ratio) >> 20 } else { (ratio >> 6) - (1 << 6) };
        }
        Ok(())
    }
}

/// The natural logarithm of `x << shift`, times `scale`.
#[inline(always)]
fn logarithm(x: u32, [shift, scale]: [u32; 2], corrections: &[i16; 129]) -> u32 {
    const LN_2: u64 = 45_426;
    let x = x.wrapping_shl(shift).max(1);
    let fraction = (x << x.leading_zeros() >> 15 & 0xffff) as i32;
    let at = (fraction >> 9) as usize;
    let (low, high) = (i32::from(corrections[at]), i32::from(corrections[at + 1]));
    let correction = low + (((high - low) * (fraction & 0x1ff)) >> 16);
    let binary = (x.ilog2() << 16).wrapping_add_signed(fraction + correction);
    let natural = ((u64::from(binary) * LN_2 + (1 << 15)) >> 16) as u32;
    (natural.wrapping_mul(scale).wrapping_add(1 << 15) >> 16).min(i16::MAX as u32)
}

impl Run for FixedLog {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let corrections = context.whole(op.corrections())?.first_chunk().ok_or(Damaged)?;
        for (y, &x) in output.shaped(&[x.len()])?.iter_mut().zip(x) {
            *y = logarithm(x, [op.shift, op.scale], corrections) as i16;
        }
        Ok(())
    }
}

impl Run for QFixedLog {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let corrections = context.whole(op.corrections())?.first_chunk().ok_or(Damaged)?;
        let range = core::num::NonZero::new(op.range).ok_or(Damaged)?;
        for (y, &x) in output.shaped(&[x.len()])?.iter_mut().zip(x) {
            let steps =
                (256 * logarithm(x, [op.shift, op.scale], corrections) + op.range / 2) / range;
            *y = (steps.min(255) as u8).wrapping_add(op.zero as u8);
        }
        Ok(())
    }
}
