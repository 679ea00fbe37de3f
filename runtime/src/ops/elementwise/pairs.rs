//! Element-wise operations on two tensors, of which the right one may be broadcast.

use qmote_format::instructions::{
    self, ArithmeticF32, ArithmeticI32, ArithmeticI64, Axis, FloorDiv, Operation, PowI64,
};
use qmote_format::{Long, Slot};
use qmote_kernels::pairwise::{self, Pairwise};
use qmote_kernels::{Kernels, Operand};

use super::broadcast::{each_pair, each_run};
use crate::ops::integer::Integer;
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run};

fn combine<P: Pairwise>(
    context: &Context,
    axes: &[Axis],
    inputs: (Slot<f32>, Slot<f32>),
    output: Output<f32>,
) -> Outcome {
    each_run(context, axes, inputs, output, &|left, right| {
        let right = match *right {
            [same] => Operand::Same(same),
            _ => Operand::Each(right),
        };
        context.kernels.combine::<P>(left, right);
    })
}

macro_rules! with_kernels {
    ($($name:ident)*) => {$(
        impl Run for instructions::$name {
            fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
                combine::<pairwise::$name>(context, op.axes(), (op.left(), op.right()), output)
            }
        }
    )*};
}

with_kernels!(Add Sub SubFrom Mul Div DivInto Min Max PRelu);

pub fn operation(code: u32) -> Result<Operation, Damaged> {
    bytemuck::checked::try_cast(code).map_err(|_| Damaged)
}

/// Integers wrap.
#[inline(always)]
pub fn of_integers<T: Integer>(operation: Operation, a: T, b: T) -> T {
    let (a, b): (i64, i64) = (a.into(), b.into());
    T::wrap(match operation {
        Operation::Add => a.wrapping_add(b),
        Operation::Sub => a.wrapping_sub(b),
        Operation::Mul => a.wrapping_mul(b),
        Operation::Div if b == 0 => 0,
        Operation::Div => a.wrapping_div(b),
        Operation::Min => a.min(b),
        Operation::Max => a.max(b),
        Operation::Pow => match u32::try_from(b) {
            Ok(exponent) => a.wrapping_pow(exponent),
            // Only 1 and -1 have such a power that fits and is not 0.
            Err(_) if a == -1 => 1 - 2 * (b & 1),
            Err(_) => (a == 1).into(),
        },
        Operation::Equal => (a == b).into(),
        Operation::Less => (a < b).into(),
        Operation::LessOrEqual => (a <= b).into(),
    })
}

/// Each operation that vectorizes gets a loop of its own.
fn integers<T: Integer>(
    context: &Context,
    (code, axes): (u32, &[Axis]),
    inputs: (Slot<T>, Slot<T>),
    output: Output<T>,
) -> Outcome {
    macro_rules! loops {
        ($($name:ident)*) => {
            match operation(code)? {
                $(Operation::$name if !IS_BOARD => {
                    each_pair(context, axes, inputs, output, |a, b| of_integers(Operation::$name, a, b))
                })*
                other => each_pair(context, axes, inputs, output, |a, b| of_integers(other, a, b)),
            }
        };
    }
    loops!(Add Sub Mul Min Max)
}

impl Run for ArithmeticI32 {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        integers(context, (op.operation, op.axes()), (op.left(), op.right()), output)
    }
}

impl Run for ArithmeticI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        integers(context, (op.operation, op.axes()), (op.left(), op.right()), output)
    }
}

impl Run for ArithmeticF32 {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (axes, inputs) = (op.axes(), (op.left(), op.right()));
        match operation(op.operation)? {
            Operation::Pow => each_pair(context, axes, inputs, output, libm::powf),
            Operation::Equal => combine::<pairwise::Equal>(context, axes, inputs, output),
            Operation::Less => combine::<pairwise::Less>(context, axes, inputs, output),
            _ => combine::<pairwise::LessOrEqual>(context, axes, inputs, output),
        }
    }
}

/// The quotient is taken in `f64`: that of 1 and 0.1 is below 10, and rounds to 10 in `f32`.
impl Run for FloorDiv {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        each_pair(context, op.axes(), (op.left(), op.right()), output, |a, b| {
            libm::floor(f64::from(a) / f64::from(b)) as f32
        })
    }
}

impl Run for instructions::Remainder {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        each_pair(context, op.axes(), (op.left(), op.right()), output, libm::fmodf)
    }
}

/// The power is taken in `f64`, since `f32` holds integers only up to 2^24.
impl Run for PowI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        each_pair(context, op.axes(), (op.left(), op.right()), output, |a, b| {
            (libm::pow(i64::from(a) as f64, b.into()) as i64).into()
        })
    }
}
