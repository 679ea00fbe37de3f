//! Fourier transforms. Floats go through several rows at a time, one in each lane of a vector.

use bytemuck::Zeroable;
use qmote_format::Damaged;
use qmote_format::instructions::{Fft, Q16Fft, Q32Fft, Transform};
use qmote_kernels::fft::{self, Rows, Sample};
use qmote_kernels::{Kernels, Matrix, MatrixMut};

use super::{Context, Fault, IS_BOARD, Op, Outcome, Output, Run, slices};
use crate::kernel_set::Sets;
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
        let (of, places) = (&op.transform, (output, second));
        match op.rows_at_once as usize >= LANES {
            true => transform::<Rows<LANES>>(of, context, inputs, places, vectorized),
            false => transform::<Rows<1>>(of, context, inputs, places, vectorized),
        }
    }
}

impl Run for Q16Fft {
    fn run(op: Op<Self>, context: &Context, output: Output<i16>, second: Output) -> Outcome {
        let inputs = [context.whole(op.x())?, context.whole(op.twiddles())?];
        transform::<i16>(&op.transform, context, inputs, (output, second), Sets::fft_i16)
    }
}

impl Run for Q32Fft {
    fn run(op: Op<Self>, context: &Context, output: Output<i32>, second: Output) -> Outcome {
        let inputs = [context.whole(op.x())?, context.whole(op.twiddles())?];
        transform::<i32>(&op.transform, context, inputs, (output, second), vectorized)
    }
}

fn vectorized<T: Sample>(kernels: Sets, fft: &fft::Fft<T>, buffers: [&mut [[T; 2]]; 2]) {
    kernels.vectorized(
        #[inline(always)]
        || fft.run(buffers),
    );
}

fn transform<T: Sample>(
    of: &Transform,
    context: &Context,
    [x, twiddles]: [&[T::Scalar]; 2],
    (output, mut workspace): (Output<T::Scalar>, Output),
    kernel: impl Fn(Sets, &fft::Fft<T>, [&mut [[T; 2]]; 2]),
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
        if lanes == 1 {
            single(&fft, &x[..columns], y, [values, spare], |fft, buffers| {
                kernel(context.kernels, fft, buffers)
            });
            continue;
        }
        let flat = bytemuck::cast_slice_mut(values);
        flat[if count == lanes { columns * lanes } else { 0 }..].fill(T::Scalar::zeroed());
        let from = Matrix::new(x, count, columns, columns).ok_or(Damaged)?;
        let to = MatrixMut::new(flat, columns, count, lanes).ok_or(Damaged)?;
        context.kernels.transpose(from, to);
        kernel(context.kernels, &fft, [values, spare]);
        let result = bytemuck::cast_slice(if fft.ends_in_spare() { spare } else { values });
        let from = Matrix::new(result, results, count, lanes).ok_or(Damaged)?;
        let to = MatrixMut::new(y, count, results, results).ok_or(Damaged)?;
        context.kernels.transpose(from, to);
    }
    Ok(())
}

/// One row. If the result fills a buffer, as a spectrum does, it serves as the one that the
/// transform ends in.
fn single<T: Sample>(
    fft: &fft::Fft<T>,
    x: &[T::Scalar],
    y: &mut [T::Scalar],
    [values, spare]: [&mut [[T; 2]]; 2],
    kernel: impl Fn(&fft::Fft<T>, [&mut [[T; 2]]; 2]),
) {
    let (is_buffer, ends_in_spare) = (y.len() == 2 * values.len(), fft.ends_in_spare());
    let end = if is_buffer { bytemuck::cast_slice_mut(y) } else { &mut *values };
    let [first, second] = if ends_in_spare { [spare, end] } else { [end, spare] };
    let (given, rest) = bytemuck::cast_slice_mut(first).split_at_mut(x.len());
    given.copy_from_slice(x);
    rest.fill(T::Scalar::zeroed());
    kernel(fft, [first, second]);
    if !is_buffer {
        slices::copy(bytemuck::cast_slice(values), y);
    }
}
