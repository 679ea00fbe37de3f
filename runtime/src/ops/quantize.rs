//! From floats to quantized values and back.

use qmote_format::Slot;
use qmote_format::instructions::{
    AxisSplit, ComputeQuantParams, Dequantize, FlipSign, Quantize, QuantizeTiesAway, Requantize,
};
use qmote_kernels::{Kernels, Matrix, MatrixMut, Quantization};

use super::gemm::quantized::requantization;
use super::slices::{self, rows, rows_mut, take, take_mut};
use super::{Context, Damaged, Fault, Op, Outcome, Output, Run};
use crate::quantization::steps;

impl Run for ComputeQuantParams {
    fn run(op: Op<Self>, context: &Context, scales: Output<f32>, zeros: Output) -> Outcome {
        let shape = op.shape;
        let (count, length) = (context.sizes.get(shape.rows)?, context.sizes.get(shape.columns)?);
        let mut values = context.input(op.x(), &[count, length])?;
        for (scale, zero) in scales.shaped(&[count])?.iter_mut().zip(zeros.cast().shaped(&[count])?)
        {
            let range = context.kernels.range(take(&mut values, length));
            let quantization = Quantization::covering(range).ok_or(Fault::NotFinite)?;
            (*scale, *zero) = (quantization.scale, quantization.zero);
        }
        Ok(())
    }
}

/// The length of the tensor, that of a run with one quantization, and each run's in turn.
fn runs<'a>(
    context: &'a Context,
    shape: &AxisSplit,
    (scales, zeros): (Slot<f32>, Slot<i8>),
) -> Result<(usize, usize, impl Iterator<Item = Quantization> + use<'a>), Damaged> {
    let [outer, length, inner] = context.sizes.split(shape)?;
    let (scales, zeros) = (context.input(scales, &[length])?, context.input(zeros, &[length])?);
    let mut next = 0;
    let quantizations = core::iter::from_fn(move || {
        let quantization = Quantization { scale: *scales.get(next)?, zero: *zeros.get(next)? };
        next = if next + 1 < length { next + 1 } else { 0 };
        Some(quantization)
    });
    Ok((crate::sizes::volume(&[outer, length, inner])?, inner, quantizations))
}

impl Run for Quantize {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (length, run, mut quantizations) = runs(context, &op.shape, (op.scales(), op.zeros()))?;
        let (mut values, mut results) =
            (context.input(op.x(), &[length])?, output.shaped(&[length])?);
        if op.may_hold_nan != 0 && context.kernels.range(values).has_nan() {
            return Err(Fault::NotFinite);
        }
        while !values.is_empty()
            && let Some(quantization) = quantizations.next()
        {
            context.kernels.quantize(
                take(&mut values, run),
                quantization,
                take_mut(&mut results, run),
            );
        }
        Ok(())
    }
}

impl Run for QuantizeTiesAway {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (length, scale, zero) = (context.sizes.get(op.length)?, op.scale, op.zero);
        let (values, mut has_nan) = (context.input(op.x(), &[length])?, false);
        for (result, &value) in output.shaped(&[length])?.iter_mut().zip(values) {
            has_nan |= value.is_nan();
            *result = steps(value, scale).wrapping_add(zero).clamp(-128, 127) as i8;
        }
        if has_nan { Err(Fault::NotFinite) } else { Ok(()) }
    }
}

impl Run for Dequantize {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (length, run, quantizations) = runs(context, &op.shape, (op.scales(), op.zeros()))?;
        let (values, results) = (context.input(op.x(), &[length])?, output.shaped(&[length])?);
        for ((values, results), Quantization { scale, zero }) in
            rows(values, run).zip(rows_mut(results, run)).zip(quantizations)
        {
            for (result, &value) in results.iter_mut().zip(values) {
                *result = f32::from(i16::from(value) - i16::from(zero)) * scale;
            }
        }
        Ok(())
    }
}

impl Run for Requantize {
    fn run(op: Op<Self>, context: &Context, output: Output<i8>, _: Output) -> Outcome {
        let (rows, columns) =
            (context.sizes.get(op.shape.rows)?, context.sizes.get(op.shape.columns)?);
        let (by, output) = (
            requantization(context, op.requantization(), columns, op.output_stage)?,
            output.shaped(&[rows, columns])?,
        );
        if !output.is_empty() {
            let bits = bytemuck::cast_slice(context.whole(op.accumulators())?);
            let accumulators = Matrix::new(bits, rows, columns, columns).ok_or(Damaged)?;
            let output = MatrixMut::new(output, rows, columns, columns).ok_or(Damaged)?;
            context.kernels.requantize(accumulators, &by, output);
        }
        Ok(())
    }
}

impl Run for FlipSign {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let length = context.sizes.get(op.length)?;
        for bytes in
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, length)
        {
            bytes.iter_mut().for_each(|byte| *byte ^= 0x80);
        }
        Ok(())
    }
}
