//! Conversions between element types.
//!
//! Floats round to nearest, or toward zero when they become integers; then they saturate at 64
//! bits, and NaN is 0. Integers wrap. Anything but zero is true.

use bytemuck::Pod;
use qmote_format::instructions::Cast;
use qmote_format::{Long, Slot};
use qmote_kernels::{Kernels, Quantization};

use crate::ElementType::{self, *};
use crate::ops::integer::Integer;
use crate::ops::{Context, Damaged, IS_BOARD, Op, Outcome, Output, Run, slices};

/// The compiler goes through f32 for f16, and through i64 for pairs that are not here.
impl Run for Cast {
    fn run(op: Op<Self>, context: &Context, output: Output<u8>, _: Output) -> Outcome {
        let length = context.sizes.get(op.length)?;
        let (from, to) =
            ElementType::from_code(op.from).zip(ElementType::from_code(op.to)).ok_or(Damaged)?;
        let conversion = Conversion { context, x: op.x(), output, length };
        match (from, to) {
            (F16, F32) => conversion.in_one_call(|from, to| context.kernels.widen(from, to)),
            (F32, F16) => conversion.in_one_call(|from, to| context.kernels.narrow(from, to)),
            (F32, I64) => conversion.each(|value: f32| Long::wrap(value as i64)),
            (F32, I32) => {
                conversion.in_one_call(|from, to| truncate::<i32>(context.kernels, from, to))
            }
            (F32, I8 | U8) => {
                conversion.in_one_call(|from, to| truncate::<u8>(context.kernels, from, to))
            }
            (I8, I32) => conversion.integers::<i8, i32>(),
            (Bool, I32) => conversion.each(|value: u8| i32::from(value != 0)),
            (Bool, F32) => conversion.each(|value: u8| f32::from(value.min(1))),
            (U8, I32) => conversion.integers::<u8, i32>(),
            (F32, Bool) => conversion.each(|value: f32| u8::from(value != 0.0)),
            (I8, F32) => conversion.in_one_call(|from, to| {
                context.kernels.dequantize(from, Quantization { scale: 1.0, zero: 0 }, to)
            }),
            (U8, F32) => conversion.each::<u8, f32>(f32::from),
            (I32, F32) => conversion.each(|value: i32| value as f32),
            (I64, F32) => conversion.each(|value: Long| i64::from(value) as f32),
            (I8, I64) => conversion.integers::<i8, Long>(),
            (U8, I64) => conversion.integers::<u8, Long>(),
            (I32, I64) => conversion.integers::<i32, Long>(),
            (Bool, I64) => conversion.each(|value: u8| Long::wrap((value != 0).into())),
            (I64, I8 | U8) => conversion.integers::<Long, u8>(),
            (I64, I32) => conversion.integers::<Long, i32>(),
            (I64, Bool) => conversion.each(|value: Long| u8::from(i64::from(value) != 0)),
            (I16, F32) => conversion.each::<i16, f32>(f32::from),
            (I16, I32) => conversion.each::<i16, i32>(i32::from),
            (I16, I64) => conversion.integers::<i16, Long>(),
            (I32, I16) => conversion.each(|value: i32| value as i16),
            (I32, I8 | U8) => conversion.each(|value: i32| value as u8),
            (I64, I16) => conversion.integers::<Long, i16>(),
            (F32, I16) => {
                conversion.in_one_call(|from, to| truncate::<i16>(context.kernels, from, to))
            }
            (F16 | I8 | U8 | I16 | I32 | Bool, _) | (F32, F32) | (I64, F16 | I64) => {
                Err(Damaged.into())
            }
        }
    }
}

/// The kernel takes a block at a time, unless that has a value beyond 32 bits.
fn truncate<T: Integer>(kernels: impl Kernels, values: &[f32], results: &mut [T]) {
    const BLOCK: usize = if IS_BOARD { 16 } else { 1024 };
    let mut integers = [0; BLOCK];
    for (values, results) in values.chunks(BLOCK).zip(results.chunks_mut(BLOCK)) {
        match kernels.truncate(values, &mut integers) {
            true => slices::merge(results, &integers, |_, it| T::wrap(it.into())),
            false => results.iter_mut().zip(values).for_each(|(to, &it)| *to = T::wrap(it as i64)),
        }
    }
}

/// The operands of a cast, before their types are known.
struct Conversion<'a, 'b> {
    context: &'a Context<'a>,
    x: Slot<u8>,
    output: Output<'b>,
    length: usize,
}

impl Conversion<'_, '_> {
    fn in_one_call<A: Pod, B: Pod>(self, convert: impl Fn(&[A], &mut [B])) -> Outcome {
        convert(
            self.context.input(self.x.cast(), &[self.length])?,
            self.output.cast().shaped(&[self.length])?,
        );
        Ok(())
    }

    fn each<A: Pod, B: Pod>(self, convert: impl Fn(A) -> B) -> Outcome {
        self.in_one_call(|values, results| slices::merge(results, values, |_, it| convert(it)))
    }

    fn integers<A: Integer, B: Integer>(self) -> Outcome {
        self.each(|value: A| B::wrap(value.into()))
    }
}
