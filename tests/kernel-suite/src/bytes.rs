//! The checks of kernels on each quantized value, or on each pair.

use alloc::vec;

use qmote_kernels::quantized::{Multiplier, QOperation, QPair};
use qmote_kernels::{Kernels, Quantization};

use crate::Draw;
use crate::quantized::{fraction, multiply, output_stage, output_value};

/// In a model, the side with the larger scale has a multiplier of exactly a half, or both have.
fn with_halves(draw: &mut Draw, inputs: [Multiplier; 2]) -> [Multiplier; 2] {
    let half = Multiplier { fraction: 1 << 30, left: 20, right: 0 };
    inputs.map(|any| draw.pick(&[any, half]))
}

/// Checks [`Kernels::qadd`], with the multipliers that a sum has.
pub fn quantized_adds_round_each_side(kernels: impl Kernels, draw: &mut Draw) {
    let inputs = [0; 2].map(|_| Multiplier {
        fraction: fraction(draw),
        left: 20,
        right: draw.size(31) as u16,
    });
    let inputs = with_halves(draw, inputs);
    let right = if draw.one_in(8) { draw.u16(..32) } else { draw.u16(16..22) };
    let output = Multiplier { fraction: fraction(draw), left: 0, right };
    let pair = QPair {
        zeros: [0; 2].map(|_| output_stage(draw).zero),
        inputs,
        output,
        output_stage: output_stage(draw),
    };
    let length = draw.size(200);
    let [left, right] = [0; 2].map(|_| draw.many(length, |draw| draw.i8(..)));
    let (mut results, guarded) = (draw.guard(&left), draw.guard(&right));
    kernels.qadd(&pair, &mut results, &guarded);
    for (at, &got) in results.iter().enumerate() {
        let side = |side: usize, input: i8| {
            multiply((i16::from(input) - pair.zeros[side]).into(), inputs[side])
        };
        let sum = side(0, left[at]) + side(1, right[at]);
        assert_eq!(
            got,
            output_value(multiply(sum as i32, output), pair.output_stage),
            "{pair:?} at {at}"
        );
    }
}

/// Checks [`Kernels::qbinary`], with the multipliers that each operation has. Division has no
/// kernel but the portable one.
pub fn quantized_pairs_follow_their_formulas(kernels: impl Kernels, draw: &mut Draw) {
    use QOperation::*;
    let operation = draw.pick(&[Sub, SquaredDifference, Mul, Mul, PRelu, PRelu, Min, Max]);
    let any = |draw: &mut Draw, shift: i8| {
        let shift = if draw.one_in(6) { draw.i8(-31..9) } else { shift + draw.i8(-2..3) };
        Multiplier::new(fraction(draw), shift)
    };
    let inputs = [0; 2].map(|_| match operation {
        Sub | SquaredDifference => {
            let left = if operation == Sub { 20 } else { 7 };
            Multiplier { fraction: fraction(draw) / 2, left, right: draw.size(9) as u16 }
        }
        _ => any(draw, 0),
    });
    let inputs = if operation == Sub { with_halves(draw, inputs) } else { inputs };
    let mut output = any(draw, if matches!(operation, Sub | SquaredDifference) { -19 } else { -7 });
    output.left *= u16::from(operation != Sub);
    let (zeros, stage) = ([0; 2].map(|_| output_stage(draw).zero), output_stage(draw));
    let (pair, length) = (QPair { zeros, inputs, output, output_stage: stage }, draw.size(300));
    let [left, right] = [0; 2].map(|_| draw.many(length, |draw| draw.i8(..)));
    let (mut results, guarded) = (draw.guard(&left), draw.guard(&right));
    kernels.qbinary(operation, &pair, &mut results, &guarded);
    for (at, &got) in results.iter().enumerate() {
        let [a, b] = [(left[at], zeros[0]), (right[at], zeros[1])]
            .map(|(x, zero)| i32::from(x) - i32::from(zero));
        let difference = (multiply(a, inputs[0]) - multiply(b, inputs[1])) as i32;
        let want = match operation {
            Sub => output_value(multiply(difference, output), stage),
            SquaredDifference => output_value(saturated(difference.pow(2), output), stage),
            PRelu if a >= 0 => output_value(multiply(a, inputs[0]), stage),
            Min => left[at].min(right[at]),
            Max => left[at].max(right[at]),
            _ => output_value(multiply(a * b, output), stage),
        };
        assert_eq!(got, want, "{operation:?}, {pair:?} at {at}");
    }
}

/// The product, or where the shift to the left would wrap, something far past every int8 value.
fn saturated(x: i32, by: Multiplier) -> i64 {
    match i32::try_from(i64::from(x) << by.left) {
        Ok(_) => multiply(x, by),
        Err(_) => i64::from(x.signum()) << 20,
    }
}

/// Checks [`Kernels::rescale`].
pub fn rescaling_saturates_its_shift(kernels: impl Kernels, draw: &mut Draw) {
    let (length, bits, stage) = (draw.size(200), draw.u32(6..31), output_stage(draw));
    let shift = if draw.one_in(4) { draw.i8(-31..9) } else { draw.i8(5..9) - bits as i8 };
    let by = Multiplier::new(fraction(draw), shift);
    let acc = draw.many(length, |draw| draw.i32(-1 << bits..1 << bits));
    let (acc, mut results) = (draw.guard(&acc), draw.guard(&vec![0; length]));
    kernels.rescale(&acc, by, stage, &mut results);
    for (&sum, &got) in acc.iter().zip(results.iter()) {
        assert_eq!(got, output_value(saturated(sum, by), stage), "{sum} by {by:?}");
    }
}

/// Checks [`Kernels::look_up`], [`Kernels::flip_signs`] and [`Kernels::dequantize`].
pub fn bytes_are_mapped_one_by_one(kernels: impl Kernels, draw: &mut Draw) {
    let (length, table) = (draw.size(600), core::array::from_fn(|_| draw.u8(..)));
    let bytes = draw.many(length, |draw| draw.u8(..));
    let (mut looked_up, mut flipped) = (draw.guard(&bytes), draw.guard(&bytes));
    let values = draw.guard(bytemuck::cast_slice::<u8, i8>(&bytes));
    let by = Quantization { scale: draw.f32() + 0.001, zero: draw.i8(..) };
    let mut floats = draw.guard(&vec![0.0; length]);
    kernels.look_up(&table, &mut looked_up);
    kernels.flip_signs(&mut flipped);
    kernels.dequantize(&values, by, &mut floats);
    for (at, &byte) in bytes.iter().enumerate() {
        let float = (f32::from(values[at]) - f32::from(by.zero)) * by.scale;
        let want = (table[usize::from(byte)], byte.wrapping_add(128), float.to_bits());
        assert_eq!((looked_up[at], flipped[at], floats[at].to_bits()), want, "{at} of {length}");
    }
}

/// Checks [`Kernels::quantize_ties_away`], on and beside the ties.
pub fn quantizer_can_round_ties_away(kernels: impl Kernels, draw: &mut Draw) {
    let any = draw.f32() + 0.001;
    let by = Quantization { scale: draw.pick(&[any, any, 0.25, 1.0, 3e-39]), zero: draw.i8(..) };
    let (length, ties) = (draw.size(300), draw.pick(&[2, 40, 1000]));
    let mut values = draw.many(length, |draw| match draw.one_in(ties) {
        true => {
            let tie = (draw.i32(-270..270) as f32 + 0.5) * by.scale;
            let near = f32::from_bits(tie.to_bits().wrapping_add_signed(draw.i32(-1..2)));
            draw.pick(&[near, near, near, near, f32::INFINITY, -1e30])
        }
        false => (draw.f32() - 0.5) * 600.0 * by.scale,
    });
    let has_nan = length > 0 && draw.one_in(5);
    if has_nan {
        values[draw.usize(..length)] = draw.pick(&[f32::NAN, -f32::NAN]);
    }
    let (values, mut results) = (draw.guard(&values), draw.guard(&vec![0; length]));
    assert_eq!(kernels.quantize_ties_away(&values, by, &mut results), !has_nan);
    for (&value, &got) in values.iter().zip(results.iter()).filter(|_| !has_nan) {
        let want = libm::roundf(value / by.scale) + f32::from(by.zero);
        assert_eq!(got, want as i8, "{value:e} by {by:?}");
    }
}

/// Checks [`Kernels::truncate`].
pub fn truncating_reports_what_does_not_fit(kernels: impl Kernels, draw: &mut Draw) {
    let (length, scale) = (draw.size(100), draw.pick(&[4.0, 1e3, 4.2e9]));
    let mut values = draw.many(length, |draw| (draw.f32() - 0.5) * scale);
    let fits = length == 0 || !draw.one_in(3);
    if !fits {
        values[draw.usize(..length)] = draw.pick(&[f32::NAN, 2_147_483_648.0, -3e9, f32::INFINITY]);
    }
    let (values, mut results) = (draw.guard(&values), draw.guard(&vec![0; length]));
    assert_eq!(kernels.truncate(&values, &mut results), fits);
    assert!(
        !fits || values.iter().map(|&it| it as i64).eq(results.iter().map(|&it| i64::from(it)))
    );
}
