//! Functions by tables, and the softmax.

use qmote_format::instructions::{Q16Rsqrt, Q16Sigmoid, Q16Softmax, Q16Table, Q16Tanh};
use qmote_kernels::quantized::{Multiplier, inverse_sqrt};

use super::elementwise::map;
use super::{clamped, saturated};
use crate::ops::rnn::Curve;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run, slices};
use crate::sizes::volume;

type Table = [i16; 513];

#[inline(always)]
fn interpolated(table: &Table, x: i16) -> i16 {
    let index = usize::from((x as u16 ^ 0x8000) >> 7);
    let slope = table[index + 1].wrapping_sub(table[index]);
    table[index].wrapping_add(((i32::from(slope) * i32::from(x & 127) + 64) >> 7) as i16)
}

impl Run for Q16Table {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let table = context.whole(op.table())?.first_chunk().ok_or(Damaged)?;
        map(context, (op.length, op.x()), output, |x| interpolated(table, x))
    }
}

macro_rules! curves {
    ($($name:ident $method:ident,)*) => {$(
        impl Run for $name {
            fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
                let curve = Curve(context.whole(op.curve())?.first_chunk().ok_or(Damaged)?);
                let (factor, shift) = (op.factor as i32 & 0x7fff, op.shift % 31);
                map(context, (op.length, op.x()), output, move |x| {
                    curve.$method((i32::from(x) * factor + (1 << shift >> 1)) >> shift) as i16
                })
            }
        }
    )*};
}
curves!(Q16Sigmoid sigmoid, Q16Tanh tanh,);

impl Run for Q16Rsqrt {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        map(context, (op.length, op.x()), output, |x| {
            let (fraction, power) = inverse_sqrt(x.max(1) as u64);
            let root = Multiplier::new(fraction, 20 - power as i8).apply(1);
            if x > 0 { saturated(op.multiplier.saturating(root)) } else { i16::MAX }
        })
    }
}

impl Run for Q16Softmax {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, _: Output) -> Outcome {
        let tables: &[Table] = context.whole(op.tables())?.as_chunks().0;
        let [exponentials, reciprocals] = tables.first_chunk().ok_or(Damaged)?;
        let (columns, by) = (context.sizes.get(op.shape.columns)?, op.multiplier);
        let length = volume(&[context.sizes.get(op.shape.rows)?, columns])?;
        for row in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, columns)
        {
            let (top, mut sum) = (row.iter().copied().fold(i16::MIN, i16::max), 0_i32);
            for value in row.iter_mut() {
                let exponent = by.saturating(i32::from(*value) - i32::from(top));
                *value = interpolated(exponentials, saturated(exponent.saturating_add(32767)));
                sum = sum.saturating_add((*value).into());
            }
            // The sum is a number from 1 to 2, with 16 bits after the point, times a power of two.
            let power = sum.max(2).ilog2();
            let fraction = ((i64::from(sum) << (30 - power)) + (1 << 13)) >> 14;
            let inverse =
                i32::from(interpolated(reciprocals, saturated((fraction - (3 << 15)) as i32)));
            for value in row {
                let share = (((i32::from(*value) * inverse) >> (power - 1)) + 1) >> 1;
                *value = clamped(share, [0, i16::MAX]);
            }
        }
        Ok(())
    }
}
