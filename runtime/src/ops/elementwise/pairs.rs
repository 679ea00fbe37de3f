//! Element-wise operations on two tensors, of which the right one may be broadcast.

use bytemuck::Pod;
use qmote_format::instructions::{
    self, ArithmeticF32, ArithmeticI32, ArithmeticI64, Axis, FloorDiv, Operation, PowI64,
};
use qmote_format::{Long, Slot};
use qmote_kernels::{Kernels, Operand, pairwise};

use super::unary::BLOCK;
use crate::ops::integer::Integer;
use crate::ops::walk::Walk;
use crate::ops::{Context, Damaged, Op, Outcome, Output, Run, slices};

/// Calls `update` with each run of the left input, already in the output, and with the right
/// values for it: as many, or one for all.
pub(super) fn each_run<T: Pod, R: Pod>(
    context: &Context,
    axes: &[Axis],
    (left, right): (Slot<T>, Slot<R>),
    output: Output<T>,
    update: &dyn Fn(&mut [T], &[R]),
) -> Outcome {
    let mut walk = Walk::new(axes, context.sizes)?;
    let length = walk.count()?;
    let (left, right) = (context.source(left, length)?, context.whole(right)?);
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

/// [`each_run`] with a function of two elements, where there is no kernel.
#[inline(always)]
pub(super) fn each_pair<T: Pod, R: Pod>(
    context: &Context,
    axes: &[Axis],
    inputs: (Slot<T>, Slot<R>),
    output: Output<T>,
    function: impl Fn(T, R) -> T,
) -> Outcome {
    each_run(context, axes, inputs, output, &|left, right| {
        for (left, &right) in left.iter_mut().zip(right.iter().cycle()) {
            *left = function(*left, right);
        }
    })
}

macro_rules! with_kernels {
    ($($name:ident)*) => {$(
        impl Run for instructions::$name {
            fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
                each_run(context, op.axes(), (op.left(), op.right()), output, &|left, right| {
                    let right = match *right {
                        [same] => Operand::Same(same),
                        _ => Operand::Each(right),
                    };
                    context.kernels.combine::<pairwise::$name>(left, right);
                })
            }
        }
    )*};
}

qmote_kernels::with_pairwise!(with_kernels);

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

impl Run for ArithmeticI32 {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, _: Output) -> Outcome {
        let (operation, inputs) = (operation(op.operation)?, (op.left(), op.right()));
        each_pair(context, op.axes(), inputs, output, |a, b| of_integers(operation, a, b))
    }
}

impl Run for ArithmeticI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        let (operation, inputs) = (operation(op.operation)?, (op.left(), op.right()));
        each_pair(context, op.axes(), inputs, output, |a, b| of_integers(operation, a, b))
    }
}

impl Run for ArithmeticF32 {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let operation = operation(op.operation)?;
        each_pair(context, op.axes(), (op.left(), op.right()), output, |a, b| match operation {
            Operation::Pow => libm::powf(a, b),
            Operation::Equal => (a == b).into(),
            Operation::Less => (a < b).into(),
            _ => (a <= b).into(),
        })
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

/// The power is taken in `f64`, since `f32` holds integers only up to 2^24.
impl Run for PowI64 {
    fn run(op: Op<Self>, context: &Context, output: Output<Long>, _: Output) -> Outcome {
        each_pair(context, op.axes(), (op.left(), op.right()), output, |a, b| {
            (libm::pow(i64::from(a) as f64, b.into()) as i64).into()
        })
    }
}
