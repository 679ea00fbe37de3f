//! The stages of TFLite Micro's audio front end. Where its integers wrap, these do.

use qmote_format::instructions::{
    AutoScale, Energy, FilterBank, FixedLog, Pcan, Q16Window, SquareRoot, SubtractNoise,
};
use qmote_format::{Damaged, Long};

use super::{Context, Op, Outcome, Output, Run};

impl Run for Q16Window {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let shape = [context.sizes.get(op.shape.rows)?, context.sizes.get(op.shape.columns)?];
        let (x, window) =
            (context.input(op.x(), &shape)?, context.input(op.window(), &shape[1..])?);
        let (columns, shift) = (window.len().max(1), op.shift);
        for (y, x) in output.shaped(&shape)?.chunks_mut(columns).zip(x.chunks(columns)) {
            for ((y, &x), &factor) in y.iter_mut().zip(x).zip(window) {
                let product = (i32::from(x) * i32::from(factor)).wrapping_shr(shift);
                *y = product.clamp(i16::MIN.into(), i16::MAX.into()) as i16;
            }
        }
        Ok(())
    }
}

impl Run for AutoScale {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, second: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let largest = match x.iter().fold(0, |largest, x| x.unsigned_abs().max(largest)) as i16 {
            // The magnitude of -32768 wraps, and TFLite Micro then forgets what came before it.
            i16::MIN => x.iter().fold(0, |largest, &x| match x > largest {
                true => x,
                false if -i32::from(x) > largest.into() => x.wrapping_neg(),
                false => largest,
            }),
            largest => largest,
        };
        let shift = if largest > 0 { largest.leading_zeros() - 1 } else { 0 };
        output.shaped(&[x.len()])?.iter_mut().zip(x).for_each(|(y, x)| *y = x << shift);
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
        let square = |part: i16| (i32::from(part) * i32::from(part)) as u32;
        y.iter_mut().zip(bins).for_each(|(y, &[re, im])| *y = square(re) + square(im));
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
        let (mut weights, mut rising) = (context.whole(op.weights())?.as_chunks().0, 0_i64);
        for (slope, &[first, count]) in slopes.iter().enumerate() {
            let own = weights.split_off(..count as usize).ok_or(Damaged)?;
            let bins = x.get(first as usize..).and_then(|it| it.get(..own.len())).ok_or(Damaged)?;
            let mut sum = core::mem::take(&mut rising);
            for (&energy, &[ending, next]) in bins.iter().zip(own) {
                sum = sum.wrapping_add(i64::from(energy) * i64::from(ending));
                rising = rising.wrapping_add(i64::from(energy) * i64::from(next));
            }
            if let Some(y) = y.get_mut(slope.wrapping_sub(1)) {
                *y = sum.into();
            }
        }
        Ok(())
    }
}

impl Run for SquareRoot {
    fn run(op: Op<Self>, context: &Context, output: Output<u32>, _: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let &shift = context.whole(op.shift())?.first().ok_or(Damaged)?;
        for (y, &x) in output.shaped(&[x.len()])?.iter_mut().zip(x) {
            let x = i64::from(x) as u64;
            let (root, most) = (x.isqrt(), if x >> 32 == 0 { u16::MAX.into() } else { u32::MAX });
            let rounded = root + u64::from(x - root * root > root);
            *y = (rounded.min(most.into()) as u32).wrapping_shr(shift);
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
        for (channel, ((&x, &noise), (y, next))) in inputs.zip(outputs).enumerate() {
            let (signal, [new, old]) = (x.wrapping_shl(op.noise_bits), op.shares[channel % 2]);
            let blend = share(signal, new).wrapping_add(share(noise, old));
            let noise = blend.wrapping_shr(op.share_bits) as u32;
            *next = if op.clamps != 0 { noise.min(signal) } else { noise };
            let least = share(x, op.least).wrapping_shr(op.share_bits) as u32;
            *y = signal.saturating_sub(noise).wrapping_shr(op.noise_bits).max(least);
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
            let ratio = product.wrapping_shr(op.shift) as u32;
            *y = if ratio < 2 << 12 { (ratio * ratio) >> 20 } else { (ratio >> 6) - (1 << 6) };
        }
        Ok(())
    }
}

/// The natural logarithm of a positive number, with 16 fractional bits.
fn logarithm(x: u32, corrections: &[i16; 129]) -> u32 {
    const LN_2: u64 = 45_426;
    let fraction = (x << x.leading_zeros() >> 15 & 0xffff) as i32;
    let [low, high] = [0, 1].map(|next| i32::from(corrections[(fraction >> 9) as usize + next]));
    let correction = low + (((high - low) * (fraction & 0x1ff)) >> 16);
    let binary = (x.ilog2() << 16).wrapping_add_signed(fraction + correction);
    ((u64::from(binary) * LN_2 + (1 << 15)) >> 16) as u32
}

impl Run for FixedLog {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let x = context.input(op.x(), &[context.sizes.get(op.length)?])?;
        let corrections = context.whole(op.corrections())?.first_chunk().ok_or(Damaged)?;
        for (y, x) in output.shaped(&[x.len()])?.iter_mut().zip(x) {
            let natural = logarithm(x.wrapping_shl(op.shift).max(1), corrections);
            let scaled = natural.wrapping_mul(op.scale).wrapping_add(1 << 15) >> 16;
            *y = scaled.min(i16::MAX as u32) as i16;
        }
        Ok(())
    }
}
