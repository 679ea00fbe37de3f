//! From floats to 8-bit codes and back.

use qmote_kernels::{Kernels, Quantization};

use super::slices::{self, rows, rows_mut, take, take_mut};
use super::{Context, Damaged, Fault, Outcome, Output};
use crate::format::parameters::{AxisSplit, Count, Quantize, Rows};

pub fn calibrate(context: &Context, scales: Output, zeros: Output) -> Outcome {
    let shape = context.parameters::<Rows>()?;
    let (count, length) = (context.sizes.get(shape.rows)?, context.sizes.get(shape.columns)?);
    let mut values = context.input(0, &[count, length])?;
    for (scale, zero) in scales.shaped(&[count])?.iter_mut().zip(zeros.shaped(&[count])?) {
        let range = context.kernels.range(take(&mut values, length));
        let quantization = Quantization::covering(range).ok_or(Fault::NotFinite)?;
        (*scale, *zero) = (quantization.scale, quantization.zero);
    }
    Ok(())
}

/// The length of the tensor, that of a run with one quantization, and each run's in turn.
fn runs<'a>(
    context: &'a Context,
    shape: &AxisSplit,
) -> Result<(usize, usize, impl Iterator<Item = Quantization> + use<'a>), Damaged> {
    let [outer, length, inner] = context.sizes.around(shape)?;
    let (scales, zeros) = (context.input(1, &[length])?, context.input(2, &[length])?);
    let mut next = 0;
    let quantizations = core::iter::from_fn(move || {
        let quantization = Quantization { scale: *scales.get(next)?, zero: *zeros.get(next)? };
        next = if next + 1 < length { next + 1 } else { 0 };
        Some(quantization)
    });
    Ok((crate::sizes::volume(&[outer, length, inner])?, inner, quantizations))
}

pub fn quantize(context: &Context, output: Output, _: Output) -> Outcome {
    let quantize = context.parameters::<Quantize>()?;
    let (length, run, mut quantizations) = runs(context, &quantize.shape)?;
    let (mut values, mut codes) = (context.input(0, &[length])?, output.shaped(&[length])?);
    if quantize.may_hold_nan != 0 && context.kernels.range(values).has_nan() {
        return Err(Fault::NotFinite);
    }
    while !values.is_empty()
        && let Some(quantization) = quantizations.next()
    {
        context.kernels.quantize(take(&mut values, run), quantization, take_mut(&mut codes, run));
    }
    Ok(())
}

pub fn dequantize(context: &Context, output: Output, _: Output) -> Outcome {
    let (length, run, quantizations) = runs(context, context.parameters()?)?;
    let (codes, values) = (context.input::<i8>(0, &[length])?, output.shaped::<f32>(&[length])?);
    for ((codes, values), Quantization { scale, zero }) in
        rows(codes, run).zip(rows_mut(values, run)).zip(quantizations)
    {
        for (value, &code) in values.iter_mut().zip(codes) {
            *value = f32::from(i16::from(code) - i16::from(zero)) * scale;
        }
    }
    Ok(())
}

pub fn flip_sign(context: &Context, output: Output, _: Output) -> Outcome {
    let length = context.sizes.get(context.parameters::<Count>()?.length)?;
    for codes in slices::filled(context.source(length)?, output.shaped::<u8>(&[length])?, length) {
        codes.iter_mut().for_each(|code| *code ^= 0x80);
    }
    Ok(())
}
