//! Element-wise operations on two tensors, of which the right one may be broadcast.

use bytemuck::Pod;
use qmote_kernels::pairwise::Pairwise;
use qmote_kernels::{Kernels, Operand};

use super::integer::{Integer, Long};
use super::slices;
use super::unary::BLOCK;
use super::walk::Walk;
use super::{Context, Damaged, Outcome, Output};
use crate::format::parameters::Axis;

/// Calls `update` with each run of the left input, already in the output, and with the right
/// values for it: as many, or one for all.
pub(super) fn each_run<T: Pod, R: Pod>(
    context: &Context,
    axes: &[Axis],
    output: Output,
    update: &dyn Fn(&mut [T], &[R]),
) -> Outcome {
    let mut walk = Walk::new(axes, context.sizes)?;
    let length = walk.count()?;
    let (left, right) = (context.source::<T>(length)?, context.whole::<R>(1)?);
    let inner = walk.take_inner();
    let step = usize::from(inner.strides[1] != 0);
    let mut lefts = left.map(|left| slices::rows(left, inner.length));
    let runs = slices::rows_mut(output.shaped(&[length])?, inner.length);
    for (run, [_, start]) in runs.zip(walk.offsets([0; 2])) {
        let left = lefts.as_mut().and_then(Iterator::next);
        for (index, block) in slices::filled(left, run, BLOCK).enumerate() {
            let start = start.wrapping_add(index * BLOCK * step);
            update(block, slices::part(right, start, (block.len() * step).max(1))?);
        }
    }
    Ok(())
}

pub fn float<P: Pairwise>(context: &Context, output: Output, _: Output) -> Outcome {
    let ((), axes) = context.parameters_and()?;
    each_run(context, axes, output, &|left, right| {
        let right = if let [same] = *right { Operand::Same(same) } else { Operand::Each(right) };
        context.kernels.combine::<P>(left, right);
    })
}

/// What is done to two elements where there is no kernel for it. Integers wrap. The discriminant is
/// what a packed file stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::CheckedBitPattern)]
#[repr(u32)]
pub enum Operation {
    Add = 0,
    Sub = 1,
    Mul = 2,
    /// Integers round toward zero, and give 0 when divided by 0.
    Div = 3,
    Min = 4,
    Max = 5,
    /// Integers round toward zero.
    Pow = 6,
    /// Comparisons give 1 or 0, in the type of their inputs.
    Equal = 7,
    Less = 8,
    LessOrEqual = 9,
}

impl Operation {
    pub(super) fn from_code(code: u32) -> Result<Self, Damaged> {
        bytemuck::checked::try_cast(code).map_err(|_| Damaged)
    }

    #[inline(always)]
    pub(super) fn of_integers(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div if b == 0 => 0,
            Self::Div => a.wrapping_div(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Pow => match u32::try_from(b) {
                Ok(exponent) => a.wrapping_pow(exponent),
                // Only 1 and -1 have such a power that fits and is not 0.
                Err(_) if a == -1 => 1 - 2 * (b & 1),
                Err(_) => (a == 1).into(),
            },
            Self::Equal => (a == b).into(),
            Self::Less => (a < b).into(),
            Self::LessOrEqual => (a <= b).into(),
        }
    }
}

pub fn integer<T: Integer>(context: &Context, output: Output, _: Output) -> Outcome {
    let (&code, axes) = context.parameters_and::<u32, Axis>()?;
    let operation = Operation::from_code(code)?;
    each_run::<T, T>(context, axes, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = T::wrap(operation.of_integers((*left).into(), right.into()));
        }
    })
}

pub fn float_without_kernel(context: &Context, output: Output, _: Output) -> Outcome {
    let (&code, axes) = context.parameters_and::<u32, Axis>()?;
    let operation = Operation::from_code(code)?;
    each_run::<f32, f32>(context, axes, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = match operation {
                Operation::Pow => libm::powf(*left, right),
                Operation::Equal => (*left == right).into(),
                Operation::Less => (*left < right).into(),
                _ => (*left <= right).into(),
            };
        }
    })
}

/// The quotient is taken in `f64`: that of 1 and 0.1 is below 10, and rounds to 10 in `f32`.
pub fn floor_div(context: &Context, output: Output, _: Output) -> Outcome {
    let ((), axes) = context.parameters_and()?;
    each_run::<f32, f32>(context, axes, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = libm::floor(f64::from(*left) / f64::from(right)) as f32;
        }
    })
}

/// The power is taken in `f64`, since `f32` holds integers only up to 2^24.
pub fn integer_to_float_power(context: &Context, output: Output, _: Output) -> Outcome {
    let ((), axes) = context.parameters_and()?;
    each_run::<Long, f32>(context, axes, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = Long::wrap(libm::pow(i64::from(*left) as f64, right.into()) as i64);
        }
    })
}
