//! From floats to quantized values and back.

use qmote_format::Slot;
use qmote_format::instructions::{
    AxisSplit, ComputeQuantParams, Dequantize, FlipSign, Quantize, QuantizeTiesAway, Requantize,
};
use qmote_kernels::{Kernels, Matrix, MatrixMut, Quantization, portable};

use super::gemm::quantized::requantization;
use super::slices::{self, BLOCK_BYTES, rows, rows_mut, take, take_mut};
use super::{Context, Damaged, Fault, Op, Outcome, Output, Run};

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
        let length = context.sizes.get(op.length)?;
        let (values, results) = (context.input(op.x(), &[length])?, output.shaped(&[length])?);
        let by = Quantization { scale: op.scale, zero: op.zero as i8 };
        match context.kernels.quantize_ties_away(values, by, results) {
            true => Ok(()),
            false => Err(Fault::NotFinite),
        }
    }
}

impl Run for Dequantize {
    fn run(op: Op<Self>, context: &Context, output: Output<f32>, _: Output) -> Outcome {
        let (length, run, quantizations) = runs(context, &op.shape, (op.scales(), op.zeros()))?;
        let (values, results) = (context.input(op.x(), &[length])?, output.shaped(&[length])?);
        for ((values, results), by) in
            rows(values, run).zip(rows_mut(results, run)).zip(quantizations)
        {
            match run {
                // Each channel has a scale of its own, and no vector is filled.
                1 => portable::dequantize(values, by, results),
                _ => context.kernels.dequantize(values, by, results),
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
            slices::filled(context.source(op.x(), length)?, output.shaped(&[length])?, BLOCK_BYTES)
        {
            context.kernels.flip_signs(bytes);
        }
        Ok(())
    }
}
