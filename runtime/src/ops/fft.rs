//! Fourier transforms. Floats go through several rows at a time, one in each lane of a vector.

use bytemuck::Zeroable;
use qmote_format::Damaged;
use qmote_format::instructions::{Fft, Q16Fft, Transform};
use qmote_kernels::fft::{self, Rows, Sample};
use qmote_kernels::{Kernels, Matrix, MatrixMut};

use super::{Context, Fault, IS_BOARD, Op, Outcome, Output, Run};
use crate::sizes::volume;

/// The floats of a vector, where compilers make one of an array.
const LANES: usize = if cfg!(target_arch = "x86_64") {
    8
} else if cfg!(target_arch = "aarch64") && !IS_BOARD {
    4
} else {
    1
};

impl Run for Fft {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, second: Output) -> Outcome {
        let inputs = [context.whole(op.x())?, context.whole(op.twiddles())?];
        match op.rows_at_once as usize >= LANES {
            true => transform::<Rows<LANES>>(&op.transform, context, inputs, output, second),
            false => transform::<Rows<1>>(&op.transform, context, inputs, output, second),
        }
    }
}

impl Run for Q16Fft {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, second: Output) -> Outcome {
        let inputs = [context.whole(op.x())?, context.whole(op.twiddles())?];
        transform::<i16>(&op.transform, context, inputs, output, second)
    }
}

fn transform<T: Sample>(
    of: &Transform,
    context: &Context,
    [x, twiddles]: [&[T::Scalar]; 2],
    output: Output<T::Scalar>,
    mut workspace: Output,
) -> Outcome {
    let (rows, columns) = (context.sizes.get(of.shape.rows)?, context.sizes.get(of.shape.columns)?);
    let (points, is_inverse) = (of.points as usize, of.is_inverse != 0);
    let (twiddles, real) = twiddles.as_chunks().0.split_at_checked(points).ok_or(Damaged)?;
    let real = (of.is_real != 0).then_some(real);
    let fft = fft::Fft::<T> { twiddles, real, is_inverse };
    let results = 2 * (points + usize::from(real.is_some() && !is_inverse));
    let values = workspace.take::<[T; 2]>(&[points + 1])?;
    let spare = workspace.take::<[T; 2]>(&[points + 1])?;
    let x = x.get(..volume(&[rows, columns])?).ok_or(Damaged)?;
    if points == 0 || columns > 2 * (points + 1) {
        return Err(Fault::Damaged);
    }

    let lanes = size_of::<T>() / size_of::<T::Scalar>();
    for (group, y) in output.shaped(&[rows, results])?.chunks_mut(lanes * results).enumerate() {
        let (count, x) = (y.len() / results, &x[group * lanes * columns..]);
        values.fill(<[T; 2]>::zeroed());
        let flat = bytemuck::cast_slice_mut(values);
        if lanes == 1 {
            flat[..columns].copy_from_slice(&x[..columns]);
        } else {
            let from = Matrix::new(x, count, columns, columns).ok_or(Damaged)?;
            let to = MatrixMut::new(flat, columns, count, lanes).ok_or(Damaged)?;
            context.kernels.transpose(from, to);
        }
        let (mut result, buffers) = (&[][..], (&mut *values, &mut *spare));
        context.kernels.vectorized(
            #[inline(always)]
            || {
                let (values, spare) = { buffers };
                result = bytemuck::cast_slice(fft.run(values, spare));
            },
        );
        if lanes == 1 {
            y.copy_from_slice(&result[..results]);
        } else {
            let from = Matrix::new(result, results, count, lanes).ok_or(Damaged)?;
            let to = MatrixMut::new(y, count, results, results).ok_or(Damaged)?;
            context.kernels.transpose(from, to);
        }
    }
    Ok(())
}
