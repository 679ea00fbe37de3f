//! Operators on each code, or each pair of codes.

use qmote_kernels::Kernels;
use qmote_kernels::quantized::{QPair, fraction_product, reciprocal, rounding_shift};

use crate::format::parameters::{Axis, Count};
use crate::format::quantized::{Encode, QBinary};
use crate::operators::binary::each_run;
use crate::operators::{Context, Damaged, Fault, Outcome, Output, slices};
use crate::quantization::steps;

/// What is done to two codes, apart from adding them. The discriminant is what a packed file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum QOperation {
    Sub = 0,
    SquaredDifference = 1,
    /// Of the codes less their zero points; the multipliers of the inputs are not used.
    Mul = 2,
    /// As `Mul`. A divisor of 0 gives the code at that end of the range, or the zero point for 0.
    Div = 3,
    /// The left value times the first multiplier where it is not negative, and else as `Mul`.
    PRelu = 4,
    /// Of the codes as they are.
    Min = 5,
    Max = 6,
}

impl QOperation {
    #[inline(always)]
    fn apply(self, pair: &QPair, left: i8, right: i8) -> i8 {
        let [a, b] = match self {
            Self::Sub | Self::SquaredDifference => pair.scaled(left, right),
            _ => pair.centred(left, right),
        };
        match self {
            Self::Sub => pair.code(a.wrapping_sub(b)),
            Self::SquaredDifference => {
                pair.output_stage.apply(pair.output.saturating(a.wrapping_sub(b).wrapping_pow(2)))
            }
            Self::PRelu if a >= 0 => pair.output_stage.apply(pair.inputs[0].apply(a)),
            Self::Mul | Self::PRelu => pair.code(a.wrapping_mul(b)),
            Self::Div => {
                pair.output_stage.apply(quotient(pair, a * b.signum(), b.unsigned_abs(), a))
            }
            Self::Min => left.min(right),
            Self::Max => left.max(right),
        }
    }
}

/// `dividend / divisor` times the output's multiplier; for a divisor of 0, far to the side of `sign`.
fn quotient(pair: &QPair, dividend: i32, divisor: u32, sign: i32) -> i32 {
    if divisor == 0 {
        return sign.signum() * 256;
    }
    let (inverse, power) = reciprocal(divisor);
    let headroom = (dividend ^ (dividend >> 31)).leading_zeros() - 1;
    let unscaled = fraction_product(dividend << headroom, inverse);
    let shift = power + headroom + u32::from(pair.output.right);
    match shift.checked_sub(pair.output.left.into()) {
        Some(shift @ ..32) => {
            rounding_shift(fraction_product(unscaled, pair.output.fraction), shift)
        }
        Some(_) => 0,
        None => dividend.signum() * 256,
    }
}

pub fn add(context: &Context, output: Output, _: Output) -> Outcome {
    let (pair, axes) = context.parameters_and::<QPair, Axis>()?;
    each_run(context, axes, output, &|left, right| match *right {
        [same] => {
            let same = [same; 32];
            left.chunks_mut(same.len()).for_each(|left| context.kernels.qadd(pair, left, &same));
        }
        _ => context.kernels.qadd(pair, left, right),
    })
}

pub fn binary(context: &Context, output: Output, _: Output) -> Outcome {
    let (record, axes) = context.parameters_and::<QBinary, Axis>()?;
    let operation: QOperation =
        bytemuck::checked::try_cast(record.operation).map_err(|_| Damaged)?;
    each_run::<i8, i8>(context, axes, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = operation.apply(&record.pair, *left, right);
        }
    })
}

pub fn table(context: &Context, output: Output, _: Output) -> Outcome {
    let length = context.sizes.get(context.parameters::<Count>()?.length)?;
    let table: &[u8; 256] = context.whole(1)?.first_chunk().ok_or(Damaged)?;
    for codes in slices::filled(context.source(length)?, output.shaped::<u8>(&[length])?, length) {
        codes.iter_mut().for_each(|code| *code = table[usize::from(*code)]);
    }
    Ok(())
}

pub fn encode(context: &Context, output: Output, _: Output) -> Outcome {
    let &Encode { length, scale, zero } = context.parameters()?;
    let length = context.sizes.get(length)?;
    let (values, mut has_nan) = (context.input::<f32>(0, &[length])?, false);
    for (code, &value) in output.shaped::<i8>(&[length])?.iter_mut().zip(values) {
        has_nan |= value.is_nan();
        *code = steps(value, scale).wrapping_add(zero).clamp(-128, 127) as i8;
    }
    if has_nan { Err(Fault::NotFinite) } else { Ok(()) }
}
